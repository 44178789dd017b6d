package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/submit"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

type runOptions struct {
	path, name, runtime          string
	detach, dryRun, fit, replace bool
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a manifest and stream its logs",
		Long: "Run the PyTorchJobs, TFJobs and Jobs in a manifest (- is standard input), and stream their logs.\n\n" +
			"Ctrl-C stops a job on this machine, and detaches from one on a cluster.",
		Example: "  trainyard run job.yaml\n" +
			"  trainyard run job.yaml --runtime process --fit\n" +
			"  trainyard run job.yaml --context prod -d",
		Args:              arguments(1, 1, "one manifest"),
		ValidArgsFunction: completeManifests,
		RunE: func(command *cobra.Command, args []string) error {
			o.path = args[0]
			return a.run(command.Context(), o)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&o.detach, "detach", "d", false, "print the job's name and return at once")
	flags.StringVar(&o.name, "name", "", "give the job this name")
	flags.BoolVar(&o.replace, "replace", false, "first delete a job of the same name, with its logs")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print what would be created")
	flags.BoolVar(&o.fit, "fit", false, "drop the GPUs, node selectors and requests that this machine cannot meet")
	addRuntimeFlag(command, &o.runtime, "container, or process to run the commands on this machine without their images (or set TRAINYARD_RUNTIME)")
	return command
}

func (a *app) run(ctx context.Context, o runOptions) error {
	runtime, err := runtimeFrom(o.runtime)
	if err != nil {
		return err
	}
	if !a.isLocal() && (o.fit || o.runtime != "") {
		return usagef("--fit and --runtime are for this machine, not for a cluster")
	}
	file := a.readManifest(o.path, func(file *manifest.File) { a.rename(file, o.name) })
	var objects []*unstructured.Unstructured
	if !file.Refused() {
		objects, err = a.prepare(ctx, file, &runtime, o)
	}
	if text := describeFindings(file.Findings()); text != "" {
		a.say(strings.TrimSuffix(text, "\n"))
	}
	switch {
	case file.Refused():
		a.say("Nothing was created.")
		return errReported
	case err != nil:
		return err
	case o.dryRun:
		return a.printObjects(objects)
	}
	jobs, err := a.create(ctx, objects, runtime, o)
	if err != nil {
		return err
	}
	if !o.detach {
		return a.attach(ctx, jobs)
	}
	for _, w := range jobs {
		a.printf("%s\n", w.GetName())
	}
	return nil
}

// rename applies --name and --namespace, which overrule the file.
func (a *app) rename(file *manifest.File, name string) {
	if jobs := file.Jobs(); name != "" && len(jobs) == 1 {
		jobs[0].SetName(name)
	}
	for _, object := range file.Objects {
		if a.namespace != "" && object.Namespaced() {
			object.SetNamespace(a.namespace)
		}
	}
}

// prepare returns what to create. What the target cannot do becomes findings of the file.
func (a *app) prepare(ctx context.Context, file *manifest.File, runtime *launch.Runtime, o runOptions) ([]*unstructured.Unstructured, error) {
	switch count := len(file.Jobs()); {
	case count == 0:
		return nil, fmt.Errorf("%s holds no job to run; apply other objects with kubectl", file.Name)
	case count > 1 && o.name != "":
		return nil, usagef("--name names one job, and %s holds %d", file.Name, count)
	}
	if a.isLocal() && (o.fit || !o.dryRun) {
		if err := a.fitMachine(ctx, file, o.fit); err != nil || file.Refused() {
			return nil, err
		}
	}
	if a.isLocal() && !o.dryRun {
		var err error
		if *runtime, err = a.chooseRuntime(ctx, *runtime, o.path); err != nil {
			return nil, err
		}
		if err := submit.CheckRuntime(file, *runtime); err != nil {
			return nil, err
		}
	}
	namespace := ""
	if !o.dryRun {
		if err := a.connect(ctx); err != nil {
			return nil, err
		}
		namespace = a.target.Namespace
	}
	return submit.Objects(file, a.isLocal(), namespace)
}

func (a *app) fitMachine(ctx context.Context, file *manifest.File, drop bool) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	var machine fit.Machine
	var classes schedulingv1.PriorityClassList
	if err := cmp.Or(a.target.Client.Get(ctx, client.ObjectKey{Name: home.NodeName}, &machine.Node), a.target.Client.List(ctx, &classes)); err != nil {
		return err
	}
	for _, class := range classes.Items {
		machine.PriorityClasses = append(machine.PriorityClasses, class.Name)
	}
	return submit.Fit(file, &machine, drop)
}

// chooseRuntime never picks the host without consent: a manifest's commands
// were written for a container, and here they run with the user's rights.
func (a *app) chooseRuntime(ctx context.Context, asked launch.Runtime, path string) (launch.Runtime, error) {
	if asked == launch.Process {
		return asked, nil
	}
	_, err := engine.Detect(ctx)
	if err == nil {
		return launch.Container, nil
	}
	if asked == launch.Auto && path != "-" && a.interactive() {
		a.say("The job names an image, and neither Docker nor Podman works here.")
		if a.confirm(ctx, "Run its commands directly on this machine, as you and with your files?") {
			return launch.Process, nil
		}
	}
	return asked, fmt.Errorf("the job names an image, and %w.\nStart Docker or install Podman; or, to run its commands directly on this machine, "+
		"as you and with your files, add --runtime process or set TRAINYARD_RUNTIME=process", err)
}

func (a *app) create(ctx context.Context, objects []*unstructured.Unstructured, runtime launch.Runtime, o runOptions) (jobs []workload.Workload, err error) {
	if a.target.IsLocal() {
		var tokens []string
		defer func() {
			for _, token := range tokens {
				if err != nil {
					err = errors.Join(err, a.target.Home.Launches().Forget(token))
				}
			}
		}()
		if tokens, err = a.recordLaunch(objects, runtime, o.path); err != nil {
			return nil, err
		}
	}
	return (&submit.Submission{Target: a.target, Objects: objects, Replace: o.replace, Progress: a.say}).Create(ctx)
}

// recordLaunch hands the node each job's folder and environment, outside the API.
func (a *app) recordLaunch(objects []*unstructured.Unstructured, runtime launch.Runtime, path string) (tokens []string, err error) {
	settings := launch.Settings{Runtime: runtime}
	if runtime == launch.Process {
		settings.Env = os.Environ()
	}
	// Standard input and a shell's <(...) have no folder.
	if info, err := os.Lstat(path); err != nil || path == "-" || info.Mode()&os.ModeNamedPipe != 0 || strings.HasPrefix(path, "/dev/") || strings.HasPrefix(path, "/proc/") {
		path = "."
	}
	if settings.Dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	for _, object := range objects {
		if framework.IsJob(object) {
			token, err := a.target.Home.Launches().Submit(settings)
			tokens = append(tokens, token)
			if err = cmp.Or(err, submit.Stamp(object, token)); err != nil {
				return tokens, err
			}
		}
	}
	return tokens, nil
}

func (a *app) printObjects(objects []*unstructured.Unstructured) error {
	for i, object := range objects {
		data, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		if i > 0 {
			a.printf("---\n")
		}
		if _, err := a.Write(data); err != nil {
			return err
		}
	}
	return nil
}
