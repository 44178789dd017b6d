package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/local/home"
)

func TestMain(m *testing.M) {
	// Local mode starts its own program as the background process. This one would run the tests again, without end.
	if len(os.Args) > 1 && os.Args[1] == home.DaemonCommand {
		fmt.Fprintln(os.Stderr, "a test of cli has started local mode; set TRAINYARD_CONTEXT in it")
		os.Exit(exitUsage)
	}
	m.Run()
}

func TestMistakesAreRefusedInTheCommandsOwnName(t *testing.T) {
	t.Setenv("TRAINYARD_HOME", t.TempDir())
	t.Setenv("TRAINYARD_CONTEXT", "absent") // local mode would start this test's program as its own
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"component"}, "component needs a script"},
		{[]string{"tune"}, "tune needs a script"},
		{[]string{"tune", "a.py", "b"}, "tune takes one script"},
		{[]string{"schedule", "absent.yaml", "--every", "1h1d"}, "in one unit"},
		{[]string{"run", ""}, "name is empty"},
		{[]string{"run", "", "--framework", "pytorch"}, "name is empty"},
		{[]string{"run", "", "--", "--epochs", "3"}, "name is empty"},
		{[]string{"run", "--", ""}, "name is empty"},
		{[]string{"component", ""}, "name is empty"},
		{[]string{"scale-test", "", "--workers", "1,2"}, "name is empty"},
		{[]string{"schedule", "", "--every", "1h"}, "name is empty"},
		{[]string{"check", "a.py", ""}, "name is empty"},
		{[]string{"tune", "", "-p", "x=1,2", "--minimize", "a"}, "name is empty"},
	} {
		var said strings.Builder
		if status := Main(c.args, strings.NewReader(""), &said, &said, nil); status != exitUsage || !strings.Contains(said.String(), c.want) {
			t.Errorf("%q: got status %d and %q, want %q", c.args, status, said.String(), c.want)
		}
	}
}

func TestIntervals(t *testing.T) {
	for text, want := range map[string]time.Duration{"7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1h30m": 90 * time.Minute, "1h1d": 0, "1d12h": 0, "d": 0} {
		if got, err := parseInterval(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
