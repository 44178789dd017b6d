package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAsAPluginItSuggestsItselfAndStaysOffTheCurrentContext(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"KUBECONFIG=" + filepath.Join(m.dir, m.write("config", "{apiVersion: v1, kind: Config, current-context: prod}"))}
	link := filepath.Join(t.TempDir(), "kubectl-trainyard")
	check(t, os.Symlink(program, link))
	plugin := func(args ...string) string {
		command := m.command(args...)
		command.Args[0] = link
		said, _ := command.CombinedOutput()
		return string(said)
	}
	expectIn(t, plugin("run", "--name", "t", "--", "echo", "trainyard ls"),
		"Acting on this machine", "--context prod", "] trainyard ls\n", "Logs:    kubectl trainyard logs t")
	help := plugin("install", "--help")
	expectIn(t, help, "\n  kubectl trainyard install --image REF", "\n  kubectl trainyard install --context prod", "example.com/trainyard:dev")
	expectIn(t, plugin("get"), "See: kubectl trainyard get --help")

	if _, said := m.run(0, "run", "--", "true"); strings.Contains(said, "kubectl") {
		t.Errorf("under its own name it says:\n%s", said)
	}
}

func TestTheVersionFlagIsNotThatOfKubernetes(t *testing.T) {
	m := newMachine(t)
	expectEqual(t, m.output("--version"), "trainyard version "+strings.Fields(m.output("version"))[1]+"\n")
	_, said := m.run(2, "ls", "--version")
	expectIn(t, said, "unknown flag: --version")
}
