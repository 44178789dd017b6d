package controller

import (
	"context"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/gang"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// podGroups is a source of events for one kind of job. It watches a kind of PodGroup
// only once a job needs that, as most clusters have none, or get theirs later.
type podGroups struct {
	// scheduler is the installation's gang scheduler, if it has one.
	scheduler string
	api       dynamic.Interface
	kind      *framework.Kind

	mutex   sync.Mutex
	watch   func(schema.GroupVersionKind) cache.Store
	watched map[schema.GroupVersionKind]cache.Store
}

// Start implements source.Source.
func (p *podGroups) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	wake := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			queue.Add(reconcile.Request{NamespacedName: name.AsNamespacedName()}) // a group has its job's name
		}
	}
	p.watched = map[schema.GroupVersionKind]cache.Store{}
	p.watch = func(kind schema.GroupVersionKind) cache.Store {
		informer := dynamicinformer.NewFilteredDynamicInformer(p.api, kind.GroupVersion().WithResource("podgroups"), metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
			options.LabelSelector = fmt.Sprintf("%s in (%s)", kubeflowv1.OperatorNameLabel, strings.Join(p.kind.Operators(), ","))
		}).Informer()
		// This fails only for an informer that has stopped.
		_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, UpdateFunc: func(_, after any) { wake(after) }, DeleteFunc: wake})
		go informer.RunWithContext(ctx)
		return informer.GetStore()
	}
	return nil
}

// of returns a job's groups that have been seen, and from now on watches those of its gang's kind.
func (p *podGroups) of(j *job.Job, g *gang.Gang) (groups []*unstructured.Unstructured) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if g != nil && p.watched[g.Kind] == nil {
		p.watched[g.Kind] = p.watch(g.Kind)
	}
	for _, store := range p.watched {
		if object, found, _ := store.GetByKey(j.Namespace + "/" + j.Name); found && metav1.IsControlledBy(object.(*unstructured.Unstructured), j) {
			groups = append(groups, object.(*unstructured.Unstructured))
		}
	}
	return groups
}

// handOver gives a job to its gang scheduler, if it has one, and holds its pods back for as long as that wants.
func (r *jobReconciler) handOver(ctx context.Context, owner client.Object, j *job.Job, facts *job.Facts) error {
	if j.Policy.Foreign || j.DeletionTimestamp != nil {
		return nil
	}
	if !r.network.UsesServices() {
		j.Policy.PodGroup = nil // this machine's own queue starts all pods or none
	}
	g := gang.Join(j, r.groups.scheduler)
	var seen *unstructured.Unstructured
	over := j.Policy.Suspended || job.Finished(&j.Status)
	for _, group := range r.groups.of(j, g) {
		if over {
			if err := r.client.Delete(ctx, group.DeepCopy(), client.Preconditions{UID: new(group.GetUID())}); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				return err
			}
		} else if g != nil && group.GroupVersionKind() == g.Kind {
			seen = group
		}
	}
	if g == nil || over || len(j.Errors) > 0 || facts.Held != nil {
		return nil
	}
	group, err := r.ensureGroup(ctx, owner, g.PodGroup(), seen)
	if meta.IsNoMatchError(err) {
		err = fmt.Errorf("the cluster does not serve PodGroups of %s; the job starts once that scheduler is installed", g.Kind.GroupVersion())
	}
	// A group that goes back to waiting must not keep a job from replacing a pod.
	if facts.Held = obstacle("FailedCreatePodGroup", err); err == nil && len(facts.Pods) == 0 {
		facts.Held = gang.Wait(group)
	}
	return nil
}

// ensureGroup returns the job's group, which it makes, adopts or resizes as needed.
func (r *jobReconciler) ensureGroup(ctx context.Context, owner client.Object, wanted, existing *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if existing == nil {
		existing = &unstructured.Unstructured{}
		existing.SetGroupVersionKind(wanted.GroupVersionKind())
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(wanted), existing); apierrors.IsNotFound(err) {
			return wanted, r.client.Create(ctx, wanted)
		} else if err != nil {
			return nil, err
		}
		if err := r.checkOwner(owner, wanted.GetKind(), existing); err != nil {
			return nil, err
		}
	}
	if amended := gang.Amend(existing, wanted); amended != nil {
		return amended, r.client.Patch(ctx, amended, client.MergeFrom(existing))
	}
	return existing, nil
}
