package integration

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/gpu/smi/smitest"
	"github.com/trainyard-ml/trainyard/internal/operator"
	"github.com/trainyard-ml/trainyard/internal/server"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

func TestThisMachinesGPUsAreSharedOut(t *testing.T) {
	m, program := ownMachine(t), smitest.New(t)
	m.env = []string{"PATH=" + filepath.Dir(string(program)) + ":" + os.Getenv("PATH")}
	const show = `echo "sees [$CUDA_VISIBLE_DEVICES]"`
	// The first command starts local mode, and must wait for the discovery.
	manifest := strings.Replace(torchJob(1, "", "Never", show), "              command:", "              resources: {limits: {nvidia.com/gpu: 1}}\n              command:", 1)
	manifest, _, _ = strings.Cut(manifest, "    Worker:")
	expectIn(t, m.output("run", m.write("job.yaml", manifest)), "sees ["+smitest.Whole+"]")
	expectIn(t, m.refusal("run", m.write("other.yaml", strings.Replace(manifest, "/gpu", "/mig-7g.80gb", 1))), "has none, but has 1 nvidia.com/gpu and 2 nvidia.com/mig-1g.10gb")

	m.run(0, "run", "-d", "--name", "holder", "--gpus", "mig-1g.10gb", "--", "sleep", "600")
	table := func() string { return strings.Join(strings.Fields(m.output("gpus")), " ") }
	await(t, "local 0/0 A100-SXM4-80GB 1g.10gb - 0.0/9.5 GiB default/holder holder-master-0", table)
	expectIn(t, table(), "local Ready 1/4", "local 1 L4 - 37% 2.0/22.5 GiB free")
	check(t, syscall.Kill(m.daemonPID(), syscall.SIGKILL))
	expectIn(t, m.output("run", "--gpus", "mig-1g.10gb", "--", "sh", "-c", show), "sees ["+smitest.SliceB+"]")

	stdout, stderr := m.run(0, "run", "--", "sh", "-c", show)
	expectIn(t, stdout+stderr, "sees []", "the job sees no GPU, as it asks for none. Add --gpus 1")
	expectIn(t, m.refusal("run", "--gpus", "T4", "--", "true"), "1 x L4: --gpus L4:1", "2 x mig-1g.10gb of A100-SXM4-80GB: --gpus mig-1g.10gb", "GPU 2 is in MIG mode")
	expectIn(t, m.refusal("run", "--gpus", "L4", "--workers", "2", "--", "true"), "more than this machine holds")
	expectIn(t, m.output("run", "--gpus", "L4", "--fit", "--", "sh", "-c", show), "sees ["+smitest.Whole+"]")
	expectIn(t, m.output("run", "--gpus", "2", "--fit", "--", "sh", "-c", show), "sees []")

	m.run(0, "down")
	m.env = append(m.env, "CUDA_VISIBLE_DEVICES=1")
	stdout, stderr = m.run(0, "gpus")
	expectIn(t, stdout+stderr, "0/1", "CUDA_VISIBLE_DEVICES=1, which hides 3 of 4 devices")
}

func TestTheGPUReportNamesOnlyWhatTheCallerMayView(t *testing.T) {
	t.Parallel()
	f, ctx := newFileServer(t), t.Context()
	asOperator := rest.CopyConfig(sharedCluster())
	asOperator.Impersonate.UserName = "system:serviceaccount:" + deploy.Namespace + ":" + deploy.Name
	view := must(census.New(asOperator))
	go view.Start(ctx) //nolint:errcheck // it only ends with the test
	running := httptest.NewServer(server.WithReports(http.NotFoundHandler(), operator.GPUReports(view, typedcorev1.NewForConfigOrDie(asOperator)), f.gate.Viewer))
	t.Cleanup(running.Close)
	f.url = running.URL

	ours, theirs, core := namespaceOf(t), "gpu-neighbours", typedcorev1.NewForConfigOrDie(sharedCluster())
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "DCGM_FI_DEV_GPU_UTIL{gpu=\"1\",UUID=\"GPU-1\",namespace=%q,pod=\"private\"} 88\n", theirs)
	}))
	t.Cleanup(exporter.Close)
	// The node is cordoned and has no room for pods, so that no other test's jobs count on it.
	must(core.Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "reported"}, Spec: corev1.NodeSpec{Unschedulable: true},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{gpu.Whole: resource.MustParse("3")}},
	}, metav1.CreateOptions{}))
	const holder = "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: reported, containers: [{name: a, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}"
	f.create(fmt.Sprintf(holder, "mine"))
	site{t, newClient(sharedCluster(), theirs)}.create(fmt.Sprintf(holder, "private"))
	f.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {nodeName: reported, containers: [{name: a, image: i, ports: [{name: metrics, containerPort: %d}]}]},
		metadata: {name: exporter, labels: {app: nvidia-dcgm-exporter}, finalizers: [example.com/kept], ownerReferences: [{apiVersion: example.com/v1, kind: DaemonSet, name: d, uid: d, controller: true}]}}`,
		exporter.Listener.Addr().(*net.TCPAddr).Port))
	pod := must(core.Pods(ours).Get(ctx, "exporter", metav1.GetOptions{}))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: "127.0.0.1", QOSClass: pod.Status.QOSClass}
	must(core.Pods(ours).UpdateStatus(ctx, pod, metav1.UpdateOptions{}))

	viewer := f.person("gpu-viewer", "{apiGroups: [''], resources: [pods], verbs: [list]}").(*remote.Client)
	read := func(namespace string) string {
		var holdings gpu.Holdings
		if err := viewer.Report(ctx, namespace, gpu.HoldingsReport, &holdings); err != nil {
			return err.Error()
		}
		return string(must(json.Marshal(holdings)))
	}
	await(t, `"uuid":"GPU-1","utilisation":88,"holder":{"namespace":"gpu-neighbours"`, func() string { return read(ours) })
	if got := read(ours); strings.Contains(got, "private") || !strings.Contains(got, `"pod":"mine"`) {
		t.Errorf("got %s", got)
	}
	expectIn(t, read(theirs), "may not list pods in namespace "+theirs)
	expectIn(t, fmt.Sprint(f.holderOf("").(*remote.Client).Report(ctx, ours, gpu.OffersReport, nil)), "not logged in")
}
