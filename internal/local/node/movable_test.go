package node

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

func TestOnlyWholePathsAreRelocated(t *testing.T) {
	mounts := []shim.Mount{{Source: "/home/$1/mpi", Target: "/etc/mpi"}}
	for text, want := range map[string]string{
		"/etc/mpi":                               "/home/$1/mpi",
		"mpirun --hostfile=/etc/mpi/hostfile -v": "mpirun --hostfile=/home/$1/mpi/hostfile -v",
		"/usr/etc/mpi /etc/mpich /etc/mpi.conf":  "/usr/etc/mpi /etc/mpich /etc/mpi.conf",
	} {
		if got := relocate(text, mounts); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
