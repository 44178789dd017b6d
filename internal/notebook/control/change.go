package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/target"
)

const (
	// PollInterval is how often a notebook that is changing is looked at.
	PollInterval = 250 * time.Millisecond
	quietTimeout = 5 * time.Minute
)

// ErrWouldRestart says that a change was not made, as it would end a running notebook's kernels.
var ErrWouldRestart = errors.New("that would restart the notebook")

// Resize changes a notebook and keeps its volumes. It reports whether that replaces its pod, which it does only if it may.
func (c Control) Resize(ctx context.Context, key client.ObjectKey, o notebook.Options, mayRestart bool) (restarts bool, _ error) {
	if err := o.Check(); err != nil {
		return false, err
	}
	object, err := c.get(ctx, key)
	if err != nil {
		return false, err
	}
	n, err := notebook.From(object)
	if err = cmp.Or(c.Served(ctx), err); err != nil {
		return false, err
	}
	earlier, summary := notebook.Notebook{Notebook: n.DeepCopy()}, n.Summarize(nil, time.Now())
	if o.Home != "" && o.Home != summary.Home {
		return false, fmt.Errorf("a notebook keeps its home; to use %s, remove the notebook, which leaves its files, and start it again", o.Home)
	}
	if err := c.change(ctx, n, o); err != nil {
		return false, err
	}
	if restarts = n.Digest() != earlier.Digest() && !n.Stopped(); restarts && !mayRestart {
		return false, ErrWouldRestart
	}
	if n.Server().Image != earlier.Server().Image && c.isProcess(n) {
		err = c.stamp(n, true)
	}
	if err == nil {
		err = c.growHome(ctx, n, o.HomeSize)
	}
	if err != nil {
		return false, err
	}
	if n.Annotations[trainyard.IdleTimeout] != earlier.Annotations[trainyard.IdleTimeout] && !n.Stopped() {
		// A new timeout counts from now, or it would end the kernels of one that has long been idle.
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, kubeflowv1.NotebookLastActivity, time.Now().UTC().Format(time.RFC3339))
	}
	before, beforeErr := earlier.Object()
	after, err := n.Object()
	if err = cmp.Or(beforeErr, err); err != nil {
		return false, err
	}
	return restarts, c.Target.Client.Patch(ctx, after, client.MergeFrom(before))
}

// SetStopped stops a notebook, or starts it again.
func (c Control) SetStopped(ctx context.Context, key client.ObjectKey, stopped bool) error {
	object, err := c.get(ctx, key)
	if err != nil {
		return err
	} else if object.GetDeletionTimestamp() != nil && !stopped {
		return fmt.Errorf("notebook %s is being removed; try again once it is gone", key.Name)
	}
	value := "null"
	if _, is := object.GetAnnotations()[kubeflowv1.NotebookStopped]; is == stopped {
		return nil
	} else if stopped {
		value = fmt.Sprintf("%q", time.Now().UTC().Format(time.RFC3339))
	}
	if _, err := c.Target.Settings(ctx); errors.Is(err, target.ErrNotInstalled) && stopped {
		return fmt.Errorf("nothing would stop it, as Trainyard is not installed on %s; remove the notebook instead, which keeps its home", c.Target.Name)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s,%q:null}}}`, kubeflowv1.NotebookStopped, value, trainyard.Culled)
	return c.Target.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// NoteUse tells the controller that somebody is at work in a notebook.
func (c Control) NoteUse(ctx context.Context, n notebook.Notebook) error {
	object := notebook.Empty()
	object.SetNamespace(n.Namespace)
	object.SetName(n.Name)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, kubeflowv1.NotebookLastActivity, time.Now().UTC().Format(time.RFC3339))
	return c.Target.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// Remove deletes a notebook, which stays until its pod is gone. With purge it also deletes the claim that
// was made for it, even after the notebook. It returns the home that is left, if one is.
func (c Control) Remove(ctx context.Context, key client.ObjectKey, purge bool) (left string, _ error) {
	api := c.Target.Client
	n, _, missing := c.Get(ctx, key)
	if missing == nil {
		left = n.Summarize(nil, time.Now()).Home
		object, err := n.Object()
		if err == nil {
			err = api.Delete(ctx, object, client.Preconditions{UID: &n.UID}, client.PropagationPolicy(metav1.DeletePropagationForeground))
		}
		if client.IgnoreNotFound(err) != nil {
			return "", err
		}
	}
	if !purge || missing != nil && !errors.Is(missing, ErrNoNotebook) || missing == nil && left != notebook.OwnHome(key.Name) {
		return left, missing
	}
	var claim corev1.PersistentVolumeClaim
	err := api.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: notebook.OwnHome(key.Name)}, &claim)
	if apierrors.IsNotFound(err) || err == nil && claim.Labels[kubeflowv1.NotebookNameLabel] != key.Name {
		return left, missing
	} else if err != nil {
		return left, err
	}
	return "", api.Delete(ctx, &claim, client.Preconditions{UID: &claim.UID})
}

// AwaitQuiet waits until a notebook that was stopped has no pod, or one that was removed is gone.
func (c Control) AwaitQuiet(ctx context.Context, key client.ObjectKey) error {
	err := wait.PollUntilContextTimeout(ctx, PollInterval, quietTimeout, true, func(ctx context.Context) (bool, error) {
		n, pod, err := c.Get(ctx, key)
		if errors.Is(err, ErrNoNotebook) {
			return true, nil
		}
		return err == nil && n.DeletionTimestamp == nil && (pod == nil || !n.Stopped()), err
	})
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("the pod of notebook %s has not gone after %s; check that its node and Trainyard's operator are up", key.Name, quietTimeout)
	}
	return err
}
