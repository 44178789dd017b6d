package node

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

func TestOnlyWholePathsAreRelocated(t *testing.T) {
	mounts := []shim.Mount{{Source: "/home/$1/mpi", Target: "/etc/mpi"}}
	for text, want := range map[string]string{
		"${HOSTFILE:-/etc/mpi/hostfile}":         "${HOSTFILE:-/home/$1/mpi/hostfile}",
		"X=/etc/mpi:/etc/mpi/lib":                "X=/home/$1/mpi:/home/$1/mpi/lib",
		"/etc/mpi":                               "/home/$1/mpi",
		"mpirun --hostfile=/etc/mpi/hostfile -v": "mpirun --hostfile=/home/$1/mpi/hostfile -v",
		"/usr/etc/mpi /etc/mpich /etc/mpi.conf":  "/usr/etc/mpi /etc/mpich /etc/mpi.conf",
	} {
		if got := relocate(text, mounts); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
