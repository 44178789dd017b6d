package agent

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/rsh"
)

// becomeMPIRank replaces the agent with a command, which also gets the variables that other scripts have.
func becomeMPIRank(command []string) error {
	own, err := mpiVariables(os.Getenv)
	if err != nil {
		return err
	}
	for i, word := range command {
		command[i] = strings.TrimPrefix(word, cmdline.WordMark)
	}
	command[0] = withInterpreter(command[0], os.Getenv(cmdline.PythonVariable))
	anchorScript(command)
	program, err := exec.LookPath(command[0])
	if err != nil {
		return noSuchCommand(command[0])
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return own[name] != nil
	})
	return syscall.Exec(program, command, append(env, own.list()...))
}

// anchorScript gives mpi4py its script by an absolute path, as it does not make __file__ one the way Python does.
func anchorScript(command []string) {
	for i := 2; i < len(command); i++ {
		if command[i-2] == "-m" && command[i-1] == "mpi4py" && !strings.HasPrefix(command[i], "-") {
			if script, err := filepath.Abs(command[i]); err == nil {
				command[i] = script
			}
			return
		}
	}
}

// mpiVariables reads Open MPI's variables, or else those of MPICH and Intel MPI.
func mpiVariables(lookup func(string) string) (variables, error) {
	var errs []error
	read := func(openMPI, hydra string) int {
		number, err := strconv.Atoi(cmp.Or(lookup("OMPI_COMM_WORLD_"+openMPI), lookup(hydra)))
		errs = append(errs, err)
		return number
	}
	rank, world := read("RANK", "PMI_RANK"), read("SIZE", "PMI_SIZE")
	// MPI's own local size would count all the workers of one machine.
	slots, _ := strconv.Atoi(lookup(rsh.SlotsVariable))
	p := place{lookup: lookup, processes: max(slots, 1)}
	if errors.Join(errs...) != nil {
		return nil, errors.New("mpiexec has not said which rank this is; use Open MPI, MPICH or Intel MPI, or write the whole command after --")
	}
	p.node, p.local, p.nodes = rank/p.processes, rank%p.processes, world/p.processes
	p.host, p.port, _ = net.SplitHostPort(lookup(rsh.LeadVariable))
	own := torchrunVariables(p)
	maps.Copy(own, sliceVariables(p, p.slices()))
	return own, nil
}
