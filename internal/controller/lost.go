package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/trainyard-ml/trainyard/internal/census"
)

type requests = workqueue.TypedRateLimitingInterface[reconcile.Request]

// lostNodes wakes the jobs of a kind that have a pod on a node when that is given up.
func lostNodes(view *census.Census, kind string) source.Source {
	return source.Func(func(_ context.Context, work requests) error {
		wake := func(pod *census.Pod) {
			if pod.Owner.Kind == kind {
				work.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Owner.Name}})
			}
		}
		view.Listen(func(_, after any) {
			switch after := after.(type) {
			case *census.Pod:
				if census.Lost(view.Node(after.Node)) != nil {
					wake(after)
				}
			case *corev1.Node:
				if census.Lost(after) == nil {
					return
				}
				for _, pod := range view.Pods() {
					if pod.Node == after.Name {
						wake(pod)
					}
				}
			}
		})
		return nil
	})
}

// lostAmong returns the taints of those nodes that have been given up.
func lostAmong(view *census.Census, nodes []string) map[string]*corev1.Taint {
	lost := map[string]*corev1.Taint{}
	for _, name := range nodes {
		if taint := census.Lost(view.Node(name)); taint != nil {
			lost[name] = taint
		}
	}
	return lost
}
