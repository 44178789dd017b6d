package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/framework"
)

const (
	defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"
	// noProvisioner marks a class whose volumes are made by hand.
	noProvisioner = "kubernetes.io/no-provisioner"
	otherStores   = "give --storage-class NAME, --storage-claim NAME or --s3-url s3://BUCKET"
)

// checkStorage finds out, without changing anything, whether the operator will get its store.
// It completes the options from the claim that an earlier install made.
func checkStorage(ctx context.Context, cluster client.Client, options *Options) error {
	earlier, err := Earlier(ctx, cluster)
	if err != nil {
		return err
	}
	if earlier.Image != "" && earlier.Store() != options.Store() && !options.SwitchStore {
		return fmt.Errorf("the files are in %s, and install does not copy them to %s; to start on the new store without them, add --switch-store", earlier.Store(), options.Store())
	}
	if options.S3.URL != "" {
		return checkSecret(ctx, cluster, options.S3Secret)
	}
	var claim corev1.PersistentVolumeClaim
	switch err := cluster.Get(ctx, client.ObjectKey{Namespace: deploy.Namespace, Name: options.claim()}, &claim); {
	case apierrors.IsNotFound(err) && options.makesClaim():
		return checkProvisioning(ctx, cluster, *options)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("namespace %s has no claim %s; create the namespace and the claim first", deploy.Namespace, options.StorageClaim)
	case err != nil:
		return err
	case options.makesClaim():
		options.adopt(&claim, earlier)
		return checkClaimChange(ctx, cluster, *options)
	}
	return claimFits(&claim, *options)
}

// adopt takes a claim's class and size unless others are asked for now. It may have been enlarged by hand.
func (o *Options) adopt(claim *corev1.PersistentVolumeClaim, earlier Options) {
	o.StorageClass = cmp.Or(o.StorageClass, ptr.Deref(claim.Spec.StorageClassName, ""))
	if o.StorageSize == 0 || o.StorageSize == earlier.StorageSize {
		o.StorageSize = claim.Spec.Resources.Requests.Storage().Value()
	}
}

func checkSecret(ctx context.Context, cluster client.Client, name string) error {
	if name == "" {
		return nil
	}
	var secret corev1.Secret
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: deploy.Namespace, Name: name}, &secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	if slices.ContainsFunc(secretKeys, func(key string) bool { return len(secret.Data[key]) == 0 }) {
		return fmt.Errorf("namespace %s has no Secret %s with %s; create the namespace, and then: kubectl -n %[1]s create secret generic %[2]s --from-env-file FILE",
			deploy.Namespace, name, strings.Join(secretKeys, " and "))
	}
	return nil
}

// checkClaimChange asks the API server, which knows what may change in a claim.
func checkClaimChange(ctx context.Context, cluster client.Client, options Options) error {
	claim, err := framework.Encode(options.newClaim())
	if err != nil {
		return err
	}
	err = apply(ctx, cluster, claim, client.DryRunAll)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		cause, _, _ := strings.Cut(errors.Unwrap(err).Error(), "\n") // a diff of the whole spec follows
		return fmt.Errorf("%s; a claim keeps its class, and only grows if that class allows it. Give the earlier values, or uninstall and delete the claim with all its files", cause)
	}
	return err
}

func claimFits(claim *corev1.PersistentVolumeClaim, options Options) error {
	modes := claim.Spec.AccessModes
	switch {
	case isBlock(claim.Spec.VolumeMode):
		return fmt.Errorf("the claim %s is a block device; give one with a file system", claim.Name)
	case !slices.ContainsFunc(modes, func(mode corev1.PersistentVolumeAccessMode) bool { return mode != corev1.ReadOnlyMany }):
		return fmt.Errorf("the claim %s is read-only; give one that can be written to", claim.Name)
	case options.Replicas > 1 && !slices.Contains(modes, corev1.ReadWriteMany):
		return fmt.Errorf("%d replicas cannot share the claim %s, which is not ReadWriteMany; give --replicas 1, such a claim, or --s3-url", options.Replicas, claim.Name)
	}
	return nil
}

func isBlock(mode *corev1.PersistentVolumeMode) bool {
	return mode != nil && *mode == corev1.PersistentVolumeBlock
}

func checkProvisioning(ctx context.Context, cluster client.Client, options Options) error {
	var classes storagev1.StorageClassList
	var volumes corev1.PersistentVolumeList
	if err := errors.Join(cluster.List(ctx, &classes), cluster.List(ctx, &volumes)); err != nil {
		return err
	}
	return provisionable(options, classes.Items, volumes.Items)
}

// provisionable says why a new claim would stay unbound, or returns nil.
func provisionable(options Options, classes []storagev1.StorageClass, volumes []corev1.PersistentVolume) error {
	wanted, size := options.StorageClass, options.size()
	var names []string
	// Of several default classes, Kubernetes takes the newest.
	slices.SortFunc(classes, func(a, b storagev1.StorageClass) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, class := range classes {
		if wanted == "" && class.Annotations[defaultClassAnnotation] == "true" {
			wanted = class.Name
		}
		if class.Name == wanted && class.Provisioner != noProvisioner {
			return nil
		}
		names = append(names, class.Name)
	}
	for _, volume := range volumes {
		reserved := volume.Spec.ClaimRef
		free := volume.Status.Phase == corev1.VolumeAvailable && (reserved == nil || reserved.Namespace == deploy.Namespace && reserved.Name == ownClaim)
		if free && volume.Spec.StorageClassName == wanted && volume.Spec.Capacity.Storage().Cmp(size) >= 0 &&
			slices.Contains(volume.Spec.AccessModes, corev1.ReadWriteOnce) && !isBlock(volume.Spec.VolumeMode) {
			return nil
		}
	}
	choices := "it has no classes at all"
	if len(names) > 0 {
		choices = "its classes are " + strings.Join(names, ", ")
	}
	switch {
	case wanted == "":
		return fmt.Errorf("the file store needs a volume, and the cluster has no default StorageClass and no free volume of %s (%s); %s", &size, choices, otherStores)
	case !slices.Contains(names, wanted):
		return fmt.Errorf("the cluster has no StorageClass %s (%s); %s", wanted, choices, otherStores)
	}
	return fmt.Errorf("StorageClass %s makes no volumes and has no free one of %s; add one, lower --storage-size, or %s", wanted, &size, otherStores)
}
