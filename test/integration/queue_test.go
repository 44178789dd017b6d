package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// pool is one test's namespace and nodes, on a cluster with the real scheduler. The test plays the kubelets.
type pool struct {
	*cluster
	name string
}

func (p pool) addNode(name string, gpus int) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.name + "-" + name, Labels: map[string]string{"pool": p.name}}}
	node.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(int64(gpus), resource.DecimalSI), "cpu": resource.MustParse("8"), "pods": resource.MustParse("20")}
	check(p.t, p.api.Create(p.t.Context(), node))
	p.patch(node, "spec: {taints: null}") // no controller here lifts that of a new node
}

// loseNode does to the node named "lost" what Kubernetes would.
func (p pool) loseNode() {
	p.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.name + "-lost"}},
		"spec: {taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}, {key: node.kubernetes.io/unreachable, effect: NoExecute}]}")
}

func (p pool) template(container, limits string) string {
	return fmt.Sprintf("template: {spec: {nodeSelector: {pool: %s}, containers: [{name: %s, image: i, command: [c], resources: {limits: {%s}}}]}}", p.name, container, limits)
}

// submit makes a PyTorchJob of workers with so many GPUs each.
func (p pool) submit(name string, workers, gpus int, annotations ...string) {
	p.create(fmt.Sprintf("{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: %s, annotations: {%s}}, spec: {pytorchReplicaSpecs: {Worker: {replicas: %d, %s}}}}",
		name, strings.Join(annotations, ", "), workers, p.template("pytorch", fmt.Sprint("nvidia.com/gpu: ", gpus))))
}

// awaitPlaces waits until the pods are just these, each as NAME@NODE. It lets deleted pods go, as their kubelets would.
func (p pool) awaitPlaces(want ...string) {
	p.t.Helper()
	await(p.t, fmt.Sprint(want), func() string {
		var places []string
		for _, pod := range p.reap(p.api) {
			places = append(places, pod.Name+"@"+strings.TrimPrefix(pod.Spec.NodeName, p.name+"-"))
		}
		return fmt.Sprint(places)
	})
}

func (p pool) reap(api client.Client) []corev1.Pod {
	var pods corev1.PodList
	check(p.t, api.List(p.t.Context(), &pods))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp != nil && !strings.HasSuffix(pod.Spec.NodeName, "lost") {
			_ = api.Delete(p.t.Context(), &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		}
	}
	return pods.Items
}

func TestTheQueueOnACluster(t *testing.T) {
	t.Parallel()
	plane := installedPlane(filepath.Join(scratch, "queue"))
	check(t, plane.StartScheduler(t.Context()))
	operator := &cluster{site: site{t: t}, config: plane.Config}
	operator.startOperator()
	run := func(name string, test func(pool)) {
		t.Run(name, func(t *testing.T) {
			p := pool{&cluster{site: site{t, newClient(plane.Config, name)}}, name}
			p.create("{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}")
			test(p)
		})
	}

	// Left to itself the scheduler would spread the first job, and the second could not start.
	run("packing", func(p pool) {
		p.addNode("1", 2)
		p.addNode("2", 2)
		p.submit("a", 2, 1)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1")
		p.submit("b", 1, 2)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1", "b-worker-0@2")
		p.submit("c", 3, 1)
		p.awaitCondition("c", "Blocked Queued: it is in the queue for 3 nvidia.com/gpu")
		operator.stopOperator()
		p.exit("b-worker-0", 0)
		operator.startOperator()
		p.awaitCondition("b", "Succeeded")
		p.submit("d", 1, 1)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1", "b-worker-0@2", "d-worker-0@2")
		p.exit("a-worker-0", 0)
		p.exit("a-worker-1", 0)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1", "b-worker-0@2", "c-worker-0@2", "c-worker-1@1", "c-worker-2@1", "d-worker-0@2")
	})

	run("why", explainWaitingJobs)

	run("sizes", func(p pool) {
		p.addNode("1", 0)
		p.addNode("2", 0)
		p.create(fmt.Sprintf("{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: t}, spec: {tfReplicaSpecs: {PS: {replicas: 2, %s}, Worker: {%s}}}}",
			p.template("tensorflow", "cpu: 1"), p.template("tensorflow", "cpu: 8")))
		p.awaitPlaces("t-ps-0@2", "t-ps-1@2", "t-worker-0@1")
		p.awaitPod("t-worker-0", func(pod *corev1.Pod) bool { return job.AttemptOf(pod) == 0 })
	})

	run("plain-unreachable", func(p pool) {
		p.addNode("lost", 2)
		p.create(`{apiVersion: batch/v1, kind: Job, metadata: {name: j, labels: {trainyard.dev/queue: "true"}}, spec: {suspend: true, parallelism: 2, backoffLimit: 0,
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, ` +
			strings.Replace(p.template("c", "nvidia.com/gpu: 1"), "nodeSelector", "restartPolicy: Never, nodeSelector", 1) + "}}")
		nodes := func() string {
			var names []string
			for _, pod := range p.reap(p.api) {
				names = append(names, strings.TrimPrefix(pod.Spec.NodeName, p.name+"-"))
			}
			return fmt.Sprint(names)
		}
		await(p.t, "[lost lost]", nodes)
		p.addNode("1", 2)
		p.loseNode()
		await(p.t, "[1 1]", nodes)
	})

	run("strangers", func(p pool) {
		p.addNode("1", 2)
		p.create("{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {cpu: 3}}]}}")
		await(p.t, "true", func() string {
			pod := parse("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}")
			return fmt.Sprint(p.api.Create(t.Context(), pod, client.DryRunAll) == nil && strings.Contains(fmt.Sprint(pod), "cpu:3"))
		})
		p.create("{apiVersion: v1, kind: Pod, metadata: {name: notebook}, spec: {nodeName: strangers-1, containers: [{name: c, image: i}]}}")
		p.submit("a", 2, 1)
		p.awaitCondition("a", "Blocked Queued: it needs 2 nvidia.com/gpu, 6 cpu, and pods outside the queue hold too much")
		p.exit("notebook", 0)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1", "notebook@1")
	})

	// With the quota full, the API server does not show what the LimitRange adds.
	run("full-quota", func(p pool) {
		p.addNode("1", 8)
		p.create("{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}")
		p.create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {requests.cpu: 3}}}")
		await(p.t, "exceeded quota", func() string {
			return fmt.Sprint(p.api.Create(t.Context(), parse("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i, resources: {requests: {cpu: 4}}}]}}"), client.DryRunAll))
		})
		p.submit("a", 3, 0)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1", "a-worker-2@1")
		for _, name := range []string{"b", "c"} {
			p.submit(name, 2, 0)
			p.awaitCondition(name, "Blocked Queued: it needs 2 cpu, and its namespace's quota")
		}
		check(p.t, p.api.Delete(t.Context(), parse("{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: a}}")))
		p.awaitPlaces("b-worker-0@1", "b-worker-1@1")
		p.awaitCondition("c", "Blocked Queued")
	})

	// While the survivor has its grace, the large job must not lose its place to the small one.
	run("survivors", func(p pool) {
		p.addNode("1", 2)
		p.submit("a", 2, 1, trainyard.SurvivorGrace+": 1h")
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1")
		p.submit("large", 2, 1)
		p.awaitCondition("large", "Blocked Queued")
		p.report("a-worker-0", "{phase: Running}")
		p.patch(parse("{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: a}}"), "spec: {runPolicy: {activeDeadlineSeconds: 0}}")
		p.awaitCondition("a", "Failed")
		p.exit("a-worker-1", 1)
		p.submit("small", 1, 1)
		p.awaitCondition("small", "Blocked Queued")
		p.exit("a-worker-0", 1)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1", "large-worker-0@1", "large-worker-1@1")
	})

	// Its second pod would have the scheduler preempt a job that has not agreed to that.
	run("elastic", func(p pool) {
		p.addNode("1", 2)
		p.create("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}")
		p.submit("firm", 1, 1)
		p.awaitPlaces("firm-worker-0@1")
		p.create("{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: e}, spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 2, " +
			strings.Replace(p.template("pytorch", "nvidia.com/gpu: 1"), "nodeSelector", "priorityClassName: high, nodeSelector", 1) + "}}}}")
		p.awaitCondition("e", "Blocked NoRoom: worker-1")
		p.awaitPlaces("e-worker-0@1", "firm-worker-0@1")
		p.exit("firm-worker-0", 0)
		p.awaitPlaces("e-worker-0@1", "e-worker-1@1", "firm-worker-0@1")
	})

	run("late-launcher", func(p pool) {
		p.addNode("1", 2)
		p.create(fmt.Sprintf("{apiVersion: kubeflow.org/v1, kind: MPIJob, metadata: {name: m}, spec: {mpiReplicaSpecs: {Launcher: {%s}, Worker: {replicas: 1, %[1]s}}}}", p.template("mpi", "nvidia.com/gpu: 1")))
		p.awaitPlaces("m-worker-0@1")
		p.submit("a", 1, 1)
		p.awaitCondition("a", "Blocked Queued")
		p.report("m-worker-0", "{phase: Running, conditions: [{type: Ready, status: 'True'}]}")
		p.awaitPlaces("m-launcher@1", "m-worker-0@1")
	})

	run("from-zero", func(p pool) {
		placeholders := func() string {
			var states []string
			for _, pod := range p.reap(newClient(plane.Config, deploy.Namespace)) {
				if obstacle := job.ObstacleOf(&pod); pod.Annotations[trainyard.Placeholder] == "from-zero/a" {
					states = append(states, fmt.Sprint(obstacle != nil, " ", pod.Spec.Containers[0].Resources.Requests.Name("nvidia.com/gpu", "")))
				}
			}
			slices.Sort(states)
			return fmt.Sprint(states)
		}
		p.submit("a", 2, 4)
		p.awaitCondition("a", "Blocked Queued: no node that is ready matches")
		// An autoscaler adds a node for each pod that cannot be scheduled.
		await(p.t, "[true 4 true 4]", placeholders)
		p.addNode("1", 4)
		await(p.t, "[false 4 true 4]", placeholders)
		// A pod that may not preempt gets the room all the same.
		p.create("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 0, preemptionPolicy: Never}")
		await(p.t, "<nil>", func() string {
			return fmt.Sprint(p.api.Create(t.Context(), parse(`{apiVersion: v1, kind: Pod, metadata: {name: polite}, spec: {priorityClassName: polite,
  nodeSelector: {pool: from-zero}, containers: [{name: c, image: i, resources: {limits: {nvidia.com/gpu: 1}}}]}}`)))
		})
		await(p.t, "from-zero-1", func() string { placeholders(); return p.awaitPod("polite", anyPod).Spec.NodeName })
		p.exit("polite", 0)
		await(p.t, "[false 4 true 4]", placeholders)
		p.awaitPlaces("polite@1")
		p.addNode("2", 4)
		await(p.t, "[]", placeholders)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@2", "polite@1")
	})

	run("false-start", func(p pool) {
		p.addNode("1", 2)
		p.submit("a", 2, 1, trainyard.StartTimeout+": 2s")
		p.awaitPlaces("a-worker-0@1", "a-worker-1@1")
		p.submit("b", 1, 2)
		p.awaitPlaces("b-worker-0@1")
		p.awaitCondition("a", "Restarting PyTorchJobRestarting: PyTorchJob a is back in the queue: it gave its room back after 2s")
	})

	run("unreachable", func(p pool) {
		p.addNode("1", 1)
		p.addNode("lost", 1)
		p.submit("a", 2, 1, trainyard.RestartGroup+": 'true'")
		p.awaitPlaces("a-worker-0@1", "a-worker-1@lost")
		p.run("a-worker-0", "a-worker-1")
		p.awaitCondition("a", "Running")
		p.loseNode()
		// With no room for the whole gang, no half of it holds a GPU.
		p.awaitPlaces()
		p.awaitCondition("a", "Blocked Queued: its nodes could not hold 2 nvidia.com/gpu")
		p.addNode("2", 1)
		p.awaitPlaces("a-worker-0@1", "a-worker-1@2")
	})
}

// widgetMachine has two of a device that only the test's namespace asks for.
func widgetMachine(t *testing.T) (m *machine, widget string) {
	m, widget = newMachine(t), "example.com/"+namespaceOf(t)
	m.run(0, "up")
	patch := client.RawPatch("application/merge-patch+json", fmt.Appendf(nil, `{"status":{"capacity":{%q:"2"},"allocatable":{%[1]q:"2"}}}`, widget))
	check(t, m.site().api.Status().Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "local"}}, patch))
	return m, widget
}

func plainJob(name, annotations, spec, podSpec, widget, script string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {%s}}, spec: {completionMode: Indexed, completions: 2, parallelism: 2, %s,
  template: {spec: {restartPolicy: Never, %s containers: [{name: c, image: i, command: [sh, -c, %q], resources: {limits: {%s: 1}}}]}}}}`, name, annotations, spec, podSpec, script, widget)
}

func (m *machine) awaitState(name, want string) {
	m.t.Helper()
	await(m.t, want, func() string { summary := m.get(name); return fmt.Sprint(summary.State, ": ", summary.Message) })
}

func TestPlainJobsQueueAndYield(t *testing.T) {
	m, widget := widgetMachine(t)
	m.site().create("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: plain-urgent}, value: 10}")
	submit := func(name, annotations, podSpec string) {
		script := "echo start >>" + name + ".log; trap 'echo term >>" + name + ".log; exit 1' TERM; " + untilFile(name+".done")
		m.run(0, "run", "-d", m.write(name+".yaml", plainJob(name, annotations, "backoffLimit: 0", podSpec, widget, script)))
	}
	submit("low", trainyard.Preemptible+": 'true'", "")
	await(t, "start\nstart\n", m.file("low.log"))
	submit("next", "", "")
	m.awaitState("next", "Queued: it is in the queue for 2 "+widget)
	await(t, fmt.Sprintf("%s/next 0", namespaceOf(t)), func() string { return strings.Join(strings.Fields(m.output("queue")), " ") })

	m.run(0, "stop", "next")
	m.awaitState("next", "Suspended")
	submit("urgent", "", "priorityClassName: plain-urgent,")
	await(t, "start\nstart\n", m.file("urgent.log"))
	expectIn(t, m.file("low.log")(), "term\nterm\n")
	m.awaitState("low", "Queued")
	m.run(0, "resume", "next")
	m.awaitState("next", "Queued")

	m.write("urgent.done", "")
	await(t, "term\nterm\nstart\nstart\n", m.file("low.log"))
	m.write("low.done", "")
	m.write("next.done", "")
	for _, name := range []string{"low", "next", "urgent"} {
		m.run(0, "wait", name)
	}
}

func TestAPlainJobThatCouldNeverFitTakesTurns(t *testing.T) {
	m, widget := widgetMachine(t)
	api := m.site().api
	manifest := strings.Replace(plainJob("many", "", "backoffLimit: 0", "", widget, untilFile("done")), "completionMode: Indexed, completions: 2, parallelism: 2", "completions: 3, parallelism: 3", 1)
	m.run(0, "run", "-d", m.write("job.yaml", manifest))
	parallelism := func() string {
		object := parse("{apiVersion: batch/v1, kind: Job}")
		check(t, api.Get(t.Context(), client.ObjectKey{Name: "many"}, object))
		return fmt.Sprint(object.Object["spec"])
	}
	await(t, "parallelism:2", parallelism)
	m.write("done", "")
	m.run(0, "wait", "many")
	await(t, "parallelism:3", parallelism)
}

func TestAStalledJobIsRestartedAndOneThatPrintsIsNot(t *testing.T) {
	m, widget := widgetMachine(t)
	const stall = trainyard.StallTimeout + ": 5s"
	// Its second attempt redraws one line for longer than the timeout.
	script := `echo begun; [ -e again.$RANK ] || { touch again.$RANK; exec sleep 600; }; for i in $(seq 45); do printf '\rstep'; sleep 0.2; done`
	m.run(0, "run", "-d", m.write("plain.yaml", plainJob("plain", stall, "backoffLimit: 1", "", widget, strings.ReplaceAll(script, "again", "plain"))))
	_, stderr := m.run(0, "run", m.write("job.yaml", strings.Replace(torchJob(1, "backoffLimit: 1", "Never", script), "{name: t}", "{name: t, annotations: {"+stall+"}}", 1)))
	expectIn(t, stderr, "is restarting (attempt 1): no replica has printed anything for 5s")
	m.run(0, "wait", "plain")
}
