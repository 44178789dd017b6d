package script

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/agent"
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
			Agent: agent.Spec{Command: strings.Fields(test.command), Processes: test.processes}}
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
