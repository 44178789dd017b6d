package node

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/fake"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/devices"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	patience = 30 * time.Second
	// idle is a script's way to wait while its traps still run.
	idle = "while :; do sleep 0.05; done"
)

func TestMain(m *testing.M) {
	shim.Intercept()
	os.Exit(m.Run())
}

// harness is a node with a fake API and real processes. Its pod is named "p".
type harness struct {
	*testing.T
	config  Config
	pods    typedcorev1.PodInterface
	https   *http.Client
	folder  string
	runtime atomic.Value
	stop    func()
	// smi is the path of nvidia-smi from the next start on.
	smi string
}

func newHarness(t *testing.T) *harness {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	executable, err := os.Executable()
	client := fake.NewSimpleClientset()
	h := &harness{T: t, pods: client.CoreV1().Pods("ns"), https: certified.Client(), folder: t.TempDir()}
	h.must(err)
	h.runtime.Store(launch.Process)
	h.config = Config{
		Name: "local", Dir: filepath.Join(t.TempDir(), "pod state"), Client: client, Executable: executable, TLS: certified.TLS,
		Files: store.New(store.Dir(t.TempDir())), Hook: t.TempDir(),
		JobPort: func(types.UID) (int32, error) { return 29500, nil },
		Launch: func(*corev1.Pod) (launch.Settings, error) {
			return launch.Settings{Runtime: h.runtime.Load().(launch.Runtime), Dir: h.folder, Env: []string{"PATH=/usr/bin:/bin", "INHERITED=yes"}}, nil
		},
	}
	t.Cleanup(func() {
		h.stop()
		h.must(StopAll(context.Background(), h.config.Dir))
	})
	h.start()
	return h
}

// start returns once the node serves logs, and so watches pods.
func (h *harness) start() {
	ctx, cancel := context.WithCancel(context.Background())
	done, smi := make(chan error), h.smi
	h.config.Devices = devices.New(h.config.Client.CoreV1().Nodes(), h.config.Name)
	h.config.Devices.Find = func() string { return smi }
	go func() { done <- Run(ctx, h.config) }()
	h.stop = sync.OnceFunc(func() {
		cancel()
		h.must(<-done)
	})
	h.eventually("the node serves", func() bool { return h.get("/") != "" })
}

func (h *harness) must(err error) {
	if h.Helper(); err != nil {
		h.Fatal(err)
	}
}

func (h *harness) eventually(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			pod, _ := h.pods.Get(h.Context(), "p", metav1.GetOptions{})
			text, _ := yaml.Marshal(pod)
			h.Fatalf("it never happened that %s; the pod:\n%s", what, text)
		}
	}
}

// sh is a container that runs a script, with more fields in YAML.
func sh(name, script string, more ...string) string {
	return fmt.Sprintf("{name: %s, command: [sh, -c, %q], %s}", name, script, strings.Join(more, ", "))
}

func (h *harness) create(spec string, changes ...func(*corev1.Pod)) {
	h.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", UID: uuid.NewUUID()},
		Spec:       corev1.PodSpec{NodeName: "local", RestartPolicy: corev1.RestartPolicyNever},
	}
	h.must(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod.Spec))
	for _, change := range changes {
		change(pod)
	}
	_, err := h.pods.Create(h.Context(), pod, metav1.CreateOptions{})
	h.must(err)
}

func (h *harness) patch(patch string) {
	h.Helper()
	_, err := h.pods.Patch(h.Context(), "p", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	h.must(err)
}

func (h *harness) await(what string, holds func(*corev1.Pod) bool) (pod *corev1.Pod) {
	h.Helper()
	h.eventually(what, func() bool {
		var err error
		pod, err = h.pods.Get(h.Context(), "p", metav1.GetOptions{})
		return err == nil && holds(pod)
	})
	return pod
}

func (h *harness) awaitPhase(phase corev1.PodPhase) *corev1.Pod {
	h.Helper()
	return h.await("the pod is "+string(phase), func(pod *corev1.Pod) bool { return pod.Status.Phase == phase })
}

func (h *harness) awaitWaiting(reason, message string) {
	h.Helper()
	h.await("the container waits with "+reason+": "+message, func(pod *corev1.Pod) bool {
		waiting := containerStatus(pod, "a").State.Waiting
		return waiting != nil && waiting.Reason == reason && strings.Contains(waiting.Message, message)
	})
}

func (h *harness) awaitEvent(reason, message string) {
	h.Helper()
	h.eventually("there is an event "+reason, func() bool {
		events, err := h.config.Client.CoreV1().Events("ns").List(h.Context(), metav1.ListOptions{})
		return err == nil && slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
			return event.Reason == reason && strings.Contains(event.Message, message)
		})
	})
}

// get returns the body of the node's answer, or "" if there is none.
func (h *harness) get(path string) string {
	node, err := h.config.Client.CoreV1().Nodes().Get(h.Context(), "local", metav1.GetOptions{})
	if err != nil {
		return ""
	}
	if port := node.Status.DaemonEndpoints.KubeletEndpoint.Port; port != 0 {
		if response, err := h.https.Get(fmt.Sprintf("https://%s:%d%s", node.Status.Addresses[0].Address, port, path)); err == nil {
			defer func() { _ = response.Body.Close() }()
			body, _ := io.ReadAll(response.Body)
			return string(body)
		}
	}
	return ""
}

func (h *harness) log(containerAndQuery string) string {
	return h.get("/containerLogs/ns/p/" + containerAndQuery)
}

func (h *harness) awaitLog(container, want string) {
	h.Helper()
	h.eventually(container+" logs "+want, func() bool { return h.log(container) == want })
}

// read returns a file in the folder where the pod's processes start.
func (h *harness) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(h.folder, name))
	return string(data)
}

func (h *harness) touch(name string) { h.must(os.WriteFile(filepath.Join(h.folder, name), nil, 0o600)) }

func (h *harness) equal(got, want any) {
	if h.Helper(); fmt.Sprint(got) != fmt.Sprint(want) {
		h.Errorf("got %q, want %q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (h *harness) awaitNoFiles() {
	h.Helper()
	h.eventually("the pod's files are gone", func() bool {
		entries, _ := os.ReadDir(h.config.Dir)
		return len(entries) == 0
	})
}
