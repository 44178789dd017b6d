package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	parallelWrites = 16
	// podsAtOnce is divided by the passes that are at work, so that large jobs take turns with the others.
	podsAtOnce = 512
	// mostAnnounced is how many objects of one pass get an event each.
	mostAnnounced = 10
	// cacheLag is how long a pass waits to see its own creations.
	cacheLag = 2 * time.Second
)

// create makes attachments, pods and Services, then releases pods, and returns the first
// obstacle. The events of what it made start the next pass.
func (r *jobReconciler) create(ctx context.Context, owner client.Object, j *job.Job, plan *job.Plan) *job.Obstacle {
	needed, optional := r.attach(ctx, owner, j, plan)
	if needed != nil {
		return needed
	}
	var pods []*corev1.Pod
	for _, replica := range plan.CreatePods[:min(len(plan.CreatePods), podsAtOnce/int(r.atWork.Load()))] {
		pod, err := j.NewPod(replica, plan.Ledger.Attempt, r.network)
		if err != nil {
			return obstacle("FailedCreatePod", err)
		}
		plan.Steer(replica, pod)
		pods = append(pods, pod)
	}
	// A strategic patch removes our gate and leaves other people's.
	release := client.RawPatch(types.StrategicMergePatchType, fmt.Appendf(nil, `{"spec":{"schedulingGates":[{"$patch":"delete","name":%q}]}}`, job.LeadGate))
	wary := job.Condition(&j.Status, kubeflowv1.JobBlocked) != nil || slices.Contains(plan.CreatePods, j.Lead)
	return cmp.Or(
		obstacle("FailedCreatePod", createAll(ctx, r, owner, pods, wary)),
		obstacle("FailedCreateService", createAll(ctx, r, owner, plan.CreateServices, true)),
		obstacle("FailedReleasePod", inParallel(ctx, plan.Release, func(pod *corev1.Pod) error {
			return client.IgnoreNotFound(r.client.Patch(ctx, pod.DeepCopy(), release))
		})),
		optional,
	)
}

func obstacle(reason string, err error) *job.Obstacle {
	if err == nil {
		return nil
	}
	return &job.Obstacle{Reason: reason, Message: err.Error()}
}

// errTaken says that a name belongs to something that the job does not own.
var errTaken = errors.New("exists and is not this job's")

// createAll makes objects, and returns once the cache has them, as the next pass would otherwise try to make them again.
// What refuses one, such as a quota, usually refuses all, so that ends it. A wary call tries the first alone, so that the lead has what room there is.
func createAll[T client.Object](ctx context.Context, r *jobReconciler, owner client.Object, objects []T, wary bool) error {
	if len(objects) == 0 {
		return nil
	}
	var refusal atomic.Pointer[error]
	createOne := func(object T) error {
		if earlier := refusal.Load(); earlier != nil {
			return *earlier
		}
		err := r.createOne(ctx, owner, object)
		if apierrors.IsForbidden(err) {
			refusal.Store(&err)
		}
		return err
	}
	var err error
	rest := objects
	if wary {
		err, rest = createOne(objects[0]), objects[1:]
	}
	// A Service that has the job's name already need not keep its pods from theirs.
	if _, isService := any(objects[0]).(*corev1.Service); err == nil || isService && errors.Is(err, errTaken) {
		err = cmp.Or(err, inParallel(ctx, rest, createOne))
	}
	unseen := slices.DeleteFunc(slices.Clone(objects), func(object T) bool { return object.GetUID() == "" })
	announceMade(r.events, owner, unseen...)
	_ = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, cacheLag, true, func(ctx context.Context) (bool, error) {
		unseen = slices.DeleteFunc(unseen, func(object T) bool {
			return r.client.Get(ctx, client.ObjectKeyFromObject(object), emptyLike(object), client.UnsafeDisableDeepCopy) == nil
		})
		return len(unseen) == 0, nil
	})
	return err
}

// announceMade gives each object an event, or one to all if there are so many that Kubernetes would fold them anyway.
func announceMade[T client.Object](events record.EventRecorder, owner client.Object, made ...T) {
	for _, object := range made {
		kind := kindOf(object)
		if len(made) > mostAnnounced {
			events.Eventf(owner, corev1.EventTypeNormal, "SuccessfulCreate"+kind, "Created %s: %s, and %d more", strings.ToLower(kind), object.GetName(), len(made)-1)
			return
		}
		events.Eventf(owner, corev1.EventTypeNormal, "SuccessfulCreate"+kind, "Created %s: %s", strings.ToLower(kind), object.GetName())
	}
}

// createOne leaves an object without a UID if the job had it already.
func (r *jobReconciler) createOne(ctx context.Context, owner, object client.Object) error {
	err := r.client.Create(ctx, object)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing := emptyLike(object)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(object), existing); err != nil {
		return err
	}
	return r.checkOwner(owner, kindOf(object), existing)
}

// checkOwner says what to do about an object that is not the job's.
func (r *jobReconciler) checkOwner(owner client.Object, kind string, existing client.Object) error {
	if metav1.IsControlledBy(existing, owner) || madeByItsJobSet(existing, owner) {
		return nil
	}
	fix := "delete it or give the job another name"
	if other := metav1.GetControllerOf(existing); other != nil && other.Kind == r.kind.Kind && other.Name == owner.GetName() {
		fix = "waiting for it to go, as it is left from an earlier job of this name"
	}
	return fmt.Errorf("%s %s %w: %s", strings.ToLower(kind), existing.GetName(), errTaken, fix)
}

// remove stops and deletes what the plan says, going on past errors.
func (r *jobReconciler) remove(ctx context.Context, owner client.Object, plan *job.Plan) error {
	if plan.DeleteJob {
		unchanged := client.Preconditions{UID: new(owner.GetUID()), ResourceVersion: new(owner.GetResourceVersion())}
		return staleIfChanged(r.client.Delete(ctx, owner, unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	return errors.Join(
		inParallel(ctx, plan.Stop, func(pod *corev1.Pod) error { return r.stop(ctx, owner, pod) }),
		inParallel(ctx, plan.Hurry, func(pod *corev1.Pod) error {
			return r.deleteOne(ctx, owner, pod, client.GracePeriodSeconds(job.HurriedGrace))
		}),
		inParallel(ctx, plan.Abandon, func(pod *corev1.Pod) error { return r.deleteOne(ctx, owner, pod, client.GracePeriodSeconds(0)) }),
		inParallel(ctx, plan.DeletePods, func(pod *corev1.Pod) error { return r.deleteOne(ctx, owner, pod) }),
		inParallel(ctx, plan.DeleteServices, func(service *corev1.Service) error { return r.deleteOne(ctx, owner, service) }),
	)
}

func (r *jobReconciler) stop(ctx context.Context, owner client.Object, pod *corev1.Pod) error {
	err := r.client.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, job.StopPatch(pod)))
	if err == nil {
		r.events.Eventf(owner, corev1.EventTypeNormal, "StoppedPod", "Stopped pod %s, which outlived the job; its logs are kept", pod.Name)
	}
	return client.IgnoreNotFound(err)
}

func (r *jobReconciler) deleteOne(ctx context.Context, owner, object client.Object, options ...client.DeleteOption) error {
	kind := kindOf(object)
	err := r.client.Delete(ctx, object.DeepCopyObject().(client.Object), append(options, client.Preconditions{UID: new(object.GetUID())})...)
	if err == nil {
		r.events.Eventf(owner, corev1.EventTypeNormal, "SuccessfulDelete"+kind, "Deleted %s: %s", strings.ToLower(kind), object.GetName())
	}
	if apierrors.IsConflict(err) {
		return nil // a namesake has taken its place
	}
	return client.IgnoreNotFound(err)
}

// inParallel does all the work and returns the first error in the items' order,
// so that the same trouble gives the same message every time.
func inParallel[T any](ctx context.Context, items []T, work func(T) error) error {
	errs := make([]error, len(items))
	workqueue.ParallelizeUntil(ctx, parallelWrites, len(items), func(i int) { errs[i] = work(items[i]) })
	return cmp.Or(errs...)
}

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }

func emptyLike(object client.Object) client.Object {
	return reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
}
