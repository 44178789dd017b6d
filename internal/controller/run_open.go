package controller

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/step"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// kfpAccount is the service account that kfp 1.8 names unasked.
	kfpAccount = "pipeline-runner"
	// How many steps are under way at once, unless a run says. Steps that ask for nothing would otherwise all start.
	stepsOnCluster, fewestStepsOnMachine = 100, 8
	// maxInlineSpec is the longest list of inputs and outputs that a pod holds itself.
	maxInlineSpec = 32 << 10
)

// Machine is what local mode adds to pipelines' runs. A submission is the annotation of that name.
type Machine interface {
	AsProcess(submission string) bool
	// Look returns a function that digests what on this machine could change a step's result, or says why that cannot be told.
	Look(submission string) func(context.Context, step.Identity) (string, error)
	// FitJob refuses a job that asks for more than there is or, with drop, takes that out.
	FitJob(object *unstructured.Unstructured, machine *fit.Machine, drop bool) error
	// ScriptSite is where a script's job runs, given the digest of its code.
	ScriptSite(ctx context.Context, submission, namespace string, code store.Digest) script.Site
	// Work is the folder of a job's workspaces.
	Work(store.Job) string
	// Workspace makes a run's folder.
	Workspace(run store.Job) (string, error)
}

// invalidError is a fault of the run itself, which no retry mends.
type invalidError struct{ error }

// liveRun is what is kept of a run between passes.
type liveRun struct {
	pipeline  *pipeline.Pipeline
	inputs    pipeline.Values
	journal   *journal.Journal
	site      step.Site
	installed settings.Settings
	variables map[string]any
	ready     map[string]*readyStep
	// results have yet to go into the cache, by their keys.
	results map[string]pipeline.Values
	// twins counts the steps of each key in the cache.
	twins map[string]int
	// committed holds the replicas that have stored something since they were last looked at.
	committed sync.Map
	// valueBytes is the size of all steps' outputs.
	valueBytes int
	statusAt   time.Time
}

// readyStep is what follows from a step's inputs.
type readyStep struct {
	kind     pipeline.Kind
	work     *pipeline.Work
	training *step.Training
	// pod is made once, and ticket is its name in the queue.
	pod      *corev1.Pod
	ticket   types.NamespacedName
	lookedUp bool
}

func (r *runReconciler) open(ctx context.Context, run *v1alpha1.PipelineRun) (*liveRun, error) {
	name := client.ObjectKeyFromObject(run)
	if known, found := r.runs.Load(name); found && known.(*liveRun).site.Run.UID == run.UID {
		return known.(*liveRun), nil
	}
	r.forget(name)
	p, inputs, err := source.Load(run.Spec.RunTemplate)
	if err != nil {
		return nil, invalidError{err}
	}
	stored := store.Job{Namespace: run.Namespace, Name: run.Name, UID: string(run.UID)}
	live := &liveRun{pipeline: p, inputs: inputs, journal: journal.New(stored), ready: map[string]*readyStep{}, results: map[string]pipeline.Values{}, twins: map[string]int{}}
	if _, err := r.Files.Register(ctx, store.Record{Job: stored, Kind: v1alpha1.PipelineRunKind.Kind, CreatedAt: run.CreationTimestamp.Time, Experiment: run.Labels[katibv1.ExperimentLabel]}); err != nil {
		return nil, err
	}
	if _, err := live.journal.Refresh(ctx, r.Files); err != nil {
		return nil, err
	}
	for _, each := range live.journal.Steps {
		if !each.IsGroup() {
			live.valueBytes += len(pipeline.JSON(each.Outputs))
		}
		if each.CacheKey != "" {
			live.twins[each.CacheKey] = max(live.twins[each.CacheKey], each.Twins+1)
		}
	}
	if err := r.situate(ctx, live, run.DeepCopy()); err != nil {
		return nil, err
	}
	r.runs.Store(name, live)
	return live, nil
}

// situate finds out where a run's steps go.
func (r *runReconciler) situate(ctx context.Context, live *liveRun, run *v1alpha1.PipelineRun) error {
	site := step.Site{Run: run, Network: r.Network, Local: r.Machine != nil, ServiceAccount: cmp.Or(run.Spec.ServiceAccountName, live.pipeline.ServiceAccount)}
	if site.ServiceAccount == kfpAccount {
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: kfpAccount}, &corev1.ServiceAccount{}); apierrors.IsNotFound(err) {
			site.ServiceAccount = ""
		} else if err != nil {
			return err
		}
	}
	if site.Local {
		site.AsProcess = r.Machine.AsProcess(run.Annotations[trainyard.Submission])
	} else {
		var installed corev1.ConfigMap
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: deploy.Namespace, Name: settings.ConfigMap}, &installed); client.IgnoreNotFound(err) != nil {
			return err
		}
		live.installed = settings.FromData(installed.Data)
	}
	site.Index = live.installed.PackageIndex
	live.site = site
	workspace, err := r.makeWorkspace(ctx, live)
	live.variables = map[string]any{
		pipeline.RunName: run.Name, pipeline.RunTitle: cmp.Or(run.Spec.DisplayName, run.Name), pipeline.RunUID: string(run.UID), pipeline.RunNamespace: run.Namespace,
		pipeline.CreatedAt: run.CreationTimestamp.UTC().Format(time.RFC3339), pipeline.ScheduledAt: cmp.Or(run.Spec.ScheduledAt, &run.CreationTimestamp).UTC().Format(time.RFC3339),
		pipeline.WorkspacePath: workspace, pipeline.AsProcess: site.AsProcess,
	}
	return err
}

// makeWorkspace returns where steps find it.
func (r *runReconciler) makeWorkspace(ctx context.Context, live *liveRun) (string, error) {
	site := &live.site
	if live.pipeline.Workspace == nil {
		return "", nil
	} else if site.Local {
		folder, err := r.Machine.Workspace(live.journal.Run)
		if site.AsProcess {
			return folder, err
		}
		site.Workspace = &corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder}}
		return step.WorkspacePath, err
	}
	own := pipeline.Step{Name: "workspace", Attempt: -1}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: site.Name(own)}, Spec: *live.pipeline.Workspace.DeepCopy()}
	site.Mark(claim, own, true)
	site.Workspace = &corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
	err := client.IgnoreAlreadyExists(r.client.Create(ctx, claim))
	if apierrors.IsInvalid(err) {
		err = invalidError{fmt.Errorf("its workspace was refused: %w", err)}
	}
	return step.WorkspacePath, err
}

func (r *runReconciler) forget(name types.NamespacedName) {
	if live, found := r.runs.LoadAndDelete(name); found {
		for each := range live.(*liveRun).ready {
			r.release(live.(*liveRun), each)
		}
	}
}

// release forgets a step's attempt, and takes it out of the queue.
func (r *runReconciler) release(live *liveRun, name string) {
	if ready := live.ready[name]; ready != nil && ready.ticket.Name != "" {
		r.queue.leave(ready.ticket)
	}
	delete(live.ready, name)
}

func (l *liveRun) facts(run *v1alpha1.PipelineRun) pipeline.Facts {
	usual := stepsOnCluster
	if l.site.Local {
		usual = max(fewestStepsOnMachine, runtime.NumCPU())
	}
	return pipeline.Facts{
		Now: time.Now().UTC(), Inputs: l.inputs, Arguments: pipeline.Hash(source.Arguments(run.Spec.RunTemplate)), Variables: l.variables, Steps: l.journal.Steps, Parallelism: cmp.Or(int(run.Spec.Parallelism), usual),
		Suspended: run.Spec.Suspend, Terminated: run.Spec.Terminate, Resumes: max(int(run.Spec.Resumes), l.journal.Steps[""].Resumes),
	}
}

// prepare fails only for what the step itself is at fault.
func (p *pass) prepare(ctx context.Context, call *pipeline.Call) (*readyStep, error) {
	if ready := p.ready[call.Step.Name]; ready != nil {
		return ready, nil
	}
	work, err := call.Work()
	if err != nil {
		return nil, err
	}
	ready := &readyStep{work: work, kind: step.KindOf(work)}
	if step.IsTraining(work) {
		work.NeedsFiles = true // a job has no way to return metadata
		ready.training, err = step.ReadTraining(work, func(j *script.Job) (script.Site, error) { return p.scriptSite(ctx, j) })
	}
	if err == nil {
		p.ready[call.Step.Name] = ready
	}
	return ready, err
}

func (p *pass) scriptSite(ctx context.Context, j *script.Job) (script.Site, error) {
	if request := j.GPUs.Request(); request.Count > 0 {
		switch placement, err := gpu.Resolve(request, gpu.Survey(p.Census.Nodes())); {
		case err == nil:
			j.GPUs.Placement = &placement
		case p.site.Local && p.run.Spec.Fit:
			j.GPUs = script.GPUs{}
		default:
			return nil, err
		}
	}
	wantsGPU := j.GPUs.Count > 0
	j.Image = cmp.Or(j.Image, p.installed.Image(string(j.Framework), wantsGPU), python.DefaultImage(j.Framework, wantsGPU))
	if j.Agent.Index = p.site.Index; p.site.Local {
		return p.Machine.ScriptSite(ctx, p.run.Annotations[trainyard.Submission], p.run.Namespace, store.Digest(j.Agent.Code)), nil
	}
	return script.Cluster{Settings: p.installed}, nil
}

// filesOf returns the value of handover.SpecVariable, having stored what that is too short for.
func (p *pass) filesOf(ctx context.Context, work *pipeline.Work) (string, error) {
	text := pipeline.JSON(work.Files)
	if len(text) <= maxInlineSpec {
		return text, nil
	}
	content := bytes.NewReader([]byte(text))
	blob, err := store.Hash(content)
	return string(blob.Digest), errors.Join(err, p.Files.PutOutput(ctx, p.journal.Run, handover.SpecShelf, blob, content))
}
