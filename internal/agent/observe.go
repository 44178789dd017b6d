package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/observe/hook"
	"github.com/trainyard-ml/trainyard/internal/observe/watch"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// reporting says whose reports a pod sends, and where.
type reporting struct {
	Server, TokenFile string
	Job               store.Job
	Replica, Pod      string
	Attempt, Peers    int
}

// readReporting completes an address from the pod's environment and its token.
func readReporting(server, tokenFile string) (reporting, error) {
	job, err := ownJob()
	r := reporting{Server: server, TokenFile: tokenFile, Job: job, Replica: os.Getenv(trainyard.ReplicaVariable)}
	r.Attempt, _ = strconv.Atoi(os.Getenv(trainyard.AttemptVariable))
	r.Peers, _ = strconv.Atoi(os.Getenv(observe.PeersVariable))
	token, _ := os.ReadFile(tokenFile) // a report need not name its pod
	_, name, uid := remote.PodOfToken(string(token))
	if r.Pod = uid; r.Replica == "" { // a plain Job without indexes knows its pods by the ends of their names
		r.Replica = strings.TrimPrefix(name, job.Name+"-")
	}
	return r, err
}

// watch reports on the run that began at some time, and whose hook writes below root.
func (r reporting) watch(root string, started time.Time) *watch.Watcher {
	files := newClient(r.Server, r.TokenFile)
	return watch.Start(context.Background(), watch.Config{
		Folder: filepath.Join(root, observe.ProcessesFolder), Since: started, Peers: r.Peers, Meter: watch.OwnMeter(),
		Run: observe.Report{Replica: r.Replica, Attempt: r.Attempt, Pod: r.Pod, Started: started},
		Put: func(ctx context.Context, report observe.Report) error { return files.PutReport(ctx, r.Job, report) },
	})
}

// layOut makes the hook's folder, and the one that it writes to, which a container's processes share whoever they are.
func layOut(root string) error {
	processes := filepath.Join(root, observe.ProcessesFolder)
	return errors.Join(hook.Install(filepath.Join(root, observe.HookFolder)), os.RemoveAll(processes), os.MkdirAll(processes, 0o777), os.Chmod(processes, 0o777))
}

// observeRanks gives the hook to the ranks, and only to them, so that it plays no part in finding and installing
// packages. On one machine the node watches. Whatever fails here, the ranks run.
func (r *replica) observeRanks(start *launch) (stop func()) {
	stop = func() {}
	hookFolder, processes, wanted := os.Getenv(observe.HookVariable), os.Getenv(observe.FolderVariable), os.Getenv(observe.SwitchVariable)
	if r.Server != "" && wanted != "0" && (!r.Bare || wanted == "1") {
		root := r.workspace.Path(workspace.OwnFolder, "observed")
		if to, err := readReporting(r.Server, r.TokenFile); err == nil && layOut(root) == nil {
			hookFolder, processes = filepath.Join(root, observe.HookFolder), filepath.Join(root, observe.ProcessesFolder)
			stop = to.watch(root, time.Now()).Stop
		}
	}
	if hookFolder == "" {
		return stop
	}
	for i, env := range start.envs {
		path := observe.HookFirst(hookFolder, python.Getenv(env, observe.PathVariable))
		start.envs[i] = append(start.envs[i], observe.FolderVariable+"="+processes, observe.PathVariable+"="+path)
	}
	return stop
}
