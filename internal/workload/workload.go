// Package workload finds, describes and controls jobs of every kind alike.
package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/spelling"
)

// ErrNoJob says that a name is no job's.
var ErrNoJob = errors.New("there is no job")

// Workload is a job of any kind, a pipeline's run or a search.
type Workload struct{ *unstructured.Unstructured }

func (w Workload) isPlain() bool { return w.GroupVersionKind() == framework.PlainJob }

func (w Workload) plain() *batchv1.Job {
	plain := &batchv1.Job{}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(w.Object, plain) // the server wrote it from this type
	return plain
}

func (w Workload) neutral() *job.Job {
	return framework.KindOf(w.GroupVersionKind()).Convert(w.Unstructured)
}

// String names the job in messages.
func (w Workload) String() string { return w.GetKind() + " " + w.GetName() }

// List returns the jobs of a namespace, or of all if it is empty, oldest first.
// A name, if not empty, selects only the jobs that have it.
func List(ctx context.Context, api client.Client, namespace, name string) ([]Workload, error) {
	options := []client.ListOption{client.InNamespace(namespace)}
	if name != "" {
		options = append(options, client.MatchingFields{"metadata.name": name})
	}
	kinds := framework.WorkKinds()
	lists, errs := make([]unstructured.UnstructuredList, len(kinds)), make([]error, len(kinds))
	var listing sync.WaitGroup
	for i, kind := range kinds {
		lists[i].SetGroupVersionKind(kind)
		listing.Go(func() { errs[i] = api.List(ctx, &lists[i], options...) })
	}
	listing.Wait()
	var all []Workload
	var denied error
	allowed := false
	for i, list := range lists {
		switch err := errs[i]; {
		case meta.IsNoMatchError(err): // plain Jobs need no installation
		case apierrors.IsForbidden(err): // a person may have rights to some kinds only
			denied = err
		case err != nil:
			return nil, err
		default:
			allowed = true
		}
		for i := range list.Items {
			all = append(all, Workload{&list.Items[i]})
		}
	}
	if !allowed {
		return nil, denied
	}
	slices.SortStableFunc(all, func(a, b Workload) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all, nil
}

// ParseReference returns the name in NAME or KIND/NAME, and a test for the kinds that it may refer to.
func ParseReference(reference string) (name string, fits func(kind string) bool) {
	prefix, name, hasKind := strings.Cut(reference, "/")
	if !hasKind {
		name = reference
	}
	return name, func(kind string) bool { return !hasKind || strings.EqualFold(strings.TrimSuffix(prefix, "s"), kind) }
}

// Find returns the one job that NAME or KIND/NAME refers to. With an empty
// namespace it looks in all, and prefers the default one.
func Find(ctx context.Context, api client.Client, namespace, reference string) (Workload, error) {
	name, fits := ParseReference(reference)
	if name == "" {
		return Workload{}, fmt.Errorf("%q names no job; see: trainyard ls", reference)
	}
	found, err := List(ctx, api, namespace, name)
	if err != nil {
		return Workload{}, err
	}
	found = slices.DeleteFunc(found, func(w Workload) bool { return !fits(w.GetKind()) })
	elsewhere := func(w Workload) bool { return w.GetNamespace() != metav1.NamespaceDefault }
	if preferred := slices.DeleteFunc(slices.Clone(found), elsewhere); len(preferred) > 0 {
		found = preferred
	}
	switch len(found) {
	case 0:
		return Workload{}, notFound(ctx, api, namespace, reference)
	case 1:
		return found[0], nil
	}
	var choices []string
	for _, w := range found {
		choices = append(choices, fmt.Sprintf("%s/%s -n %s", strings.ToLower(w.GetKind()), name, w.GetNamespace()))
	}
	return Workload{}, fmt.Errorf("several jobs are named %s; use one of: %s", name, strings.Join(choices, ", "))
}

func notFound(ctx context.Context, api client.Client, namespace, reference string) error {
	others, _ := List(ctx, api, namespace, "")
	var names []string
	for _, w := range others {
		names = append(names, w.GetName())
	}
	where := ""
	if namespace != "" {
		where = " in namespace " + namespace
	}
	first, _, isPart := strings.Cut(reference, "/")
	if i := slices.Index(names, first); isPart && i >= 0 && others[i].IsExperiment() {
		return fmt.Errorf("%w %q%s; this command takes all of %s, or a trial by its job's name, such as %s-1", ErrNoJob, reference, where, first, first)
	} else if isPart && i >= 0 {
		return fmt.Errorf("%w %q%s; this command takes all of %s, and none of its steps", ErrNoJob, reference, where, first)
	}
	return fmt.Errorf("%w %q%s%s", ErrNoJob, reference, where, cmp.Or(spelling.Hint(reference, names), "; trainyard ls -A lists them all"))
}

// PodSelector selects the job's pods, and perhaps those of an earlier namesake.
func (w Workload) PodSelector() labels.Selector {
	switch {
	case w.IsRun():
		return labels.SelectorFromValidatedSet(labels.Set{trainyard.Run: string(w.GetUID())})
	case w.IsExperiment():
		return labels.SelectorFromValidatedSet(labels.Set{katibv1.ExperimentLabel: w.GetName(), katibv1.TrialLabel: ""}) // it has none of its own
	case !w.isPlain():
		operators, _ := labels.NewRequirement(kubeflowv1.OperatorNameLabel, selection.In, framework.KindOf(w.GroupVersionKind()).Operators()) // all are constants
		return labels.SelectorFromValidatedSet(labels.Set{kubeflowv1.JobNameLabel: w.GetName()}).Add(*operators)
	}
	selector, err := metav1.LabelSelectorAsSelector(w.plain().Spec.Selector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Pods returns the job's pods.
func (w Workload) Pods(ctx context.Context, api client.Client) ([]*corev1.Pod, error) {
	byOwner := map[types.UID][]*corev1.Pod{}
	err := collectPods(ctx, api, byOwner, client.InNamespace(w.GetNamespace()), client.MatchingLabelsSelector{Selector: w.PodSelector()})
	return byOwner[w.GetUID()], err
}

// PodsByJob returns the pods of the jobs that List has found in a namespace, or in all if it is empty.
func PodsByJob(ctx context.Context, api client.Client, namespace string, jobs []Workload) (byOwner map[types.UID][]*corev1.Pod, err error) {
	byOwner = map[types.UID][]*corev1.Pod{}
	for _, label := range []string{kubeflowv1.JobNameLabel, batchv1.JobNameLabel} {
		labelled := map[types.UID][]*corev1.Pod{}
		if err = collectPods(ctx, api, labelled, client.InNamespace(namespace), client.HasLabels{label}); err != nil {
			return nil, err
		}
		maps.Copy(byOwner, labelled) // a template may have both labels
	}
	for _, w := range jobs {
		if manual, _, _ := unstructured.NestedBool(w.Object, "spec", "manualSelector"); manual { // its pods may have neither
			if byOwner[w.GetUID()], err = w.Pods(ctx, api); err != nil {
				return nil, err
			}
		}
	}
	return byOwner, nil
}

func collectPods(ctx context.Context, api client.Client, byOwner map[types.UID][]*corev1.Pod, options ...client.ListOption) error {
	var pods corev1.PodList
	err := api.List(ctx, &pods, options...)
	for i := range pods.Items {
		if owner := metav1.GetControllerOfNoCopy(&pods.Items[i]); owner != nil {
			byOwner[owner.UID] = append(byOwner[owner.UID], &pods.Items[i])
		}
	}
	return err
}

// StepOf names the step that a pipeline's pod is of. A very long name lacks its start.
func StepOf(pod *corev1.Pod) string { return pod.Annotations[trainyard.StepName] }

// OnlySidecarsRun reports whether a pod runs on although its main container has succeeded.
func OnlySidecarsRun(pod *corev1.Pod) bool {
	return !job.Ended(pod) && succeededBesideSidecars(pod)
}

func succeededBesideSidecars(pod *corev1.Pod) bool {
	return len(pod.Spec.Containers) > 1 && slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == naming.MainContainer(pod) && status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
	})
}

// SortPods puts pods in the order of their replicas.
func SortPods(pods []*corev1.Pod) {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(naming.CompareReplicas(naming.ReplicaName(a), naming.ReplicaName(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
}

// Named stands in for anything that has only a name, so that a command can be suggested for it.
func Named(namespace, name string) Workload {
	w := Workload{&unstructured.Unstructured{}}
	w.SetNamespace(namespace)
	w.SetName(name)
	return w
}
