package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/trainyard-ml/trainyard/internal/python"
)

const (
	// containersHome is the home folder in a container. A process is told its real path.
	containersHome = "/home/jovyan"
	// Terminals open in the server's folder, so that is the home. There -m would import the user's files in place of Jupyter's.
	startLab = "import sys; sys.path[:] = filter(None, sys.path); from jupyterlab.labapp import main; sys.exit(main())"
)

// becomeNotebook keeps what it installs in the home, where that outlasts a resize.
func becomeNotebook(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	home, index := args[0], ""
	if len(args) > 1 {
		index = args[1]
	}
	inImage := home == containersHome
	if inImage {
		if err := os.Setenv("HOME", home); err != nil {
			return err
		}
	}
	own := filepath.Join(home, ".trainyard")
	if err := errors.Join(os.MkdirAll(own, 0o755), os.Chdir(home)); err != nil {
		return fmt.Errorf("the home cannot be written: %w; choose a volume that user %d may write to", err, os.Getuid())
	}
	// The home may be a project. A full disk must not keep its owner from coming in to free some.
	_ = os.WriteFile(filepath.Join(own, ".gitignore"), []byte("*\n"), 0o644)
	program, env, err := python.PrepareJupyter(ctx, python.Request{Root: own, Env: installerEnv(index), Cache: own, InPod: inImage, Progress: os.Stderr})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return fmt.Errorf("JupyterLab cannot be started: %w", err)
	}
	// The extension sets the port, the token and the rest.
	command := []string{program, "-c", startLab, "--no-browser", "--allow-root", "--ip=", "--ServerApp.quit_button=False", "--LabApp.news_url=None",
		"--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--ServerApp.root_dir=" + home}
	if !inImage { // or all of this account's notebooks would open each other's tabs
		command = append(command, "--LabApp.workspaces_dir="+filepath.Join(own, "workspaces"))
	}
	return syscall.Exec(program, command, env)
}
