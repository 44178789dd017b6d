package script

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/python"
)

func TestWhoStartsTheRanksOfAnMPIJob(t *testing.T) {
	const own = "/trainyard-agent/agent __agent"
	t.Chdir(t.TempDir())
	if err := os.WriteFile("go", []byte("#!/bin/sh\nmpirun -n 2 python train.py\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		command            string
		workers, processes int
		want               string
	}{
		{"python train.py", 3, 2, "MPIJob 1 [mpiexec -n 6 " + own + " mpi-rank +python +-m +mpi4py +train.py] 2 [" + own + " rsh-serve-once]"},
		{"/bin/python3 -u train.py :", 1, 2, "MPIJob 1 [mpiexec -n 2 " + own + " mpi-rank +/bin/python3 +-u +-m +mpi4py +train.py +:]"},
		{"python train.py", 1, 0, "PyTorchJob 1 [python train.py] 0"},
		{"./go", 2, 0, "MPIJob 1 [./go] 1"},
		{"mpirun -n 1 python train.py", 2, 0, "MPIJob 1 [mpirun -n 1 python train.py] 1 [" + own + " rsh-serve]"},
		{"mpirun -n 8 python train.py", 1, 0, "PyTorchJob 1 [mpirun -n 8 python train.py] 0"},
	} {
		j := Job{Framework: python.MPI, NeedsMPI4Py: true, Workers: test.workers, IsCommand: !strings.HasPrefix(test.command, "python"),
			Agent: cmdline.Spec{Command: strings.Fields(test.command), Processes: test.processes}}
		layout := j.layout()
		got := layout.kind.Kind
		for _, role := range layout.roles {
			got += fmt.Sprint(" ", role.replicas, " ", role.runs.Agent.Command)
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("got %s\nwant %s", got, test.want)
		}
	}
}

func TestOnlyALauncherThatRunsMakesACommandMPIs(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]python.Framework{
		"mpirun -n 2 ./solver":                     python.MPI,
		"echo 'a; b' && exec /bin/mpiexec x # all": python.MPI,
		"n=$#; horovodrun -np ${#hosts} x":         python.MPI,
		"# start this under mpirun\n./solver":      python.None,
		"./solver # as mpirun would":               python.None,
		"echo \"done; mpirun next\"\n./solver":     python.None,
	} {
		if err := os.WriteFile("go.sh", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, command := range [][]string{{"./go.sh"}, {"sh", "-c", text}} {
			if got, err := (&Source{Command: command}).Framework(2); got != want || err != nil {
				t.Errorf("%q as %s: got %s, %v", text, command[0], got, err)
			}
		}
	}
	if err := os.WriteFile("go.sh", []byte("if $MPI; then mpirun x; else torchrun x; fi"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, _ := (&Source{Command: []string{"./go.sh"}}).Framework(2); got != python.None {
		t.Errorf("a script that may also use torchrun is %s", got)
	}
	if launches([]string{"python3", "train.py", "--launcher", "mpirun"}, mpiLauncher) {
		t.Error("a script's argument counts as a launcher")
	}
}
