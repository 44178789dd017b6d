package integration

import (
	"fmt"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func TestAJobsLifeOnACluster(t *testing.T) {
	c := newCluster(t)
	created := c.create(strings.Replace(torchJob(1, "cleanPodPolicy: Running", "Never", "true"), "    Worker:", "    worker:", 1))
	c.awaitNames("Service", "t", "t-master-0", "t-worker-0")
	var group, own corev1.Service
	check(t, c.api.Get(t.Context(), client.ObjectKey{Name: "t"}, &group))
	check(t, c.api.Get(t.Context(), client.ObjectKey{Name: "t-worker-0"}, &own))
	if group.Spec.ClusterIP != "None" || !group.Spec.PublishNotReadyAddresses || !metav1.IsControlledBy(&group, created) {
		t.Errorf("the job's Service is %+v", group)
	}
	if own.Spec.ClusterIP != "None" || own.Spec.Ports[0].Port != 23456 || own.Spec.Selector[kubeflowv1.ReplicaTypeLabel] != "worker" {
		t.Errorf("the worker's Service is %+v", own.Spec)
	}

	c.awaitPod("t-worker-0", func(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) == 1 })
	c.run("t-master-0")
	c.awaitPod("t-worker-0", func(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) == 0 })
	c.awaitCondition("t", "Running PyTorchJobRunning")
	c.exit("t-master-0", 0)
	c.awaitCondition("t", "Succeeded PyTorchJobSucceeded")
	c.awaitNames("Pod", "t-master-0")
	c.awaitNames("Service", "t", "t-master-0")
	for _, reason := range []string{"SuccessfulCreatePod", "SuccessfulCreateService", "PyTorchJobSucceeded", "SuccessfulDeletePod"} {
		await(t, "PyTorchJob/t Normal "+reason, c.events)
	}

	table := must(must(kubernetes.NewForConfig(sharedCluster())).RESTClient().Get().
		AbsPath("/apis/kubeflow.org/v1/namespaces", namespaceOf(t), "pytorchjobs").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context()))
	expectIn(t, string(table), `"name":"State"`, `"name":"Age"`, `"cells":["t","Succeeded",`)
}

func TestAWideJobGetsAllItsPodsAndFewEvents(t *testing.T) {
	const workers = 600 // more than one pass makes
	c := newCluster(t)
	c.create(torchJob(workers, "", "Never", "true"))
	await(t, fmt.Sprint(workers+1, " pods"), func() string { return fmt.Sprint(len(c.names("Pod")), " pods") })
	await(t, "SuccessfulCreateService", c.events)
	if count := strings.Count(c.events(), "SuccessfulCreatePod"); count < 1 || count > 3 {
		t.Errorf("%d events tell of the pods", count)
	}
}

func TestTheScaleSubresource(t *testing.T) {
	c := newCluster(t)
	c.create(torchJob(1, "", "Never", "true"))
	c.run("t-master-0", "t-worker-0")
	object, scale := &kubeflowv1.PyTorchJob{ObjectMeta: metav1.ObjectMeta{Name: "t"}}, &autoscalingv1.Scale{}
	await(t, "1 of 1 training.kubeflow.org/job-name=t,", func() string {
		check(t, c.api.SubResource("scale").Get(t.Context(), object, scale))
		return fmt.Sprintf("%d of %d %s", scale.Status.Replicas, scale.Spec.Replicas, scale.Status.Selector)
	})
	for _, want := range [][]string{{"t-master-0", "t-worker-0", "t-worker-1", "t-worker-2"}, {"t-master-0", "t-worker-0"}} {
		scale.ResourceVersion, scale.Spec.Replicas = "", int32(len(want)-1)
		check(t, c.api.SubResource("scale").Update(t.Context(), object, client.WithSubResourceBody(scale)))
		c.awaitNames("Pod", want...)
		c.awaitNames("Service", append([]string{"t"}, want...)...)
	}
}

func TestTimersSurviveARestart(t *testing.T) {
	c := newCluster(t)
	c.create(torchJob(1, "activeDeadlineSeconds: 3, ttlSecondsAfterFinished: 1", "Never", "true"))
	c.awaitCondition("t", "Created")
	c.stopOperator()
	c.startOperator()
	await(t, "Warning PyTorchJobFailed", c.events)
	await(t, "not found", func() string { return c.conditions("t") })
	c.awaitNames("Pod")
}

func TestRetriesAreCountedAcrossRestarts(t *testing.T) {
	c := newCluster(t)
	c.create(torchJob(1, "backoffLimit: 2, cleanPodPolicy: None", "ExitCode", "true"))
	for _, attempt := range []string{"0", "1", "2"} {
		c.awaitPod("t-master-0", func(pod *corev1.Pod) bool { return pod.Annotations[trainyard.Attempt] == attempt })
		c.stopOperator()
		c.exit("t-master-0", 137)
		c.startOperator()
	}
	c.awaitCondition("t", "Failed PyTorchJobFailed: PyTorchJob t failed: it reached its backoffLimit of 2")
	c.awaitNames("Pod", "t-master-0", "t-worker-0")
}

func TestASurvivorIsGivenADeadline(t *testing.T) {
	c := newCluster(t)
	c.patch(c.create(torchJob(1, "", "Never", "true")), "metadata: {annotations: {"+trainyard.SurvivorGrace+": 0s}}")
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "t-master-0"}, Target: corev1.ObjectReference{Name: "node"}}
	check(t, c.api.SubResource("binding").Create(t.Context(), c.awaitPod("t-master-0", anyPod), binding))
	c.run("t-master-0")
	c.exit("t-worker-0", 1)
	c.awaitPod("t-master-0", func(pod *corev1.Pod) bool {
		return pod.Spec.ActiveDeadlineSeconds != nil && *pod.Spec.ActiveDeadlineSeconds == job.StopDeadline
	})
}

func TestAQuotaShowsInTheStatusUntilItIsRaised(t *testing.T) {
	c := newCluster(t)
	quota := c.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 0}}}")
	await(t, "exceeded quota", func() string { // a new quota takes a moment to bite
		return fmt.Sprint(c.api.Create(t.Context(), parse("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}"), client.DryRunAll))
	})
	c.create(torchJob(2, "", "Never", "true"))
	c.patch(quota, "spec: {hard: {pods: 1}}")
	c.awaitCondition("t", "Blocked Queued: it needs 3 pods, which is more than the whole quota q")
	c.awaitNames("Pod")
	c.patch(quota, "spec: {hard: {pods: 3}}")
	c.awaitNames("Pod", "t-master-0", "t-worker-0", "t-worker-1")
	await(t, "false", func() string { return fmt.Sprint(strings.Contains(c.conditions("t"), "Blocked")) })
}

func TestAMalformedJobHoldsUpNoOther(t *testing.T) {
	c := newCluster(t)
	variant := func(name, from, to string) {
		c.create(strings.NewReplacer("{name: t}", "{name: "+name+"}", from, to).Replace(torchJob(1, "", "Never", "true")))
	}
	const image = "image: example.invalid/train"
	c.create("{apiVersion: v1, kind: Pod, metadata: {name: taken-master-0}, spec: {containers: [{name: c, image: i}]}}")
	variant("huge", image, image+"\n              resources: {limits: {cpu: '1e-999999999'}}")
	variant("mount", image, image+"\n              volumeMounts: [{name: absent, mountPath: /data}]")
	variant(strings.Repeat("a", 60), image, image)
	variant("taken", image, image)
	variant("good", image, image)

	c.awaitCondition("huge", "Failed PyTorchJobFailedValidation")
	c.awaitCondition(strings.Repeat("a", 60), "Failed PyTorchJobFailedValidation")
	c.awaitCondition("mount", `Blocked FailedCreatePod: Pod "mount-master-0" is invalid`)
	c.awaitCondition("taken", "Blocked FailedCreatePod: pod taken-master-0 exists and is not this job's")
	c.awaitNames("Pod", "good-master-0", "good-worker-0", "taken-master-0")

	var cached corev1.PodList
	await(t, "2 pods", func() string {
		check(t, c.cache.List(t.Context(), &cached))
		return fmt.Sprint(len(cached.Items), " pods") // not the stranger's
	})
}

func TestALargeJobGetsOneService(t *testing.T) {
	c := newCluster(t)
	c.create(torchJob(200, "", "Never", "true"))
	await(t, "201 pods", func() string { return fmt.Sprint(len(c.names("Pod")), " pods") })
	c.awaitNames("Service", "t")
}

func TestTheSchemaRefusesWhatCannotRun(t *testing.T) {
	t.Parallel()
	s := site{t, newClient(sharedCluster(), namespaceOf(t))}
	valid := torchJob(1, "", "Never", "true")
	for _, test := range []struct{ from, to, want string }{
		{"{name: t}", "{name: 1st}", "must start with a letter"},
		{"name: pytorch", "name: main", "container named pytorch"},
		{"image: example.invalid/train", "tty: true", "needs an image"},
		{"Master:", "Chief:", "Master and Worker"},
		{"Master:\n", "Master:\n      replicas: 2\n", "exactly 1 replica"},
		{"replicas: 1", "replicas: 0", "at least 1 replica"},
		{"runPolicy: {}", "runPolicy: {cleanPodPolicy: all}", "Unsupported value"},
		{"runPolicy: {}", "nprocPerNode: '2'\n  elasticPolicy: {nProcPerNode: 2}", "not both"},
	} {
		if err := s.api.Create(t.Context(), parse(strings.Replace(valid, test.from, test.to, 1))); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.to, err, test.want)
		}
	}

	object := s.create(strings.Replace(valid, "  runPolicy: {}\n", "", 1))
	expectIn(t, fmt.Sprint(object.Object["spec"]), "runPolicy:map[suspend:false]")
	err := s.api.Patch(t.Context(), object, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"runPolicy":{"managedBy":"kueue.x-k8s.io/multikueue"}}}`)))
	expectIn(t, fmt.Sprint(err), "managedBy cannot be changed")
}

// It is not parallel: it changes a CRD that the others use.
func TestInstallLeavesAnotherOperatorsKindsAlone(t *testing.T) {
	api := must(client.New(sharedCluster(), client.Options{}))
	crd := parse("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tfjobs.kubeflow.org}}")
	owner := func(name string) {
		site{t, api}.patch(crd, "metadata: {labels: {app.kubernetes.io/managed-by: "+name+"}}")
	}
	owner("kubeflow")
	expectIn(t, fmt.Sprint(install.Definitions(t.Context(), api)), "tfjobs.kubeflow.org belongs to another installation")
	owner("trainyard")
	check(t, install.Definitions(t.Context(), api))
}
