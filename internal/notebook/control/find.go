// Package control does to notebooks what people ask, for the commands and the dashboard alike, with their own rights.
package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/evidence"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/target"
)

// mostDiagnosed is how many notebooks of one list are asked why they have not started.
const mostDiagnosed = 20

// ErrNoNotebook says that a name is no notebook's.
var ErrNoNotebook = errors.New("there is no notebook")

// Control acts on a target's notebooks.
type Control struct {
	Target  *target.Target
	Sources evidence.Sources
	// Launch says how this machine runs a new pod, with an image or without.
	Launch func(hasImage bool) (launch.Settings, error)
	// Warn is told what does not stop a change.
	Warn func(string)
}

func (c Control) explain(err error) error {
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("%s serves no notebooks, so Trainyard is not installed there, or needs an upgrade; see: trainyard install --help", c.Target.Name)
	}
	return err
}

func (c Control) list(ctx context.Context, namespace string) ([]unstructured.Unstructured, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kubeflowv1.NotebookKind)
	err := c.Target.Client.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, c.explain(err)
}

func (c Control) get(ctx context.Context, key client.ObjectKey) (*unstructured.Unstructured, error) {
	if err := notebook.CheckName(key.Name); err != nil {
		return nil, err
	}
	object := notebook.Empty()
	err := c.Target.Client.Get(ctx, key, object)
	if !apierrors.IsNotFound(err) {
		return object, c.explain(err)
	}
	others, _ := c.list(ctx, key.Namespace)
	var names []string
	for _, other := range others {
		names = append(names, other.GetName())
	}
	return nil, fmt.Errorf("%w %q in namespace %s%s", ErrNoNotebook, key.Name, key.Namespace, spelling.Hint(key.Name, names))
}

// Get returns a notebook, and its pod or nil. One whose spec is unreadable says so in its status.
func (c Control) Get(ctx context.Context, key client.ObjectKey) (notebook.Notebook, *corev1.Pod, error) {
	object, err := c.get(ctx, key)
	if err != nil {
		return notebook.Notebook{}, nil, err
	}
	n, _ := notebook.From(object)
	pod := &corev1.Pod{}
	if err := c.Target.Client.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: n.PodName()}, pod); err != nil || !isPodOf(pod, n.Name) {
		return n, nil, client.IgnoreNotFound(err)
	}
	return n, pod, nil
}

// Token returns what a running notebook's server wants, if this person may have it.
func (c Control) Token(ctx context.Context, n notebook.Notebook) (string, error) {
	var secret corev1.Secret
	err := c.Target.Client.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: n.OwnName()}, &secret)
	return string(secret.Data[notebook.TokenKey]), err
}

func isPodOf(pod *corev1.Pod, name string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "StatefulSet" && owner.Name == name
}

// Describe says where a notebook stands, and why.
func (c Control) Describe(ctx context.Context, key client.ObjectKey) (notebook.Summary, error) {
	n, pod, err := c.Get(ctx, key)
	if err != nil {
		return notebook.Summary{}, err
	}
	return c.summarize(ctx, n, pod, true), nil
}

// List describes those of a namespace, or of all if it is empty.
func (c Control) List(ctx context.Context, namespace string) ([]notebook.Summary, error) {
	objects, err := c.list(ctx, namespace)
	summaries := []notebook.Summary{}
	if err != nil || len(objects) == 0 {
		return summaries, err
	}
	var pods corev1.PodList
	if err := c.Target.Client.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{kubeflowv1.NotebookNameLabel}); err != nil {
		return nil, err
	}
	podOf, starting := map[client.ObjectKey]*corev1.Pod{}, 0
	for i, pod := range pods.Items {
		if name := pod.Labels[kubeflowv1.NotebookNameLabel]; isPodOf(&pod, name) {
			podOf[client.ObjectKey{Namespace: pod.Namespace, Name: name}] = &pods.Items[i]
		}
	}
	for i := range objects {
		n, _ := notebook.From(&objects[i])
		summary := c.summarize(ctx, n, podOf[client.ObjectKeyFromObject(n)], starting < mostDiagnosed)
		if summaries = append(summaries, summary); summary.State == notebook.Starting {
			starting++
		}
	}
	return summaries, nil
}

func (c Control) summarize(ctx context.Context, n notebook.Notebook, pod *corev1.Pod, askWhy bool) notebook.Summary {
	summary := n.Summarize(pod, time.Now())
	if c.isProcess(n) {
		summary.Image = ""
	}
	if askWhy && summary.State == notebook.Starting && len(summary.Findings) == 0 && n.Waits(pod) {
		summary.Findings = append(summary.Findings, diagnose.Notebook(c.Sources.GatherNotebook(ctx, pod))...)
	}
	return summary
}

func (c Control) isProcess(n notebook.Notebook) bool {
	if !c.Target.IsLocal() {
		return false
	}
	settings, err := c.Target.Home.Launches().Settings(n.Annotations[trainyard.Submission])
	return err == nil && settings.Runtime == launch.Process
}
