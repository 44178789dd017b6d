package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

// Draft returns a new notebook, and the claim for its home unless that was given. It creates nothing.
func (c Control) Draft(ctx context.Context, key client.ObjectKey, o notebook.Options) (n notebook.Notebook, home *corev1.PersistentVolumeClaim, err error) {
	if err := cmp.Or(notebook.CheckName(key.Name), o.Check()); err != nil {
		return n, nil, err
	}
	installation, err := c.installation(ctx)
	if err != nil {
		return n, nil, err
	}
	if home, err = c.home(ctx, key, o); err != nil {
		return n, nil, err
	}
	n = notebook.New(key.Namespace, key.Name, installation.PackageIndex, cmp.Or(o.Home, notebook.OwnHome(key.Name)))
	if err := c.change(ctx, n, o); err != nil {
		return n, nil, err
	}
	hasGPUs := gpu.IsAsked(&n.Spec.Template.Spec)
	n.Server().Image = cmp.Or(n.Server().Image, installation.Image("notebook", hasGPUs), python.DefaultImage(python.None, hasGPUs))
	if c.mustBeRestricted(ctx, n) {
		n.Restrict()
	}
	return n, home, nil
}

// mustBeRestricted asks by a rehearsal, as people may not read their namespace, and the level may be the cluster's default.
func (c Control) mustBeRestricted(ctx context.Context, n notebook.Notebook) bool {
	if c.Target.IsLocal() {
		return false
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: n.Namespace, Name: n.PodName()}, Spec: *n.Spec.Template.Spec.DeepCopy()}
	err := c.Target.Client.Create(ctx, pod, client.DryRunAll)
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `violates PodSecurity "restricted`)
}

// Create makes a notebook. A home that an earlier one of its name has left is its home again.
func (c Control) Create(ctx context.Context, key client.ObjectKey, o notebook.Options) error {
	n, home, err := c.Draft(ctx, key, o)
	if err != nil {
		return err
	}
	api := c.Target.Client
	object, err := n.Object()
	if err != nil {
		return err
	}
	switch err := api.Create(ctx, object, client.DryRunAll); {
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("namespace %s has a notebook %s already; open that, or choose another name", key.Namespace, key.Name)
	case apierrors.IsNotFound(err) && !c.Target.IsLocal():
		return fmt.Errorf("%s has no namespace %s; create it, or choose another", c.Target.Name, key.Namespace)
	case client.IgnoreNotFound(err) != nil:
		return c.explain(err)
	}
	if err := c.stamp(n, o.Image != ""); err != nil {
		return err
	}
	if home != nil {
		if err = api.Create(ctx, home); apierrors.IsAlreadyExists(err) {
			err = c.reuseHome(ctx, n, o)
		}
	}
	if err == nil {
		object, err = n.Object()
	}
	if err != nil {
		return err
	}
	return api.Create(ctx, object)
}

func (c Control) installation(ctx context.Context) (settings.Settings, error) {
	installation, err := c.Target.Settings(ctx)
	if err == nil && slices.Contains(installation.LeftKinds, kubeflowv1.NotebookKind.Kind) {
		err = fmt.Errorf("on %s Kubeflow's own controller runs the notebooks; use Kubeflow's dashboard for them", c.Target.Name)
	}
	return installation, err
}

// Served fails where no controller of ours would act on a change.
func (c Control) Served(ctx context.Context) error {
	_, err := c.installation(ctx)
	return err
}

// change is Notebook.Change with what the target has.
func (c Control) change(ctx context.Context, n notebook.Notebook, o notebook.Options) error {
	if c.Target.IsLocal() && o.NodePool != "" && o.NodePool != notebook.None {
		return errors.New("this machine has no node pools; leave that out, or name a cluster with --context")
	}
	request, _ := gpu.ParseRequest(o.GPUs) // Change reports a bad one
	if request.Count == 0 {
		return n.Change(o, nil)
	}
	var inventory gpu.Inventory
	if err := c.Target.Report(ctx, n.Namespace, gpu.OffersReport, &inventory); err != nil && c.Target.IsLocal() {
		return err
	} else if err != nil {
		c.Warn(fmt.Sprintf("the GPUs are not checked against the cluster's nodes: %v", err))
		return n.Change(o, nil)
	}
	placement, err := gpu.Resolve(request, inventory)
	if err != nil {
		return err
	} else if placement.Warning != "" {
		c.Warn(placement.Warning)
	}
	return n.Change(o, &placement)
}

// stamp hands this machine's node the notebook's runtime and environment, outside the API.
func (c Control) stamp(n notebook.Notebook, hasImage bool) error {
	if !c.Target.IsLocal() {
		return nil
	}
	how, err := c.Launch(hasImage)
	if err != nil {
		return err
	}
	how.Dir = string(c.Target.Home) // the caller's folder may be gone at a later start
	token, err := c.Target.Home.Launches().Submit(how)
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, trainyard.Submission, token)
	return err
}

// home checks one that was given, or else returns a claim to make.
func (c Control) home(ctx context.Context, key client.ObjectKey, o notebook.Options) (*corev1.PersistentVolumeClaim, error) {
	switch info, err := os.Stat(o.Home); {
	case o.Home != "" && o.HomeSize != "":
		return nil, errors.New("a home that exists has its size; leave out one of the two")
	case filepath.IsAbs(o.Home) && !c.Target.IsLocal():
		return nil, fmt.Errorf("a cluster cannot reach the folder %s; name a volume claim as the home, or none for a new one", o.Home)
	case filepath.IsAbs(o.Home) && (err != nil || !info.IsDir()):
		return nil, fmt.Errorf("the home %s is no folder; make it, or name another", o.Home)
	case filepath.IsAbs(o.Home):
		return nil, nil
	case o.Home != "":
		if apierrors.IsNotFound(c.Target.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: o.Home}, &corev1.PersistentVolumeClaim{})) {
			return nil, fmt.Errorf("namespace %s has no volume claim %s; create it, or name no home for a new one", key.Namespace, o.Home)
		}
		return nil, nil
	}
	size, err := notebook.ParseSize("home", cmp.Or(o.HomeSize, notebook.DefaultHomeSize))
	return &corev1.PersistentVolumeClaim{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		// It has no owner, so that it outlasts the notebook.
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: notebook.OwnHome(key.Name), Labels: map[string]string{kubeflowv1.NotebookNameLabel: key.Name}},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	}, err
}

func (c Control) reuseHome(ctx context.Context, n notebook.Notebook, o notebook.Options) error {
	var claim corev1.PersistentVolumeClaim
	switch err := c.Target.Client.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: n.HomeClaim()}, &claim); {
	case err != nil:
		return err
	case claim.DeletionTimestamp != nil:
		return fmt.Errorf("the earlier home %s is still being deleted; try again in a moment", claim.Name)
	case claim.Labels[kubeflowv1.NotebookNameLabel] != n.Name:
		return fmt.Errorf("the volume claim %s exists, and was not made for a notebook; name it as the home if that is meant, or give the notebook another name", claim.Name)
	}
	return c.growHome(ctx, n, o.HomeSize)
}

func (c Control) growHome(ctx context.Context, n notebook.Notebook, text string) error {
	switch {
	case text == "":
		return nil
	case n.HomeClaim() == "":
		return fmt.Errorf("the home of notebook %s is no volume claim, so it has no size", n.Name)
	case c.Target.IsLocal():
		c.Warn("on this machine a home is a folder, and may fill its disk; its size is left as it was")
		return nil
	}
	size, err := notebook.ParseSize("home", text)
	var claim corev1.PersistentVolumeClaim
	if err = cmp.Or(err, c.Target.Client.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: n.HomeClaim()}, &claim)); err != nil {
		return err
	}
	if present := claim.Spec.Resources.Requests.Storage(); size.Cmp(*present) < 0 {
		return fmt.Errorf("the home has %s, and a volume cannot shrink", present)
	}
	before := claim.DeepCopy()
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = size
	if err := c.Target.Client.Patch(ctx, &claim, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("the home cannot grow: %w", err)
	}
	return nil
}
