package framework_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

var cluster = job.ClusterDNS{Domain: "cluster.local"}

// convert reads a job named t. In spec, POD stands for a template.
func convert(t *testing.T, spec string, metadata ...string) *job.Job {
	t.Helper()
	kind, container := "PyTorchJob", "pytorch"
	if strings.Contains(spec, "tfReplicaSpecs") {
		kind, container = "TFJob", "tensorflow"
	}
	spec = strings.ReplaceAll(spec, "POD", fmt.Sprintf("template: {spec: {containers: [{name: %s, image: i}]}}", container))
	if len(metadata) == 0 {
		metadata = []string{"name: t"}
	}
	object := &unstructured.Unstructured{}
	text := fmt.Sprintf("{apiVersion: kubeflow.org/v1, kind: %s, metadata: {namespace: ns, uid: u, %s}, spec: {%s}}", kind, strings.Join(metadata, ", "), spec)
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return framework.KindOf(object.GroupVersionKind()).Convert(object)
}

func newPod(t *testing.T, j *job.Job, replicaType kubeflowv1.ReplicaType, index int, network job.Network) *corev1.Pod {
	t.Helper()
	if len(j.Errors) > 0 {
		t.Fatal(j.Errors)
	}
	pod, err := j.NewPod(job.Replica{Type: replicaType, Index: index}, 0, network)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func environment(container corev1.Container) string {
	var entries []string
	for _, variable := range container.Env {
		if !strings.HasPrefix(variable.Name, "TRAINYARD_") {
			entries = append(entries, variable.Name+"="+variable.Value)
		}
	}
	return strings.Join(entries, " ")
}

func TestEnvironment(t *testing.T) {
	const tfCluster = `"cluster":{"chief":["t-chief-0.ns.svc:2222"],"evaluator":["t-evaluator-0.ns.svc:2222"],"ps":["t-ps-0.ns.svc:2222"],"worker":["t-worker-0.ns.svc:2222","t-worker-1.ns.svc:2222"]}`
	const dynamic = "enableDynamicWorker: true, tfReplicaSpecs: {PS: {replicas: 2, POD}, Worker: {replicas: 2, POD}}"
	for _, test := range []struct {
		spec    string
		replica kubeflowv1.ReplicaType
		index   int
		want    string
	}{
		{
			"pytorchReplicaSpecs: {master: {POD}, WORKER: {replicas: 2, POD}}", "Worker", 1,
			"PYTHONUNBUFFERED=1 MASTER_ADDR=t-master-0 PET_MASTER_ADDR=t-master-0 MASTER_PORT=23456 PET_MASTER_PORT=23456 WORLD_SIZE=3 RANK=2 PET_NODE_RANK=2 PET_NPROC_PER_NODE=auto PET_NNODES=3",
		},
		{
			`nprocPerNode: "4", pytorchReplicaSpecs: {Worker: {POD}, Master: {template: {spec: {containers: [{name: pytorch, image: i, env: [{name: RANK, value: mine}], ports: [{name: pytorchjob-port, containerPort: 99}]}]}}}}`, "Master", 0,
			"RANK=mine PYTHONUNBUFFERED=1 MASTER_ADDR=t-master-0 PET_MASTER_ADDR=t-master-0 MASTER_PORT=99 PET_MASTER_PORT=99 WORLD_SIZE=8 RANK=0 PET_NODE_RANK=0 PET_NPROC_PER_NODE=4 PET_NNODES=2",
		},
		{"pytorchReplicaSpecs: {Worker: {replicas: 2, POD}}", "Worker", 0, "PYTHONUNBUFFERED=1 PET_NPROC_PER_NODE=auto PET_NNODES=2"},
		{
			"elasticPolicy: {}, pytorchReplicaSpecs: {Worker: {replicas: 3, POD}}", "Worker", 2,
			"PYTHONUNBUFFERED=1 PET_NPROC_PER_NODE=auto PET_RDZV_ENDPOINT=t-worker-0:23456 PET_RDZV_BACKEND=c10d PET_NNODES=3:3",
		},
		{
			"elasticPolicy: {maxReplicas: 5, nProcPerNode: 2, rdzvHost: etcd, rdzvPort: 2379, rdzvBackend: etcd, rdzvId: x, maxRestarts: 7, standalone: true, rdzvConf: [{key: a, value: b}, {key: c, value: d}]}, pytorchReplicaSpecs: {Worker: {POD}}", "Worker", 0,
			"PYTHONUNBUFFERED=1 PET_NPROC_PER_NODE=2 PET_RDZV_ENDPOINT=etcd:2379 PET_RDZV_BACKEND=etcd PET_NNODES=5:5 PET_RDZV_ID=x PET_MAX_RESTARTS=7 PET_RDZV_CONF=a=b,c=d PET_STANDALONE=",
		},
		{
			"tfReplicaSpecs: {Chief: {POD}, PS: {POD}, Worker: {replicas: 2, POD}, Evaluator: {POD}}", "Worker", 1,
			`TF_CONFIG={` + tfCluster + `,"task":{"type":"worker","index":1},"environment":"cloud"}`,
		},
		{"tfReplicaSpecs: {Worker: {POD}, PS: {replicas: 0, POD}}", "Worker", 0, ""},
		{dynamic, "Worker", 1, `TF_CONFIG={"cluster":{"ps":["t-ps-0.ns.svc:2222","t-ps-1.ns.svc:2222"],"worker":{"1":"t-worker-1.ns.svc:2222"}},"task":{"type":"worker","index":1}}`},
		{dynamic, "PS", 0, `TF_CONFIG={"cluster":{"ps":["t-ps-0.ns.svc:2222"]},"task":{"type":"ps","index":0}}`},
		{dynamic, "PS", 1, `TF_CONFIG={"cluster":{"ps":{"1":"t-ps-1.ns.svc:2222"}},"task":{"type":"ps","index":1}}`},
	} {
		if got := environment(newPod(t, convert(t, test.spec), test.replica, test.index, cluster).Spec.Containers[0]); got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.spec, got, test.want)
		}
	}
}

func TestAddressesFollowTheNetwork(t *testing.T) {
	ports := map[string]int32{}
	loopback := job.Loopback{Port: func(_ types.UID, name string) (int32, error) {
		if ports[name] == 0 {
			ports[name] = int32(len(ports)) + 1
		}
		return ports[name], nil
	}}
	for _, test := range []struct {
		workers int
		network job.Network
		want    string
	}{
		{2, loopback, `["127.0.0.1:1","127.0.0.1:2"]`},
		{2, job.ClusterDNS{Suffix: "corp"}, `"t-worker-1.ns.svc.corp:2222"`},
		{64, cluster, `"t-worker-1.ns.svc:2222"`},
		{65, cluster, `"t-worker-1.t.ns.svc:2222"`},
	} {
		j := convert(t, fmt.Sprintf("tfReplicaSpecs: {Worker: {replicas: %d, POD}}", test.workers))
		if got := environment(newPod(t, j, "Worker", 0, test.network).Spec.Containers[0]); !strings.Contains(got, test.want) {
			t.Errorf("%d workers: no %s in %s", test.workers, test.want, got)
		}
	}
}

func TestWhatRefersToAPortFollowsItOnOneMachine(t *testing.T) {
	loopback := job.Loopback{Port: func(types.UID, string) (int32, error) { return 7, nil }}
	container := newPod(t, convert(t, `tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: tensorflow, image: i,
		ports: [{containerPort: 80, hostPort: 80}], livenessProbe: {tcpSocket: {port: 2222}}, readinessProbe: {httpGet: {port: 80}}}]}}}}`), "Worker", 0, loopback).Spec.Containers[0]
	if diff := cmp.Diff([]corev1.ContainerPort{{ContainerPort: 80}, {Name: "tfjob-port", ContainerPort: 7}}, container.Ports); diff != "" ||
		container.LivenessProbe.TCPSocket.Port.IntVal != 7 || container.ReadinessProbe.HTTPGet.Port.IntVal != 80 {
		t.Errorf("the container is %v", container)
	}
	for host, want := range map[string]string{"t-worker-1.ns.svc": "127.0.0.1:7", "localhost": "127.0.0.1:7", "store": "store:29400"} {
		j := convert(t, "elasticPolicy: {rdzvPort: 29400, rdzvHost: "+host+"}, pytorchReplicaSpecs: {Worker: {replicas: 2, POD}}")
		for network, endpoint := range map[*job.Network]string{new(job.Network(loopback)): want, new(job.Network(cluster)): host + ":29400"} {
			if got := environment(newPod(t, j, "Worker", 0, *network).Spec.Containers[0]); !strings.Contains(got, "PET_RDZV_ENDPOINT="+endpoint+" ") {
				t.Errorf("rdzvHost %s: no %s in %s", host, endpoint, got)
			}
		}
	}
}

func TestAPodHasItsAuthorsPartsAndOurs(t *testing.T) {
	j := convert(t, `tfReplicaSpecs: {PS: {POD}, Worker: {restartPolicy: ExitCode, template: {
		metadata: {labels: {team: a}, annotations: {note: b}},
		spec: {hostNetwork: true, initContainers: [{name: prepare, image: p}], volumes: [{name: own, emptyDir: {}}], containers: [
			{name: side, image: s, volumeMounts: [{name: own, mountPath: /dev/shm/}]}, {name: tensorflow, image: i}]}}}}`)
	var want corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(`
metadata:
  name: t-worker-0
  namespace: ns
  labels:
    team: a
    training.kubeflow.org/operator-name: tfjob-controller
    training.kubeflow.org/job-name: t
    training.kubeflow.org/replica-type: worker
    training.kubeflow.org/replica-index: "0"
    training.kubeflow.org/job-role: master
  annotations: {note: b, trainyard.dev/attempt: "0", trainyard.dev/replicas: "2", trainyard.dev/replica: worker-0, trainyard.dev/main-container: tensorflow}
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: t, uid: u, controller: true, blockOwnerDeletion: true}]
spec:
  restartPolicy: Never
  hostname: t-worker-0
  subdomain: t
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  dnsConfig: {searches: [t.ns.svc.cluster.local]}
  volumes: [{name: own, emptyDir: {}}, {name: trainyard-shm, emptyDir: {medium: Memory}}]
  initContainers: [{name: prepare, image: p}]
  containers:
    - name: side
      image: s
      volumeMounts: [{name: own, mountPath: /dev/shm/}]
      env: [{name: TRAINYARD_ATTEMPT, value: "0"}, {name: TRAINYARD_JOB, value: ns/t/u}, {name: TRAINYARD_REPLICA, value: worker-0}]
    - name: tensorflow
      image: i
      ports: [{name: tfjob-port, containerPort: 2222}]
      volumeMounts: [{name: trainyard-shm, mountPath: /dev/shm}]
      env:
        - {name: TRAINYARD_ATTEMPT, value: "0"}
        - {name: TRAINYARD_JOB, value: ns/t/u}
        - {name: TRAINYARD_REPLICA, value: worker-0}
        - name: TF_CONFIG
          value: '{"cluster":{"ps":["t-ps-0.ns.svc:2222"],"worker":["t-worker-0.ns.svc:2222"]},"task":{"type":"worker","index":0},"environment":"cloud"}'
`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(&want, newPod(t, j, "Worker", 0, cluster)); diff != "" {
		t.Error(diff)
	}
	if ps := newPod(t, j, "PS", 0, cluster); ps.Labels[kubeflowv1.JobRoleLabel] != "" || ps.Spec.RestartPolicy != corev1.RestartPolicyNever {
		t.Errorf("the parameter server has %v and %s", ps.Labels, ps.Spec.RestartPolicy)
	}
	if policy := newPod(t, convert(t, "pytorchReplicaSpecs: {Worker: {POD}}"), "Worker", 0, cluster).Spec.RestartPolicy; policy != corev1.RestartPolicyOnFailure {
		t.Errorf("PyTorch's default restart policy is %s", policy)
	}
}

func TestRefusals(t *testing.T) {
	const worker = "pytorchReplicaSpecs: {Worker: {POD}}"
	for _, test := range []struct{ spec, metadata, want string }{
		{"", "name: t", "spec.pytorchReplicaSpecs: Required"},
		{worker, "name: 1st", "must start with a letter"},
		{worker, "name: " + strings.Repeat("a", 56), "shorten it by 2"},
		{worker, "name: t, annotations: {trainyard.dev/retry-exit-codes: 0-3}", "from 1 to 255"},
		{worker, "name: t, annotations: {trainyard.dev/survivor-grace: -1s}", "must be a duration"},
		{"pytorchReplicaSpecs: {Worker: null}", "name: t", "give it a template"},
		{"pytorchReplicaSpecs: {Worker: {POD}, worker: {POD}}", "name: t", "second Worker"},
		{"pytorchReplicaSpecs: {Chief: {POD}}", "name: t", `Unsupported value: "Chief"`},
		{"pytorchReplicaSpecs: {Master: {replicas: 2, POD}}", "name: t", "must be 1"},
		{"pytorchReplicaSpecs: {Worker: {replicas: 0, POD}}", "name: t", "at least 1"},
		{"pytorchReplicaSpecs: {Worker: {replicas: 2000000000, POD}}", "name: t", "from 0 to 10000"},
		{"pytorchReplicaSpecs: {Worker: {replicas: 4294967297, POD}}", "name: t", "cannot be read"},
		{"pytorchReplicaSpecs: {Worker: {restartPolicy: never, POD}}", "name: t", "restartPolicy: Unsupported"},
		{"pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, image: i}]}}}}", "name: t", `must be named "pytorch"`},
		{"pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: pytorch}]}}}}", "name: t", "image: Required"},
		{"pytorchReplicaSpecs: {Worker: {template: {spec: {overhead: {cpu: '1e-999999999'}}}}}", "name: t", "out of range"},
		{"pytorchReplicaSpecs: {Worker: {replicas: 65, template: {spec: {subdomain: s, containers: [{name: pytorch, image: i}]}}}}", "name: t", "remove hostname and subdomain"},
		{"nprocPerNode: two, " + worker, "name: t", "must be a number of processes"},
		{"nprocPerNode: '2', elasticPolicy: {nProcPerNode: 2}, " + worker, "name: t", "repeats spec.nprocPerNode"},
		{"elasticPolicy: {minReplicas: 3, maxReplicas: 2}, " + worker, "name: t", "from 1 to maxReplicas"},
		{"elasticPolicy: {}, pytorchReplicaSpecs: {Master: {POD}}", "name: t", "needs a Worker"},
		{"runPolicy: {backoffLimit: -1}, " + worker, "name: t", "must not be negative"},
		{"runPolicy: 3, " + worker, "name: t", "cannot be read"},
		{"tfReplicaSpecs: {Chief: {POD}, Master: {POD}}", "name: t", "keep one of the two"},
		{"tfReplicaSpecs: {Chief: {replicas: 2, POD}}", "name: t", "must be 1"},
		{"tfReplicaSpecs: {PS: {POD}}", "name: t", "could never succeed"},
	} {
		if errs := convert(t, test.spec, test.metadata).Errors; len(errs) == 0 || !strings.Contains(errs.ToAggregate().Error(), test.want) {
			t.Errorf("%s %s: got %v, want %q", test.metadata, test.spec, errs, test.want)
		}
	}
}

func TestFieldsWithoutEffectAreWarnedAbout(t *testing.T) {
	const worker = "pytorchReplicaSpecs: {Worker: {POD}}"
	for _, test := range []struct{ spec, annotation, want string }{
		{"runPolicy: {schedulingPolicy: {queue: q}}, " + worker, "", "schedulingPolicy"},
		{"elasticPolicy: {minReplicas: 3}, " + worker, "", "needs 3 replicas"},
		{"pytorchReplicaSpecs: {Worker: {restartPolicy: Always, POD}}", "", "can never succeed"},
		{"pytorchReplicaSpecs: {Worker: {template: {spec: {restartPolicy: Never, containers: [{name: pytorch, image: i}]}}}}", "", "OnFailure, replaces it"},
		{"successPolicy: AllWorkers, tfReplicaSpecs: {Chief: {POD}}", "", "succeeds with its Chief"},
		{worker, "trainyard.dev/sidecar-graec: 1s", `did you mean "trainyard.dev/sidecar-grace"`},
		{worker, "trainyard.dev/wait-for-evaluator: 'true'", "no Evaluator"},
		{"elasticPolicy: {}, " + worker, "trainyard.dev/wait-for-running: 'true'", "use restartPolicy ExitCode"},
		{worker, "trainyard.dev/retry-exit-codes: '1'", "no replica has restartPolicy ExitCode"},
		{"runPolicy: {cleanPodPolicy: None}, " + worker, "trainyard.dev/survivor-grace: 1s", "while runPolicy.cleanPodPolicy is set"},
	} {
		j := convert(t, test.spec, "name: t", "annotations: {"+test.annotation+"}")
		if len(j.Errors) > 0 || len(j.Warnings) != 1 || !strings.Contains(j.Warnings[0].Error(), test.want) {
			t.Errorf("%s %s: got %v and %v, want a warning with %q", test.annotation, test.spec, j.Errors, j.Warnings, test.want)
		}
	}
}

func TestAnIndexedJobKeepsItsOwnVariables(t *testing.T) {
	plain := &batchv1.Job{Spec: batchv1.JobSpec{Completions: new(int32(3))}}
	plain.Spec.Template.Spec.Containers = []corev1.Container{{Name: "c", Env: []corev1.EnvVar{{Name: "MASTER_PORT", Value: "7"}, {Name: "MINE", Value: "$(RANK)"}}}}
	framework.RankIndexedJob(plain, "t-0.t", framework.IndexedPort)
	want := "JOB_COMPLETION_INDEX= MASTER_ADDR=t-0.t PET_MASTER_ADDR=t-0.t WORLD_SIZE=3 RANK=$(JOB_COMPLETION_INDEX) PET_NODE_RANK=$(JOB_COMPLETION_INDEX) " +
		"NODE_RANK=$(JOB_COMPLETION_INDEX) PET_NNODES=3 MASTER_PORT=7 MINE=$(RANK) PET_MASTER_PORT=$(MASTER_PORT)"
	if got := environment(plain.Spec.Template.Spec.Containers[0]); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
