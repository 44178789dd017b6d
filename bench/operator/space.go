package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

const (
	parallelWrites = 16
	// patience is enough for an operator that makes 20 requests a second.
	patience = 30 * time.Minute
)

var (
	jobs = schema.GroupVersionResource{Group: "kubeflow.org", Version: "v1", Resource: "pytorchjobs"}
	pods = corev1.SchemeGroupVersion.WithResource("pods")
)

// space is a new namespace, and a count of the pods that appear in it.
type space struct {
	*subject
	name    string
	watcher watch.Interface

	mu sync.Mutex
	// awaited holds what each owner, by its name, still lacks.
	awaited map[string]*countdown
}

type countdown struct {
	missing int
	done    chan time.Time
}

func (s *subject) newSpace(ctx context.Context) *space {
	made := rig.Must(s.typed.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{}))
	// An API server may want this account, and have no controller that makes it.
	_, err := s.typed.CoreV1().ServiceAccounts(made.Name).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
	rig.Check(client.IgnoreAlreadyExists(err))
	own := s.metadata.Resource(pods).Namespace(made.Name)
	since := rig.Must(own.List(ctx, metav1.ListOptions{})).ResourceVersion
	watcher := rig.Must(watchtools.NewRetryWatcherWithContext(ctx, since, &cache.ListWatch{WatchFuncWithContext: own.Watch}))
	space := &space{subject: s, name: made.Name, watcher: watcher, awaited: map[string]*countdown{}}
	go space.count()
	return space
}

func (s *space) count() {
	for event := range s.watcher.ResultChan() {
		pod, isPod := event.Object.(*metav1.PartialObjectMetadata)
		if !isPod || event.Type != watch.Added || len(pod.OwnerReferences) == 0 {
			continue
		}
		s.mu.Lock()
		if left := s.awaited[pod.OwnerReferences[0].Name]; left != nil {
			if left.missing--; left.missing == 0 {
				left.done <- time.Now()
			}
		}
		s.mu.Unlock()
	}
}

// expect starts a clock, and returns a function that waits until an owner has that many pods, and says how long that took.
func (s *space) expect(owner string, count int) func() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	left, began := &countdown{missing: count, done: make(chan time.Time, 1)}, time.Now()
	s.awaited[owner] = left
	return func() time.Duration {
		select {
		case at := <-left.done:
			return at.Sub(began)
		case <-time.After(patience):
			panic(fmt.Sprintf("%s has not got its %d pods after %s: is an operator of PyTorchJobs running?", owner, count, patience))
		}
	}
}

// submit creates a PyTorchJob of a master and its workers.
func (s *space) submit(ctx context.Context, name string, replicas int) (await func() time.Duration) {
	role := func(count int) map[string]any {
		container := map[string]any{"name": "pytorch", "image": "example.invalid/train"}
		return map[string]any{"replicas": int64(count), "template": map[string]any{"spec": map[string]any{"containers": []any{container}}}}
	}
	await = s.expect(name, replicas)
	rig.Must(s.untyped.Resource(jobs).Namespace(s.name).Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": jobs.GroupVersion().String(), "kind": "PyTorchJob", "metadata": map[string]any{"name": name},
		"spec": map[string]any{"pytorchReplicaSpecs": map[string]any{"Master": role(1), "Worker": role(replicas - 1)}},
	}}, metav1.CreateOptions{}))
	return await
}

// timeJob returns the time from the request that creates a job until all its pods are seen.
func (s *space) timeJob(ctx context.Context, name string, replicas int) time.Duration {
	return s.submit(ctx, name, replicas)()
}

// timeCopies posts some pods directly, under labels and an owner that no operator takes for its own.
func (s *space) timeCopies(ctx context.Context, originals []corev1.Pod) time.Duration {
	copies := make([]*corev1.Pod, len(originals))
	for i, pod := range originals {
		owner := metav1.OwnerReference{APIVersion: "example.invalid/v1", Kind: "Floor", Name: "floor", UID: pod.OwnerReferences[0].UID + "-floor"}
		copies[i] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: []metav1.OwnerReference{owner}},
			Spec:       pod.Spec,
		}
		copies[i].Labels[kubeflowv1.OperatorNameLabel] = "floor"
	}
	await := s.expect("floor", len(copies))
	inParallel(ctx, len(copies), func(i int) {
		rig.Must(s.typed.CoreV1().Pods(s.name).Create(ctx, copies[i], metav1.CreateOptions{}))
	})
	return await()
}

// report says of a pod what its node would, once it runs.
func (s *space) report(ctx context.Context, pod string) {
	running := []byte(`{"status":{"phase":"Running","podIP":"127.0.0.1"}}`)
	rig.Must(s.typed.CoreV1().Pods(s.name).Patch(ctx, pod, types.MergePatchType, running, metav1.PatchOptions{}, "status"))
}

func isGated(pod corev1.Pod) bool { return len(pod.Spec.SchedulingGates) > 0 }

// openGates gives a master its address, and waits until no pod is held back from the scheduler.
func (s *space) openGates(ctx context.Context, master string) {
	own := s.typed.CoreV1().Pods(s.name)
	list, gated := rig.Must(own.List(ctx, metav1.ListOptions{})), map[string]bool{}
	for _, pod := range list.Items {
		if isGated(pod) {
			gated[pod.Name] = true
		}
	}
	s.report(ctx, master)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	rig.Must(watchtools.Until(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: own.Watch}, func(event watch.Event) (bool, error) {
		if pod, isPod := event.Object.(*corev1.Pod); isPod && !isGated(*pod) {
			delete(gated, pod.Name)
		}
		return len(gated) == 0, nil
	}))
}

func inParallel(ctx context.Context, count int, work func(int)) {
	workqueue.ParallelizeUntil(ctx, parallelWrites, count, work)
}

// empty deletes what is in the namespace, as there may be no garbage collector.
func (s *space) empty(ctx context.Context) {
	s.watcher.Stop()
	kinds := []schema.GroupVersionResource{jobs, pods}
	for _, resource := range []string{"services", "configmaps", "events"} {
		kinds = append(kinds, corev1.SchemeGroupVersion.WithResource(resource))
	}
	for _, kind := range kinds {
		own := s.metadata.Resource(kind).Namespace(s.name)
		found := rig.Must(own.List(ctx, metav1.ListOptions{})).Items
		inParallel(ctx, len(found), func(i int) { rig.Check(client.IgnoreNotFound(own.Delete(ctx, found[i].Name, metav1.DeleteOptions{}))) })
		if kind == jobs {
			s.settle(ctx)
		}
	}
	rig.Check(s.typed.CoreV1().Namespaces().Delete(ctx, s.name, metav1.DeleteOptions{}))
	s.settle(ctx)
}
