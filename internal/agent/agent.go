// Package agent runs one replica of a script: it fetches the code, adds what
// Python lacks, starts the ranks and saves what they write. On a cluster it is
// trainyard-agent, and on one machine a hidden command of trainyard.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/checkpoint"
	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/rsh"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/version"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

const (
	saveInterval = time.Minute
	// outagePatience is how long a replica waits for the store before and after its script.
	outagePatience = 30 * time.Minute
	// terminationLog is where a container leaves the cause of its failure for the job's status.
	terminationLog = "/dev/termination-log"
	failure        = 1
)

// Main runs the agent's command line and returns its exit status.
func Main(args []string, fetchBucket FetchBucket) int {
	var status int
	var err error
	if len(args) > 0 && args[0] == cmdline.LocalCommand {
		args = args[1:]
	}
	switch {
	case len(args) > 0 && (args[0] == rsh.ShellCommand || args[0] == rsh.RankCommand):
		return remoteShell(args)
	case len(args) > 0 && (args[0] == rsh.ServeCommand || args[0] == rsh.ServeOnceCommand):
		status, err = serveShell(args)
	case len(args) > 1 && args[0] == cmdline.MPIRankCommand:
		err = becomeMPIRank(args[1:])
	case len(args) > 1 && args[0] == cmdline.ObserveCommand:
		if status, err = observeManifest(args[1:]); err != nil && args[1] != cmdline.ObserveExec && args[1] != cmdline.ObservePrepare {
			sayf("%v", err)
			return failure // the container has not failed, so its termination message is not ours to write
		}
	case len(args) == 1 && args[0] == "version":
		fmt.Println(version.String())
	case len(args) == 1 && args[0] == cmdline.IdleCommand:
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
		defer stop()
		<-ctx.Done()
	case len(args) > 1 && args[0] == cmdline.NotebookCommand:
		err = becomeNotebook(args[1:])
	case len(args) == 2 && args[0] == "copy":
		err = copySelf(args[1])
	case len(args) > 0 && args[0] == "run":
		status, err = run(args[1:])
	case len(args) > 0 && args[0] == cmdline.RelayCommand:
		status, err = runRelay(args[1:])
	case len(args) > 0 && args[0] == handover.Verb:
		status, err = runStep(args[1:], fetchBucket)
	default:
		fmt.Fprintln(os.Stderr, "This program is started by the jobs that trainyard run makes.\nUsage: trainyard-agent copy PATH | run FLAGS -- COMMAND | step FLAGS -- COMMAND | relay FLAG -- COMMAND | rsh HOST COMMAND | rsh-serve [COMMAND] | observe VERB | notebook HOME [INDEX] | idle | version")
		return 2
	}
	if err == nil {
		return status
	}
	if atomicfile.DiskFull(err) && !strings.Contains(err.Error(), ";") {
		err = fmt.Errorf("%w; free some space on that disk, for instance with trainyard rm", err)
	}
	sayf("%v", err)
	if log, openErr := os.OpenFile(terminationLog, os.O_WRONLY, 0); openErr == nil {
		_, _ = io.WriteString(log, err.Error())
		_ = log.Close()
	}
	return cmp.Or(status, failure)
}

func sayf(format string, args ...any) { fmt.Fprintf(os.Stderr, "trainyard: "+format+"\n", args...) }

// copySelf puts the agent where the user's image can start it.
func copySelf(path string) error {
	own, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.Open(own)
	if err != nil {
		return err
	}
	defer func() { _ = program.Close() }()
	return atomicfile.Copy(path, program, 0o755)
}

// replica is one run of the agent.
type replica struct {
	cmdline.Spec
	workspace workspace.Workspace
	// saver is nil on one machine, where the workspace itself is kept.
	saver *saver
	// keeper is nil if the checkpoint folder is the user's own.
	keeper *checkpoint.Keeper
}

func run(args []string) (int, error) {
	told, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithCancelCause(told)
	defer cancel(nil)
	spec, err := cmdline.ParseSpec(args)
	if err != nil {
		return 0, err
	}
	r := &replica{Spec: spec, workspace: workspace.Workspace(spec.Dir)}
	if r.Server != "" {
		if r.saver, err = r.connect(); err != nil {
			return 0, err
		}
	}
	start, err := r.setUp(ctx)
	if ctx.Err() != nil {
		return terminated, nil
	} else if err != nil {
		return 0, err
	}
	defer r.observeRanks(&start)()
	start.witness = r.watchCheckpoints(cancel)
	stopSaving := r.saveMeanwhile(cancel)
	var status int
	if r.Elastic {
		status, err = r.runElastic(ctx, start)
	} else {
		status, err = runRanks(ctx, start, os.Stderr)
	}
	stopSaving()
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrSuperseded) {
		return status, fmt.Errorf("the ranks were stopped: %w", cause)
	}
	if status == 0 && ctx.Err() == nil {
		_ = r.workspace.Shrink() // it only saves space
	}
	if r.saver != nil && os.Getpid() == 1 { // all else in the container is the script's, and one that writes on could never be saved
		_ = syscall.Kill(-1, syscall.SIGKILL)
	}
	// Even a replica that was told to stop saves, for as long as its grace period lasts.
	ctx = context.WithoutCancel(ctx)
	err = errors.Join(err, r.keepLastCheckpoint(ctx, start.witness, status == 0 && err == nil))
	if r.Bare {
		r.openUp()
		return status, err
	}
	return status, errors.Join(err, r.conclude(ctx, status, start.witness.killedAt))
}

func (r *replica) setUp(ctx context.Context) (launch, error) {
	if !r.Bare {
		if err := r.fill(ctx); err != nil {
			return launch{}, err
		}
	}
	if err := r.restoreCheckpoint(ctx); err != nil {
		return launch{}, err
	}
	return r.prepare(ctx)
}

func ownJob() (store.Job, error) {
	job, ok := store.ParseJob(os.Getenv(trainyard.JobVariable))
	if !ok {
		return store.Job{}, fmt.Errorf("%s is not set, so another controller than Trainyard's runs this job; see: trainyard install --help", trainyard.JobVariable)
	}
	return job, nil
}

func newClient(server, tokenFile string) *remote.Client {
	// The image's proxy is for the world outside, and must not see the token.
	direct := http.DefaultTransport.(*http.Transport).Clone()
	direct.Proxy, direct.MaxIdleConnsPerHost = nil, parallelTransfers
	// While the server moves, a connection may meet silence rather than a refusal.
	direct.DialContext = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	return &remote.Client{HTTP: &http.Client{Transport: direct}, URL: server, Token: func(context.Context, bool) (string, error) {
		token, err := os.ReadFile(tokenFile) // the kubelet renews it
		return strings.TrimSpace(string(token)), err
	}}
}

func (r *replica) connect() (*saver, error) {
	job, err := ownJob()
	if err != nil {
		return nil, err
	}
	attempt, _ := strconv.Atoi(os.Getenv(trainyard.AttemptVariable))
	return &saver{
		files: newClient(r.Server, r.TokenFile), job: job, workspace: r.workspace, limit: r.MaxOutputs, settle: 2 * time.Second,
		saved: store.Outputs{Replica: os.Getenv(trainyard.ReplicaVariable), Attempt: attempt}, sent: map[string]store.File{},
	}, nil
}

// saveMeanwhile saves from time to time until it is stopped. A failure disturbs nothing, unless it says that the replica was replaced.
func (r *replica) saveMeanwhile(replaced func(error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for failing := false; r.saver != nil && !r.Bare && sleep(ctx, saveInterval); {
			err := r.saveAtRest(ctx)
			if errors.Is(err, store.ErrSuperseded) {
				replaced(err)
				return
			}
			if err != nil && !failing && ctx.Err() == nil {
				sayf("training goes on, but its outputs cannot be saved for now: %v", err)
			}
			failing = err != nil
		}
	}()
	return func() { cancel(); <-done }
}

// saveAtRest waits for a moment when no file is being written, so that the set is of one moment, but not for ever.
func (r *replica) saveAtRest(ctx context.Context) error {
	for deadline := time.Now().Add(saveInterval); time.Now().Before(deadline); {
		if err := r.saver.save(ctx, atRest); !errors.Is(err, errChanging) || !sleep(ctx, r.saver.settle) {
			return err
		}
	}
	return r.saver.save(ctx, anyTime)
}

func (r *replica) conclude(ctx context.Context, status int, killedAt time.Time) error {
	if r.saver == nil {
		originals, err := r.workspace.Reclaim()
		for _, original := range originals {
			sayf("warning: %s is an ignored file that the job reached in place, and it was written to; the outputs have a copy", original)
		}
		return err
	}
	when := afterSuccess
	if r.saver.killedAt = killedAt; !killedAt.IsZero() {
		when = afterKill
	} else if status != 0 {
		when = afterFailure
	}
	if err := persist(ctx, "saving the outputs", func() error { return r.saver.save(ctx, when) }); err != nil {
		return err
	}
	if omitted := r.saver.saved.Omitted; omitted != "" {
		sayf("warning: %s", omitted)
	}
	return nil
}

// persist repeats work for as long as the store may yet recover.
func persist(ctx context.Context, what string, work func() error) error {
	deadline, said := time.Now().Add(outagePatience), false
	for delay := 250 * time.Millisecond; ; delay = min(2*delay, 5*time.Second) {
		err := work()
		if err == nil {
			return nil
		}
		passing := errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrFull) || errors.Is(err, errChanging)
		if passing && !said {
			said = true
			sayf("%s: %v. Trying again for up to %d minutes.", what, err, outagePatience/time.Minute)
		}
		if !passing || time.Now().After(deadline) || !sleep(ctx, delay) {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
