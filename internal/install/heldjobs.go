package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// maxNamed is how many jobs a message names.
const maxNamed = 10

const inUseFinalizer = "trainer.kubeflow.org/resource-in-use"

var jobSetKind = schema.GroupKind{Group: "jobset.x-k8s.io", Kind: "JobSet"}

// heldJobs are the unfinished jobs of the kinds that are to be taken over.
type heldJobs struct {
	adopted []*unstructured.Unstructured
	// warnings say which of them we would not run as they were run before.
	warnings []string
	jobSets  []*unstructured.Unstructured
	// pinned are the runtimes that could never be deleted, once Trainer is no longer there to let them go.
	pinned []*unstructured.Unstructured
}

// findHeldJobs fails if a job runs that cannot be adopted. Only the Training
// Operator's jobs own their pods; a Job or a JobSet owns those of the others.
func findHeldJobs(ctx context.Context, cluster client.Client, kinds []*framework.Kind) (heldJobs, error) {
	var held heldJobs
	var running []*unstructured.Unstructured
	for _, kind := range kinds {
		objects, err := listAll(ctx, cluster, kind.GroupKind())
		if err != nil {
			return held, err
		}
		for _, object := range objects {
			j := kind.Convert(object)
			ownsPods := j.GroupVersionKind().GroupVersion() == kubeflowv1.GroupVersion && j.Variant != kubeflowv1.MPIOperatorVersion.Version
			switch {
			case job.Finished(&j.Status) || j.Policy.Foreign:
				continue
			case !ownsPods && !j.Policy.Suspended:
				if started, err := hasForeignChild(ctx, cluster, object); err != nil {
					return held, err
				} else if started {
					running = append(running, object)
				}
			case !ownsPods:
				if jobSet, err := childOf(ctx, cluster, object, jobSetKind, object.GetName()); err != nil {
					return held, err
				} else if jobSet != nil {
					held.jobSets = append(held.jobSets, jobSet)
				}
			}
			if kind == framework.TrainJob {
				if j, err = withRuntime(ctx, cluster, object); err != nil {
					return held, err
				}
			}
			held.warnAbout(object, j)
			held.adopted = append(held.adopted, object)
		}
	}
	for _, kind := range framework.RuntimeKinds {
		runtimes, err := listAll(ctx, cluster, kind.GroupKind())
		if err != nil {
			return held, err
		}
		held.pinned = append(held.pinned, slices.DeleteFunc(runtimes, func(runtime *unstructured.Unstructured) bool {
			return !slices.Contains(runtime.GetFinalizers(), inUseFinalizer)
		})...)
	}
	if len(running) > 0 {
		return held, fmt.Errorf("running TrainJobs and v2beta1 MPIJobs cannot be adopted: %s; let them end, or suspend them", some(running))
	}
	return held, nil
}

func withRuntime(ctx context.Context, cluster client.Client, trainJob *unstructured.Unstructured) (*job.Job, error) {
	runtime := framework.RuntimeOf(trainJob)
	if runtime != nil {
		if err := cluster.Get(ctx, client.ObjectKeyFromObject(runtime), runtime); client.IgnoreNotFound(ignoreNoMatch(err)) != nil {
			return nil, err
		} else if err != nil {
			runtime = nil
		}
	}
	j, _ := framework.ConvertTrainJob(trainJob, runtime)
	return j, nil
}

func (h *heldJobs) warnAbout(object *unstructured.Unstructured, j *job.Job) {
	switch {
	case len(j.Errors) > 0 && j.Status.StartTime == nil:
		h.warnings = append(h.warnings, fmt.Sprintf("%s will fail: %v", title(object), j.Errors.ToAggregate()))
	case len(j.Errors) > 0:
		h.warnings = append(h.warnings, fmt.Sprintf("%s will get no new pod until this is corrected: %v", title(object), j.Errors.ToAggregate()))
	default:
		for _, warning := range j.Warnings {
			h.warnings = append(h.warnings, fmt.Sprintf("in %s, %s %s", title(object), warning.Field, warning.Detail))
		}
	}
}

// hasForeignChild reports whether another controller has started a job through a JobSet, or a Job and workers of its own.
func hasForeignChild(ctx context.Context, cluster client.Client, owner *unstructured.Unstructured) (bool, error) {
	for _, child := range []struct {
		kind   schema.GroupKind
		suffix string
	}{{jobSetKind, ""}, {framework.PlainJob.GroupKind(), "-launcher"}, {schema.GroupKind{Kind: "Pod"}, "-worker-0"}} {
		found, err := childOf(ctx, cluster, owner, child.kind, owner.GetName()+child.suffix)
		if err != nil || found != nil && found.GetAnnotations()[trainyard.Replica] == "" {
			return true, err
		}
	}
	return false, nil
}

func childOf(ctx context.Context, cluster client.Client, owner *unstructured.Unstructured, kind schema.GroupKind, name string) (*unstructured.Unstructured, error) {
	mapping, err := cluster.RESTMapper().RESTMapping(kind)
	if err != nil {
		return nil, ignoreNoMatch(err)
	}
	child := &unstructured.Unstructured{}
	child.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}, child); err != nil || !metav1.IsControlledBy(child, owner) {
		return nil, client.IgnoreNotFound(err)
	}
	return child, nil
}

// listAll lists a kind in whichever version the cluster serves, if any.
func listAll(ctx context.Context, cluster client.Client, kind schema.GroupKind) ([]*unstructured.Unstructured, error) {
	mapping, err := cluster.RESTMapper().RESTMapping(kind)
	if err != nil {
		return nil, ignoreNoMatch(err)
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	err = cluster.List(ctx, &list)
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, err
}

func ignoreNoMatch(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

func title(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/")
}

func some(objects []*unstructured.Unstructured) string { return wording.Some(objects, maxNamed, title) }
