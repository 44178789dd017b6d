package checkpoint

import (
	"path/filepath"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// LocalFolder is the name of the folder of a Local store.
const LocalFolder = ".checkpoints"

// Local returns the store of one job's checkpoints on one machine, and the job's
// name in it. It lies beside the job's workspaces, where containers reach it too.
func Local(workspaces string) (*store.Store, store.Job) {
	return store.New(store.Dir(filepath.Join(workspaces, LocalFolder))), store.Job{Namespace: "local", Name: "job", UID: "0"}
}
