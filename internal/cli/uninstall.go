package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/install"
)

func (a *app) uninstallCommand() *cobra.Command {
	var purge, yes bool
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the operator from a cluster",
		Long:  "Remove the operator from a cluster. The jobs, their pods and the file store stay, and a later install takes them up again.",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if err := a.connectCluster(ctx, "uninstall"); err != nil {
				return err
			}
			if err := install.CheckNotHelms(ctx, a.target.Client, "uninstall", ""); err != nil {
				return err
			}
			if purge && !yes && (!a.interactive() || !a.confirm(ctx, "Delete every notebook, every job of the kinds that Trainyard runs on "+a.target.Name+", and the volume claim with all stored code, logs and outputs?")) {
				return errors.New("--purge deletes everybody's jobs of the kinds that Trainyard runs, their notebooks, and the volume claim with all stored code, logs and outputs; nothing was changed. Add --yes to go ahead")
			}
			ctx, cancel := context.WithTimeout(ctx, teardownTimeout)
			defer cancel()
			// Another controller may have come to run jobs under a CRD of ours.
			var rivals install.Rivals
			if purge {
				var err error
				if rivals, err = install.FindRivals(ctx, a.target.Client); err != nil {
					return err
				}
			}
			switch removed, err := install.Uninstall(ctx, a.target.Client, purge, rivals.Kinds()...); {
			case err != nil:
				return err
			case !removed:
				a.sayf("Trainyard is not installed on %s.", a.target.Name)
			case purge:
				a.sayf("Removed the operator, its namespace with the file store's claim, the CRDs and their jobs from %s. Files in a bucket are kept.", a.target.Name)
				for _, kind := range rivals.Kinds() {
					a.sayf("%s and its jobs are kept, because of %s.", kind.Kind, rivals.Holder(kind))
				}
			default:
				a.sayf("Removed the operator from %s. Its namespace with the file store's claim, the CRDs and the jobs are kept; --purge deletes them.", a.target.Name)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&purge, "purge", false, "also delete the operator's namespace, the file store's claim and the CRDs, and so all their jobs and notebooks")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before --purge")
	return command
}
