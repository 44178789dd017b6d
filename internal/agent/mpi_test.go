package agent

import (
	"fmt"
	"testing"
)

func TestAnMPIRankHasTheVariablesOfOtherScripts(t *testing.T) {
	for _, names := range [][2]string{{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"PMI_RANK", "PMI_SIZE"}} {
		env := map[string]string{names[0]: "5", names[1]: "6", "TRAINYARD_MPI_SLOTS": "2", "TRAINYARD_MPI_LEAD": "t-launcher.t:29500"}
		v, err := mpiVariables(func(name string) string { return env[name] })
		if got := fmt.Sprintln(v["RANK"], v["WORLD_SIZE"], v["LOCAL_RANK"], v["NODE_RANK"], v["MASTER_ADDR"], v["MASTER_PORT"], err); got != "5 6 1 2 t-launcher.t 29500 <nil>\n" {
			t.Errorf("%v: got %s", names, got)
		}
	}
	if _, err := mpiVariables(func(string) string { return "" }); err == nil {
		t.Error("a process that no mpiexec started has a rank")
	}
}
