package agent

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsFollowedThroughAppendsAndRewrites(t *testing.T) {
	r, path := relay{read: map[string]progress{}}, filepath.Join(t.TempDir(), "log")
	for _, c := range [][2]string{{"a=1\n", "a=1\n"}, {"a=1\n", ""}, {"a=1\na=2\n", "a=2\n"}, {"a=3\na=4\n", "a=3\na=4\n"}, {"a=0.123456\n", "a=0.123456\n"}, {"b", "b"}} {
		if err := os.WriteFile(path, []byte(c[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		var passed []byte
		r.follow(path, func(content io.Reader) int64 {
			passed, _ = io.ReadAll(content)
			return int64(len(passed))
		})
		if string(passed) != c[1] {
			t.Errorf("of %q it passed on %q, want %q", c[0], passed, c[1])
		}
	}
}
