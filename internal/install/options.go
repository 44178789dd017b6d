package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/store/s3"
)

const (
	// optionsName is the ConfigMap that keeps the options for the next install.
	optionsName = "trainyard-install"
	optionsKey  = "options.json"
	// ownClaim is the claim that install makes unless it is given one.
	ownClaim = "trainyard-store"

	defaultStorageSize = 20 << 30
	maxReplicas        = 100
)

// Options are an administrator's choices. Their JSON is stored on the cluster.
type Options struct {
	Image string `json:"image"`
	// PullSecret is for the operator's own pod.
	PullSecret string `json:"imagePullSecret,omitempty"`
	// Replicas is 1 if it is zero.
	Replicas int32 `json:"replicas,omitempty"`

	StorageClass string `json:"storageClass,omitempty"`
	StorageSize  int64  `json:"storageSize,omitempty"`
	StorageClaim string `json:"storageClaim,omitempty"`

	S3       s3.Location `json:"s3,omitzero"`
	S3Secret string      `json:"s3Secret,omitempty"`

	Retention    metav1.Duration   `json:"retention,omitzero"`
	PackageIndex string            `json:"packageIndex,omitempty"`
	Images       map[string]string `json:"images,omitempty"`
	// IdleTimeout is that of notebooks.
	IdleTimeout metav1.Duration `json:"notebookIdleTimeout,omitzero"`

	GangScheduler  string `json:"gangScheduler,omitempty"`
	NoQueue        bool   `json:"noQueue,omitempty"`
	NoPlaceholders bool   `json:"noPlaceholders,omitempty"`
	Observe        bool   `json:"observe,omitempty"`

	// SwitchStore consents to a store other than the earlier one, whose files stay behind.
	SwitchStore bool `json:"-"`
	// Leave holds the kinds that are another controller's. Each install finds them afresh.
	Leave []*framework.Kind `json:"-"`
	// LeaveTuning says that Katib is installed, and LeaveNotebooks that Kubeflow's notebooks are.
	LeaveTuning    bool `json:"-"`
	LeaveNotebooks bool `json:"-"`

	// OperatorAddsRuntimes is for tools that cannot wait for a CRD.
	OperatorAddsRuntimes bool `json:"-"`
}

// Earlier returns the options of the last install, or none. They outlast an uninstall.
func Earlier(ctx context.Context, cluster client.Reader) (Options, error) {
	var options Options
	var stored corev1.ConfigMap
	if err := cluster.Get(ctx, client.ObjectKey{Namespace: deploy.Namespace, Name: optionsName}, &stored); err != nil {
		return options, client.IgnoreNotFound(err)
	}
	if err := json.Unmarshal([]byte(stored.Data[optionsKey]), &options); err != nil {
		return options, fmt.Errorf("the ConfigMap %s/%s is damaged: %w; delete it, and give install all its flags again", deploy.Namespace, optionsName, err)
	}
	return options, nil
}

// Store says where the files are. Options with the same Store have the same files.
func (o Options) Store() string {
	if o.S3.URL == "" {
		return "the claim " + o.claim()
	}
	return strings.TrimSuffix(o.S3.URL, "/") + " at " + cmp.Or(strings.TrimSuffix(o.S3.Endpoint, "/"), "AWS")
}

func (o Options) claim() string { return cmp.Or(o.StorageClaim, ownClaim) }

func (o Options) makesClaim() bool { return o.S3.URL == "" && o.StorageClaim == "" }

func (o Options) size() resource.Quantity {
	return *resource.NewQuantity(cmp.Or(o.StorageSize, defaultStorageSize), resource.BinarySI)
}

// Validate refuses options that no cluster could take. It names them as flags.
func (o Options) Validate() error {
	if _, err := reference.ParseNormalizedNamed(o.Image); err != nil {
		return fmt.Errorf("--image %q is not the name of an image: %w", o.Image, err)
	}
	for _, key := range slices.Sorted(maps.Keys(o.Images)) {
		if !slices.Contains(settings.ImageKeys, key) {
			return fmt.Errorf("--default-image has no key %q; choose from %s", key, strings.Join(settings.ImageKeys, ", "))
		}
		if _, err := reference.ParseNormalizedNamed(o.Images[key]); err != nil {
			return fmt.Errorf("--default-image %s=%s does not name an image: %w", key, o.Images[key], err)
		}
	}
	if o.GangScheduler != "" && len(validation.IsDNS1123Subdomain(o.GangScheduler)) > 0 {
		return fmt.Errorf("--gang-scheduler %q is not the name of a scheduler; give volcano, or that of the one with the coscheduling plug-in, such as scheduler-plugins-scheduler", o.GangScheduler)
	}
	if _, err := notebook.ParseIdleTimeout(o.IdleTimeout.Duration.String()); err != nil {
		return fmt.Errorf("--notebook-idle-timeout: %w", err)
	}
	if o.Retention.Duration < 0 {
		return errors.New("--retention is negative; give a duration such as 720h, or 0 to keep everything")
	}
	return cmp.Or(validateIndex(o.PackageIndex), o.validateStore())
}

// validateIndex quotes nothing, as it may hold a password.
func validateIndex(index string) error {
	parsed, err := url.Parse(index)
	switch {
	case index == "":
		return nil
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "":
		return errors.New("--package-index is not a URL; give one such as https://packages.example.com/simple")
	case parsed.User != nil || parsed.RawQuery != "":
		return errors.New("--package-index may hold no credentials or query, as every user of the cluster can read it; give jobs a Secret with PIP_INDEX_URL instead")
	}
	return nil
}

func (o Options) validateStore() error {
	for _, name := range []string{o.StorageClass, o.StorageClaim, o.S3Secret, o.PullSecret} {
		if name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("%q is not the name of a class, claim or Secret; those have lower-case letters, digits, dashes and dots", name)
		}
	}
	sized := o.StorageClass != "" || o.StorageSize != 0
	switch {
	case o.Replicas < 0 || o.Replicas > maxReplicas:
		return fmt.Errorf("--replicas must be from 1 to %d", maxReplicas)
	case o.S3.URL != "" && (sized || o.StorageClaim != ""):
		return errors.New("the files go to a bucket or to a volume; give --s3-url or the --storage flags, not both")
	case o.S3.URL != "":
		return o.S3.Validate()
	case o.S3 != s3.Location{} || o.S3Secret != "":
		return errors.New("--s3-endpoint, --s3-region and --s3-secret need --s3-url")
	case o.StorageClaim != "" && sized:
		return errors.New("--storage-claim names a claim that exists; leave out --storage-class and --storage-size")
	case o.Replicas > 1 && o.makesClaim():
		return errors.New("more than one replica needs a store that all can reach; give --s3-url, or --storage-claim with a ReadWriteMany claim")
	}
	return nil
}
