package cli

import (
	"context"
	"time"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/install"
)

func (a *app) installCommand() *cobra.Command {
	var image string
	var dryRun bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:     "install --image REF",
		Short:   "Install or upgrade Trainyard on a cluster",
		Long:    "Install or upgrade the CRDs and the operator on a cluster, and wait until it works. Running jobs are not disturbed.",
		Example: "  make image PUSH=registry.example.com/trainyard:dev\n  trainyard install --context prod --image registry.example.com/trainyard:dev",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if _, err := reference.ParseNormalizedNamed(image); err != nil {
				return usagef("--image %q is not the name of an image: %v", image, err)
			}
			if a.namespace != "" && a.namespace != deploy.Namespace {
				return usagef("the operator always runs in namespace %s, and serves all; leave out -n", deploy.Namespace)
			}
			if dryRun {
				objects, err := install.Objects(image)
				if err != nil {
					return err
				}
				return a.printObjects(objects)
			}
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			if err := a.connectCluster(ctx, "install"); err != nil {
				return err
			}
			a.sayf("Installing on %s.", a.target.Name)
			if err := install.Install(ctx, a.target.Client, image, func(news string) { a.sayOnce("  " + news) }); err != nil {
				return err
			}
			a.sayf("Trainyard is running in namespace %s.", deploy.Namespace)
			return nil
		},
	}
	command.Flags().StringVar(&image, "image", "", "the operator's image, from make image")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print the YAML and change nothing")
	command.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait for the operator")
	cobra.CheckErr(command.MarkFlagRequired("image"))
	return command
}
