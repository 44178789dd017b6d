package agent

import (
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
	// NotebookCommand takes a home folder and perhaps a package index, and becomes JupyterLab.
	NotebookCommand = "notebook"
	// containersHome is that folder in a container. A process is told its real path.
	containersHome = "/home/jovyan"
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
	request := python.Request{
		Root: own, Dependencies: python.Needing("the notebook", "jupyterlab"), Env: installerEnv(index), Cache: own, InPod: inImage, Progress: os.Stderr,
	}
	environment, err := python.Prepare(ctx, request)
	if err != nil {
		return fmt.Errorf("JupyterLab cannot be started: %w", err)
	}
	_ = os.Remove(own) // it stays if it holds an environment
	// The extension sets the port, the token and the rest.
	command := []string{environment.Python, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=", "--ServerApp.quit_button=False", "--LabApp.news_url=None",
		"--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--ServerApp.root_dir=" + home}
	// From the home, -m would import the user's files in place of Jupyter's.
	if err := errors.Join(ctx.Err(), os.Chdir("/")); err != nil {
		return err
	}
	return syscall.Exec(command[0], command, python.Activate(environment.Python, request.Env))
}
