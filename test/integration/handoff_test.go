package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/gang"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/store/s3"
)

// serve defines another system's kind, with no schema. The tests play that system.
func serve(t *testing.T, config *rest.Config, kind schema.GroupVersionKind) {
	api := must(client.New(config, client.Options{}))
	check(t, client.IgnoreAlreadyExists(api.Create(t.Context(), parse(fmt.Sprintf(`{
		apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: %[4]s.%[1]s, annotations: {api-approved.kubernetes.io: unapproved}},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s}, versions: [
			{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind.Group, kind.Version, kind.Kind, strings.ToLower(kind.Kind)+"s")))))
	await(t, "<nil>", func() string {
		_, err := api.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		return fmt.Sprint(err)
	})
}

// awaitGroup waits for a part of the spec of the PodGroup t, or of the error in getting it.
func (s site) awaitGroup(kind schema.GroupVersionKind, want string) *unstructured.Unstructured {
	s.t.Helper()
	group := &unstructured.Unstructured{}
	group.SetGroupVersionKind(kind)
	await(s.t, want, func() string {
		err := s.api.Get(s.t.Context(), client.ObjectKey{Name: "t"}, group)
		return fmt.Sprint(err, group.Object["spec"])
	})
	return group
}

func TestVolcanoAdmitsAJobBeforeItHasPods(t *testing.T) {
	serve(t, sharedCluster(), gang.Volcano)
	c := newCluster(t)
	c.stopOperator()
	c.gangScheduler = "volcano"
	c.startOperator()
	job := c.create(torchJob(1, "schedulingPolicy: {queue: research}", "Never", "true"))
	group := c.awaitGroup(gang.Volcano, "<nil> map[minMember:2 queue:research]")
	c.patch(group, "status: {phase: Pending, conditions: [{type: Unschedulable, status: 'True', message: over its share}]}")
	c.awaitCondition("t", "Blocked Queued: waiting for Volcano to admit PodGroup t to queue research: over its share")
	c.awaitNames("Pod")

	c.patch(group, "status: {phase: Inqueue}")
	worker := c.awaitPod("t-worker-0", anyPod)
	if worker.Spec.SchedulerName != "volcano" || worker.Annotations["scheduling.k8s.io/group-name"] != "t" || len(worker.Spec.SchedulingGates) > 0 {
		t.Errorf("the worker is %+v", worker)
	}
	c.run("t-master-0", "t-worker-0")
	c.awaitCondition("t", "Running")
	// Nothing but the watch can notice this, as a running job is not polled.
	check(t, c.api.Delete(t.Context(), group))
	c.awaitGroup(gang.Volcano, "<nil> map[minMember:2")
	c.patch(job, "spec: {pytorchReplicaSpecs: {Worker: {replicas: 2}}}")
	c.awaitGroup(gang.Volcano, "<nil> map[minMember:3")
	c.awaitPod("t-worker-1", anyPod)

	c.patch(job, "spec: {runPolicy: {suspend: true}}")
	c.awaitGroup(gang.Volcano, "not found")
	c.awaitNames("Pod")
	c.patch(job, "spec: {runPolicy: {suspend: false}}")
	c.patch(c.awaitGroup(gang.Volcano, "<nil> map["), "status: {phase: Inqueue}")
	c.exit("t-master-0", 0)
	c.awaitCondition("t", "Succeeded")
	c.awaitGroup(gang.Volcano, "not found")
}

// This is the only test that defines the plug-in's PodGroups.
func TestARuntimesGangWaitsForItsScheduler(t *testing.T) {
	c := newCluster(t)
	c.create(strings.Replace(trainingRuntime("", "- {name: fetch, template: {spec: {template: {spec: {containers: [{name: pytorch, image: i}]}}}}}", "dependsOn: [{name: fetch, status: Complete}]"),
		"  mlPolicy:", "  podGroupPolicy: {coscheduling: {}}\n  mlPolicy:", 1))
	c.create(trainJob("trainer: {numNodes: 2}"))
	c.awaitTrainJob("does not serve PodGroups")
	c.awaitNames("Pod")

	serve(t, sharedCluster(), gang.Coscheduling)
	c.awaitGroup(gang.Coscheduling, "<nil> map[minMember:2 scheduleTimeoutSeconds:60]")
	const label = "scheduling.x-k8s.io/pod-group"
	c.awaitPod("t-fetch-0-0", func(pod *corev1.Pod) bool { return pod.Labels[label] == "" })
	c.exit("t-fetch-0-0", 0)
	c.awaitPod("t-node-0-1", func(pod *corev1.Pod) bool { return pod.Labels[label] == "t" && len(pod.Spec.SchedulingGates) == 0 })
}

// The job asks for what no node has, so the built-in queue would never have let it start.
func TestKueueAloneDecidesWhenItsJobRuns(t *testing.T) {
	c := newCluster(t)
	job := c.create(strings.NewReplacer(
		"{name: t}", "{name: t, labels: {kueue.x-k8s.io/queue-name: q}}",
		"              command:", "              resources: {limits: {example.com/rare: 1}}\n              command:",
	).Replace(torchJob(1, "suspend: true", "Never", "true")))
	c.awaitCondition("t", "Suspended")
	for _, flavor := range []string{"spot", "reserved"} {
		admitted := "{template: {spec: {nodeSelector: {pool: " + flavor + "}}}}"
		c.patch(job, "spec: {runPolicy: {suspend: false}, pytorchReplicaSpecs: {Master: "+admitted+", Worker: "+admitted+"}}")
		c.awaitPod("t-worker-0", func(pod *corev1.Pod) bool { return pod.Spec.NodeSelector["pool"] == flavor && pod.Spec.Affinity == nil })
		c.run("t-master-0", "t-worker-0")
		c.awaitCondition("t", "Running")

		// It frees the quota of a job that it has evicted once no replica is active.
		c.patch(job, "spec: {runPolicy: {suspend: true}}")
		c.awaitCondition("t", "Suspended")
		check(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(job), job))
		if counts := fmt.Sprint(job.Object["status"].(map[string]any)["replicaStatuses"]); strings.Contains(counts, "active:1") {
			t.Errorf("the counts are %s", counts)
		}
		c.awaitNames("Pod")
	}
}

func TestThisMachineHasNeitherKueueNorAGangScheduler(t *testing.T) {
	m := newMachine(t)
	stdout, stderr := m.run(0, "run", "--queue", "research", "--", "echo", "trained")
	expectIn(t, stdout+stderr, "] trained", "this machine has no Kueue, so a job for its queue research waits in none")
	runtime := strings.Replace(trainingRuntime("", "", ""), "  mlPolicy:", "  podGroupPolicy: {volcano: {}}\n  mlPolicy:", 1)
	expectIn(t, m.output("run", m.write("job.yaml", runtime+"---\n"+trainJob("trainer: {command: [echo, trained]}"))), "] trained")
}

var kueueWorkload = schema.GroupVersionKind{Group: "kueue.x-k8s.io", Version: "v1beta2", Kind: "Workload"}

func TestStopAndResumeGoThroughKueue(t *testing.T) {
	m := ownMachine(t)
	m.flags = []string{"-n", namespaceOf(t)}
	serve(t, m.config(), kueueWorkload)
	s := m.site()
	attached := m.start("run", "--name", "t", "--queue", "q", "--", "sh", "-c", "echo attempt $TRAINYARD_ATTEMPT; exec sleep 600")
	await(t, "attempt 0", attached.stdout.String)
	job := parse("{apiVersion: kubeflow.org/v1, kind: PyTorchJob}")
	check(t, s.api.Get(t.Context(), client.ObjectKey{Name: "t"}, job))
	kept := s.create(fmt.Sprintf("{apiVersion: kueue.x-k8s.io/v1beta2, kind: Workload, metadata: {name: w, labels: {kueue.x-k8s.io/job-uid: %q}}, spec: {active: true}}", job.GetUID()))
	state := func() string {
		check(t, s.api.Get(t.Context(), client.ObjectKeyFromObject(kept), kept))
		return fmt.Sprint(kept.Object["spec"], m.get("t").State)
	}
	// An eviction is not the end of the job.
	s.patch(job, "spec: {runPolicy: {suspend: true}}")
	s.awaitNames("Pod")
	s.patch(job, "spec: {runPolicy: {suspend: false}}")
	await(t, "attempt 1", attached.stdout.String)

	stopping := m.start("stop", "t")
	await(t, "map[active:false]", state)
	s.patch(job, "spec: {runPolicy: {suspend: true}}")
	stopping.finish(0)
	attached.finish(1)
	expectIn(t, state(), "map[active:false]Suspended")
	m.run(0, "resume", "t")
	expectIn(t, state(), "map[active:true]Suspended")
}

func TestInstallLooksAtTheClustersSchedulers(t *testing.T) {
	t.Parallel()
	config := startControlPlane(filepath.Join(scratch, "kueue")).Config
	serve(t, config, kueueWorkload)
	site{t, newClient(config, "kueue-system")}.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kueue-manager-config}, data: {config: '- "trainer.kubeflow.org/trainjob"'}}`)
	options := install.Options{Image: "i", S3: s3.Location{URL: "s3://bucket"}, GangScheduler: "plugins"}
	refusal := func() string {
		return fmt.Sprint(install.Install(t.Context(), must(client.New(config, client.Options{})), options, nil))
	}
	expectIn(t, refusal(), "apply JobSet's CRD", "kueue-system/kueue-manager-config", "Nothing was changed")
	serve(t, config, schema.GroupVersionKind{Group: "jobset.x-k8s.io", Version: "v1alpha2", Kind: "JobSet"})
	if got := refusal(); strings.Contains(got, "Kueue") || !strings.Contains(got, "needs the PodGroups of scheduling.x-k8s.io/v1alpha1") {
		t.Errorf("got %s", got)
	}
}
