package agent

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/checkpoint"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// maxSignal is the highest number that a signal has.
const maxSignal = 64

// restoreCheckpoint fills the checkpoint folder, and names it to the ranks.
func (r *replica) restoreCheckpoint(ctx context.Context) error {
	if own := os.Getenv(trainyard.CheckpointVariable); own != "" {
		return r.useOwnFolder(own)
	}
	attempt, numberErr := strconv.Atoi(os.Getenv(trainyard.AttemptVariable))
	r.keeper = &checkpoint.Keeper{
		Replica: cmp.Or(os.Getenv(trainyard.ReplicaVariable), "0"), Attempt: attempt, Say: sayf,
		Folder: r.workspace.Path(workspace.OwnFolder, "checkpoints"), Stage: r.workspace.Path(workspace.OwnFolder, "uploads"),
	}
	// The mark outlives a container, and so tells its restart from the attempt's beginning.
	mark := r.workspace.Path(workspace.OwnFolder, "attempt")
	marked, _ := os.ReadFile(mark)
	r.keeper.WithGroup = numberErr == nil && !r.Elastic && string(marked) != strconv.Itoa(attempt)
	if r.saver != nil {
		r.keeper.Store, r.keeper.Job = r.saver.files, r.saver.job
	} else {
		files, job := checkpoint.Local(filepath.Dir(r.Dir))
		if _, err := files.Register(ctx, store.Record{Job: job, Kind: "Job"}); err != nil {
			return err
		}
		r.keeper.Store, r.keeper.Job = files, job
	}
	var written time.Time
	err := persist(ctx, "fetching the checkpoint", func() (err error) {
		written, err = r.keeper.Restore(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if !written.IsZero() && r.isLead() {
		sayf("restored the checkpoint of %s", written.UTC().Format(time.RFC3339))
	}
	if !written.IsZero() && r.Elastic && !r.isLead() {
		sayf("warning: the checkpoint folder here may be behind those of the workers that ran on; have rank 0 load its own and send the state to all")
	}
	return cmp.Or(os.WriteFile(mark, []byte(strconv.Itoa(attempt)), 0o666), os.Setenv(trainyard.CheckpointVariable, r.keeper.Folder))
}

// useOwnFolder only makes the folder that the user has named, on a volume that outlives the pod.
func (r *replica) useOwnFolder(folder string) error {
	if !filepath.IsAbs(folder) && r.Code != "" {
		folder = r.workspace.Path(workspace.ProjectFolder, r.Start, folder)
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return fmt.Errorf("making %s: %w; name a folder on a writable volume, or leave the variable unset", trainyard.CheckpointVariable, err)
	}
	return os.Setenv(trainyard.CheckpointVariable, folder)
}

// witness tells the keeper how the ranks end. A nil one hears nothing.
type witness struct {
	keeper *checkpoint.Keeper
	// killedAt is when the first rank crashed or was killed, and terminated says that one died of SIGTERM itself.
	killedAt   time.Time
	terminated bool
	// failed says that one exited with an error.
	failed bool
}

func (r *replica) watchCheckpoints(replaced func(error)) *witness {
	if r.keeper != nil {
		r.keeper.Watch(replaced)
	}
	return &witness{keeper: r.keeper}
}

func (w *witness) halt(cause checkpoint.Cause) {
	if w != nil && w.keeper != nil {
		w.keeper.Halt(cause)
	}
}

func (w *witness) stopping() { w.halt(checkpoint.Stopped) }

func (w *witness) exited(exit syscall.WaitStatus) {
	status := exitStatus(exit)
	if w == nil || status == 0 {
		return
	}
	// A shell passes on its program's death as a status.
	died := status > signalled && status <= signalled+maxSignal
	w.killed(died && status != terminated)
	w.terminated = w.terminated || exit.Signaled() && status == terminated
	if died {
		w.halt(checkpoint.Killed)
	} else {
		w.failed = true
		w.halt(checkpoint.Failed)
	}
}

func (w *witness) killed(killed bool) {
	if w != nil && killed && w.killedAt.IsZero() {
		w.killedAt = time.Now()
	}
}

func (r *replica) keepLastCheckpoint(ctx context.Context, w *witness, succeeded bool) error {
	if r.keeper == nil {
		return nil
	}
	if r.Framework == string(python.MPI) && !r.isLead() { // it serves the launcher, and never hears how its ranks ended
		r.keeper.Halt(checkpoint.Failed)
	}
	r.keeper.End(checkpoint.Ending{Killed: !w.killedAt.IsZero(), Terminated: w.terminated, Failed: w.failed})
	err := persist(ctx, "saving the checkpoint", func() error { return r.keeper.Flush(ctx) })
	switch {
	case !succeeded:
		return err
	case err != nil: // the work is done, and must not be repeated for this
		sayf("warning: %v", err)
	case r.keeper.Saved():
		_ = os.RemoveAll(r.keeper.Folder) // it only saves space
	}
	return nil
}

// openUp lets the owner of this machine's home read and remove what a container's own user wrote there.
func (r *replica) openUp() {
	if r.saver != nil {
		return
	}
	_ = filepath.WalkDir(filepath.Dir(r.Dir), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		if entry.IsDir() {
			_ = os.Chmod(name, 0o777)
		} else if strings.Contains(name, "/"+checkpoint.LocalFolder+"/") { // elsewhere another replica would see a change
			_ = os.Chmod(name, 0o644)
		}
		return nil
	})
}
