// Package surroundings is what local mode adds to pipelines' runs: its folders, and a digest
// of all on this machine that could change a step's result.
package surroundings

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/submit"
)

// Machine implements controller.Machine.
type Machine struct {
	Home  home.Home
	files fileMemory
}

// AsProcess reports whether a submission's pods run outside containers. The node reports one that cannot be read.
func (m *Machine) AsProcess(submission string) bool {
	settings, err := m.Home.Launches().Settings(submission)
	return err == nil && settings.Runtime == launch.Process
}

// ScriptSite implements controller.Machine.
func (m *Machine) ScriptSite(ctx context.Context, submission, namespace string, code store.Digest) script.Site {
	site := script.Machine{Executable: m.Home.Executable(), Work: m.Home.Work(), Container: !m.AsProcess(submission)}
	if code != "" {
		site.Archive = m.Home.Store().ArchivePath(namespace, code)
	}
	if site.Container {
		found, _ := engine.Detect(ctx) // the node says if there is none
		site.User, site.Group = found.Owner()
	}
	return site
}

// Work implements controller.Machine.
func (m *Machine) Work(job store.Job) string {
	return m.Home.WorkOf(job)
}

// Workspace implements controller.Machine. An image may run as any user, and the home is private.
func (m *Machine) Workspace(run store.Job) (string, error) {
	folder := filepath.Join(m.Work(run), "workspace")
	return folder, errors.Join(os.MkdirAll(folder, 0o700), os.Chmod(folder, 0o777))
}

// FitJob implements controller.Machine.
func (m *Machine) FitJob(object *unstructured.Unstructured, machine *fit.Machine, drop bool) error {
	data, err := object.MarshalJSON()
	if err != nil || object.GroupVersionKind() == framework.TrainJob.GroupVersionKind { // most of that is in its runtime
		return err
	}
	file := manifest.Read(object.GetName(), bytes.NewReader(data), nil)
	if !file.Refused() {
		err = submit.Fit(file, machine, drop)
	}
	if refusal := firstError(file); refusal != nil {
		return fmt.Errorf("its job's %w", refusal)
	} else if err == nil {
		object.Object["spec"] = file.Objects[0].Object["spec"]
	}
	return err
}

// Vet refuses a pipeline from Kubeflow's client that this machine could not run.
func (m *Machine) Vet(ctx context.Context, api client.Reader, text string) error {
	runtime := launch.Process
	if !m.AsProcess("") {
		runtime = launch.Container
		if _, err := engine.Detect(ctx); err != nil {
			return fmt.Errorf("the steps name images, and %w. Start Docker or install Podman; or, to run their commands directly on this machine, "+
				"as you and with your files, run: trainyard up --runtime process", err)
		}
	}
	machine, err := submit.Machine(ctx, api)
	if err != nil {
		return err
	}
	file := manifest.Read("the pipeline", strings.NewReader(text), nil)
	if file.Pipeline != nil {
		submit.CheckSteps(file, machine, runtime)
	}
	return firstError(file)
}

func firstError(file *manifest.File) error {
	for _, finding := range file.Findings() {
		if finding.Severity == manifest.Error {
			return fmt.Errorf("%s; %s", finding.Message, finding.Fix)
		}
	}
	return nil
}
