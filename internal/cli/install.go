package cli

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/install"
)

func (a *app) installCommand() *cobra.Command {
	var given install.Options
	var asked installation
	var dryRun bool
	command := &cobra.Command{
		Use:   "install --image REF",
		Short: "Install or upgrade Trainyard on a cluster",
		Long: "Install or upgrade the CRDs, the operator and its file store on a cluster, and wait until they work. Running jobs are not disturbed. " +
			"Kinds that another controller runs are left to it, unless --take-over is given. A flag that is left out keeps its value from the last install.",
		Example: "  make image PUSH=registry.example.com/trainyard:dev\n  trainyard install --context prod --image registry.example.com/trainyard:dev",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if a.namespace != "" && a.namespace != deploy.Namespace {
				return usagef("the operator always runs in namespace %s, and serves all; leave out -n", deploy.Namespace)
			}
			if given.Replicas < 1 {
				return usagef("--replicas must be at least 1; to stop the operator, use: trainyard uninstall")
			}
			if asked.takeOver && dryRun {
				return usagef("--dry-run does not look at the cluster; leave it out, as --take-over shows its plan and changes nothing until you agree")
			}
			ctx := command.Context()
			var earlier install.Options
			if !dryRun {
				if err := a.connectCluster(ctx, "install"); err != nil {
					return err
				}
				err := install.CheckNotHelms(ctx, a.target.Client, "upgrade", " CHART --reset-then-reuse-values --set image=IMAGE")
				if err != nil {
					return err
				}
				if earlier, err = install.Earlier(ctx, a.target.Client); err != nil {
					return err
				}
			}
			options := given.Over(earlier, command.Flags().Changed)
			if err := options.Validate(); err != nil {
				return usagef("%v", err)
			}
			if !dryRun {
				asked.Options = options
				return a.install(ctx, asked)
			}
			objects, err := install.Manifest(options)
			if err != nil {
				return err
			}
			return a.printObjects(objects)
		},
	}
	addInstallFlags(command.Flags(), &given)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print the YAML for these flags alone, and change nothing")
	command.Flags().DurationVar(&asked.timeout, "timeout", 5*time.Minute, "how long to wait for the operator")
	command.Flags().BoolVar(&asked.takeOver, "take-over", false, "replace the controllers that already run these kinds, and adopt their jobs")
	command.Flags().BoolVarP(&asked.yes, "yes", "y", false, "do not ask before --take-over")
	cobra.CheckErr(command.MarkFlagRequired("image"))
	return command
}

func addInstallFlags(flags *pflag.FlagSet, options *install.Options) {
	flags.StringVar(&options.Image, "image", "", "the image of the operator and the agent, from make image")
	flags.StringVar(&options.PullSecret, "image-pull-secret", "", "a Secret in "+deploy.Namespace+" with which the operator's pod pulls that image")
	flags.Int32Var(&options.Replicas, "replicas", 1, "the operator's replicas; more than one need S3 or a ReadWriteMany claim")
	flags.StringVar(&options.StorageClass, "storage-class", "", "the StorageClass of the file store's claim (default: the cluster's)")
	flags.Var((*byteSize)(&options.StorageSize), "storage-size", "the size of the file store's claim (default 20Gi)")
	flags.StringVar(&options.StorageClaim, "storage-claim", "", "keep the files on this existing claim in "+deploy.Namespace)
	flags.StringVar(&options.S3.URL, "s3-url", "", "keep the files in s3://BUCKET/PREFIX")
	flags.StringVar(&options.S3.Endpoint, "s3-endpoint", "", "the URL of the S3 server (default: AWS)")
	flags.StringVar(&options.S3.Region, "s3-region", "", "the bucket's region (default: ask the bucket)")
	flags.StringVar(&options.S3Secret, "s3-secret", "", "a Secret in "+deploy.Namespace+" with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (default: the pod's AWS role)")
	flags.BoolVar(&options.SwitchStore, "switch-store", false, "agree to a store other than the last one, whose files stay behind")
	flags.DurationVar(&options.Retention.Duration, "retention", 0, "free the files of jobs that have been over for this long, such as 720h (default: never)")
	flags.DurationVar(&options.IdleTimeout.Duration, "notebook-idle-timeout", 0, "stop every notebook that has been idle for this long, such as 12h (default: never)")
	flags.StringVar(&options.PackageIndex, "package-index", "", "the URL from which scripts get missing Python packages")
	flags.StringVar(&options.GangScheduler, "gang-scheduler", "", "leave jobs to this scheduler in place of the built-in queue: volcano, or the name of the one with the coscheduling plug-in")
	flags.BoolVar(&options.NoQueue, "no-queue", false, "make every job's pods at once, whether or not they all fit")
	flags.BoolVar(&options.NoPlaceholders, "no-placeholders", false, "make no pods that show waiting jobs to an autoscaler")
	flags.BoolVar(&options.Observe, "observe", false, "add the agent to the pods of manifests too, so that trainyard why can tell what is wrong with their training")
	flags.StringToStringVar(&options.Images, "default-image", nil, "KEY=REF: the image of scripts, for a framework such as pytorch, jax or none, or that of a notebook; each also with -gpu")
}
