package gang

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	text = strings.NewReplacer(
		"CPU", "template: {spec: {containers: [{name: pytorch, image: i, resources: {requests: {cpu: 1}, limits: {cpu: 4}}}]}}",
		"GPU", "template: {spec: {containers: [{name: pytorch, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}",
	).Replace(text)
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	return object
}

// describe gives the group's spec, and for each role its scheduler, whether it is a member, and whether it waits.
func describe(t *testing.T, j *job.Job, scheduler string) string {
	if len(j.Errors) > 0 {
		t.Fatal(j.Errors)
	}
	g := Join(j, scheduler)
	if g == nil {
		return "none"
	}
	spec, _ := json.Marshal(g.PodGroup().Object["spec"])
	text := strings.ReplaceAll(string(spec), `"`, "")
	for _, role := range j.Roles {
		pod, err := j.NewPod(job.Replica{Type: role.Type}, 0, job.ClusterDNS{AgentImage: "i"})
		if err != nil || len(pod.Spec.SchedulingGates) > 0 {
			t.Fatalf("%s has the gates %v: %v", role.Type, pod.Spec.SchedulingGates, err)
		}
		text += fmt.Sprintf(" %s(%s,%s%s%s,%d)", role.Type, pod.Spec.SchedulerName,
			pod.Labels[coschedulingLabel], pod.Annotations[volcanoGroupAnnotation], pod.Annotations[volcanoTaskAnnotation], len(role.After))
	}
	return text
}

func TestKubeflowsKinds(t *testing.T) {
	const torch, workers = "pytorchReplicaSpecs: {Master: {CPU}, Worker: {replicas: 3, GPU}}", "Worker: {replicas: 2, GPU}}"
	for _, test := range []struct {
		kind                  *framework.Kind
		scheduler, spec, want string
	}{
		{framework.PyTorch, "", torch, "none"},
		{framework.PyTorch, "Volcano", torch, "{minMember:4,minResources:{cpu:1,nvidia.com/gpu:3},queue:default} Master(volcano,tmaster,0) Worker(volcano,tworker,0)"},
		{
			framework.PyTorch, "default-scheduler", torch + ", runPolicy: {schedulingPolicy: {minAvailable: 2, scheduleTimeoutSeconds: 9, queue: q}}",
			"{minMember:2,minResources:{cpu:1,nvidia.com/gpu:1},scheduleTimeoutSeconds:9} Master(default-scheduler,t,0) Worker(default-scheduler,t,0)",
		},
		{
			framework.PyTorch, "volcano", torch + ", runPolicy: {schedulingPolicy: {minAvailable: 99, queue: q, priorityClass: high, minResources: {cpu: 7}}}",
			"{minMember:4,minResources:{cpu:7},priorityClassName:high,queue:q}",
		},
		{framework.MPI, "co", "mpiReplicaSpecs: {Launcher: {CPU}, " + workers, "{minMember:2,minResources:{cpu:1,nvidia.com/gpu:2}} Worker(co,t,0) Launcher(co,t,1)"},
		{framework.MPI, "co", "mpiReplicaSpecs: {Launcher: {GPU}, " + workers, "{minMember:3,minResources:{nvidia.com/gpu:3}} Worker(co,t,0) Launcher(co,t,0)"},
		{framework.MPI, "co", "launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {GPU}, " + workers, "{minMember:2,minResources:{nvidia.com/gpu:3}} Worker(co,t,0) Launcher(co,t,1)"},
	} {
		j := test.kind.Convert(parse(t, "{metadata: {name: t}, spec: {"+test.spec+"}}"))
		if got := describe(t, j, test.scheduler); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s under %q:\n got %s\nwant %s", test.spec, test.scheduler, got, test.want)
		}
	}
}

func TestARuntimeChoosesItsScheduler(t *testing.T) {
	const steps = `replicatedJobs: [
		{name: a, template: {spec: {CPU}}}, {name: b, template: {spec: {CPU}}},
		{name: node, dependsOn: [{name: a, status: Complete}], template: {metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}, spec: {parallelism: 2, completions: 2, NODE}}},
		{name: z, dependsOn: [{name: node, status: Complete}], template: {spec: {CPU}}}]`
	for _, test := range []struct{ scheduler, policy, metadata, want string }{
		{"", "null", "", "none"},
		{"co", "null", "", "{minMember:2} a(,,0) b(,,0) node(co,t,1) z(,,1)"},
		{"volcano", "{coscheduling: {scheduleTimeoutSeconds: 5}}", "", "{minMember:2,scheduleTimeoutSeconds:5} a(,,0) b(,,0) node(,t,1) z(,,1)"},
		{
			"", "{volcano: {networkTopology: {mode: hard, highestTierAllowed: 1}}}", "annotations: {scheduling.volcano.sh/queue-name: q}",
			"{minMember:2,networkTopology:{highestTierAllowed:1,mode:hard},queue:q} a(,,0) b(,,0) node(volcano,tnode,1) z(,,1)",
		},
	} {
		runtime := fmt.Sprintf("{spec: {mlPolicy: {torch: {}, numNodes: 2}, podGroupPolicy: %s, template: {metadata: {%s}, spec: {%s}}}}", test.policy, test.metadata,
			strings.Replace(steps, "NODE", "template: {spec: {containers: [{name: node, image: i}]}}", 1))
		j, _ := framework.ConvertTrainJob(parse(t, "{metadata: {name: t}, spec: {runtimeRef: {name: r}}}"), parse(t, runtime))
		if got := describe(t, j, test.scheduler); got != test.want {
			t.Errorf("%s under %q:\n got %s\nwant %s", test.policy, test.scheduler, got, test.want)
		}
	}
}
