package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
)

func (a *app) upCommand() *cobra.Command {
	var runtime string
	command := &cobra.Command{
		Use:   "up",
		Short: "Start local mode",
		Long: "Start local mode. Other commands do so on demand.\n\n" +
			"Pods from kubectl or an SDK use the runtime of the last up. As processes, they start in its folder,\n" +
			"with its PATH, HOME, locale and virtual environment.",
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return a.up(command.Context(), runtime) },
	}
	addRuntimeFlag(command, &runtime, "container, or process to let pods from kubectl run on this machine without their images (or set TRAINYARD_RUNTIME)")
	return command
}

func (a *app) up(ctx context.Context, flag string) error {
	if err := a.requireLocal("up"); err != nil {
		return err
	}
	runtime, err := runtimeFrom(flag)
	if err != nil {
		return err
	}
	h, err := a.startForOthers(ctx)
	if err != nil {
		return err
	}
	if err := h.Launches().SetDefaults(defaultsHere(runtime)); err != nil {
		return err
	}
	pods := "in containers"
	if runtime == launch.Process {
		pods = "as processes, in this folder"
	}
	pid, _ := h.Running()
	a.sayf("Local mode is up (process %d). Pods from kubectl run %s.\nFor kubectl and the SDKs: export KUBECONFIG=%s", pid, pods, shellQuote(h.Kubeconfig()))
	return nil
}

func (a *app) daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use:    home.DaemonCommand,
		Hidden: true,
		Args:   noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			h, err := home.Open()
			if err != nil {
				return err
			}
			return a.daemon(command.Context(), h, a.localFront(h))
		},
	}
}
