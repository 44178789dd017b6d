package framework_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

var (
	withAgent  = job.ClusterDNS{Domain: "cluster.local", AgentImage: "agent"}
	containers = job.Loopback{Port: func(types.UID, string) (int32, error) { return 7, nil }, Executable: "/bin/trainyard"}
	processes  = job.Loopback{Port: containers.Port, AsProcesses: func(*job.Job) bool { return true }}
)

// mpiJob has two workers of two slots, whose container also has the given fields.
func mpiJob(t *testing.T, version, spec, worker string) *job.Job {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: kubeflow.org/%s, kind: MPIJob, metadata: {namespace: ns, name: t, uid: u}, spec: {slotsPerWorker: 2,
		mpiReplicaSpecs: {Launcher: {template: {spec: {containers: [{name: l, image: i}]}}},
		Worker: {replicas: 2, template: {spec: {containers: [{name: w, image: i, %s}]}}}}, %s}}`, version, worker, spec), object); err != nil {
		t.Fatal(err)
	}
	return framework.MPI.Convert(object)
}

func TestHostFiles(t *testing.T) {
	const first = "t-worker-0.t.ns.svc"
	for _, test := range []struct {
		version, spec     string
		network           job.Network
		hosts, discovered string
	}{
		{"v1", "", withAgent, "t-worker-0 slots=2\nt-worker-1 slots=2\n", "echo t-worker-0:2\n"},
		{"v2beta1", "", withAgent, first + " slots=2\nt-worker-1.t.ns.svc slots=2\n", "echo " + first + "\n"},
		{"v1", "sshAuthMountPath: /k, mpiImplementation: Intel", withAgent, first + ":2\nt-worker-1.t.ns.svc:2\n", "echo " + first + "\n"},
		{
			"v2beta1", "mpiImplementation: MPICH, runLauncherAsWorker: true", withAgent,
			"t-launcher:2\n" + first + ":2\nt-worker-1.t.ns.svc:2\n", "echo t-launcher\necho " + first + "\n",
		},
		{"v2beta1", "", containers, "t-worker-0 slots=2\nt-worker-1 slots=2\n", "echo t-worker-0\n"},
		{"v2beta1", "", processes, "localhost slots=4\n", "echo localhost:4\n"},
	} {
		attached, err := mpiJob(t, test.version, test.spec, "").Attach(test.network, []job.Replica{{Type: kubeflowv1.ReplicaWorker}})
		if err != nil {
			t.Fatal(err)
		}
		config := attached[0].Object.(*corev1.ConfigMap)
		if config.Name != "t-config" || config.Data["hostfile"] != test.hosts || config.Data["discover_hosts.sh"] != "#!/bin/sh\n"+test.discovered {
			t.Errorf("%s %s: got %q", test.version, test.spec, config.Data)
		}
	}
}

func TestWhatAWorkerRuns(t *testing.T) {
	const server = "/trainyard-agent/agent __agent rsh-serve"
	for _, test := range []struct {
		version, worker string
		network         job.Network
		want            string
	}{
		{"v1", "", withAgent, server},
		{"v1", "command: [sh, -c], args: [prepare]", withAgent, server + " sh -c prepare"},
		{"v2beta1", "", withAgent, "/usr/sbin/sshd -De"},
		{"v2beta1", "args: [/usr/sbin/sshd, -De]", withAgent, "/usr/sbin/sshd -De"},
		{"v2beta1", "", containers, "/etc/mpi/sshd -De"},
		{"v2beta1", `command: [sh, -c, "mkdir /run/sshd && /usr/sbin/sshd -f .sshd_config"]`, containers, "sh -c mkdir /run/sshd && /etc/mpi/sshd -f .sshd_config"},
		{"v2beta1", "command: [/start.sh]", containers, server + " /start.sh"},
	} {
		pod := newPod(t, mpiJob(t, test.version, "", test.worker), kubeflowv1.ReplicaWorker, 0, test.network)
		main := pod.Spec.Containers[0]
		if got := strings.Join(slices.Concat(main.Command, main.Args), " "); got != test.want {
			t.Errorf("%s %s: got %q, want %q", test.version, test.worker, got, test.want)
		}
		if byAgent := strings.Contains(test.want, "/etc/mpi") || strings.Contains(test.want, server); (main.StartupProbe != nil) != byAgent {
			t.Errorf("%s %s: the startup probe is %v", test.version, test.worker, main.StartupProbe)
		}
	}
}

func TestTheMPIOperatorsLabelsAndVariables(t *testing.T) {
	j := mpiJob(t, "v2beta1", "runLauncherAsWorker: true", "")
	for replica, want := range map[job.Replica]string{
		{Type: kubeflowv1.ReplicaLauncher}:         "t-launcher mpi-operator launcher 0",
		{Type: kubeflowv1.ReplicaWorker, Index: 1}: "t-worker-1 mpi-operator worker 2",
	} {
		pod := newPod(t, j, replica.Type, replica.Index, cluster)
		got := strings.Join([]string{pod.Name, pod.Labels[kubeflowv1.OperatorNameLabel], pod.Labels[kubeflowv1.JobRoleLabel], pod.Labels[kubeflowv1.ReplicaIndexLabel]}, " ")
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const want = "K_MPI_JOB_ROLE=launcher HYDRA_IFACE=eth0 HYDRA_HOST_FILE=/etc/mpi/hostfile HYDRA_LAUNCH_EXTRA_ARGS=-o ConnectionAttempts=10 NVIDIA_VISIBLE_DEVICES= NVIDIA_DRIVER_CAPABILITIES="
	if got := environment(newPod(t, mpiJob(t, "v2beta1", "mpiImplementation: MPICH", ""), kubeflowv1.ReplicaLauncher, 0, cluster).Spec.Containers[0]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOpenMPIForksItsRanksOnOneThread(t *testing.T) {
	for _, version := range []string{"v1", "v2beta1"} {
		for _, network := range []job.Network{withAgent, containers, processes} {
			got := environment(newPod(t, mpiJob(t, version, "", ""), kubeflowv1.ReplicaLauncher, 0, network).Spec.Containers[0])
			if !strings.Contains(got, "OMPI_MCA_odls_base_max_threads=0 PRTE_MCA_odls_base_max_threads=0") {
				t.Errorf("%s on %T: the launcher has %s", version, network, got)
			}
		}
	}
}

func TestTheLauncherWaitsForItsWorkers(t *testing.T) {
	j := mpiJob(t, "v1", "", "")
	worker := func(index int, ready corev1.ConditionStatus) *corev1.Pod {
		pod := newPod(t, j, kubeflowv1.ReplicaWorker, index, withAgent)
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}
		return pod
	}
	ended := worker(1, corev1.ConditionFalse)
	ended.Status.Phase = corev1.PodSucceeded
	plan := job.Decide(j, job.Facts{Pods: []*corev1.Pod{ended}, Network: withAgent})
	if failed := job.Condition(&plan.Status, kubeflowv1.JobFailed); failed == nil || !strings.Contains(failed.Message, "t-worker-1 ended before the launcher") {
		t.Errorf("with a worker that has ended, the status is %+v", plan.Status)
	}
	plan = job.Decide(j, job.Facts{Now: time.Now(), Pods: []*corev1.Pod{worker(1, corev1.ConditionFalse)}, Network: withAgent})
	plan.Conclude(nil, time.Now())
	if blocked := job.Condition(&plan.Status, kubeflowv1.JobBlocked); blocked == nil || !strings.Contains(blocked.Message, "Launcher waits for pod t-worker-1") {
		t.Errorf("with a worker that is never ready, the status is %+v", plan.Status)
	}
	adopted := worker(1, corev1.ConditionTrue)
	adopted.Annotations = nil
	for want, pods := range map[string][]*corev1.Pod{
		"make [worker-0 worker-1], delete 0": nil,
		"make [], delete 0":                  {worker(0, corev1.ConditionTrue), worker(1, corev1.ConditionFalse)},
		"make [launcher-0], delete 0":        {worker(0, corev1.ConditionTrue), worker(1, corev1.ConditionTrue)},
		"make [], delete 1":                  {worker(0, corev1.ConditionTrue), adopted},
	} {
		plan := job.Decide(j, job.Facts{Pods: pods, Network: withAgent})
		if got := fmt.Sprintf("make %v, delete %d", plan.CreatePods, len(plan.DeletePods)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALauncherIsRetriedForTheCodesThatWereAskedFor(t *testing.T) {
	for annotation, want := range map[string]job.ExitCodes{"": {{1, 255}}, `trainyard.dev/retry-exit-codes: "137"`: {{137, 137}}} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: t, annotations: {%s}}, spec: {mpiReplicaSpecs: {
			Launcher: {restartPolicy: Never, template: {spec: {containers: [{name: l, image: i}]}}},
			Worker: {template: {spec: {containers: [{name: w, image: i}]}}}}}}`, annotation), object); err != nil {
			t.Fatal(err)
		}
		if j := framework.MPI.Convert(object); len(j.Errors) > 0 || !slices.Equal(j.Policy.RetryCodes, want) {
			t.Errorf("with %q: got %v, %v", annotation, j.Policy.RetryCodes, j.Errors)
		}
	}
}
