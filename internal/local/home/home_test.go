package home

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestOnlyANewerBuildReplacesARunningOne(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	for _, test := range []struct {
		mine, running build
		want          bool
	}{
		{build{"dev", "a", late}, build{"dev", "a", early}, false},
		{build{"dev", "b", late}, build{"dev", "a", early}, true},
		{build{"dev", "b", early}, build{"v1.0.0", "a", late}, false},
		{build{"v1.10.0", "b", early}, build{"v1.9.0", "a", late}, true},
		{build{"v1.9.0", "b", late}, build{"v1.10.0", "a", early}, false},
		{build{"v1.9.0-3-gabc", "b", late}, build{"v1.9.0", "a", early}, true},
	} {
		if got := test.mine.supersedes(test.running); got != test.want {
			t.Errorf("%v supersedes %v: %t", test.mine, test.running, got)
		}
	}
}

func TestAFolderIsMadePrivateOnlyIfItIsOurs(t *testing.T) {
	for _, test := range []struct{ file, content, problem string }{
		{"", "", ""},
		{formatFile, "1\n", ""},
		{formatFile, "2\n", "newer Trainyard"},
		{formatFile, "one\n", "not the number of a format"},
		{formatFile, "0\n", "not the number of a format"},
		{"kubeconfig", "", "holds other files"},
	} {
		h := Home(t.TempDir())
		err := os.Chmod(string(h), 0o755)
		if err == nil && test.file != "" {
			err = os.WriteFile(h.Path(test.file), []byte(test.content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		err = h.prepare()
		info, _ := os.Stat(string(h))
		if test.problem == "" && (err != nil || info.Mode().Perm() != 0o700) || test.problem != "" && (err == nil || !strings.Contains(err.Error(), test.problem)) {
			t.Errorf("%+v: %v, mode %v", test, err, info.Mode())
		}
	}
}
