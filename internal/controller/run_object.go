package controller

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// How often a step looks at an object that is not watched, and at its job's last pods.
const objectPoll, savingPoll = 2 * time.Second, 200 * time.Millisecond

// errLeftOver says that an earlier attempt's job has to go first.
var errLeftOver = errors.New("waiting for the job of its last attempt to go, as that has the same name")

// advanceObject carries on with a step that is a job, or that acts on another object.
func (p *pass) advanceObject(ctx context.Context, call *pipeline.Call, ready *readyStep) (pipeline.Step, error) {
	var object *unstructured.Unstructured
	var err error
	if call.Step.Object == nil {
		object, err = p.act(ctx, call, ready)
		if _, isOwnFault := errors.AsType[invalidError](err); isOwnFault || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return call.Fail(err.Error()), nil
		} else if err != nil {
			return p.held(call, err), nil
		}
		call.Step.Object = &pipeline.Object{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Name: object.GetName(), UID: string(object.GetUID())}
		if timeout := ready.work.Timeout(); timeout > 0 {
			call.Step.Deadline = time.Now().Add(timeout).UTC()
		}
	} else if object, err = p.fetch(ctx, *call.Step.Object); err != nil {
		return call.Step, err
	}
	if object != nil {
		if next, done, err := p.judge(ctx, call, ready, object); done || err != nil {
			return next, err
		}
	}
	overdue := !call.Step.Deadline.IsZero() && !time.Now().Before(call.Step.Deadline)
	if ready.kind == pipeline.JobStep && object != nil {
		if err := p.steer(ctx, call, workload.Workload{Unstructured: object}, call.Cancel != "" || overdue || p.run.Spec.Suspend); err != nil {
			return call.Step, err
		}
	}
	switch {
	case call.Cancel != "":
		return call.End(pipeline.Cancelled, call.Cancel), nil
	case object == nil:
		return call.Fail(fmt.Sprintf("%s %s was deleted", call.Step.Object.Kind, call.Step.Object.Name)), nil
	case overdue:
		return call.Fail(fmt.Sprintf("it ran past its timeout of %s", ready.work.Timeout())), nil
	case p.run.Spec.Suspend:
		return call.Suspend(), nil
	}
	next := call.Step
	if next.State, next.Message = pipeline.Running, ""; ready.kind == pipeline.JobStep {
		summary := workload.Workload{Unstructured: object}.Summarize(nil, time.Now())
		if next.Message = summary.Message; summary.State == workload.Queued || summary.State == workload.Starting {
			next.State = pipeline.State(summary.State)
		} else if summary.State == workload.Suspended && call.Step.State != pipeline.Suspended {
			next.State, next.Message = pipeline.Starting, "its job is suspended; go on with: trainyard resume "+object.GetName()
		}
	}
	if p.wakeBy(call.Step.Deadline); !p.watches(object) {
		p.wakeBy(time.Now().Add(objectPoll))
	}
	return next, nil
}

func (p *pass) watches(object *unstructured.Unstructured) bool {
	return metav1.IsControlledBy(object, p.run) && p.serves(object.GroupVersionKind())
}

// fetch returns nil for an object that is gone.
func (p *pass) fetch(ctx context.Context, named pipeline.Object) (*unstructured.Unstructured, error) {
	object, key := &unstructured.Unstructured{}, client.ObjectKey{Namespace: p.run.Namespace, Name: named.Name}
	object.SetAPIVersion(named.APIVersion)
	object.SetKind(named.Kind)
	isCached := p.serves(object.GroupVersionKind())
	if isCached && p.client.Get(ctx, key, object) == nil && string(object.GetUID()) == named.UID {
		return object, nil
	}
	if err := p.live.Get(ctx, key, object); err != nil || string(object.GetUID()) != named.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// steer suspends a step's job rather than deleting it, so that it keeps its checkpoint and can be looked at.
func (p *pass) steer(ctx context.Context, call *pipeline.Call, w workload.Workload, suspend bool) error {
	if suspend && w.State() != workload.Suspended || !suspend && call.Step.State == pipeline.Suspended {
		return client.IgnoreNotFound(w.SetSuspended(ctx, p.client, suspend))
	}
	return nil
}

// judge ends a step whose object has met its conditions, or never will.
func (p *pass) judge(ctx context.Context, call *pipeline.Call, ready *readyStep, object *unstructured.Unstructured) (_ pipeline.Step, done bool, _ error) {
	var summary workload.Summary
	if ready.kind == pipeline.JobStep {
		summary = workload.Workload{Unstructured: object}.Summarize(nil, time.Now())
	}
	action, title := ready.work.Resource, object.GetKind()+" "+object.GetName()
	switch {
	case action == nil && summary.State == workload.Succeeded:
		if saving, err := p.isSaving(ctx, object, summary); saving || err != nil {
			return call.Step, err == nil, err
		}
		holders, err := p.Files.Replicas(ctx, p.journal.Run, pipeline.ID(call.Step.Name)+".")
		if err != nil {
			return call.Step, false, err
		}
		slices.SortFunc(holders, naming.LeadFirst)
		return p.harvest(ctx, call, ready, holders, true)
	case action != nil && action.Failure != nil && action.Failure(object.Object):
		return call.Fail(strings.TrimSuffix(title+" met its failureCondition: "+summary.Message, ": ")), true, nil
	case action != nil && isAccomplished(action, object, ready.kind != pipeline.JobStep || summary.State == workload.Succeeded):
		outputs, err := action.Outputs(object.Object)
		if err != nil {
			return call.End(pipeline.Failed, err.Error()), true, nil
		}
		return p.succeed(call, outputs), true, nil
	case summary.State == workload.Failed:
		return call.Fail(title + " failed: " + summary.Message), true, nil
	case summary.State == workload.Succeeded && summary.FinishedAt != nil:
		// Its other replicas' counts may follow, for as long as they are let run on.
		const patience = 2 * time.Minute
		if p.wakeBy(summary.FinishedAt.Add(patience)); time.Since(summary.FinishedAt.Time) >= patience {
			return call.End(pipeline.Failed, title+" has succeeded without meeting the step's successCondition; correct that"), true, nil
		}
	}
	return call.Step, false, nil
}

// isAccomplished judges an action that has not met its failure condition. settled is false for a job that has yet to succeed.
func isAccomplished(action *pipeline.Resource, object *unstructured.Unstructured, settled bool) bool {
	switch {
	case action.Action == "delete":
		return true
	case action.Success != nil:
		return action.Success(object.Object)
	}
	return action.Failure == nil || settled // with no condition at all, Argo waits for nothing
}

// isSaving reports whether a job that has succeeded has replicas that are yet to be stopped, which is when they store their outputs.
func (p *pass) isSaving(ctx context.Context, object *unstructured.Unstructured, summary workload.Summary) (bool, error) {
	var pods corev1.PodList
	err := p.client.List(ctx, &pods, client.InNamespace(object.GetNamespace()), client.MatchingFields{ownerIndex: string(object.GetUID())}, client.UnsafeDisableDeepCopy)
	overdue := summary.FinishedAt == nil || time.Since(summary.FinishedAt.Time) > job.SavingGrace
	if overdue || !slices.ContainsFunc(pointers(pods.Items), func(pod *corev1.Pod) bool { return job.Serves(pod) && !job.Ended(pod) }) {
		return false, err
	}
	p.wakeBy(time.Now().Add(savingPoll))
	return true, nil
}

// act does a step's action in a way that may be repeated, and returns the object as it then is.
func (p *pass) act(ctx context.Context, call *pipeline.Call, ready *readyStep) (*unstructured.Unstructured, error) {
	object, action, err := p.intend(ctx, call, ready)
	if err != nil {
		return nil, err
	}
	verb := action.Action
	if verb == "apply" && ready.kind == pipeline.JobStep { // applied over a finished job, it would take that one's end for its own
		verb = "create"
	}
	if err := p.permit(ctx, object, verb); err != nil {
		return nil, err
	}
	switch verb {
	case "get":
		err = p.live.Get(ctx, client.ObjectKeyFromObject(object), object)
	case "delete":
		err = client.IgnoreNotFound(p.client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	case "patch":
		patchType := types.StrategicMergePatchType
		if action.MergeStrategy == "merge" || strings.Contains(object.GroupVersionKind().Group, ".") { // custom kinds take no other
			patchType = types.MergePatchType
		}
		err = p.client.Patch(ctx, object, client.RawPatch(patchType, []byte(pipeline.JSON(object.Object))))
	case "apply":
		err = p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.ForceOwnership)
	default:
		err = p.create(ctx, call.Step, object, action.Object.GetName() == "")
	}
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ") {
		return nil, invalidError{fmt.Errorf("%w; ask the cluster's administrator to give Trainyard's operator that right", err)}
	}
	return object, err
}

// intend returns the object to act on, as it is sent.
func (p *pass) intend(ctx context.Context, call *pipeline.Call, ready *readyStep) (*unstructured.Unstructured, *pipeline.Resource, error) {
	action := ready.work.Resource
	object := &unstructured.Unstructured{}
	if ready.training != nil {
		files, err := p.filesOf(ctx, ready.work)
		if err = cmp.Or(err, p.sendCode(ctx, ready.training.Code)); err != nil {
			return nil, nil, err
		}
		action, object = &pipeline.Resource{Action: "create", Object: object}, p.site.Job(call.Step, ready.work, ready.training, files)
	} else if err := object.UnmarshalJSON([]byte(pipeline.JSON(action.Object.Object))); err != nil {
		return nil, nil, invalidError{err}
	}
	if namespace := object.GetNamespace(); namespace != "" && namespace != p.run.Namespace && !p.site.Local {
		return nil, nil, invalidError{fmt.Errorf("its manifest names the namespace %s, and a step acts only in its run's, %s; take that out", namespace, p.run.Namespace)}
	}
	if object.SetNamespace(p.run.Namespace); object.GetName() == "" {
		name := p.site.Name(call.Step)
		object.SetName(object.GetGenerateName() + name[len(name)-8:])
	}
	if action.Action != "create" && action.Action != "apply" {
		return object, action, nil
	}
	if p.site.Mark(object, call.Step, action.Owned || ready.kind == pipeline.JobStep); ready.kind != pipeline.JobStep {
		return object, action, nil
	}
	if err := p.readyJob(ctx, p.client, object, p.run.Annotations[trainyard.Submission], p.run.Spec.Fit); err != nil {
		return nil, nil, invalidError{err}
	}
	return object, action, nil
}

func (p *pass) sendCode(ctx context.Context, code []byte) error {
	if code == nil {
		return nil
	}
	content := bytes.NewReader(code)
	blob, _ := store.Hash(content) // memory can be read
	record := store.Record{Job: p.journal.Run, Kind: p.queue.kind, Archives: []store.Digest{blob.Digest}}
	missing, err := p.Files.Register(ctx, record)
	if err != nil || len(missing) == 0 {
		return err
	}
	return p.Files.PutArchive(ctx, p.run.Namespace, blob, content)
}

// create takes an object that this attempt has made before for its own. isOurs says that nobody else would choose its name.
func (p *pass) create(ctx context.Context, own pipeline.Step, object *unstructured.Unstructured, isOurs bool) error {
	err := p.client.Create(ctx, object)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing := object.DeepCopy()
	readErr := p.live.Get(ctx, client.ObjectKeyFromObject(object), existing)
	switch {
	case apierrors.IsForbidden(readErr) && isOurs: // a Secret
		return nil
	case apierrors.IsNotFound(readErr):
		return errLeftOver
	case readErr != nil && !apierrors.IsForbidden(readErr):
		return readErr
	case slices.ContainsFunc(own.Earlier, func(earlier pipeline.Object) bool { return earlier.UID == string(existing.GetUID()) }):
		return cmp.Or(workload.Workload{Unstructured: existing}.Delete(ctx, p.client), errLeftOver)
	case readErr != nil || existing.GetLabels()[trainyard.Run] != string(p.run.UID) || existing.GetAnnotations()[trainyard.StepName] != pipeline.ShortName(own.Name):
		return fmt.Errorf("%w; delete it, or give it a name of each run's own", err)
	}
	existing.DeepCopyInto(object)
	return nil
}
