package surroundings

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/step"
)

// maxNamedFiles bounds the files below a path that a step names.
const maxNamedFiles = 100_000

// ofTheShell matches the variables that differ from one terminal or command to the next, and mean nothing to a program's result.
var ofTheShell = regexp.MustCompile(`^(_|SHLVL|PWD|OLDPWD|COLUMNS|LINES|DISPLAY|WINDOWID|STY|GPG_TTY|SECURITYSESSIONID|SYSTEMD_EXEC_PID|INVOCATION_ID|JOURNAL_STREAM|` +
	`(TERM|ITERM|TMUX|SSH|XDG_SESSION|DBUS|VSCODE|KITTY|GNOME|WT|WSL_INTEROP|TRAINYARD)(_\w*)?)=`)

// Look implements controller.Machine. What it reads of the folder and the images, it reads once.
func (m *Machine) Look(submission string) func(context.Context, step.Identity) (string, error) {
	settings, err := m.Home.Launches().Settings(submission)
	if err != nil {
		return func(context.Context, step.Identity) (string, error) { return "", err }
	} else if settings.Runtime != launch.Process {
		return lookAtImages()
	}
	shared := sync.OnceValues(func() (folders, error) { return m.survey(settings) })
	return func(_ context.Context, identity step.Identity) (string, error) {
		code, err := shared()
		if err != nil {
			return "", err
		}
		named, err := namedFiles(settings.Dir, identity.Words)
		return pipeline.Hash(code.digest, code.definitionsIn(identity.Words), named), err
	}
}

func lookAtImages() func(context.Context, step.Identity) (string, error) {
	var found engine.Engine
	ids := map[string]string{}
	return func(ctx context.Context, identity step.Identity) (_ string, err error) {
		if found.Name == "" {
			if found, err = engine.Detect(ctx); err != nil {
				return "", err
			}
		}
		var used []string
		for _, image := range identity.Images {
			if _, known := ids[image]; !known {
				ids[image] = found.ImageID(ctx, image)
			}
			used = append(used, ids[image])
		}
		return pipeline.Hash(used), nil
	}
}

func (m *Machine) survey(settings launch.Settings) (folders, error) {
	env := slices.DeleteFunc(slices.Clone(settings.Env), ofTheShell.MatchString)
	slices.Sort(env)
	all := folders{digest: pipeline.Hash(settings.Dir, env, packages(settings.Env)), definitions: map[string]string{}}
	for _, folder := range append([]string{settings.Dir}, filepath.SplitList(python.Getenv(env, "PYTHONPATH"))...) {
		if info, err := os.Stat(folder); err == nil && info.IsDir() && filepath.IsAbs(folder) {
			if err := all.add(folder, string(m.Home), &m.files); err != nil {
				return all, err
			}
		}
	}
	return all, nil
}

// packages lists what the Python on a PATH has installed, without starting it.
func packages(env []string) (names []string) {
	prefixes := []string{filepath.Join(python.Getenv(env, "HOME"), ".local")}
	for _, folder := range filepath.SplitList(python.Getenv(env, "PATH")) {
		if real, err := filepath.EvalSymlinks(filepath.Join(folder, "python3")); err == nil {
			prefix := filepath.Dir(folder)
			prefixes, names = append(prefixes, prefix, filepath.Join(prefix, "local"), filepath.Dir(filepath.Dir(real))), append(names, real)
			break
		}
	}
	for _, prefix := range slices.Compact(prefixes) {
		sites, _ := fs.Glob(os.DirFS(prefix), "lib/python3*/*-packages") // the pattern is well formed
		for _, site := range sites {
			entries, _ := os.ReadDir(filepath.Join(prefix, site))
			for _, entry := range entries {
				if strings.HasSuffix(entry.Name(), "-info") {
					names = append(names, entry.Name())
				}
			}
		}
	}
	return names
}

// namedFiles describes the files and folders that some words are paths of, ignored ones too.
func namedFiles(dir string, words []string) (described []string, _ error) {
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if word == "" || strings.Contains(word, "\n") || strings.HasPrefix(word, "/dev/") {
			continue
		} else if !filepath.IsAbs(word) {
			word = filepath.Join(dir, word)
		}
		root, err := filepath.EvalSymlinks(word)
		if err != nil {
			continue
		}
		err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "__pycache__" {
				return fs.SkipDir
			} else if len(described) >= maxNamedFiles {
				return errors.ErrUnsupported
			}
			if info, err := os.Stat(name); err == nil && !info.IsDir() {
				described = append(described, fmt.Sprint(name, info.Size(), info.ModTime().UnixNano()))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("it names %s, which has too many files to tell whether one has changed", word)
		}
	}
	return described, nil
}
