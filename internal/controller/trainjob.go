package controller

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	snapshotSuffix = "-runtime-snapshot"
	snapshotKey    = "runtime"
)

// snapshotMemory maps a job's name to its snapshot. It only saves requests.
type snapshotMemory = sync.Map

// snapshot is a runtime as it was when a job first saw it.
type snapshot struct {
	owner   types.UID
	runtime *unstructured.Unstructured
}

// layOut gives a TrainJob the roles of its runtime, or holds it until there is one.
func (r *jobReconciler) layOut(ctx context.Context, object *unstructured.Unstructured, j *job.Job, facts *job.Facts) *job.Job {
	if len(facts.Pods) == 0 && framework.RanElsewhere(object) {
		j.Policy.Foreign = true // its pods are a JobSet's, and ours would train a second time
	}
	if j.Policy.Foreign || j.DeletionTimestamp != nil || framework.RuntimeOf(object) == nil || job.Finished(&j.Status) && len(facts.Pods) == 0 {
		return j
	}
	runtime, met := r.runtimeOf(ctx, object, j)
	if facts.Held = met; met == nil {
		j, _ = framework.ConvertTrainJob(object, runtime)
	} else if len(facts.Pods) > 0 { // with no roles, all would count as surplus
		j.Refuse(field.Forbidden(field.NewPath("spec", "runtimeRef"), met.Message))
	}
	return j
}

// madeByItsJobSet reports whether an object is left from the JobSet that Kubeflow Trainer made for a
// TrainJob. Its Service finds our pods too, and its claims hold the job's data.
func madeByItsJobSet(object, owner client.Object) bool {
	maker := metav1.GetControllerOfNoCopy(object)
	return owner.GetObjectKind().GroupVersionKind() == framework.TrainJob.GroupVersionKind && maker != nil && maker.Kind == "JobSet" &&
		maker.Name == owner.GetName() && !object.GetCreationTimestamp().Time.Before(owner.GetCreationTimestamp().Time)
}

// runtimeOf returns the job's snapshot of its runtime, which it takes if there is none.
func (r *jobReconciler) runtimeOf(ctx context.Context, object *unstructured.Unstructured, j *job.Job) (*unstructured.Unstructured, *job.Obstacle) {
	key := client.ObjectKeyFromObject(object)
	if known, ok := r.snapshots.Load(key); ok && known.(snapshot).owner == j.UID {
		return known.(snapshot).runtime, nil
	}
	stored := &corev1.ConfigMap{}
	err := r.live.Get(ctx, client.ObjectKey{Namespace: j.Namespace, Name: j.Name + snapshotSuffix}, stored)
	switch {
	case err == nil:
		err = r.checkOwner(object, "ConfigMap", stored)
	case apierrors.IsNotFound(err) && job.Finished(&j.Status):
		return nil, nil
	case apierrors.IsNotFound(err):
		current := framework.RuntimeOf(object)
		if err = r.live.Get(ctx, client.ObjectKeyFromObject(current), current); apierrors.IsNotFound(err) {
			return nil, &job.Obstacle{Reason: "TrainingRuntimeNotFound", Message: fmt.Sprintf(
				"there is no %s %s; the job starts once it is created", current.GetKind(), current.GetName())}
		} else if err == nil {
			stored, err = r.freeze(ctx, j, current)
		}
	}
	runtime := &unstructured.Unstructured{}
	if err == nil {
		if err = yaml.Unmarshal([]byte(stored.Data[snapshotKey]), &runtime.Object); err != nil {
			err = fmt.Errorf("ConfigMap %s holds no runtime; delete it, and the runtime is read afresh: %w", stored.Name, err)
		}
	}
	if err != nil {
		return nil, obstacle("FailedRuntimeSnapshot", err)
	}
	r.snapshots.Store(key, snapshot{j.UID, runtime})
	return runtime, nil
}

func (r *jobReconciler) freeze(ctx context.Context, j *job.Job, runtime *unstructured.Unstructured) (*corev1.ConfigMap, error) {
	runtime.SetManagedFields(nil)
	unstructured.RemoveNestedField(runtime.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	text, err := yaml.Marshal(runtime.Object)
	if err != nil {
		return nil, err
	}
	stored := &corev1.ConfigMap{ObjectMeta: j.ChildMeta(j.Name + snapshotSuffix), Immutable: new(true), Data: map[string]string{snapshotKey: string(text)}}
	return stored, r.client.Create(ctx, stored)
}
