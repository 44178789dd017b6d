package shim

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMountsLeaveTheHostAsItWas(t *testing.T) {
	t.Parallel()
	data, config, host := t.TempDir(), t.TempDir(), t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(config, "key"), []byte("value\n"), 0o600), os.WriteFile(filepath.Join(host, "old"), []byte("old\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	process := shell(t, `set -e
		cat /etc/trainyard-test/key /etc/trainyard-test-file /trainyard-test/data/nested/key "$HOST/old"
		test -r /etc/passwd
		touch /etc/trainyard-test/new 2>/dev/null || echo read-only
		touch /trainyard-test/data/written beside "$HOST/new/through"
		grep CapEff /proc/self/status
		sleep 300`)
	process.Env = append(process.Env, "HOST="+host)
	process.Writable = []string{process.Dir, "/"}
	process.Mounts = []Mount{
		{Source: config, Target: "/trainyard-test/data/nested"},
		{Source: data, Target: "/trainyard-test/data"},
		{Source: config, Target: "/etc/trainyard-test", ReadOnly: true},
		{Source: filepath.Join(config, "key"), Target: "/etc/trainyard-test-file"},
		{Source: data, Target: filepath.Join(host, "new")},
		{Source: data, Target: filepath.Join(process.Dir, "made")},
	}
	run := begin(t, Spec{Process: process})
	if CanMount() != nil {
		if exit := finish(t, run); exit.Reason != ReasonStartError || !strings.Contains(exit.Message, "no mount namespace") {
			t.Errorf("exit %+v", exit)
		}
		return
	}
	if state, _ := run.State(); state.StartedAt.IsZero() {
		t.Fatalf("exit %+v", finish(t, run))
	}
	lines := awaitLines(t, run, 6)
	if got := strings.Join(lines[:5], " "); got != "value value value old read-only" {
		t.Errorf("got %q", got)
	}
	if os.Geteuid() != 0 && !strings.HasSuffix(lines[5], "0000000000000000") {
		t.Errorf("capabilities were kept: %s", lines[5])
	}
	if err := run.Exec(t.Context(), self, []string{"cat", "/trainyard-test/data/written", "/etc/trainyard-test-file"}); err != nil {
		t.Errorf("a probe does not see the mounts: %v", err)
	}
	for path, want := range map[string]bool{
		"/trainyard-test": false, "/etc/trainyard-test": false, "/etc/trainyard-test-file": false, filepath.Join(host, "new"): false,
		filepath.Join(data, "written"): true, filepath.Join(data, "through"): true, filepath.Join(process.Dir, "beside"): true,
	} {
		if exists(path) != want {
			t.Errorf("%s exists on the host: %v", path, !want)
		}
	}
}
