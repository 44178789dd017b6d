// Package census keeps a live and compact view of a whole cluster: its nodes,
// its quotas, and what each unfinished pod takes.
package census

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Census is the view. What it returns is shared, and must not be changed.
type Census struct {
	nodes, pods, quotas cache.SharedIndexInformer

	mu        sync.Mutex
	listeners []func(before, after any)
}

// New returns a census that is empty until it is started.
func New(config *rest.Config) (*Census, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &Census{}
	unfinished := fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")
	for _, source := range []struct {
		informer *cache.SharedIndexInformer
		resource string
		selector fields.Selector
		example  runtime.Object
		trim     cache.TransformFunc
	}{
		{&c.nodes, "nodes", fields.Everything(), &corev1.Node{}, trimNode},
		{&c.pods, "pods", unfinished, &corev1.Pod{}, trimPod},
		{&c.quotas, "resourcequotas", fields.Everything(), &corev1.ResourceQuota{}, trimQuota},
	} {
		watch := cache.NewListWatchFromClient(core.RESTClient(), source.resource, corev1.NamespaceAll, source.selector)
		informer := cache.NewSharedIndexInformer(watch, source.example, 0, cache.Indexers{})
		if err := informer.SetTransform(source.trim); err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(c.handler()); err != nil {
			return nil, err
		}
		*source.informer = informer
	}
	return c, c.pods.AddIndexers(cache.Indexers{ownerIndex: ownerOf})
}

func (c *Census) handler() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { c.tell(nil, object) },
		UpdateFunc: func(before, after any) {
			if !same(before, after) {
				c.tell(before, after)
			}
		},
		DeleteFunc: func(object any) {
			if unknown, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = unknown.Obj
			}
			c.tell(object, nil)
		},
	}
}

// same passes over heartbeats, and other changes to what the view leaves out.
func same(before, after any) bool {
	switch before := before.(type) {
	case *Pod:
		return before.equal(after.(*Pod))
	case *corev1.Node:
		other := *after.(*corev1.Node)
		other.ResourceVersion = before.ResourceVersion
		return equality.Semantic.DeepEqual(before, &other)
	}
	return false
}

// Listen has a function called with each *corev1.Node, *Pod or *corev1.ResourceQuota
// that changes. One argument is nil when it comes or goes. The function must not block.
func (c *Census) Listen(listener func(before, after any)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

func (c *Census) tell(before, after any) {
	c.mu.Lock()
	listeners := c.listeners
	c.mu.Unlock()
	for _, listener := range listeners {
		listener(before, after)
	}
}

// Start implements manager.Runnable.
func (c *Census) Start(ctx context.Context) error {
	go c.nodes.RunWithContext(ctx)
	go c.quotas.RunWithContext(ctx)
	c.pods.RunWithContext(ctx)
	return nil
}

// NeedLeaderElection has a standby keep the view too.
func (*Census) NeedLeaderElection() bool { return false }

// Synced reports whether everything has been listed.
func (c *Census) Synced() bool {
	return c.nodes.HasSynced() && c.pods.HasSynced() && c.quotas.HasSynced()
}

// Nodes returns the nodes in no order, with only their labels, taints, allocatable resources and readiness.
func (c *Census) Nodes() []*corev1.Node { return as[*corev1.Node](c.nodes.GetStore().List()) }

// Node returns one of Nodes, or nil.
func (c *Census) Node(name string) *corev1.Node {
	object, _, _ := c.nodes.GetStore().GetByKey(name)
	node, _ := object.(*corev1.Node)
	return node
}

// Pods returns the pods that have not ended, in no order. They include the queue's placeholders.
func (c *Census) Pods() []*Pod { return as[*Pod](c.pods.GetStore().List()) }

// Quotas returns the ResourceQuotas in no order.
func (c *Census) Quotas() []*corev1.ResourceQuota {
	return as[*corev1.ResourceQuota](c.quotas.GetStore().List())
}

func as[T any](objects []any) []T {
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = object.(T)
	}
	return typed
}
