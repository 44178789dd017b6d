package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/submit"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) fitMachine(ctx context.Context, job *order, drop bool) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	if !job.resolved {
		notes, err := a.lookForGPUs(ctx, job.file)
		if err != nil {
			return err
		}
		for _, note := range notes {
			a.say(note)
		}
	}
	machine, err := submit.Machine(ctx, a.target.Client)
	if err != nil {
		return err
	}
	return submit.Fit(job.file, machine, drop)
}

// chooseRuntime never picks the host without consent: a manifest's commands
// were written for a container, and here they run with the user's rights.
func (a *app) chooseRuntime(ctx context.Context, asked launch.Runtime, path string) (launch.Runtime, error) {
	if asked == launch.Process {
		return asked, nil
	}
	_, err := a.engine()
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

// recordLaunch hands the node each job's folder and environment, outside the API.
func (a *app) recordLaunch(jobs []*unstructured.Unstructured, settings launch.Settings) (tokens []string, err error) {
	if settings.Runtime == launch.Process && settings.Env == nil {
		settings.Env = os.Environ()
	}
	for _, object := range jobs {
		token, err := a.target.Home.Launches().Submit(settings)
		tokens = append(tokens, token)
		if err = cmp.Or(err, workload.Stamp(object, token)); err != nil {
			return tokens, err
		}
	}
	return tokens, nil
}
