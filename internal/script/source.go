package script

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/ipynb"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/spelling"
)

// Source is a project on this machine, and what to run in it.
type Source struct {
	Root string
	// Script and Start, the working folder, are relative to Root. A command may have no Script.
	Script, Start string
	Command       []string
	// Needs holds the imports and the dependencies.
	Needs python.Request
}

// Locate finds the project of a script with its arguments or, if script is empty,
// of a command. A root that is not empty is taken as the project.
func Locate(script string, words []string, root string) (*Source, error) {
	cwd, err := resolve(".")
	if err != nil {
		return nil, fmt.Errorf("%w; change to a folder that exists", err)
	}
	s := &Source{Command: words}
	if script != "" {
		if script, err = findScript(script); err != nil {
			return nil, err
		}
	}
	if root == "" {
		s.Root, err = project.Root(script, cwd)
	} else if s.Root, err = resolve(root); err != nil {
		err = fmt.Errorf("there is no folder %s; give --project the folder that holds the code", root)
	}
	if err != nil {
		return nil, err
	}
	s.Start, _ = s.relative(cwd)
	if script == "" {
		s.Script = s.scriptAmong(cwd)
		return s, nil
	}
	var inside bool
	if s.Script, inside = s.relative(script); !inside {
		return nil, fmt.Errorf("%s is not in %s; give --project a folder that holds it", script, s.Root)
	}
	if ipynb.Is(script) { // its paths were written for Jupyter, which starts it in its own folder
		s.Start, _ = s.relative(filepath.Dir(script))
		s.Command = ipynb.Command(filepath.Base(script), nil, words)
		return s, nil
	}
	fromStart, err := filepath.Rel(filepath.Join(s.Root, s.Start), script)
	if strings.HasPrefix(fromStart, "-") {
		fromStart = "./" + fromStart
	}
	s.Command = append([]string{"python3", fromStart}, words...)
	return s, err
}

func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// findScript follows links, as Python does when it decides where to import from.
func findScript(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		what, pattern := "script", "*.py"
		if ipynb.Is(path) {
			what, pattern = "notebook", "*"+ipynb.Extension
		}
		neighbours, _ := fs.Glob(os.DirFS(filepath.Dir(path)), pattern)
		return "", fmt.Errorf("there is no %s %s%s", what, path, cmp.Or(spelling.Hint(filepath.Base(path), neighbours), "; check its name, and the folder that you are in"))
	case err != nil:
		return "", fmt.Errorf("cannot read the script: %w; check its permissions", err)
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a file; name the script to run", path)
	}
	return resolve(path)
}

// relative gives a path within the project, where the root itself is "".
func (s *Source) relative(path string) (rest string, inside bool) {
	rest, err := filepath.Rel(s.Root, path)
	if inside = err == nil && filepath.IsLocal(rest); !inside || rest == "." {
		return "", inside
	}
	return filepath.ToSlash(rest), true
}

// Within returns, as absolute paths, those of some paths that lie below the root.
func (s *Source) Within(paths []string) (below []string) {
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
		if path, err := resolve(path); err == nil {
			if rest, _ := s.relative(path); rest != "" {
				below = append(below, path)
			}
		}
	}
	return below
}

// scriptAmong finds the script, or the module after -m, that a command such as python or torchrun is given.
func (s *Source) scriptAmong(cwd string) string {
	for i, word := range s.Command {
		var candidates []string
		if strings.HasSuffix(word, ".py") {
			candidates = []string{word}
		} else if i > 0 && s.Command[i-1] == "-m" {
			for _, folder := range []string{cwd, s.Root, filepath.Join(s.Root, "src")} {
				module := filepath.Join(folder, strings.ReplaceAll(word, ".", "/"))
				candidates = append(candidates, module+".py", filepath.Join(module, "__main__.py"))
			}
		}
		for _, candidate := range candidates {
			if path, err := findScript(candidate); err == nil {
				if script, inside := s.relative(path); inside {
					return script
				}
			}
		}
	}
	return ""
}

// Inspect reads the imports and the dependencies. Without install, it leaves the latter unread.
func (s *Source) Inspect(install bool) (err error) {
	if install {
		s.Needs, err = python.Inspect(s.Root, s.Script)
	} else if s.Needs.Dependencies = new(python.Dependencies); s.Script != "" {
		s.Needs.Imports, err = python.ReadImports(s.Root, filepath.Join(s.Root, s.Script))
	}
	return err
}

// Framework is the one that the code imports, or that the command launches.
func (s *Source) Framework(workers int) (python.Framework, error) {
	framework := python.None
	if s.Needs.Imports != nil {
		var err error
		if framework, err = s.Needs.Imports.Framework(); err != nil {
			return framework, err
		}
	}
	// These launchers need a PyTorchJob's variables, whatever their ranks import.
	launched := slices.Contains([]string{"accelerate", "deepspeed"}, s.Command[0]) || usesTorchrun(s.Command)
	if launched && framework != python.Lightning && framework != python.TensorFlow {
		return python.PyTorch, nil
	}
	// As any other kind, each worker would start a world of its own.
	if workers > 1 && launches(s.Command, mpiLauncher) && !launches(s.Command, torchrun) {
		return python.MPI, nil
	}
	return framework, nil
}

// Snapshot packs the project, but for the folders to skip.
func (s *Source) Snapshot(limit int64, skip ...string) (*project.Archive, *project.Listing, error) {
	keep := slices.DeleteFunc(append([]string{s.Script}, s.Needs.Dependencies.Files...), func(path string) bool { return path == "" })
	return Pack(s.Root, project.Options{Limit: limit, Keep: keep, Skip: skip})
}

// Pack snapshots a folder.
func Pack(root string, options project.Options) (*project.Archive, *project.Listing, error) {
	listing, err := project.Scan(root, options)
	if err != nil {
		return nil, nil, err
	}
	archive, err := listing.Pack()
	return archive, listing, err
}
