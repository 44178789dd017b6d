package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// orderManifest reads a file of objects.
func (a *app) orderManifest(ctx context.Context, o *runOptions, runtime launch.Runtime) (*order, error) {
	folder := filepath.Dir(o.path)
	// Standard input and a shell's <(...) have no folder.
	if info, err := os.Lstat(o.path); err != nil || o.path == "-" || info.Mode()&os.ModeNamedPipe != 0 || strings.HasPrefix(o.path, "/dev/") || strings.HasPrefix(o.path, "/proc/") {
		folder = "."
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	job := &order{generated: o.compiles, settings: launch.Settings{Runtime: runtime, Dir: folder}}
	if job.file, err = a.readRunnable(ctx, o); err != nil {
		return nil, err
	}
	if job.file.Refused() && !o.compiles && isProgram(o.path) {
		return nil, fmt.Errorf("%s is neither a manifest nor a .py script; to run it as a command, put -- before it", o.path)
	}
	if !o.dryRun {
		job.origin = a.originIn(ctx, folder)
	}
	if !o.dryRun && job.file.Pipeline == nil && len(job.file.Work()) > 0 {
		job.ready = func(ctx context.Context) error { return a.restorePython(ctx, job) }
	}
	return job, nil
}

// isProgram reports whether a file starts with #!.
func isProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 2)
	_, _ = file.Read(start)
	return string(start) == "#!"
}

// restorePython gives a script's printed manifest the interpreter that run would have chosen for the script.
func (a *app) restorePython(ctx context.Context, job *order) error {
	origin := workload.Workload{Unstructured: job.file.Work()[0].Unstructured}.Origin()
	if !a.isLocal() || job.settings.Runtime != launch.Process || origin == nil || origin.Script == "" {
		return nil
	}
	request, err := python.Inspect(origin.Project, origin.Script)
	if err != nil || request.Dependencies.Source == "" {
		return nil // if the project is gone, the active Python must do
	}
	request.Cache, request.Progress = a.target.Home.Environments(), a.stderr
	environment, err := python.Prepare(ctx, request)
	if err == nil {
		job.settings.Env = append(os.Environ(), cmdline.PythonVariable+"="+environment.Python)
	}
	return err
}

// orderAgain copies a job, with the code and the local environment that it was given.
func (a *app) orderAgain(ctx context.Context, o *runOptions) (*order, error) {
	earlier, err := a.find(ctx, o.again)
	found := remains{}
	if err == nil {
		found = remainsOf(earlier)
	} else if errors.Is(err, workload.ErrNoJob) {
		found, _, _ = a.findPart(ctx, o.again) // unless it is a trial, the first error stands
	}
	var trial *katibv1.Trial
	if len(found.stored) > 0 {
		trial = a.trialOf(ctx, found)
	}
	switch {
	case trial != nil && found.live != nil:
		earlier = *found.live
	case trial != nil: // it has what its job was made from
		earlier = workload.OfTrial(trial)
		earlier.SetAnnotations(labels.Merge(earlier.GetAnnotations(), trial.Annotations))
	case err != nil:
		return nil, err
	}
	copied := workload.Workload{Unstructured: earlier.DeepCopy()}
	copied.SetName(cmp.Or(o.name, script.NextName(earlier.GetName())))
	for _, field := range [][]string{{"spec", "suspend"}, {"spec", "runPolicy", "suspend"}} {
		unstructured.RemoveNestedField(copied.Object, field...)
	}
	if copied.Disown(); trial != nil {
		if err := copied.KeepCollector(trial); err != nil {
			return nil, err
		}
	}
	origin := *cmp.Or(earlier.Origin(), &trainyard.Origin{Command: a.commandLine()})
	origin.Repeats = earlier.GetName()
	copied.SetOrigin(origin)
	job := &order{generated: true}
	if job.file, err = readObject(earlier.String(), copied.Unstructured); err == nil && a.target.IsLocal() {
		job.settings, err = a.target.Home.Launches().Settings(earlier.GetAnnotations()[trainyard.Submission])
	}
	return job, err
}

// readObject checks an object as if it were a file.
func readObject(name string, object *unstructured.Unstructured) (*manifest.File, error) {
	data, err := yaml.Marshal(object.Object)
	if err != nil {
		return nil, fmt.Errorf("writing the job's manifest: %w", err)
	}
	return manifest.Read(name, bytes.NewReader(data), nil), nil
}

// rename applies --name and --namespace, which overrule the file.
func (a *app) rename(file *manifest.File, name string) {
	if jobs := file.Work(); name != "" && len(jobs) == 1 {
		jobs[0].SetName(name)
	}
	for _, object := range file.Objects {
		if a.namespace != "" && object.Namespaced() {
			object.SetNamespace(a.namespace)
		}
	}
}
