package python

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // for the probe
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed probe.py
var probeScript string

// probePatience allows for a home folder on a slow network.
const probePatience = time.Minute

// interpreter is what a Python says of itself.
type interpreter struct {
	// executable is the real program, without any version manager's shim before it.
	executable, prefix string
	markers            map[string]string
	path, siteFolders  []string
	// lacks are those of the modules asked for that it cannot import.
	lacks []string
}

func (i *interpreter) version() string { return i.markers["python_full_version"] }

func (i *interpreter) String() string { return fmt.Sprintf("%s (%s)", i.executable, i.version()) }

// probe starts a Python once.
func probe(ctx context.Context, program string, env, modules []string) (*interpreter, error) {
	limited, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	command := exec.CommandContext(limited, program, append([]string{"-c", probeScript}, modules...)...)
	command.Env, command.WaitDelay = env, time.Second
	var stdout bytes.Buffer
	stderr := &transcript{}
	command.Stdout, command.Stderr = &stdout, stderr
	if err := command.Run(); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if limited.Err() != nil {
		return nil, fmt.Errorf("it gave no answer in %v", probePatience)
	} else if err != nil {
		return nil, fmt.Errorf("%.200s", cmp.Or(stderr.lastLine(), cause(err).Error()))
	}
	var groups [][]string
	for group := range strings.SplitSeq(stdout.String(), "\x01") {
		groups = append(groups, strings.FieldsFunc(group, func(c rune) bool { return c == 0 }))
	}
	if len(groups) != 7 || len(groups[1]) != 2 || len(groups[2]) != len(markerNames) {
		return nil, errors.New("it does not answer as Python does")
	}
	found := &interpreter{groups[1][0], groups[1][1], map[string]string{}, groups[3], groups[4], groups[5]}
	for n, name := range markerNames {
		found.markers[name] = groups[2][n]
	}
	return found, nil
}

// activeProgram returns the Python that was asked for, or else the active one.
func (r Request) activeProgram() (string, error) {
	if strings.Contains(r.Python, "/") {
		return r.Python, nil
	} else if r.Python != "" {
		if program := lookPath(r.Env, r.Python); program != "" {
			return program, nil
		}
		return "", fmt.Errorf("%s is not on PATH; %s", r.Python, r.fix("install it, or give its full path", "name an image that has it with --image"))
	}
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		prefix := Getenv(r.Env, variable)
		if program := filepath.Join(prefix, "bin", "python"); prefix != "" && isProgram(program) {
			return program, nil
		}
	}
	if program := cmp.Or(lookPath(r.Env, "python3"), lookPath(r.Env, "python")); program != "" {
		return program, nil
	}
	return "", fmt.Errorf("neither python3 nor python is on PATH; %s",
		r.fix("install Python 3, activate an environment that has it, or name it with --python", "name an image that has Python with --image"))
}

// chooseInterpreter returns the active Python or, if the project refuses its version, another.
func (r Request) chooseInterpreter(ctx context.Context, modules []string) (*interpreter, error) {
	program, err := r.activeProgram()
	if err != nil {
		return nil, err
	}
	active, err := probe(ctx, program, r.Env, modules)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w; %s", program, err,
			r.fix("activate an environment with a working Python 3", "name an image with a working Python 3 with --image"))
	}
	wanted := r.Dependencies.python
	if wanted.versions.allow(active.version()) {
		return active, nil
	}
	if r.Python == "" {
		for _, program := range r.otherPythons(ctx) {
			if other, err := probe(ctx, program, r.Env, modules); err == nil && wanted.versions.allow(other.version()) {
				r.sayf("%s needs %s, so %s runs instead of %s", wanted.file, wanted, other, active)
				return other, nil
			}
		}
	}
	return nil, cmp.Or(ctx.Err(), wanted.errorf("%s is required, but there is only %s; %s", wanted, active,
		r.fix("install such a Python (`uv python install` can), or change requires-python", "name an image with such a Python with --image, or change requires-python")))
}

// otherPythons lists those on PATH that may have a fitting version, newest first, and then uv's.
func (r Request) otherPythons(ctx context.Context) []string {
	const newestMinor, oldestMinor = 30, 6
	wanted := r.Dependencies.python
	var programs []string
	for minor := newestMinor; minor >= oldestMinor; minor-- {
		series := "3." + strconv.Itoa(minor)
		fits := wanted.versions.allow(series+".0") || wanted.versions.allow(series+".99") ||
			slices.ContainsFunc(wanted.versions, func(s specifier) bool { return strings.HasPrefix(s.version, series+".") })
		if program := lookPath(r.Env, "python"+series); fits && program != "" {
			programs = append(programs, program)
		}
	}
	if uv := lookPath(r.Env, "uv"); uv != "" {
		command := exec.CommandContext(ctx, uv, "python", "find", "--no-project", "--system", requirement{versions: wanted.versions}.String())
		command.Env = r.Env
		if found, err := command.Output(); err == nil {
			programs = append(programs, strings.TrimSpace(string(found)))
		}
	}
	return programs
}
