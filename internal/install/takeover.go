package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/trainyard-ml/trainyard/internal/job"
)

// undoTimeout bounds the undoing of a take-over that has been interrupted.
const undoTimeout = 30 * time.Second

// TakeOver is the plan for replacing other installations.
type TakeOver struct {
	Rivals
	jobs heldJobs
}

// PlanTakeOver changes nothing. It refuses a take-over that would harm a job.
func PlanTakeOver(ctx context.Context, cluster client.Client, rivals Rivals) (TakeOver, error) {
	plan := TakeOver{Rivals: rivals}
	err := plan.replaceCRDs(ctx, cluster, client.DryRunAll)
	if err == nil {
		plan.jobs, err = findHeldJobs(ctx, cluster, rivals.Kinds())
	}
	if err != nil {
		return plan, fmt.Errorf("%w\nNothing was changed", err)
	}
	return plan, nil
}

// Steps says what Apply will do, a line for each step, in an installation with this gang scheduler.
func (t TakeOver) Steps(gangScheduler string) (steps []string) {
	add := func(format string, args ...any) { steps = append(steps, fmt.Sprintf(format, args...)) }
	for _, controller := range t.Controllers {
		add("Scale the Deployment %s from %d to 0.", controller.ObjectKey, controller.Replicas)
	}
	for _, webhook := range t.Webhooks {
		add("Remove the webhook %s from the %s %s.", webhook.Name, webhook.ConfigurationKind, webhook.Configuration)
	}
	if len(t.CRDs) > 0 {
		add("Replace the schemas of these CRDs, and keep their objects: %s.", strings.Join(t.CRDs, ", "))
	}
	if len(t.jobs.jobSets) > 0 {
		add("Delete the idle JobSets of suspended TrainJobs: %s.", some(t.jobs.jobSets))
	}
	if len(t.jobs.pinned) > 0 {
		add("Remove the finalizer %s from %s.", inUseFinalizer, some(t.jobs.pinned))
	}
	if len(t.jobs.adopted) > 0 {
		add("Adopt the jobs that have not ended, with their pods as they are: %s.", some(t.jobs.adopted))
	}
	for _, warning := range t.jobs.warnings {
		add("Warning: %s.", warning)
	}
	for _, controller := range t.Controllers {
		switch theirs := controller.GangScheduler; theirs {
		case "":
		case gangScheduler:
			add("Go on making PodGroups for %s, as %s does.", theirs, controller.ObjectKey)
		default:
			add("Warning: %s leaves its jobs to %s, and Trainyard will not. To keep that, add --gang-scheduler %[2]s.", controller.ObjectKey, theirs)
		}
	}
	return steps
}

// Apply clears the way for the operator, which must then be installed with these kinds.
// If it fails before a webhook or a CRD is changed, the other controllers are started again.
func (t TakeOver) Apply(ctx context.Context, cluster client.Client, progress func(string)) error {
	jobs, err := t.stopControllers(ctx, cluster, progress)
	if err != nil {
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		for _, controller := range t.Controllers {
			if failed := controller.scale(undo, cluster, controller.Replicas); failed != nil {
				return errors.Join(err, fmt.Errorf("%s is still scaled down: %w", controller.ObjectKey, failed))
			}
		}
		return fmt.Errorf("%w\nNothing was taken over, and the other controllers have their replicas back", err)
	}
	for _, webhook := range t.Webhooks {
		err = errors.Join(err, webhook.remove(ctx, cluster))
	}
	for _, jobSet := range jobs.jobSets { // its Service has the name that the job's needs
		err = errors.Join(err, client.IgnoreNotFound(cluster.Delete(ctx, jobSet, client.PropagationPolicy(metav1.DeletePropagationBackground))))
	}
	for _, runtime := range jobs.pinned {
		patch := client.MergeFromWithOptions(runtime.DeepCopy(), client.MergeFromWithOptimisticLock{})
		controllerutil.RemoveFinalizer(runtime, inUseFinalizer)
		err = errors.Join(err, client.IgnoreNotFound(cluster.Patch(ctx, runtime, patch)))
	}
	if err = errors.Join(err, t.replaceCRDs(ctx, cluster)); err != nil {
		return fmt.Errorf("%w\nPods run on, but no controller has their jobs now; correct the cause and run install --take-over again", err)
	}
	return nil
}

// stopControllers returns the jobs as the controllers left them, since one may have started while we asked.
func (t TakeOver) stopControllers(ctx context.Context, cluster client.Client, progress func(string)) (heldJobs, error) {
	for _, controller := range t.Controllers {
		progress("stopping " + controller.String())
		err := controller.scale(ctx, cluster, 0)
		if err == nil {
			err = wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) { return controller.stopped(ctx, cluster) })
		}
		if err != nil {
			return heldJobs{}, fmt.Errorf("stopping %s: %w", controller.ObjectKey, err)
		}
	}
	return findHeldJobs(ctx, cluster, t.Kinds())
}

func (c Controller) scale(ctx context.Context, cluster client.Client, replicas int32) error {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}}
	return cluster.Patch(ctx, deployment, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)))
}

// stopped looks at the pods, as one that is terminating still acts and is in no count.
func (c Controller) stopped(ctx context.Context, cluster client.Client) (bool, error) {
	var deployment appsv1.Deployment
	if err := cluster.Get(ctx, c.ObjectKey, &deployment); err != nil {
		return false, err
	}
	if *deployment.Spec.Replicas > 0 {
		return false, errors.New("something has scaled it up again; first take it out of the tool that deploys it, such as Argo CD or Flux")
	}
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return false, err
	}
	var pods corev1.PodList
	err = cluster.List(ctx, &pods, client.InNamespace(c.Namespace), client.MatchingLabelsSelector{Selector: selector})
	return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !job.Ended(&pod) }), err
}

// remove takes a webhook out of its configuration, and deletes that with its last one.
func (w Webhook) remove(ctx context.Context, cluster client.Client) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		configuration := &unstructured.Unstructured{}
		configuration.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(w.ConfigurationKind))
		if err := cluster.Get(ctx, client.ObjectKey{Name: w.Configuration}, configuration); err != nil {
			return err
		}
		webhooks, _, _ := unstructured.NestedSlice(configuration.Object, "webhooks")
		if webhooks = slices.DeleteFunc(webhooks, func(entry any) bool { return entry.(map[string]any)["name"] == w.Name }); len(webhooks) == 0 {
			return cluster.Delete(ctx, configuration, client.Preconditions{ResourceVersion: new(configuration.GetResourceVersion())})
		}
		configuration.Object["webhooks"] = webhooks
		return cluster.Update(ctx, configuration)
	}))
}

func (t TakeOver) replaceCRDs(ctx context.Context, cluster client.Client, options ...client.ApplyOption) error {
	crds, err := JobCRDs()
	for i := 0; i < len(crds) && err == nil; i++ {
		if slices.Contains(t.CRDs, crds[i].GetName()) {
			err = apply(ctx, cluster, crds[i], options...)
		}
	}
	return err
}
