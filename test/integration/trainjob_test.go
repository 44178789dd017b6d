package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// trainingRuntime is named r. It has a torch policy and one replicated job, after any that are given.
func trainingRuntime(set, earlier, node string) string {
	return fmt.Sprintf(`apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: r}
spec:
  mlPolicy: {torch: {}}
  template:
    spec:
      %s
      replicatedJobs:
        %s
        - name: node
          %s
          template:
            metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
            spec: {template: {spec: {containers: [{name: node, image: example.invalid/first}]}}}
`, set, earlier, node)
}

// trainJob is named t, and refers to r.
func trainJob(spec string) string {
	return "{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: t}, spec: {runtimeRef: {kind: TrainingRuntime, name: r}, " + spec + "}}\n"
}

func patchOfNodes(pod string) string {
	return "runtimePatches: [{manager: example.com/m, trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: " + pod + "}}}}]}}}}]"
}

// awaitTrainJob waits for a part of "STATE conditions[...] groups[...] NEUTRAL CONDITIONS".
func (s site) awaitTrainJob(want string) {
	s.t.Helper()
	await(s.t, want, func() string {
		object, typed := parse(trainJob("")), &trainerv1.TrainJob{}
		check(s.t, s.api.Get(s.t.Context(), client.ObjectKey{Name: "t"}, object))
		check(s.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
		if typed.Status.Progress == nil {
			return "no status"
		}
		var conditions []string
		for _, condition := range typed.Status.Conditions {
			conditions = append(conditions, condition.Type+"/"+condition.Reason)
		}
		return fmt.Sprintf("%s conditions%v groups%+v %v", typed.Status.Progress.State, conditions, typed.Status.JobsStatus, typed.Status.Progress.Conditions)
	})
}

func (c *cluster) makeReady(pods ...string) {
	c.t.Helper()
	for _, pod := range pods {
		c.report(pod, `{phase: Running, podIP: 192.0.2.1, podIPs: [{ip: 192.0.2.1}], conditions: [{type: Ready, status: "True"}]}`)
	}
}

func TestTrainJobWaitsForItsRuntimeAndKeepsIt(t *testing.T) {
	c := newCluster(t)
	job := c.create(trainJob("trainer: {numNodes: 2}"))
	c.awaitTrainJob("Created conditions[] groups[] [{Blocked True TrainingRuntimeNotFound there is no TrainingRuntime r")
	stored := c.create(trainingRuntime("", "", ""))
	c.makeReady("t-node-0-0", "t-node-0-1")
	c.awaitTrainJob("Running conditions[] groups[{Name:node Ready:1 Succeeded:0 Failed:0 Active:1 Suspended:0}] [{Created")
	c.awaitNames("Service", "t")

	refusal := func(patch string) string {
		return fmt.Sprint(c.api.Patch(t.Context(), job, client.RawPatch("application/merge-patch+json", must(yaml.YAMLToJSON([]byte("spec: {"+patch+"}"))))))
	}
	for _, patch := range []string{"trainer: {numNodes: 3}", "trainer: null", "activeDeadlineSeconds: 5", "runtimeRef: {name: other}", "managedBy: kueue.x-k8s.io/multikueue"} {
		expectIn(t, refusal(patch), "cannot change")
	}
	expectIn(t, refusal(patchOfNodes("{}")), "only while the job is suspended")

	// As Kueue does: suspend, then patch and resume in one write. The runtime and the operator's memory go meanwhile.
	c.patch(job, "spec: {suspend: true}")
	c.awaitTrainJob("Suspended conditions[Suspended/Suspended] groups[{Name:node Ready:0 Succeeded:0 Failed:0 Active:0 Suspended:1}]")
	c.stopOperator()
	check(t, c.api.Delete(t.Context(), stored))
	c.startOperator()
	c.patch(job, "spec: {suspend: false, "+patchOfNodes("{nodeSelector: {pool: spot}}")+"}")
	pod := c.awaitPod("t-node-0-1", func(pod *corev1.Pod) bool { return pod.Spec.NodeSelector["pool"] == "spot" })
	if image := pod.Spec.Containers[0].Image; image != "example.invalid/first" {
		t.Errorf("the image is %s", image)
	}
	c.makeReady("t-node-0-0", "t-node-0-1")
	c.awaitTrainJob("Running conditions[] ")
	c.exit("t-node-0-0", 0)
	c.exit("t-node-0-1", 0)
	c.awaitTrainJob("Complete conditions[Complete/AllJobsCompleted] groups[{Name:node Ready:0 Succeeded:1 Failed:0 Active:0 Suspended:0}]")
}

func TestTrainJobStepsAndClaims(t *testing.T) {
	c := newCluster(t)
	claim := "{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	c.create(trainingRuntime(
		"ttlSecondsAfterFinished: 0\n      volumeClaimPolicies: [{templates: ["+fmt.Sprintf(claim, "data")+"]}, {retentionPolicy: {whenDeleted: Retain}, templates: ["+fmt.Sprintf(claim, "kept")+"]}]",
		"- {name: fetch, template: {spec: {template: {spec: {containers: [{name: c, image: example.invalid/fetch, volumeMounts: [{name: data, mountPath: /data}]}]}}}}}",
		"dependsOn: [{name: fetch, status: Complete}]"))
	// The form of patch that an older SDK sends.
	c.create(trainJob("podTemplateOverrides: [{targetJobs: [{name: node}], spec: {nodeSelector: {pool: old}}}], trainer: {numProcPerNode: auto}"))
	c.makeReady("t-fetch-0-0")
	c.awaitTrainJob("{Name:fetch Ready:1")
	c.awaitNames("Pod", "t-fetch-0-0")
	for name, owners := range map[string]int{"data-t": 1, "kept-t": 0} {
		var claim corev1.PersistentVolumeClaim
		if check(t, c.api.Get(t.Context(), client.ObjectKey{Name: name}, &claim)); len(claim.OwnerReferences) != owners {
			t.Errorf("%s has the owners %v, want %d", name, claim.OwnerReferences, owners)
		}
	}
	c.exit("t-fetch-0-0", 0)
	c.awaitPod("t-node-0-0", func(pod *corev1.Pod) bool { return pod.Spec.NodeSelector["pool"] == "old" })
	c.exit("t-node-0-0", 0)
	c.awaitNames("Pod")
	c.awaitTrainJob("Complete conditions[Complete/AllJobsCompleted] groups[{Name:fetch Ready:0 Succeeded:1 Failed:0 Active:0 Suspended:0} {Name:node Ready:0 Succeeded:1")
}

func TestTrainJobEndings(t *testing.T) {
	c := newCluster(t)
	stored := c.create(trainingRuntime("coordinator: {replicatedJob: node}", "", ""))
	job := c.create(trainJob(""))
	c.awaitTrainJob("Failed conditions[Failed/TrainingRuntimeNotSupported]")
	c.awaitTrainJob("runtime.spec.template.spec.coordinator: Forbidden: is not supported")

	// A namesake does not get the earlier job's snapshot.
	check(t, c.api.Delete(t.Context(), job))
	c.patch(stored, "spec: {template: {spec: {coordinator: null}}}")
	c.create(trainJob("activeDeadlineSeconds: 1"))
	c.awaitTrainJob("Failed conditions[Failed/DeadlineExceeded]")
}

func TestTrainJobsOfKubeflowTrainerAreTakenOver(t *testing.T) {
	c := newCluster(t)
	c.stopOperator()
	c.create(trainingRuntime("", "", ""))
	leave := func(name, spec, condition string) *unstructured.Unstructured {
		job := c.create(strings.Replace(trainJob(spec), "name: t}", "name: "+name+"}", 1))
		status := fmt.Sprintf(`status: {jobsStatus: [{name: node, ready: 0, succeeded: 1, failed: 0, active: 0, suspended: 0}],
  conditions: [{type: %s, status: "True", reason: Theirs, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`, condition)
		check(t, c.api.Status().Patch(t.Context(), job, client.RawPatch("application/merge-patch+json", must(yaml.YAMLToJSON([]byte(status))))))
		return job
	}
	ended := []*unstructured.Unstructured{leave("complete", "", "Complete"), leave("failed", "", "Failed")}
	job := leave("t", "suspend: true", "Suspended")
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	frozen := strings.Replace(trainingRuntime("volumeClaimPolicies: [{templates: [{metadata: {name: data, creationTimestamp: null}, status: {}, "+claim+"}]}]", "", ""), "first", "frozen", 1)
	c.create(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, data: {runtime: %q}, metadata: {name: t-runtime-snapshot,
  ownerReferences: [{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, name: t, uid: %s, controller: true}]}}`, frozen, job.GetUID()))
	const ofJobSet = "ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: t, uid: theirs, controller: true}]"
	c.create("{apiVersion: v1, kind: Service, metadata: {name: t, " + ofJobSet + "}, spec: {clusterIP: None}}")
	c.create("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-t, " + ofJobSet + "}, " + claim + "}")

	c.startOperator()
	c.awaitTrainJob("Suspended conditions[Suspended/Suspended]")
	c.patch(job, "spec: {suspend: false}")
	c.awaitPod("t-node-0-0", func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "example.invalid/frozen" })
	c.makeReady("t-node-0-0")
	c.awaitTrainJob("Running conditions[] groups[{Name:node Ready:1 Succeeded:0 Failed:0 Active:1 Suspended:0}] [{Created")
	c.awaitNames("Pod", "t-node-0-0")
	for _, job := range ended {
		was := job.GetResourceVersion()
		if check(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(job), job)); job.GetResourceVersion() != was {
			t.Errorf("a job that had ended was changed to %v", job.Object)
		}
	}
}

// It is not parallel: the runtimes are the whole cluster's.
func TestDefaultRuntimesYieldToAnAdministrator(t *testing.T) {
	api := must(client.New(sharedCluster(), client.Options{}))
	s := site{t, api}
	named := func(name string) *unstructured.Unstructured {
		return parse("{apiVersion: trainer.kubeflow.org/v1alpha1, kind: ClusterTrainingRuntime, metadata: {name: " + name + "}}")
	}
	s.create("{apiVersion: trainer.kubeflow.org/v1alpha1, kind: ClusterTrainingRuntime, metadata: {name: jax-distributed}, spec: {mlPolicy: {numNodes: 7}}}")
	check(t, install.RuntimesAlone(t.Context(), must(client.New(operatorOf(sharedCluster()), client.Options{}))))
	s.patch(named("torch-distributed"), "spec: {mlPolicy: {numNodes: 8}}")
	// As an earlier release with another spec would have left it.
	s.patch(named("xgboost-distributed"), "{metadata: {annotations: {trainyard.dev/digest: earlier/2}}, spec: {mlPolicy: {numNodes: 9}}}")
	check(t, install.Runtimes(t.Context(), api))
	for name, want := range map[string]int64{"jax-distributed": 7, "torch-distributed": 8, "xgboost-distributed": 1, "deepspeed-distributed": 1} {
		object := named(name)
		check(t, api.Get(t.Context(), client.ObjectKeyFromObject(object), object))
		if got, _, _ := unstructured.NestedInt64(object.Object, "spec", "mlPolicy", "numNodes"); got != want {
			t.Errorf("%s has %d nodes, want %d", name, got, want)
		}
	}
}

func TestCommandsOnATrainJob(t *testing.T) {
	m := newMachine(t)
	script := `echo "$PET_NODE_RANK/$PET_NNODES $JOB_COMPLETION_INDEX $PET_MASTER_ADDR $TRAINYARD_ATTEMPT"; ` + untilFile("done")
	job := trainJob(fmt.Sprintf("trainer: {numNodes: 2, command: [sh, -c, %q], resourcesPerNode: {limits: {nvidia.com/gpu: 64}}}, %s", script, patchOfNodes("{nodeSelector: {pool: far}}")))
	expectIn(t, m.refusal("run", m.write("alone.yaml", job)), "has no TrainingRuntime of that name", "ClusterTrainingRuntime with one of deepspeed-distributed, jax-distributed")

	file := m.write("job.yaml", trainingRuntime("", "", "")+"---\n"+job)
	expectIn(t, m.refusal("run", file), "job.yaml:17: error: spec.trainer.resourcesPerNode.limits[nvidia.com/gpu] asks for 128", "nodeSelector[pool] selects far", "add --fit")
	m.output("run", file, "--fit", "-d")
	await(t, "[node-1] 1/2 1 127.0.0.1 0", func() string { return m.output("logs", "t") })
	expectIn(t, m.output("ls"), "TrainJob")
	m.output("stop", "t")
	if got := m.get("t"); got.State != workload.Suspended || len(got.Replicas) > 0 {
		t.Errorf("after stop: %+v", got)
	}
	m.write("done", "")
	m.output("resume", "t")
	m.output("wait", "trainjob/t")
	expectIn(t, m.output("logs", "t"), "[node-0] 0/2 0 127.0.0.1 1", "[node-1] 1/2 1 127.0.0.1 1")
	m.output("rm", "t")

	// The runtime is now the server's, and not the file's to change.
	s := m.site()
	s.patch(parse(trainingRuntime("", "", "")), `spec: {template: {spec: {replicatedJobs: [{name: node, template: {
      metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}},
      spec: {template: {spec: {containers: [{name: node, image: i, resources: {limits: {nvidia.com/gpu: 64}}}]}}}}}]}}}`)
	expectIn(t, m.refusal("run", "alone.yaml", "--fit"), "in TrainingRuntime r, spec.template.spec.replicatedJobs[0]", "put the runtime in the file")
	if pods := s.names("Pod"); slices.ContainsFunc(pods, func(name string) bool { return strings.HasPrefix(name, "t-") }) {
		t.Errorf("%v are left", pods)
	}
}
