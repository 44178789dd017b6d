package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// installer is a command that installs the files of requirements added to it.
type installer struct {
	command, env []string
	// options are lines for the top of the requirements.
	options []string
	index   string
}

func (l *layer) install(ctx context.Context) error {
	// Its files may hold credentials, and in a pod nothing else may be writable.
	scratch := filepath.Join(l.dir, "scratch")
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return l.cannotWrite(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	tool, err := l.chooseInstaller(ctx, l.installerEnv(scratch))
	if err != nil {
		return err
	}
	if l.alone {
		tool.command = append(tool.command, "--no-deps")
	}
	// With one hash, pip demands them of all in that call.
	var hashed, plain []requirement
	for _, r := range l.requirements {
		switch {
		case r.url != "" && l.inherited.satisfies(r, map[string]bool{}):
		case len(r.hashes) > 0:
			hashed = append(hashed, r)
		default:
			plain = append(plain, r)
		}
	}
	if at := slices.IndexFunc(plain, func(r requirement) bool { return r.file != "" }); at >= 0 && len(hashed) > 0 {
		return plain[at].errorf("%s has no --hash, but other packages have; give one to all or to none", plain[at])
	}
	return l.withStandIns(func() error {
		if len(hashed) > 0 {
			if err := l.installAll(ctx, tool, scratch, hashed, nil); err != nil || len(plain) == 0 {
				return err
			}
		}
		return l.installAll(ctx, tool, scratch, plain, l.frameworkPins())
	})
}

// frameworkPins hold the base's frameworks at their versions, where the project allows
// those. Otherwise the newest torchvision would bring the newest torch.
func (l *layer) frameworkPins() []requirement {
	var pins []requirement
	unmet := l.unmet(l.inherited)
	for _, name := range []string{"torch", "tensorflow", "jax", "jaxlib"} {
		found, ok := l.inherited.packages[name]
		if ok && isVersion(found.version) && !slices.ContainsFunc(unmet, func(r requirement) bool { return r.name == name }) {
			pins = append(pins, requirement{name: name, versions: specifiers{{"==", found.version}}})
		}
	}
	return pins
}

func (l *layer) installAll(ctx context.Context, tool installer, scratch string, requirements, pins []requirement) error {
	for name, lines := range map[string][]string{
		"requirements.txt": slices.Concat(tool.options, []string{"-c constraints.txt"}, installerLines(requirements)),
		"constraints.txt":  installerLines(slices.Concat(l.constraints, pins)),
	} {
		if err := os.WriteFile(filepath.Join(scratch, name), []byte(strings.Join(append(lines, "# made by Trainyard\n"), "\n")), 0o600); err != nil {
			return l.cannotWrite(err)
		}
	}
	output, err := l.run(ctx, l.Progress, tool.env, append(slices.Clone(tool.command), "-r", filepath.Join(scratch, "requirements.txt"))...)
	if err == nil {
		return nil
	}
	if len(pins) > 0 && output.mentions(signsOfConflict...) && slices.ContainsFunc(pins, func(pin requirement) bool { return output.mentions(pin.name + "==") }) {
		l.sayf("These packages do not work with the installed %s, so that is replaced too", summarize(pins))
		return l.installAll(ctx, tool, scratch, requirements, nil)
	}
	return l.explain(ctx, output, tool.index)
}

func installerLines(requirements []requirement) []string {
	lines := make([]string, len(requirements))
	for i, r := range requirements {
		lines[i] = strings.Join(append([]string{r.String()}, r.hashes...), " --hash=")
	}
	return lines
}

func (l *layer) installerEnv(scratch string) []string {
	env := setenv(Activate(l.program(), l.Env), "VIRTUAL_ENV", l.dir)
	// With PYTHONPATH, an installer would take the project's modules for its own.
	for _, name := range []string{"PYTHONPATH", "UV_SYSTEM_PYTHON", "UV_PYTHON", "PIP_PYTHON"} {
		env = setenv(env, name, "")
	}
	if l.InPod {
		env = append(env, "TMPDIR="+scratch, "PIP_NO_CACHE_DIR=1", "UV_CACHE_DIR="+filepath.Join(scratch, "uv"),
			"HOME="+cmp.Or(Getenv(env, "HOME"), scratch))
	}
	return append(env, "NO_COLOR=1", "PYTHONUNBUFFERED=1")
}

func (l *layer) chooseInstaller(ctx context.Context, env []string) (installer, error) {
	if uv := lookPath(l.Env, "uv"); uv != "" {
		return l.uvInstaller(uv, env), nil
	}
	if _, has := l.inherited.packages["pip"]; !has {
		python, err := probe(ctx, l.program(), env, []string{"pip"})
		if err == nil && len(python.lacks) > 0 {
			var output *transcript
			if output, err = l.run(ctx, nil, env, l.program(), "-I", "-m", "ensurepip"); output.mentions(signsOfFullDisk...) {
				return installer{}, l.diskFull()
			}
		}
		if err != nil {
			return installer{}, cmp.Or(ctx.Err(), fmt.Errorf("%s lacks %s, and there is neither pip nor uv to install with; %s", l.base, Redact(summarize(l.unmet(l.inherited))),
				l.fix("install uv or pip (python3-pip on Debian and Ubuntu)", "name an image that has pip, or these packages, with --image")))
		}
	}
	return l.pipInstaller(env), nil
}

// run runs a command in the project's root, and shows its output on progress, if given.
func (l *layer) run(ctx context.Context, progress io.Writer, env []string, args ...string) (*transcript, error) {
	output := &transcript{shown: progress}
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Env, command.ExtraFiles = l.Root, env, []*os.File{l.lock}
	command.Stdout, command.Stderr = output, output
	// An interrupted installer ends its builds and removes its temporary files.
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGINT) }
	command.WaitDelay = 3 * time.Second
	err := command.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // a build left a helper running
	}
	output.flush()
	if err != nil && output.lastLine() == "" {
		output.lines = append(output.lines, err.Error())
	}
	return output, err
}
