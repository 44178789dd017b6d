package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/controller"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/controlplane"
)

func clusterKubeconfig() string { return filepath.Join(scratch, "cluster", "kubeconfig") }

// startControlPlane starts an API server that lasts as long as the tests.
func startControlPlane(dir string) *controlplane.ControlPlane {
	if err := os.Mkdir(dir, 0o700); err != nil {
		panic(err)
	}
	return must(controlplane.Start(context.Background(), controlplane.Options{Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig"), Socket: dir + ".etcd"}))
}

// sharedCluster is an API server with Trainyard installed and no nodes. The
// tests play the kubelet, and run the operator in this process.
var sharedCluster = sync.OnceValue(func() *rest.Config { return installedPlane(filepath.Dir(clusterKubeconfig())).Config })

func installedPlane(dir string) *controlplane.ControlPlane {
	ctx, plane := context.Background(), startControlPlane(dir)
	api := must(client.New(plane.Config, client.Options{}))
	if err := install.Definitions(ctx, api); err != nil {
		panic(err)
	}
	for _, object := range must(install.Objects(install.Options{Image: "example.invalid/operator"})) {
		if err := api.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			panic(err)
		}
	}
	if err := plane.StartControllers(ctx); err != nil {
		panic(err)
	}
	// A new server takes a moment to make its own roles, and to see ours.
	asOperator := must(kubernetes.NewForConfig(operatorOf(plane.Config)))
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		_, groupsErr := asOperator.Discovery().ServerGroups()
		_, nodesErr := asOperator.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return groupsErr == nil && nodesErr == nil, nil
	}); err != nil {
		panic(err)
	}
	return plane
}

func operatorOf(server *rest.Config) *rest.Config {
	asOperator := rest.CopyConfig(server)
	asOperator.Impersonate.UserName = "system:serviceaccount:" + deploy.Namespace + ":" + deploy.Name
	return asOperator
}

func newClient(config *rest.Config, namespace string) client.Client {
	types := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(scheme.AddToScheme, kubeflowv1.AddToScheme)
	if err := builder.AddToScheme(types); err != nil {
		panic(err)
	}
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return client.NewNamespacedClient(must(client.New(config, client.Options{Scheme: types})), namespace)
}

// site is one test's namespace on an API server.
type site struct {
	t   *testing.T
	api client.Client
}

type cluster struct {
	site
	// config, if set, is that of a cluster which the operator has to itself.
	config *rest.Config
	cache  cache.Cache
	// stopOperator returns once the operator has stopped.
	stopOperator func()
	// gangScheduler counts from the next start of the operator.
	gangScheduler string
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{site: site{t, newClient(sharedCluster(), namespaceOf(t))}}
	c.startOperator()
	return c
}

// startOperator runs the controllers with no more rights than an installation gives them.
func (c *cluster) startOperator() {
	server, namespaces := c.config, map[string]cache.Config(nil)
	if server == nil {
		server, namespaces = sharedCluster(), map[string]cache.Config{namespaceOf(c.t): {}}
	}
	ctx, cancel := context.WithCancel(c.t.Context())
	mgr := must(controller.NewManager(ctx, operatorOf(server), manager.Options{
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Cache:      cache.Options{DefaultNamespaces: namespaces},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}, controller.Setup{Kinds: framework.Kinds, Network: job.ClusterDNS{Domain: "cluster.local", AgentImage: "localhost/trainyard:test"}, NoPlaceholders: c.config == nil, GangScheduler: c.gangScheduler}))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := mgr.Start(ctx); err != nil {
			c.t.Errorf("the operator failed: %v", err)
		}
	}()
	c.cache, c.stopOperator = mgr.GetCache(), func() { cancel(); <-stopped }
	c.t.Cleanup(c.stopOperator)
}

func parse(manifest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		panic(err)
	}
	return object
}

func (s site) create(manifest string) *unstructured.Unstructured {
	s.t.Helper()
	object := parse(manifest)
	check(s.t, s.api.Create(s.t.Context(), object))
	return object
}

func (s site) patch(object client.Object, patch string) {
	s.t.Helper()
	check(s.t, s.api.Patch(s.t.Context(), object, client.RawPatch("application/merge-patch+json", must(yaml.YAMLToJSON([]byte(patch))))))
}

// awaitCondition waits for a true condition, given as the start of "Type Reason: message".
func (s site) awaitCondition(name, want string) {
	s.t.Helper()
	await(s.t, "\n"+want, func() string { return s.conditions(name) })
}

func (s site) conditions(name string) string {
	object := parse("{apiVersion: kubeflow.org/v1, kind: PyTorchJob}")
	if err := s.api.Get(s.t.Context(), client.ObjectKey{Name: name}, object); err != nil {
		return err.Error()
	}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	text := ""
	for _, condition := range conditions {
		if condition := condition.(map[string]any); condition["status"] == "True" {
			text += fmt.Sprintf("\n%s %s: %s", condition["type"], condition["reason"], condition["message"])
		}
	}
	return text
}

// awaitNames waits until exactly these objects of a core kind exist.
func (s site) awaitNames(kind string, want ...string) {
	s.t.Helper()
	await(s.t, fmt.Sprint(want), func() string { return fmt.Sprint(s.names(kind)) })
}

func (s site) names(kind string) []string {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	check(s.t, s.api.List(s.t.Context(), &list))
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	slices.Sort(names)
	return names
}

// awaitPod waits for a pod for which matches is true, and returns it.
func (s site) awaitPod(name string, matches func(*corev1.Pod) bool) *corev1.Pod {
	s.t.Helper()
	var pod *corev1.Pod
	await(s.t, "matches", func() string {
		pod = &corev1.Pod{}
		if err := s.api.Get(s.t.Context(), client.ObjectKey{Name: name}, pod); err != nil || !matches(pod) {
			return fmt.Sprintf("%v, %v, %+v", err, pod.Annotations, pod.Status)
		}
		return "matches"
	})
	return pod
}

func anyPod(*corev1.Pod) bool { return true }

func (s site) events() string {
	var events corev1.EventList
	check(s.t, s.api.List(s.t.Context(), &events))
	var lines []string
	for _, event := range events.Items {
		if !event.FirstTimestamp.IsZero() {
			lines = append(lines, fmt.Sprintf("%s/%s %s %s", event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Type, event.Reason))
		}
	}
	return strings.Join(lines, "\n")
}

// report plays the kubelet.
func (c *cluster) report(pod, status string) {
	c.t.Helper()
	patch := client.RawPatch("application/merge-patch+json", must(yaml.YAMLToJSON([]byte("status: "+status))))
	check(c.t, c.api.Status().Patch(c.t.Context(), c.awaitPod(pod, anyPod), patch))
}

func (c *cluster) run(pods ...string) {
	c.t.Helper()
	for _, pod := range pods {
		c.report(pod, "{phase: Running, podIP: 192.0.2.1, podIPs: [{ip: 192.0.2.1}]}")
	}
}

func (c *cluster) exit(pod string, code int) {
	c.t.Helper()
	phase := corev1.PodFailed
	if code == 0 {
		phase = corev1.PodSucceeded
	}
	c.report(pod, fmt.Sprintf("{phase: %s, containerStatuses: [{name: pytorch, state: {terminated: {exitCode: %d}}}]}", phase, code))
}
