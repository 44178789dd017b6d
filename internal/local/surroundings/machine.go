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
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

// Workspace implements controller.Machine. An image may run as any user, and the home is private.
func (m *Machine) Workspace(run store.Job) (string, error) {
	folder := filepath.Join(m.Home.Work(), run.Namespace, run.Name, run.UID, "workspace")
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
	findings := file.Findings()
	if i := slices.IndexFunc(findings, func(finding manifest.Finding) bool { return finding.Severity == manifest.Error }); i >= 0 {
		return fmt.Errorf("its job's %s; %s", findings[i].Message, findings[i].Fix)
	} else if err == nil {
		object.Object["spec"] = file.Objects[0].Object["spec"]
	}
	return err
}
