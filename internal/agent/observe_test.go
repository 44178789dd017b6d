package agent

import (
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

func TestWhoseRanksGetTheHook(t *testing.T) {
	t.Setenv(trainyard.JobVariable, "ns/job/uid")
	t.Setenv(observe.PathVariable, "/own")
	const server = "http://127.0.0.1:0" // which refuses every report
	for _, test := range []struct {
		name, nodesHook, wanted string
		spec                    cmdline.Spec
		want                    string
	}{
		{"the node watches", "/hook", "", cmdline.Spec{}, "/hook:/own"},
		{"the node does not", "", "", cmdline.Spec{}, "/own"},
		{"a script on a cluster", "", "", cmdline.Spec{Server: server}, "OWN/observed/hook:/own"},
		{"one that declines", "", "0", cmdline.Spec{Server: server}, "/own"},
		{"a manifest with checkpoints", "", "", cmdline.Spec{Server: server, Bare: true}, "/own"},
		{"one that opts in", "", "1", cmdline.Spec{Server: server, Bare: true}, "OWN/observed/hook:/own"},
	} {
		t.Setenv(observe.HookVariable, test.nodesHook)
		t.Setenv(observe.SwitchVariable, test.wanted)
		r, start := &replica{Spec: test.spec, workspace: workspace.Workspace(t.TempDir())}, launch{envs: [][]string{os.Environ()}}
		r.observeRanks(&start)()
		got := strings.Replace(python.Getenv(start.envs[0], observe.PathVariable), r.workspace.Path(workspace.OwnFolder), "OWN", 1)
		if got != test.want || os.Getenv(observe.PathVariable) != "/own" {
			t.Errorf("%s: the ranks get %q, and the agent has %q", test.name, got, os.Getenv(observe.PathVariable))
		}
	}
}

func TestAPodWithoutAnIndexReportsUnderTheEndOfItsName(t *testing.T) {
	t.Setenv(trainyard.JobVariable, "ns/job/uid")
	t.Setenv(trainyard.ReplicaVariable, "")
	token := filepath.Join(t.TempDir(), "token")
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"kubernetes.io": {"pod": {"name": "job-x7k2p", "uid": "p"}}}`))
	if err := os.WriteFile(token, []byte("a."+claims+".c"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := readReporting("", token); err != nil || got.Replica != "x7k2p" || got.Pod != "p" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTheHooksVerbsWaitForLeaveToExit(t *testing.T) {
	t.Setenv(observe.FolderVariable, "") // so that they fail, and start no watcher
	stdin := os.Stdin
	defer func() { os.Stdin = stdin }()
	for _, verb := range []string{"start", "flush"} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		os.Stdin = reader
		_, _ = writer.WriteString("ab")
		_ = writer.Close()
		_, _ = observeManifest([]string{verb})
		if left, _ := io.ReadAll(reader); string(left) != "b" {
			t.Errorf("%s left %q of its input, want all but one byte", verb, left)
		}
		_ = reader.Close()
	}
}
