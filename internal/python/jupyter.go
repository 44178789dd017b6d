package python

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// To Jupyter, this kernel's "python" is the one that the server runs in.
const kernelSpec = `{"argv": ["python", "-m", "ipykernel_launcher", "-f", "{connection_file}"], "display_name": "Python 3 (ipykernel)", "language": "python", "metadata": {"debugger": true}}`

// PrepareJupyter returns a Python that has JupyterLab, and the environment to start it in. It ignores the request's dependencies.
func PrepareJupyter(ctx context.Context, r Request) (program string, env []string, _ error) {
	const source = "the notebook"
	r.Dependencies = &Dependencies{Source: source, requirements: []requirement{{name: "jupyterlab", place: place{file: source}}}}
	if _, err := r.activeProgram(); err != nil && !r.InPod {
		return "", nil, errors.New("neither python3 nor python was on PATH when the notebook was made; remove it, which keeps its files, and start it again where Python is active")
	}
	base, err := r.chooseInterpreter(ctx, nil)
	if err != nil {
		return "", nil, err
	} else if len(r.wishes(base).unmet(base.installed())) == 0 {
		return base.executable, Activate(base.executable, r.Env), nil
	}
	// %pip needs it, and uv's environments have none.
	r.Dependencies.requirements = append(r.Dependencies.requirements, requirement{name: "pip", place: place{file: source}})
	built, err := r.satisfy(ctx, base, nil)
	if err != nil {
		return "", nil, err
	}
	env, err = inheritJupyter(base.prefix, built.prefix, r.Env)
	return built.executable, Activate(built.executable, env), err
}

// inheritJupyter shows Jupyter the files that the base's packages keep outside site-packages. Terminals and widgets need those.
func inheritJupyter(base, own string, env []string) ([]string, error) {
	for name, folder := range map[string]string{"JUPYTER_PATH": "share/jupyter", "JUPYTER_CONFIG_PATH": "etc/jupyter"} {
		folders := slices.Concat(filepath.SplitList(Getenv(env, name)), []string{filepath.Join(own, folder), filepath.Join(base, folder)})
		env = setenv(env, name, strings.Join(folders, string(filepath.ListSeparator)))
	}
	// The base's kernel may name the base's Python, in which %pip would install.
	kernel := filepath.Join(own, "share/jupyter/kernels/python3")
	if isFolder(kernel) {
		return env, nil
	}
	return env, errors.Join(os.MkdirAll(kernel, 0o755), os.WriteFile(filepath.Join(kernel, "kernel.json"), []byte(kernelSpec), 0o644))
}
