package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

// placeholders keeps pods in the operator's namespace that show waiting jobs to a cluster autoscaler.
type placeholders struct {
	desk   *admission.Desk
	client client.Client
	live   client.Reader
	image  string
	// wanted is false when the only thing to do is to remove those of an earlier operator.
	wanted bool
}

// Start implements manager.Runnable.
func (p *placeholders) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		stands := map[string]admission.Stand{}
		if p.wanted {
			stands = p.desk.Placeholders(time.Now())
		}
		if stands == nil || !p.desk.Census.Synced() || p.exist(stands) {
			return
		}
		if err := p.sync(ctx, stands); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Waiting jobs cannot be shown to an autoscaler")
			select {
			case <-ctx.Done():
			case <-time.After(longestRetry):
			}
		}
	}, time.Second)
	return nil
}

// exist reports whether there are these placeholders and no others.
func (p *placeholders) exist(stands map[string]admission.Stand) bool {
	found := 0
	for _, pod := range p.desk.Census.Pods() {
		if !pod.Placeholder {
			continue
		}
		if _, wanted := stands[pod.Name]; wanted {
			found++
		} else if pod.GoneBy.IsZero() {
			return false
		}
	}
	return found == len(stands)
}

func (p *placeholders) sync(ctx context.Context, stands map[string]admission.Stand) error {
	var existing corev1.PodList
	// They go with the installation.
	owner := &corev1.ConfigMap{}
	if err := errors.Join(
		p.live.List(ctx, &existing, client.InNamespace(deploy.Namespace), client.HasLabels{trainyard.Placeholder}),
		p.live.Get(ctx, client.ObjectKey{Namespace: deploy.Namespace, Name: settings.ConfigMap}, owner),
	); err != nil {
		return err
	}
	var unwanted []*corev1.Pod
	for _, pod := range pointers(existing.Items) {
		if _, wanted := stands[pod.Name]; pod.DeletionTimestamp == nil && (!wanted || job.Ended(pod)) {
			unwanted = append(unwanted, pod)
		}
		delete(stands, pod.Name)
	}
	return errors.Join(
		inParallel(ctx, unwanted, func(pod *corev1.Pod) error { return client.IgnoreNotFound(p.client.Delete(ctx, pod)) }),
		inParallel(ctx, slices.Sorted(maps.Keys(stands)), func(name string) error {
			meta := metav1.ObjectMeta{Namespace: deploy.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID},
			}}
			return client.IgnoreAlreadyExists(p.client.Create(ctx, stands[name].Pod(meta, p.image, "/trainyard-agent", cmdline.IdleCommand)))
		}),
	)
}
