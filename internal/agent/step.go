package agent

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/bounded"
	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/wholepath"
)

const (
	// stepGrace leaves it to the pod's own grace period when a command is killed.
	stepGrace = 24 * time.Hour
	// serverGrace is for a command that only serves, and has nothing to finish.
	serverGrace = 3 * time.Second
	// dirVariable tells a process's shell the step's folder.
	dirVariable = "TRAINYARD_STEP_DIR"
)

// step is one pod of a pipeline's step.
type step struct {
	handover.Spec
	// dir is handover.Folder, or the real path that a process has for it.
	dir, index, environments string
	files                    store.Files
	fetchBucket              FetchBucket
	run                      store.Job
	holder                   string
	attempt                  int
	command                  []string
	began                    time.Time
	// serves says that the command runs until it is stopped, and that others write its outputs, as MPI's ranks do in a worker.
	serves bool
	// borrowed are the inputs that a process has outside its folder.
	borrowed []string
}

func runStep(args []string, fetchBucket FetchBucket) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	s, err := parseStep(args)
	if err != nil {
		return 0, err
	}
	s.fetchBucket = fetchBucket
	var start launch
	if err = s.readSpec(ctx); err == nil {
		defer s.awaitSharedPaths(ctx)()
		defer s.removeBorrowed()
		start, err = s.setUp(ctx)
	}
	if ctx.Err() != nil {
		return terminated, nil
	} else if err != nil {
		return 0, err
	}
	status, err := runRanks(ctx, start, os.Stderr)
	if stopped := ctx.Err() != nil; status != 0 && (!s.serves || !stopped) || err != nil {
		return status, err
	}
	if s.Returns() {
		// The work is done, so it is saved for as long as a stopped pod's grace period lasts.
		if err := s.keep(context.WithoutCancel(ctx)); err != nil {
			return 0, err
		}
	}
	entries, _ := os.ReadDir(s.dir) // the pod stays for a while, and need not hold its copies
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join(s.dir, entry.Name()))
	}
	return status, nil
}

func parseStep(args []string) (*step, error) {
	s := &step{}
	var server, tokenFile, run string
	flags := flag.NewFlagSet(handover.Verb, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for name, value := range map[string]*string{
		"dir": &s.dir, "index": &s.index, "environments": &s.environments, "holder": &s.holder, "server": &server, "token-file": &tokenFile, "run": &run,
	} {
		flags.StringVar(value, name, "", "")
	}
	flags.BoolVar(&s.serves, "serves", false, "")
	flags.IntVar(&s.attempt, "attempt", 0, "")
	err := flags.Parse(args)
	job, isJob := store.ParseJob(run)
	if s.command = flags.Args(); err != nil || !isJob || s.dir == "" || len(s.command) == 0 {
		return nil, errors.Join(err, errors.New("step needs --dir, --run and a command; it is for the pods that a pipeline's run makes"))
	}
	client := newClient(server, tokenFile)
	if token := os.Getenv(handover.TokenVariable); token != "" {
		client.Token = func(context.Context, bool) (string, error) { return token, nil }
	}
	s.files, s.run = client, job
	return s, os.Unsetenv(handover.TokenVariable)
}

func (s *step) isProcess() bool { return s.dir != handover.Folder }

func (s *step) isOwn(path string) bool { return strings.HasPrefix(path, s.dir+"/") }

// relocate puts the real folder in a text.
func (s *step) relocate(text string) string {
	return wholepath.Replace(text, map[string]string{handover.Folder: s.dir})
}

func (s *step) readSpec(ctx context.Context) error {
	text := os.Getenv(handover.SpecVariable)
	if digest := store.Digest(text); digest.Validate() == nil {
		err := persist(ctx, "fetching the list of inputs", func() error {
			content, err := s.files.OpenOutput(ctx, s.run, handover.SpecShelf, digest)
			if err != nil {
				return err
			}
			defer func() { _ = content.Close() }()
			data, err := bounded.ReadAll(content, store.MaxOutputsSize)
			text = string(data)
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := json.Unmarshal([]byte(s.relocate(text)), &s.Spec); err != nil {
		return fmt.Errorf("%s cannot be read: %w; leave that variable to Trainyard, and have no quote or backslash in TRAINYARD_HOME", handover.SpecVariable, err)
	}
	return os.Unsetenv(handover.SpecVariable)
}

func (s *step) setUp(ctx context.Context) (start launch, err error) {
	s.began = time.Now()
	if err := s.bring(ctx); err != nil {
		return start, err
	}
	env := os.Environ()
	for i := range env {
		env[i] = s.relocate(env[i])
	}
	if env, err = s.withPackages(ctx, env); err != nil {
		return start, err
	}
	if s.isProcess() { // what the command itself installs stays out of the user's environment
		own := filepath.Join(s.dir, "site")
		if err := os.MkdirAll(own, 0o755); err != nil { // Python would remember that it is missing
			return start, err
		}
		env = append(env, "PATH="+filepath.Join(own, "bin")+":"+python.Getenv(env, "PATH"))
		env = append(env, dirVariable+"="+s.dir, "PIP_TARGET="+own, "PYTHONPATH="+strings.TrimPrefix(python.Getenv(env, "PYTHONPATH")+":"+own, ":"))
	}
	for _, word := range s.command {
		// kfp writes a step's source to a temporary file, and counts on its container to take that away.
		if rest, isKFPs := strings.CutPrefix(word, "program_path=$(mktemp"); isKFPs && s.isProcess() {
			word = `program_path=$(TMPDIR="$` + dirVariable + `" mktemp` + rest
		}
		start.command = append(start.command, s.relocate(word))
	}
	start.envs, start.grace = [][]string{env}, stepGrace
	if s.serves {
		start.grace = serverGrace
	}
	return start, nil
}

// withPackages activates a Python that has what the step needs, if its own does not.
func (s *step) withPackages(ctx context.Context, env []string) ([]string, error) {
	if len(s.Requirements) == 0 && s.Runtime == "" {
		return env, nil
	}
	root := filepath.Join(s.dir, "packages")
	err := errors.Join(os.MkdirAll(root, 0o755), os.WriteFile(filepath.Join(root, "requirements.txt"), []byte(strings.Join(s.Requirements, "\n")+"\n"), 0o644))
	if err != nil {
		return nil, err
	}
	request := python.Request{Root: root, Python: "python3", Env: installerEnv(s.index), Cache: root, InPod: !s.isProcess(), Progress: os.Stderr, KFP: s.Runtime}
	if s.isProcess() {
		request.Cache = s.environments
	}
	if request.Dependencies, err = python.ReadDependencies(root, ""); err != nil {
		return nil, fmt.Errorf("the step's packages_to_install: %w", err)
	}
	environment, err := python.Prepare(ctx, request)
	if err != nil || !environment.Built {
		return env, err
	}
	env = python.Activate(environment.Python, env)
	return env, os.Setenv("PATH", python.Getenv(env, "PATH")) // the command is looked for in ours
}
