package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// ErrNotInstalled says that a cluster has no Trainyard, or one from before the file store.
var ErrNotInstalled = errors.New("not installed")

// Files returns the target's file store. On a cluster, its first use logs in.
func (t *Target) Files() store.Files { return t.files }

func (t *Target) newFiles(httpClient *http.Client) store.Files {
	if t.IsLocal() {
		return store.New(t.Home.Store())
	}
	proxy := t.Clientset.CoreV1().RESTClient().Get().
		Namespace(deploy.Namespace).Resource("services").Name(deploy.Name + ":" + deploy.FilesPort).SubResource("proxy")
	return &remote.Client{HTTP: httpClient, URL: proxy.URL().String(), Token: t.LoginTokens()}
}

// Settings returns those of the cluster's installation. This machine has none.
func (t *Target) Settings(ctx context.Context) (settings.Settings, error) {
	if t.IsLocal() {
		return settings.Settings{}, nil
	}
	configMap, err := t.Clientset.CoreV1().ConfigMaps(deploy.Namespace).Get(ctx, settings.ConfigMap, metav1.GetOptions{})
	if err != nil {
		return settings.Settings{}, t.explainInstallation(ctx, err)
	}
	return settings.FromData(configMap.Data), nil
}

// explainInstallation explains the failure of something that install lets everybody do.
func (t *Target) explainInstallation(ctx context.Context, err error) error {
	switch {
	// Where nothing is installed, someone with rights in one namespace is told Forbidden.
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && t.lacksLogins(ctx):
		return fmt.Errorf("%s has no file store, as Trainyard is %w there or is an earlier release; its administrator can mend that, see: trainyard install --help", t.Name, ErrNotInstalled)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: %s; ask the cluster's administrator to run trainyard install again, which grants that", store.ErrDenied, err.Error())
	case apierrors.IsUnauthorized(err) || errors.Is(err, context.Canceled):
		return t.Explain(err)
	}
	return clusterFault{t.Explain(err)}
}

// clusterFault is a store.ErrUnavailable whose cause is the cluster's, so it does not speak of the store.
type clusterFault struct{ error }

func (f clusterFault) Is(target error) bool { return target == store.ErrUnavailable }

// lacksLogins asks discovery, which everybody may read.
func (t *Target) lacksLogins(ctx context.Context) bool {
	var served metav1.APIResourceList
	err := t.Clientset.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Into(&served)
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(resource metav1.APIResource) bool { return resource.Name == loginResource })
}
