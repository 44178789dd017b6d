package python

import (
	"path/filepath"
	"testing"
)

func TestAnAddedJupyterSeesTheFilesOfItsBaseAndKeepsItsOwnKernel(t *testing.T) {
	own := t.TempDir()
	env, err := inheritJupyter("/base", own, []string{"JUPYTER_CONFIG_PATH=/guard"})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"JUPYTER_PATH": own + "/share/jupyter:/base/share/jupyter", "JUPYTER_CONFIG_PATH": "/guard:" + own + "/etc/jupyter:/base/etc/jupyter",
	} {
		if got := Getenv(env, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if !isFile(filepath.Join(own, "share/jupyter/kernels/python3/kernel.json")) {
		t.Error("the base's kernel would be used")
	}
}
