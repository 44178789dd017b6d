package podlog

import (
	"os"
	"strings"
	"testing"
)

func FuzzLog(f *testing.F) {
	f.Add("a\n\nb", "1 F c\n2 P d\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		_, dir := newLog(t, 1<<30, first, second)
		if got := read(t, dir, Options{}); got != first+second {
			t.Errorf("it comes back as %q", got)
		}
		if err := os.WriteFile(segmentPath(dir, 0), []byte(second), 0o600); err != nil {
			t.Fatal(err)
		}
		if all, tail := read(t, dir, Options{}), read(t, dir, Options{TailLines: new(int64(1))}); len(all) > len(second) || !strings.HasSuffix(all, tail) {
			t.Errorf("as a damaged segment it gives %q, which ends in %q", all, tail)
		}
	})
}
