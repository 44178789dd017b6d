package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

// start brings all that a notebook's pod needs up to date, and then its StatefulSet, which may be nil.
func (r *notebookReconciler) start(ctx context.Context, n notebook.Notebook, set *appsv1.StatefulSet) (err error) {
	site := notebook.Site{Network: r.network, Pipelines: r.Pipelines}
	if site.Account, err = r.account(ctx, n); err != nil {
		return err
	}
	if machine, isMachine := r.network.(job.Loopback); isMachine {
		if site.HostPort, err = machine.Port(n.UID, "notebook"); err == nil {
			err = r.lendAccess(ctx, n, site.Account)
		}
	} else if err = r.add(ctx, n.NetworkPolicy()); err == nil {
		r.expose(ctx, n)
	}
	if err = cmp.Or(err, r.add(ctx, n.NewToken()), r.put(ctx, n.Extension())); err != nil {
		return err
	}
	wanted, err := n.StatefulSet(site)
	if err != nil {
		return err
	}
	if set != nil {
		set.Spec.Replicas, set.Spec.Template, set.Annotations = wanted.Spec.Replicas, wanted.Spec.Template, wanted.Annotations
		return staleIfChanged(r.client.Update(ctx, set))
	}
	if err = r.client.Create(ctx, wanted); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(wanted), wanted); err != nil {
		return staleIfChanged(err)
	} else if owner := metav1.GetControllerOf(wanted); owner != nil && owner.Kind == n.Kind {
		return errStale // it is its own, or goes with an earlier namesake
	}
	return fmt.Errorf("the StatefulSet %s exists already, and is not the notebook's; give the notebook another name", n.Name)
}

// rehearsePod says why a StatefulSet has no pod. Its own events may be old, or held back as too many.
func (r *notebookReconciler) rehearsePod(ctx context.Context, n notebook.Notebook, set *appsv1.StatefulSet) error {
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Namespace, pod.Name = n.Namespace, n.PodName()
	refusal := r.client.Create(ctx, pod.DeepCopy(), client.DryRunAll)
	if refusal == nil && n.Blocked() != "" {
		// After many refusals it would wait a quarter of an hour before its next try.
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, trainyard.RetriedAt, time.Now().UTC().Format(time.RFC3339))
		return staleIfChanged(r.client.Update(ctx, set))
	}
	if refusal != nil && r.live.Get(ctx, client.ObjectKeyFromObject(pod), pod) == nil && pod.Labels[kubeflowv1.NotebookNameLabel] == n.Name {
		return errStale // it has been made meanwhile, or goes with an earlier namesake
	}
	return refusal
}

// account returns the one that the notebook names, or else makes its own.
func (r *notebookReconciler) account(ctx context.Context, n notebook.Notebook) (string, error) {
	named := cmp.Or(n.Spec.Template.Spec.ServiceAccountName, n.Spec.Template.Spec.DeprecatedServiceAccount)
	if named != "" && named != notebook.KubeflowAccount {
		return named, nil
	}
	var usual corev1.ServiceAccount
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: cmp.Or(named, "default")}, &usual); client.IgnoreNotFound(err) != nil {
		return "", err
	} else if err == nil && named != "" {
		return named, nil
	}
	return n.OwnName(), cmp.Or(r.add(ctx, n.Account(usual.ImagePullSecrets)), r.add(ctx, n.Binding()))
}

func (r *notebookReconciler) lendAccess(ctx context.Context, n notebook.Notebook, account string) error {
	files, err := r.Access(ctx, n.Namespace, account)
	if err != nil {
		return err
	}
	return r.put(ctx, n.Access(files))
}

// expose only warns of a failure, as nothing of ours needs the Service.
func (r *notebookReconciler) expose(ctx context.Context, n notebook.Notebook) {
	wanted, existing := n.Service(), &corev1.Service{}
	err := r.live.Get(ctx, client.ObjectKeyFromObject(wanted), existing)
	if err == nil && metav1.IsControlledBy(existing, n) {
		if len(existing.Spec.Ports) > 0 && existing.Spec.Ports[0].TargetPort == wanted.Spec.Ports[0].TargetPort {
			return
		}
		err = r.client.Delete(ctx, existing)
	}
	if err = cmp.Or(client.IgnoreNotFound(err), r.client.Create(ctx, wanted)); err != nil {
		r.events.Event(n.Notebook, corev1.EventTypeWarning, "FailedCreateService", err.Error())
	}
}

// add makes an object unless it is there.
func (r *notebookReconciler) add(ctx context.Context, object client.Object) error {
	return client.IgnoreAlreadyExists(r.client.Create(ctx, object))
}

// put makes an object, or brings it up to date.
func (r *notebookReconciler) put(ctx context.Context, object client.Object) error {
	if err := r.client.Patch(ctx, object, client.Merge); !apierrors.IsNotFound(err) {
		return err
	}
	return r.client.Create(ctx, object)
}
