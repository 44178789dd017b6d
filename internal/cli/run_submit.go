package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/submit"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const largeArchive = 100 << 20

// order is what run was asked for, whether by a manifest, a script or --again.
type order struct {
	file *manifest.File
	// generated says that the user has not seen the file, so its lines mean nothing.
	generated bool
	// resolved says that the target has been asked for its GPUs.
	resolved bool
	// settings are for this machine.
	settings launch.Settings
	// archives are the snapshots that were made for it.
	archives []*project.Archive
	// origin, if set, is recorded on the jobs that have none.
	origin func() trainyard.Origin
	// ready, if set, is the last step that may refuse it. It may change the settings.
	ready func(context.Context) error
}

func (a *app) commandLine() []string { return append([]string{"trainyard"}, a.args...) }

// originIn asks git in the background, as that may take a moment.
func (a *app) originIn(ctx context.Context, folder string) func() trainyard.Origin {
	origin := sync.OnceValue(func() trainyard.Origin {
		commit, dirty := project.Revision(ctx, folder)
		return trainyard.Origin{Command: a.commandLine(), Commit: commit, Dirty: dirty}
	})
	go origin()
	return origin
}

// submit creates an order's jobs. For --dry-run it prints them, and returns none.
func (a *app) submit(ctx context.Context, job *order, o *runOptions) ([]workload.Workload, error) {
	objects, err := a.prepareAndReport(ctx, job, o)
	if err == nil && o.search != nil {
		objects, err = a.experimentOf(ctx, job, o, objects)
	}
	if err != nil {
		return nil, err
	} else if o.dryRun {
		job.recordOrigin(objects)
		return nil, a.printObjects(objects)
	}
	a.enqueue(ctx, objects)
	a.warnOfAbsentKueue(jobsAmong(objects))
	return a.create(ctx, job, objects, o.replace)
}

// prepareAndReport prints the file's findings, and fails if any is an error.
func (a *app) prepareAndReport(ctx context.Context, job *order, o *runOptions) (objects []*unstructured.Unstructured, err error) {
	if !job.file.Refused() {
		objects, err = a.prepare(ctx, job, o)
	}
	findings := job.file.Findings()
	if job.generated {
		findings = withoutPlaces(findings)
	}
	if text := describeFindings(findings); text != "" {
		a.say(strings.TrimSuffix(text, "\n"))
	}
	if job.file.Refused() {
		a.say("Nothing was created.")
		return nil, errReported
	}
	return objects, err
}

// enqueue hands plain Jobs to the queue. They need no installation, and without one they start at once.
func (a *app) enqueue(ctx context.Context, objects []*unstructured.Unstructured) {
	if !slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool { return object.GroupVersionKind() == framework.PlainJob }) {
		return
	}
	if installed, err := a.target.Settings(ctx); a.target.IsLocal() || err == nil && installed.PlainJobs {
		for _, object := range objects {
			workload.Enqueue(object)
		}
	}
}

// withoutPlaces words findings for a manifest that was made from flags, whose roles all say the same.
func withoutPlaces(findings []manifest.Finding) []manifest.Finding {
	var plain []manifest.Finding
	for _, finding := range findings {
		finding.Line, finding.Evidence = 0, ""
		if _, rest, found := strings.Cut(finding.Message, ".template.spec."); found {
			finding.Message = strings.TrimPrefix(rest, "containers[0].")
		}
		if !slices.Contains(plain, finding) {
			plain = append(plain, finding)
		}
	}
	return plain
}

// prepare returns what to create. What the target cannot do becomes findings of the file.
func (a *app) prepare(ctx context.Context, job *order, o *runOptions) ([]*unstructured.Unstructured, error) {
	file := job.file
	switch count := len(file.Work()); {
	case file.Pipeline != nil:
		return a.prepareRun(ctx, job, o)
	case o.pipelineFlag() != "":
		return nil, usagef("--%s is for a pipeline, and %s is none", o.pipelineFlag(), file.Name)
	case count == 0 && len(file.Notebooks()) > 0 && (o.name != "" || o.fit || o.replace || o.search != nil || o.schedule != nil):
		return nil, usagef("%s holds a Notebook and no job, so it can only be run as it is written", file.Name)
	case count == 0 && len(file.Notebooks()) == 0:
		return nil, fmt.Errorf("%s holds no job to run; apply other objects with kubectl", file.Name)
	case count > 1 && o.name != "":
		return nil, usagef("--name names one job, and %s holds %d", file.Name, count)
	}
	if !o.dryRun || o.fit && a.isLocal() {
		if err := a.supplyRuntimes(ctx, file); err != nil || file.Refused() {
			return nil, err
		}
	}
	if a.isLocal() && (o.fit || !o.dryRun) {
		if err := a.fitMachine(ctx, job, o.fit); err != nil || file.Refused() {
			return nil, err
		}
	}
	if a.isLocal() && !o.dryRun {
		var err error
		if job.settings.Runtime, err = a.chooseRuntime(ctx, job.settings.Runtime, o.path); err != nil {
			return nil, err
		}
		if err := submit.CheckRuntime(file, job.settings.Runtime); err != nil {
			return nil, err
		}
		a.explainGPUs(job, o)
	}
	if o.unobserved() {
		submit.DeclineObservation(file)
	}
	namespace := ""
	if !o.dryRun {
		if err := a.connect(ctx); err != nil {
			return nil, err
		}
		namespace = a.target.Namespace
		if err := submit.Checkpoints(ctx, file, a.agentNetwork); err != nil {
			return nil, err
		}
		if err := submit.Observation(ctx, file, a.isLocal(), a.target.Settings); err != nil {
			return nil, err
		}
	}
	return submit.Objects(file, a.isLocal(), namespace)
}

func (job *order) recordOrigin(objects []*unstructured.Unstructured) {
	for _, object := range jobsAmong(objects) {
		// A script's manifest keeps its origin, which is that of its code.
		if w := (workload.Workload{Unstructured: object}); job.origin != nil && (w.Origin() == nil || w.Origin().Code == "") {
			w.SetOrigin(job.origin())
		}
	}
}

func jobsAmong(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool { return !framework.IsWork(object) })
}

func (a *app) create(ctx context.Context, job *order, objects []*unstructured.Unstructured, replace bool) ([]workload.Workload, error) {
	if slices.ContainsFunc(job.archives, func(archive *project.Archive) bool { return archive.Size > largeArchive }) {
		spareMemory()
	}
	var tokens []string
	shipment := &submit.Shipment{Files: a.target.Files(), Archives: job.archives, Repack: repack}
	if !a.target.IsLocal() {
		shipment.Progress = a.say
	}
	submission := &submit.Submission{Target: a.target, Objects: objects, Replace: replace, Progress: a.say, Ready: func(ctx context.Context) (err error) {
		if job.ready != nil {
			if err := job.ready(ctx); err != nil {
				return err
			}
		}
		job.recordOrigin(objects)
		if err = shipment.Send(ctx, jobsAmong(objects)); err == nil && a.target.IsLocal() {
			tokens, err = a.recordLaunch(jobsAmong(objects), job.settings)
			err = cmp.Or(err, a.recordNotebooksLaunch(ctx, objects, job.settings))
		}
		return err
	}}
	jobs, err := submission.Create(ctx)
	if err != nil {
		for _, token := range tokens {
			err = errors.Join(err, a.target.Home.Launches().Forget(token))
		}
		return nil, err
	}
	// The jobs exist, so from here on nothing may fail the command or be cut short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	err = shipment.Claim(ctx, jobs)
	for _, old := range submission.Replaced {
		if old.IsExperiment() {
			err = errors.Join(err, a.removeTrialsFiles(ctx, remainsOf(old)))
		}
		err = errors.Join(err, a.removeFiles(ctx, old.Record().Job))
	}
	if err != nil {
		a.sayf("warning: %v", a.target.Explain(err))
	}
	for _, object := range notebooksAmong(objects) {
		a.sayf("Open notebook %s with: %s", object.GetName(), a.suggestForNotebook("start", client.ObjectKeyFromObject(object)))
	}
	return jobs, nil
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
