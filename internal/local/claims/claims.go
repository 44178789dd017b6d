// Package claims gives every PersistentVolumeClaim on one machine a volume,
// whatever storage class it names, so that a cluster's manifests run unchanged.
package claims

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/local/rmtree"
)

const (
	provisioner = trainyard.Prefix + "local"
	// inUseFinalizer is put on every volume by the API server.
	inUseFinalizer = "kubernetes.io/pv-protection"
	// folderFinalizer keeps a volume of ours until its folder is gone.
	folderFinalizer = trainyard.Prefix + "folder"
	// volumeWait is for a volume that stands after its claim in one file. Creation
	// times are whole seconds, so the wait is at least half of it.
	volumeWait = 2 * time.Second
)

type binder struct {
	client client.Client
	live   client.Reader
	dir    string
}

// Add makes the manager bind claims, to the user's own volumes or to new
// folders under dir. Such a folder is removed with its claim.
func Add(mgr manager.Manager, dir string) error {
	b := &binder{client: mgr.GetClient(), live: mgr.GetAPIReader(), dir: dir}
	return builder.ControllerManagedBy(mgr).For(&corev1.PersistentVolumeClaim{}).
		Watches(&corev1.PersistentVolume{}, claimOfVolume).Complete(b)
}

// Reconcile binds the claim of a name, and frees the volumes of its predecessors.
func (b *binder) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// Reads are live: a stale one could cost somebody their data.
	var volumes corev1.PersistentVolumeList
	if err := b.live.List(ctx, &volumes); err != nil {
		return reconcile.Result{}, err
	}
	var claim corev1.PersistentVolumeClaim
	if err := b.live.Get(ctx, request.NamespacedName, &claim); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	for i := range volumes.Items {
		if pv := &volumes.Items[i]; claimKey(pv) == request.NamespacedName && !boundTo(pv, &claim) {
			if err := b.free(ctx, pv); client.IgnoreNotFound(err) != nil {
				return reconcile.Result{}, err
			}
		}
	}
	if claim.UID == "" || claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimBound {
		return reconcile.Result{}, nil
	}
	pv, err := b.volumeFor(ctx, &claim, volumes.Items)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pv == nil {
		return reconcile.Result{RequeueAfter: volumeWait / 4}, nil
	}
	return reconcile.Result{}, b.bind(ctx, &claim, pv)
}

var claimOfVolume = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, pv client.Object) []reconcile.Request {
	key := claimKey(pv.(*corev1.PersistentVolume))
	return []reconcile.Request{{NamespacedName: key}}
})

// claimKey names the claim that a volume is for, or one that cannot exist.
func claimKey(pv *corev1.PersistentVolume) client.ObjectKey {
	if ref := pv.Spec.ClaimRef; ref != nil {
		return client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	}
	return client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "_none"}
}

func boundTo(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	return claim.UID != "" && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == claim.UID
}

// volumeFor finds or makes the claim's volume, or returns nil while it may be yet to come.
func (b *binder) volumeFor(ctx context.Context, claim *corev1.PersistentVolumeClaim, volumes []corev1.PersistentVolume) (*corev1.PersistentVolume, error) {
	if i := slices.IndexFunc(volumes, func(pv corev1.PersistentVolume) bool { return boundTo(&pv, claim) }); i >= 0 {
		return &volumes[i], nil
	}
	suitable := slices.DeleteFunc(volumes, func(pv corev1.PersistentVolume) bool { return !suits(&pv, claim) })
	if i := slices.IndexFunc(suitable, func(pv corev1.PersistentVolume) bool { return pv.Spec.ClaimRef != nil }); i >= 0 {
		return &suitable[i], nil // it was reserved for this claim
	}
	if len(suitable) > 0 {
		return new(slices.MinFunc(suitable, func(a, b corev1.PersistentVolume) int {
			return a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage())
		})), nil
	}
	if claim.Spec.VolumeName != "" || time.Since(claim.CreationTimestamp.Time) < volumeWait {
		return nil, nil
	}
	name := "pvc-" + string(claim.UID)
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: []string{folderFinalizer}, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, ClaimRef: reference(claim),
			StorageClassName:              ptr.Deref(claim.Spec.StorageClassName, ""),
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: filepath.Join(b.dir, name)}},
		},
	}
	if err := os.MkdirAll(pv.Spec.HostPath.Path, 0o700); err != nil {
		return nil, err
	}
	// A container may run as any user. The folder above keeps other people out.
	if err := os.Chmod(pv.Spec.HostPath.Path, 0o777); err != nil {
		return nil, err
	}
	return pv, b.client.Create(ctx, pv)
}

// suits reports whether a volume that the user made is free and meant for the claim.
func suits(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	switch ref := pv.Spec.ClaimRef; {
	case pv.DeletionTimestamp != nil:
		return false
	case ref != nil:
		return ref.UID == "" && claimKey(pv) == client.ObjectKeyFromObject(claim)
	case claim.Spec.VolumeName != "":
		return claim.Spec.VolumeName == pv.Name
	}
	if claim.Spec.Selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(claim.Spec.Selector)
		if err != nil || !selector.Matches(labels.Set(pv.Labels)) {
			return false
		}
	}
	return (pv.Spec.HostPath != nil || pv.Spec.Local != nil) && pv.Spec.StorageClassName == ptr.Deref(claim.Spec.StorageClassName, "") &&
		pv.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) >= 0 &&
		volume.CheckAccessModes(claim, pv) && !volume.CheckVolumeModeMismatches(&claim.Spec, &pv.Spec)
}

func reference(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
}

func (b *binder) bind(ctx context.Context, claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) error {
	pv.Spec.ClaimRef = reference(claim)
	if err := b.client.Update(ctx, pv); err != nil {
		return err
	}
	pv.Status.Phase = corev1.VolumeBound
	if err := b.client.Status().Update(ctx, pv); err != nil {
		return err
	}
	if claim.Spec.VolumeName == "" {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBoundByController, "yes")
	}
	claim.Spec.VolumeName = pv.Name
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
	if err := b.client.Update(ctx, claim); err != nil {
		return err
	}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, AccessModes: pv.Spec.AccessModes, Capacity: pv.Spec.Capacity}
	return b.client.Status().Update(ctx, claim)
}

// free deals with a volume that no claim is bound to. Only a folder that we
// made is ever removed, and not one whose volume was set to Retain.
func (b *binder) free(ctx context.Context, pv *corev1.PersistentVolume) error {
	disposable := controllerutil.ContainsFinalizer(pv, folderFinalizer) && pv.Spec.ClaimRef != nil &&
		pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if pv.DeletionTimestamp != nil {
		if disposable {
			if err := rmtree.Remove(filepath.Join(b.dir, pv.Name)); err != nil {
				return err
			}
		}
		controllerutil.RemoveFinalizer(pv, folderFinalizer)
		controllerutil.RemoveFinalizer(pv, inUseFinalizer)
		return b.client.Update(ctx, pv)
	}
	if disposable {
		return b.client.Delete(ctx, pv)
	}
	phase := corev1.VolumeAvailable
	if pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID != "" {
		phase = corev1.VolumeReleased
	}
	if pv.Status.Phase == phase {
		return nil
	}
	pv.Status.Phase = phase
	return b.client.Status().Update(ctx, pv)
}
