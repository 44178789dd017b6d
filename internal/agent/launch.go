package agent

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/ipynb"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// launch is how the ranks are started.
type launch struct {
	command []string
	dir     string
	envs    [][]string
	// grace, if set, replaces stopGrace.
	grace time.Duration
	// witness, if set, hears how they end.
	witness *witness
}

func (r *replica) prepare(ctx context.Context) (launch, error) {
	start := launch{command: slices.Clone(r.Command), grace: r.Grace}
	// Kubernetes has left this reference alone, as the folder was not known to it.
	for i, word := range start.command {
		start.command[i] = strings.ReplaceAll(word, "$("+trainyard.CheckpointVariable+")", os.Getenv(trainyard.CheckpointVariable))
	}
	if r.Bare {
		start.envs = [][]string{os.Environ()}
		return start, nil
	}
	root := r.workspace.Path(workspace.ProjectFolder)
	env := append(os.Environ(), cmdline.OutputVariable+"="+r.workspace.Path(workspace.OutputFolder))
	if r.Code != "" {
		start.dir = filepath.Join(root, r.Start)
		if err := os.MkdirAll(start.dir, 0o755); err != nil {
			return start, err
		}
		env = append(env, "PWD="+start.dir)
		if path := importPath(root, r.InPlace, os.Getenv("PYTHONPATH")); path != "" {
			env = append(env, "PYTHONPATH="+path)
		}
		// Faults in the declarations were reported at submission, or were to be ignored.
		if declared, err := python.ReadDependencies(root, r.Script); err == nil {
			env = declared.Expose(root, env)
		}
	}
	if r.Notebook {
		runner := r.workspace.Path(workspace.OwnFolder, "notebook")
		if err := ipynb.InstallRunner(runner); err != nil {
			return start, err
		}
		path := append(filepath.SplitList(python.Getenv(env, "PYTHONPATH")), runner)
		env = append(env, "PYTHONPATH="+strings.Join(path, string(filepath.ListSeparator)))
	}
	interpreter := os.Getenv(cmdline.PythonVariable)
	if r.Install {
		var err error
		if interpreter, err = r.install(ctx, root); err != nil {
			return start, err
		}
	}
	if interpreter != "" {
		env = append(python.Activate(interpreter, env), cmdline.PythonVariable+"="+interpreter)
		// The command is looked for in our own PATH.
		if err := os.Setenv("PATH", python.Getenv(env, "PATH")); err != nil {
			return start, err
		}
	}
	start.command[0] = withInterpreter(start.command[0], interpreter)
	ranks, err := rankEnvs(r.Spec, os.Getenv)
	for _, own := range ranks {
		start.envs = append(start.envs, slices.Concat(env, own))
	}
	return start, err
}

// withInterpreter puts the chosen Python, if there is one, in place of a program that is just called Python.
func withInterpreter(program, interpreter string) string {
	if program == "python" || program == "python3" {
		return cmp.Or(interpreter, program)
	}
	return program
}

// install returns a Python that has what the project needs, or nothing for a command that needs none.
func (r *replica) install(ctx context.Context, root string) (string, error) {
	request, err := python.Inspect(root, r.Script)
	if err != nil || r.Script == "" && request.Dependencies.Source == "" {
		return "", err
	}
	request.Imports.Assume(python.Framework(r.Framework))
	request.Env, request.Cache, request.InPod, request.Progress = installerEnv(r.Index), r.workspace.Path(workspace.OwnFolder, "packages"), true, os.Stderr
	environment, err := python.Prepare(ctx, request)
	if err != nil {
		return "", err
	}
	return environment.Python, nil
}

// installerEnv is our own environment, with a package index unless that names one.
func installerEnv(index string) []string {
	env := os.Environ()
	if index != "" && os.Getenv(cmdline.IndexVariable) == "" {
		env = append(env, cmdline.IndexVariable+"="+index)
		// Unlike uv, pip passes over a plain HTTP index unless it is told to trust the host.
		if address, err := url.Parse(index); err == nil && address.Scheme == "http" {
			env = append(env, "PIP_TRUSTED_HOST="+strings.TrimSpace(os.Getenv("PIP_TRUSTED_HOST")+" "+address.Host))
		}
	}
	return env
}

// importPath turns the entries of a PYTHONPATH that lie in the live project to its copy.
func importPath(root, live, inherited string) string {
	var entries []string
	for _, entry := range filepath.SplitList(inherited) {
		if rest, err := filepath.Rel(live, entry); live != "" && err == nil && filepath.IsLocal(rest) && exists(root, rest) {
			entry = filepath.Join(root, rest)
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, string(filepath.ListSeparator))
}

func exists(root, name string) bool {
	_, err := os.Stat(filepath.Join(root, name))
	return err == nil
}
