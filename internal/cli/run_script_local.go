package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// onMachine readies the job for local mode.
func (s *scriptOrder) onMachine(ctx context.Context, runtime launch.Runtime) (script.Site, error) {
	h, err := home.Open()
	if err != nil {
		return nil, err
	}
	if s.settings.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	if err := s.resolveGPUs(ctx); err != nil {
		return nil, err
	}
	machine := script.Machine{Executable: h.Executable(), Work: h.Work()}
	if s.source != nil {
		// The project may be moved or deleted while the job waits; the agent needs no folder of its.
		s.settings.Dir, machine.Project = string(h), s.source.Root
		if slices.Contains(s.listing.Left, project.Left{Path: ".env", Reason: project.Private}) {
			s.say("Staying behind: .env. Export its variables first, or give --env or --secret.")
		}
		machine.Archive = h.Store().ArchivePath(cmp.Or(s.namespace, metav1.NamespaceDefault), store.Digest(s.job.Agent.Code))
	}
	if s.settings.Runtime, err = s.scriptRuntime(ctx, runtime); err != nil {
		return nil, err
	}
	s.job.Image = cmp.Or(s.job.Image, python.DefaultImage(s.job.Framework, s.job.GPUs.Count > 0))
	if machine.Container = s.settings.Runtime != launch.Process; machine.Container {
		return machine, s.inContainer(&machine)
	}
	if !s.options.dryRun {
		err = s.asProcess(ctx, h)
	}
	return machine, err
}

// scriptRuntime is the host unless an image was asked for.
func (s *scriptOrder) scriptRuntime(ctx context.Context, runtime launch.Runtime) (_ launch.Runtime, err error) {
	if s.job.Image == "" && s.options.runtime != string(launch.Container) {
		return launch.Process, nil
	}
	if !s.options.dryRun {
		runtime, err = s.chooseRuntime(ctx, runtime, s.options.path)
	}
	if runtime == launch.Process {
		s.sayf("warning: the runtime is process, so %s is not used.", s.job.Image)
	}
	return runtime, err
}

func (s *scriptOrder) inContainer(machine *script.Machine) error {
	switch {
	case goruntime.GOOS != "linux":
		return errors.New("a script runs in an image only on Linux or a cluster, as this program must run in it too; leave out --image, or add --context")
	case s.options.script.python != "":
		return usagef("--python names an interpreter of this machine, and the job runs in an image; leave out one of the two")
	}
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		s.say("warning: this program must start in the image, and needs its C library to; if it fails to, build it with CGO_ENABLED=0.")
	}
	found, _ := s.engine()
	machine.User, machine.Group = found.Owner()
	s.job.Agent.Install = s.source != nil && !s.options.script.noInstall
	s.useIndex(python.ConfiguredIndex(os.Environ()))
	s.ready = s.checkReferences
	return nil
}

// asProcess chooses the job's Python while the server tries the job. That is a
// private setting like the environment, so the manifest does not wait for it.
func (s *scriptOrder) asProcess(ctx context.Context, h home.Home) error {
	var installing sync.Mutex
	installing.Lock()
	choose := sync.OnceValues(func() (string, error) { return s.choosePython(ctx, h, &gatedWriter{gate: &installing, to: s.stderr}) })
	go choose() //nolint:errcheck // ready reports the error
	s.ready = func(ctx context.Context) error {
		if err := s.checkReferences(ctx); err != nil {
			return err
		}
		installing.Unlock()
		interpreter, err := choose()
		if err != nil {
			return err
		}
		s.settings.Env = append(os.Environ(), cmdline.PythonVariable+"="+interpreter)
		return s.checkProgram(interpreter)
	}
	return nil
}

// gatedWriter holds back the news of an installation, and so the installation,
// until it is known that the job will be accepted.
type gatedWriter struct {
	gate *sync.Mutex
	to   io.Writer
}

func (w *gatedWriter) Write(data []byte) (int, error) {
	w.gate.Lock()
	defer w.gate.Unlock()
	return w.to.Write(data)
}

// choosePython returns nothing for a command that declares no dependencies.
func (s *scriptOrder) choosePython(ctx context.Context, h home.Home, progress io.Writer) (string, error) {
	request := python.Request{Dependencies: &python.Dependencies{}}
	if s.source != nil {
		request = s.source.Needs
	}
	if s.job.IsCommand || s.options.script.noInstall {
		request.Imports = nil // a command may bring a Python of its own
	}
	if s.job.IsCommand && request.Dependencies.Source == "" && s.options.script.python == "" {
		return "", nil
	}
	request.Python, request.Env, request.Cache, request.Progress = s.options.script.python, os.Environ(), h.Environments(), progress
	for _, variable := range s.job.Env {
		request.Env = append(request.Env, variable.Name+"="+variable.Value)
	}
	environment, err := python.Prepare(ctx, request)
	if err != nil {
		return "", err
	}
	return environment.Python, nil
}

// checkProgram refuses a command that the job would not find.
func (s *scriptOrder) checkProgram(interpreter string) error {
	name := s.job.Agent.Command[0]
	if !s.job.IsCommand {
		return nil
	}
	_, err := exec.LookPath(name)
	if err != nil && interpreter != "" && !strings.Contains(name, "/") {
		_, err = exec.LookPath(filepath.Join(filepath.Dir(interpreter), name))
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s is not executable; run chmod +x on it, or put its interpreter before it", name)
	case err != nil && !slices.ContainsFunc(s.job.Env, func(variable corev1.EnvVar) bool { return variable.Name == "PATH" }):
		return fmt.Errorf("there is no command %q; check its name, and write ./%s for a file in this folder", name, filepath.Base(name))
	}
	return nil
}
