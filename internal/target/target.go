// Package target connects a command to this machine or to a cluster.
package target

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const dialTimeout = 10 * time.Second

// Clients use the usual scheme, as filling another would slow every command.
func init() {
	utilruntime.Must(errors.Join(v1alpha1.AddToScheme(scheme.Scheme), katibv1.AddToScheme(scheme.Scheme)))
}

// Target is an API server that runs jobs.
type Target struct {
	Client    client.WithWatch
	Clientset kubernetes.Interface
	// Config is for connections that the clients cannot make.
	Config *rest.Config
	// Namespace is the one to use where none is named.
	Namespace string
	// Name is how messages refer to it.
	Name string
	// Home is set for this machine.
	Home home.Home

	files store.Files
	http  *http.Client
}

// IsLocal reports whether the target is this machine.
func (t *Target) IsLocal() bool { return t.Home != "" }

// Local connects to a home whose background process is up.
func Local(h home.Home, warnings rest.WarningHandler) (*Target, error) {
	config, err := clientcmd.BuildConfigFromFlags("", h.Kubeconfig())
	if err != nil {
		return nil, err
	}
	config.DisableCompression = true
	return connect(config, warnings, &Target{Namespace: metav1.NamespaceDefault, Name: "this machine", Home: h})
}

// Cluster connects to a context. An empty kubeconfig means the usual files, and
// an empty context the current one of that kubeconfig.
func Cluster(kubeconfig, contextName string, warnings rest.WarningHandler) (*Target, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName})
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	if contextName == "" {
		contextName = raw.CurrentContext
	}
	if raw.Contexts[contextName] == nil {
		names := slices.Sorted(maps.Keys(raw.Contexts))
		if len(names) == 0 {
			return nil, fmt.Errorf("no contexts are in %s; name a kubeconfig with --kubeconfig", strings.Join(rules.GetLoadingPrecedence(), " or "))
		}
		return nil, fmt.Errorf("the kubeconfig has no context %q; give --context one of: %s%s", contextName, strings.Join(names, ", "), spelling.Hint(contextName, names))
	}
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use context %q: %w", contextName, err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, err
	}
	return connect(config, warnings, &Target{Namespace: namespace, Name: "context " + contextName})
}

func connect(config *rest.Config, warnings rest.WarningHandler, t *Target) (*Target, error) {
	config.QPS, config.Burst = 200, 400
	config.WarningHandler = warnings
	config.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	if t.Clientset, err = kubernetes.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	t.files, t.http, t.Config = t.newFiles(httpClient), httpClient, config
	t.Client, err = client.NewWithWatch(config, client.Options{HTTPClient: httpClient, FieldOwner: "trainyard"})
	return t, err
}

// Answers reports whether the API server can be reached, whatever it says.
func (t *Target) Answers(ctx context.Context) bool {
	var unreachable *url.Error
	return !errors.As(t.Clientset.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error(), &unreachable)
}

// Explain adds the likely fix to an error from the target.
func (t *Target) Explain(err error) error {
	var unreachable *url.Error
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &unreachable) && t.IsLocal():
		return fmt.Errorf("local mode stopped answering: %w; run the command again, and see %s", unreachable.Err, t.Home.Log())
	case errors.As(err, &unreachable):
		return fmt.Errorf("cannot reach %s: %w; check your network and the kubeconfig", t.Name, unreachable.Err)
	case meta.IsNoMatchError(err):
		return fmt.Errorf("%s does not serve this kind of job, so Trainyard is not installed there, or needs an upgrade; see: trainyard install --help", t.Name)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s does not accept your credentials; log in again", t.Name)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot "):
		return fmt.Errorf("%w; ask the cluster's administrator for that right", err)
	}
	return err
}
