package agent

import "testing"

func TestTheLiveProjectIsTakenOffPythonPath(t *testing.T) {
	root := t.TempDir()
	if got, want := importPath(root, "/live", "/live:/lively:.:/live/not-shipped"), root+":/lively:.:/live/not-shipped"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
