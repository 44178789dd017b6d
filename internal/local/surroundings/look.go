package surroundings

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/step"
)

// ofTheShell matches the variables that differ from one terminal or command to the next, and mean nothing to a program's result.
var ofTheShell = regexp.MustCompile(`^(_|SHLVL|PWD|OLDPWD|DISPLAY|WINDOWID|STY|GPG_TTY|SECURITYSESSIONID|SYSTEMD_EXEC_PID|INVOCATION_ID|JOURNAL_STREAM|` +
	`TERM|TERM_PROGRAM|TERM_PROGRAM_VERSION|TERM_SESSION_ID|WT_SESSION|WT_PROFILE_ID|WSL_INTEROP|SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|` +
	`(ITERM|TMUX|XDG_SESSION|DBUS|VSCODE|KITTY|GNOME|TRAINYARD)(_\w*)?)=`)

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
	installed, editable := packages(settings.Env)
	all := folders{digest: pipeline.Hash(settings.Dir, env, installed), definitions: map[string]string{}}
	var seen []string
	for _, folder := range slices.Concat([]string{settings.Dir}, filepath.SplitList(python.Getenv(env, "PYTHONPATH")), editable) {
		folder = from(settings.Dir, folder)
		if info, err := os.Stat(folder); err == nil && info.IsDir() && !slices.Contains(seen, folder) {
			seen = append(seen, folder)
			if err := all.add(folder, string(m.Home), &m.files); err != nil {
				return all, err
			}
		}
	}
	return all, nil
}

// from resolves a path as a process that starts in a folder does.
func from(folder, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}
