package framework

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// trainCase is a TrainJob named t and its runtime, as parts of YAML mappings.
type trainCase struct{ runtime, policy, set, groups, spec string }

// group is a replicated job whose step and main container follow from its name.
func group(name, more, jobSpec, pod string) string {
	step, container := map[string]string{"node": "trainer", "dataset-initializer": name}[name], "node"
	if step == name {
		container = name
	}
	if step != "" {
		step = "trainer.kubeflow.org/trainjob-ancestor-step: " + step
	}
	pod = cmp.Or(pod, "containers: [{name: "+container+", image: i}]")
	return fmt.Sprintf("{name: %s, template: {metadata: {labels: {%s}}, spec: {template: {spec: {%s}}, %s}}, %s},", name, step, pod, jobSpec, more)
}

func trainObject(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return object
}

func (c trainCase) convert(t *testing.T) *job.Job {
	t.Helper()
	j, _ := ConvertTrainJob(
		trainObject(t, "{kind: TrainJob, metadata: {name: t, namespace: ns}, spec: {runtimeRef: {name: torchtune-llama3.2-1b}, "+c.spec+"}}"),
		trainObject(t, fmt.Sprintf("{kind: R, spec: {mlPolicy: {%s}, template: {spec: {replicatedJobs: [%s], %s}}, %s}}", c.policy, cmp.Or(c.groups, group("node", "", "", "")), c.set, c.runtime)))
	return j
}

func (c trainCase) pod(t *testing.T, replica job.Replica, network job.Network) *corev1.Pod {
	t.Helper()
	j := c.convert(t)
	if len(j.Errors) > 0 {
		t.Fatal(j.Errors)
	}
	pod, err := j.NewPod(replica, 0, network)
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func patchOf(name, template string) string {
	return fmt.Sprintf("runtimePatches: [{manager: m, trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: %s, template: {spec: {template: %s}}}]}}}}]", name, template)
}

var (
	trainCluster = job.ClusterDNS{Domain: "cluster.local"}
	mpiGroups    = "{name: node, template: {spec: {template: {spec: {containers: [{name: node, image: i}]}}}}}," + strings.Replace(group("node", "", "", ""), "node", "launcher", 1)
)

func TestTrainJobPods(t *testing.T) {
	const gpus = "resourcesPerNode: {limits: {nvidia.com/gpu: 4}}"
	tuned := group("node", "", "", "containers: [{name: node, image: i, command: [tune, run, x, output_dir=/out, epochs=1]}]")
	for name, c := range map[string]struct {
		trainCase
		of      job.Replica
		want    []string
		without string
	}{
		"torch": {trainCase{policy: "torch: {}", spec: "trainer: {numNodes: 3}"}, job.Replica{Type: "node", Index: 2}, []string{
			"pod t-node-0-2 t-node-0-2.t", "PET_NNODES=3", "PET_NODE_RANK=2", "PET_NPROC_PER_NODE=1", "PET_MASTER_ADDR=t-node-0-0.t", "PET_MASTER_PORT=29500", "JOB_COMPLETION_INDEX=2",
			"batch.kubernetes.io/job-completion-index:2", "jobset.sigs.k8s.io/jobset-name:t", "jobset.sigs.k8s.io/replicatedjob-name:node", "restart OnFailure",
		}, ""},
		"no trainer":      {trainCase{policy: "numNodes: 2, torch: {}"}, job.Replica{Type: "node"}, []string{"PET_NNODES=2"}, ""},
		"a process a CPU": {trainCase{policy: "torch: {}", spec: "trainer: {resourcesPerNode: {requests: {cpu: 2500m}, limits: {cpu: 8}}}"}, job.Replica{Type: "node"}, []string{"PET_NPROC_PER_NODE=3"}, ""},
		"a process for each slice": {
			trainCase{policy: "torch: {}", spec: "trainer: {resourcesPerNode: {limits: {cpu: 8, nvidia.com/mig-1g.10gb: 2}}}"}, job.Replica{Type: "node"}, []string{"PET_NPROC_PER_NODE=2"}, "",
		},
		"the runtime's GPUs beside the job's CPUs": {
			trainCase{policy: "torch: {}", groups: group("node", "", "", "containers: [{name: node, image: i, resources: {limits: {amd.com/gpu: 2}}}]"), spec: "trainer: {resourcesPerNode: {limits: {cpu: 8}}}"},
			job.Replica{Type: "node"}, []string{"PET_NPROC_PER_NODE=auto"}, "",
		},
		"an older runtime's processes": {trainCase{policy: "torch: {numProcPerNode: 5}"}, job.Replica{Type: "node"}, []string{"PET_NPROC_PER_NODE=5"}, ""},
		"an older job's processes":     {trainCase{policy: "torch: {numProcPerNode: 5}", spec: `trainer: {numProcPerNode: "6"}`}, job.Replica{Type: "node"}, []string{"PET_NPROC_PER_NODE=6"}, ""},
		"envInjection": {
			trainCase{policy: "torch: {envInjection: {targets: [{jobName: node, containerNames: [probe]}]}}", groups: group("node", "", "", "initContainers: [{name: probe, image: i}], containers: [{name: side, image: i}, {name: node, image: i}]")},
			job.Replica{Type: "node"}, []string{"probe PET_MASTER_ADDR=t-node-0-0.t", "node PET_NNODES=1"}, "side PET_",
		},
		"jax":     {trainCase{policy: "jax: {}", spec: "trainer: {numNodes: 2}"}, job.Replica{Type: "node", Index: 1}, []string{"JAX_NUM_PROCESSES=2", "JAX_PROCESS_ID=1", "JAX_COORDINATOR_ADDRESS=t-node-0-0.t:29500"}, "PET_"},
		"xgboost": {trainCase{policy: "xgboost: {}", spec: "trainer: {numNodes: 2, " + gpus + "}"}, job.Replica{Type: "node", Index: 1}, []string{"DMLC_NUM_WORKER=8", "DMLC_TASK_ID=1", "DMLC_TRACKER_URI=t-node-0-0.t", "DMLC_TRACKER_PORT=29500"}, ""},
		"none":    {trainCase{spec: "trainer: {numNodes: 2, env: [{name: A, value: b}]}"}, job.Replica{Type: "node", Index: 1}, []string{"A=b"}, "PET_"},
		"mpi launcher": {
			trainCase{policy: "mpi: {runLauncherAsNode: true}", groups: mpiGroups, spec: "trainer: {command: [mpirun], " + gpus + "}"},
			job.Replica{Type: "launcher"}, []string{"[mpirun]", "OMPI_MCA_orte_set_default_slots=4", "OMPI_MCA_orte_default_hostfile=/etc/mpi/hostfile", "t-mpi-ssh-auth", "t-mpi-hostfile"}, "",
		},
		"mpi node": {trainCase{policy: "mpi: {runLauncherAsNode: true}", groups: mpiGroups, spec: "trainer: {command: [mpirun], env: [{name: A, value: b}]}"}, job.Replica{Type: "node"}, []string{"sshd", "A=b"}, "mpirun"},
		"initializer": {
			trainCase{policy: "torch: {}", groups: group("dataset-initializer", "", "", "containers: [{name: dataset-initializer, image: i, env: [{name: STORAGE_URI, value: old}]}]") + group("node", "", "", ""), spec: "initializer: {dataset: {storageUri: 'hf://a/b', secretRef: {name: token}}}"},
			job.Replica{Type: "dataset-initializer"}, []string{"STORAGE_URI=hf://a/b", "token"}, "=old",
		},
		"tune on one device": {trainCase{policy: "torch: {}", groups: tuned, spec: "trainer: {command: [tune, run], args: [model.quantize_base=True]}"}, job.Replica{Type: "node"},
			[]string{"[tune run lora_finetune_single_device --config llama3_2/1B_qlora_single_device output_dir=/out]"}, "PET_MASTER"},
		"tune on several": {trainCase{policy: "torch: {}", groups: tuned, spec: "trainer: {command: [tune, run], " + gpus + "}"}, job.Replica{Type: "node"},
			[]string{"[tune run --rdzv_endpoint=$(TRAINYARD_RENDEZVOUS) full_finetune_distributed --config llama3_2/1B_full output_dir=/out]", "TRAINYARD_RENDEZVOUS=t-node-0-0.t:29500"}, ""},
		"a patch merges, and replaces a volume whole": {
			trainCase{groups: group("node", "", "", "volumes: [{name: v, emptyDir: {}}], containers: [{name: node, image: i, env: [{name: A, value: a}]}]"),
				spec: patchOf("node", "{metadata: {labels: {team: x}}, spec: {volumes: [{name: v, hostPath: {path: /new}}], containers: [{name: node, env: [{name: B, value: b}]}]}}")},
			job.Replica{Type: "node"}, []string{"A=a", "B=b", "team:x", "- hostPath:\n    path: /new\n  name: v"}, "emptyDir: {}",
		},
		"Trainer 2.0's patch": {trainCase{spec: "podSpecOverrides: [{targetJobs: [{name: node}], serviceAccountName: old}]"}, job.Replica{Type: "node"}, []string{"serviceAccountName: old"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := c.pod(t, c.of, trainCluster)
			spec, _ := yaml.Marshal(pod.Spec)
			text := fmt.Sprintf("pod %s %s.%s restart %s %v\n%s", pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.RestartPolicy, pod.Labels, spec)
			for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				text += fmt.Sprintln(container.Command)
				for _, variable := range container.Env {
					text += fmt.Sprintf("%s %s=%s\n", container.Name, variable.Name, variable.Value)
				}
			}
			for _, part := range c.want {
				if !strings.Contains(text, part) {
					t.Errorf("%q is not in:\n%s", part, text)
				}
			}
			if c.without != "" && strings.Contains(text, c.without) {
				t.Errorf("%q is in:\n%s", c.without, text)
			}
		})
	}
}

func TestTrainJobHostFile(t *testing.T) {
	j := trainCase{policy: "mpi: {runLauncherAsNode: true}", groups: mpiGroups, spec: "trainer: {numNodes: 2, numProcPerNode: 3}"}.convert(t)
	attachments, err := j.Attach(trainCluster, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := attachments[0].Object.(*corev1.ConfigMap).Data["hostfile"]; got != "t-launcher-0-0 slots=3\nt-node-0-0.t slots=3\n" {
		t.Errorf("the host file is %q", got)
	}
}

func TestTrainJobRules(t *testing.T) {
	two := group("a", "", "", "") + group("node", "", "", "")
	for want, c := range map[string]trainCase{
		"node×1 OnFailure []; limit 6 together false; all [node]":                                          {},
		"node×1 ExitCode []; limit 2 together false; all [node]":                                           {groups: group("node", "", "backoffLimit: 2", "restartPolicy: Never, containers: [{name: node, image: i}]")},
		"node×1 Never []; limit 0 together false; all [node]":                                              {groups: group("node", "", "backoffLimit: 0", "")},
		"node×1 ExitCode []; limit 3 together true; all [node]":                                            {groups: group("node", "", "backoffLimit: 0", ""), set: "failurePolicy: {maxRestarts: 3}"},
		"a×1 OnFailure []; node×1 OnFailure [{a false}]; limit 6 together false; any [a node]":             {groups: two, set: "startupPolicy: {startupPolicyOrder: InOrder}, successPolicy: {operator: Any}"},
		"a×3 OnFailure []; node×1 OnFailure [{a true}]; limit 6 together false; all [node]":                {groups: group("a", "", "parallelism: 3", "") + group("node", "dependsOn: [{name: a, status: Complete}]", "", ""), set: "successPolicy: {operator: All, targetReplicatedJobs: [node]}"},
		"node×2 OnFailure []; launcher×1 OnFailure [{node false}]; limit 6 together false; all [launcher]": {policy: "mpi: {runLauncherAsNode: true}", groups: mpiGroups, spec: "trainer: {numNodes: 3}"},
		"node×3 OnFailure []; launcher×1 OnFailure [{node false}]; limit 6 together false; all [launcher]": {policy: "numNodes: 3, mpi: {}", groups: mpiGroups},
	} {
		j := c.convert(t)
		if len(j.Errors) > 0 {
			t.Fatal(j.Errors)
		}
		got, goals := "", []kubeflowv1.ReplicaType{}
		for _, role := range j.Roles {
			got += fmt.Sprintf("%s×%d %s %v; ", role.Type, role.Replicas, role.Restart, role.After)
		}
		for _, goal := range j.Goals {
			goals = append(goals, goal.Type)
		}
		got += fmt.Sprintf("limit %d together %t; %s %v", *j.Policy.BackoffLimit, j.Policy.RestartGroup, map[bool]string{true: "any", false: "all"}[j.AnyGoal], goals)
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTrainJobSucceedsWithAnyTarget(t *testing.T) {
	for operator, want := range map[string]bool{"Any": true, "All": false} {
		j := trainCase{groups: group("a", "", "", "") + group("node", "", "", ""), set: "successPolicy: {operator: " + operator + "}"}.convert(t)
		done := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "t-node-0-0"}, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}
		if plan := job.Decide(j, job.Facts{Now: time.Now(), Pods: []*corev1.Pod{done}, Network: trainCluster}); job.Finished(&plan.Status) != want {
			t.Errorf("with %s: %v", operator, plan.Status.Conditions)
		}
	}
}

func TestAStepWhosePodIsGoneDoesNotRunAgain(t *testing.T) {
	after := func(name string) string { return "dependsOn: [{name: " + name + ", status: Complete}]" }
	j := trainCase{groups: group("a", "", "", "") + group("b", after("a"), "", "") + group("node", after("b"), "", "")}.convert(t)
	for phase, want := range map[corev1.PodPhase]string{"": "[a-0] false", corev1.PodRunning: "[] false", corev1.PodSucceeded: "[] true"} {
		facts := job.Facts{Now: time.Now(), Network: trainCluster}
		if phase != "" {
			facts.Pods = []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "t-node-0-0"}, Status: corev1.PodStatus{Phase: phase}}}
		}
		if plan := job.Decide(j, facts); fmt.Sprint(plan.CreatePods, job.Finished(&plan.Status)) != want {
			t.Errorf("with a node that is %q: it makes %v and has %v, want %s", phase, plan.CreatePods, plan.Status.Conditions, want)
		}
	}
}

func TestTrainJobNamesWhatItDoesNotDo(t *testing.T) {
	const set, first = "runtime.spec.template.spec.", "runtime.spec.template.spec.replicatedJobs[0]."
	inJob := func(text string) trainCase { return trainCase{groups: group("node", "", text, "")} }
	for want, c := range map[string]trainCase{
		"error runtime.spec.mlPolicy.flux":                        {policy: "flux: {}"},
		"error runtime.spec.mlPolicy:":                            {policy: "jax: {}, torch: {}"},
		"error runtime.spec.mlPolicy.mpi:":                        {policy: "mpi: {}"},
		"error runtime.spec.mlPolicy.jax:":                        {policy: "jax: {}", groups: group("a", "", "", "")},
		"error runtime.spec.mlPolicy.torch.elasticPolicy":         {policy: "torch: {elasticPolicy: {}}"},
		"envInjection.targets[0].containerNames[0]":               {policy: "torch: {envInjection: {targets: [{jobName: node, containerNames: [x]}]}}"},
		"error runtime.spec.podGroupPolicy":                       {runtime: "podGroupPolicy: {volcano: {}, coscheduling: {}}"},
		"error " + set + "failurePolicy.rules":                    {set: "failurePolicy: {rules: [{name: r, action: FailJobSet}]}"},
		"error " + set + "failurePolicy.restartStrategy":          {set: "failurePolicy: {restartStrategy: InPlaceRestart}"},
		"error " + set + "network.subdomain":                      {set: "network: {subdomain: s}"},
		"error " + set + "successPolicy.targetReplicatedJobs[0]":  {set: "successPolicy: {operator: All, targetReplicatedJobs: [x]}"},
		"error " + first + "replicas":                             {groups: group("node", "replicas: 2", "", "")},
		"error " + first + "dependsOn[0].name":                    {groups: group("node", "dependsOn: [{name: node, status: Ready}]", "", "")},
		"error " + first + "template.spec.podFailurePolicy":       inJob("podFailurePolicy: {rules: []}"),
		"error " + first + "template.spec.backoffLimitPerIndex":   inJob("backoffLimitPerIndex: 0"),
		"error " + first + "template.spec.completionMode":         inJob("completionMode: NonIndexed"),
		"error " + first + "template.spec.template.spec.contain":  {groups: group("node", "", "", "containers: []")},
		"warning " + first + "template.spec.completions":          inJob("completions: 4, completionMode: Indexed"),
		"warning " + first + "template.spec.backoffLimit":         {groups: group("a", "", "backoffLimit: 1", "") + group("node", "", "", "")},
		"error spec.annotations[alpha.jobset.sigs.k8s.io/exclusi": {spec: "annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}"},
		"warning spec.labels[a]":                                  {spec: "labels: {a: b}"},
		"error spec.trainer.env[0].name":                          {policy: "torch: {}", spec: "trainer: {env: [{name: PET_NNODES}]}"},
		"warning spec.trainer.numProcPerNode":                     {policy: "jax: {}", spec: "trainer: {numProcPerNode: 2}"},
		"error spec.trainer.numProcPerNode":                       {policy: "torch: {}", spec: "trainer: {numProcPerNode: many}"},
		"error spec.trainer.numNodes":                             {spec: "trainer: {numNodes: 0}"},
		"error spec.trainer.args[0]":                              {policy: "torch: {}", spec: "trainer: {command: [tune, run], args: [output_dir=/x]}"},
		"error spec.initializer.model":                            {spec: "initializer: {model: {}}"},
		"replicatedJobs[0].name: Invalid value: \"nodes\"":        {spec: patchOf("nodes", "{}")},
		"a patch cannot add one":                                  {spec: patchOf("node", "{spec: {containers: [{name: x}]}}")},
		"error spec.podSpecOverrides[0].targetJobs[0].name":       {spec: "podSpecOverrides: [{}]"},
		"error spec: Invalid value: cannot be read":               {spec: "podSpecOverrides: text"},
	} {
		j, got := c.convert(t), ""
		for _, err := range j.Errors {
			got += "error " + err.Error()
		}
		for _, warning := range j.Warnings {
			got += "warning " + warning.Error()
		}
		if !strings.Contains(got, want) || len(j.Errors)+len(j.Warnings) != 1 {
			t.Errorf("want only %q, got %q", want, got)
		}
	}
}

func TestAnotherControllersTrainJobIsNotRunAgain(t *testing.T) {
	for status, want := range map[string]string{
		`{}`: "false []",
		`{conditions: [{type: Suspended, status: "True"}], jobsStatus: [{name: a, succeeded: 1}]}`: "false []",
		`{jobsStatus: [{name: node, active: 1}]}`:                                                  "true [Running]",
		`{conditions: [{type: Complete, status: "True"}]}`:                                         "true [Succeeded]",
		`{conditions: [{type: Failed, status: "True"}]}`:                                           "true [Failed]",
		`{jobsStatus: [{name: node, active: 1}], progress: {}}`:                                    "false []",
	} {
		object := trainObject(t, "{kind: TrainJob, status: "+status+"}")
		var conditions []kubeflowv1.JobConditionType
		for _, condition := range TrainJob.Convert(object).Status.Conditions {
			conditions = append(conditions, condition.Type)
		}
		if got := fmt.Sprint(RanElsewhere(object), conditions); got != want {
			t.Errorf("%s: got %s, want %s", status, got, want)
		}
	}
}

func TestAFunctionDoesNotOverwriteItsSource(t *testing.T) {
	script := "\nread -r SCRIPT << EOM\nthe function\nEOM\nprintf \"%s\" \"$SCRIPT\" > \"train.py\"\ncat \"train.py\""
	c := trainCase{spec: fmt.Sprintf("trainer: {command: [sh, -c, %q]}", script)}
	if got := c.pod(t, job.Replica{Type: "node"}, trainCluster).Spec.Containers[0].Command[2]; got != script {
		t.Errorf("on a cluster the script became %q", got)
	}
	words := c.pod(t, job.Replica{Type: "node"}, job.Loopback{Port: func(types.UID, string) (int32, error) { return 1, nil }}).Spec.Containers[0].Command
	command := exec.Command(words[0], words[1:]...)
	command.Dir = t.TempDir()
	if output, err := command.CombinedOutput(); err != nil || string(output) != "the function" {
		t.Errorf("%v: %s", err, output)
	}
	if _, err := os.Stat(filepath.Join(command.Dir, "train.py")); err == nil {
		t.Error("train.py was written to the working folder")
	}
}

func TestATrainJobWarnsOfAnnotationsOnSuccess(t *testing.T) {
	object := &unstructured.Unstructured{}
	object.SetAnnotations(map[string]string{"trainyard.dev/wait-for-all": "true"})
	if j, _ := ConvertTrainJob(object, nil); !strings.Contains(fmt.Sprint(j.Warnings), "successPolicy") {
		t.Errorf("the warnings are %v", j.Warnings)
	}
}

func annotatedTrainJob(t *testing.T, annotation, groups string) *job.Job {
	t.Helper()
	j, _ := ConvertTrainJob(
		trainObject(t, "{kind: TrainJob, metadata: {name: t, namespace: ns, annotations: {"+annotation+"}}, spec: {runtimeRef: {name: r}, trainer: {numNodes: 2}}}"),
		trainObject(t, "{kind: R, spec: {template: {spec: {replicatedJobs: ["+groups+"]}}}}"))
	if len(j.Errors) > 0 {
		t.Fatal(j.Errors)
	}
	return j
}

func TestATrainJobThatRestartsAsAGroupGetsNewPods(t *testing.T) {
	j := annotatedTrainJob(t, `trainyard.dev/restart-group: "true"`, group("node", "", "", ""))
	if got := j.Role("node").PodRestartPolicy(); got != corev1.RestartPolicyNever {
		t.Errorf("its pods have restartPolicy %s, so a container restarts alone", got)
	}
}

func TestAnInitializerGetsNoCollectorButAnAwaitedTrainerDoes(t *testing.T) {
	j := annotatedTrainJob(t, `trainyard.dev/trial: '{"name": "t", "experiment": "e", "file": "/m/log"}'`, group("dataset-initializer", "", "", "")+
		group("node", "dependsOn: [{name: dataset-initializer, status: Complete}]", "", "containers: [{name: node, image: i, command: [c]}]")+
		group("export", "dependsOn: [{name: node, status: Complete}]", "", "containers: [{name: node, image: i, command: [c]}]"))
	for role, want := range map[kubeflowv1.ReplicaType]bool{"dataset-initializer": false, "node": true} {
		pod, err := j.NewPod(job.Replica{Type: role}, 0, job.ClusterDNS{AgentImage: "agent"})
		if err != nil {
			t.Fatal(err)
		} else if command := pod.Spec.Containers[0].Command; slices.Contains(command, "--file=/m/log") != want || pod.Labels[katibv1.TrialLabel] != "t" {
			t.Errorf("%s runs %q, and has %v", role, command, pod.Labels)
		}
	}
}
