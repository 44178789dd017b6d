package job_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// scene plays the API server and the nodes for one job. Between passes it keeps
// only what the API would, so every pass is also one after a restart.
type scene struct {
	t        failer
	object   *unstructured.Unstructured
	now      time.Time
	pods     map[string]*corev1.Pod
	services map[string]*corev1.Service
	held     *job.Obstacle
	turn     *job.Turn
	lost     map[string]*corev1.Taint
	heardAt  time.Time
	hurried  []string
	made     int
	deleted  bool
	wakeAt   time.Time
	events   []string
}

// newScene starts a job named t. In spec, POD stands for a template.
func newScene(t failer, kind, spec string, annotations ...string) *scene {
	t.Helper()
	container := map[string]string{"PyTorchJob": "pytorch", "TFJob": "tensorflow"}[kind]
	spec = strings.ReplaceAll(spec, "POD", fmt.Sprintf("template: {spec: {containers: [{name: %s, image: i}]}}", container))
	s := &scene{
		t: t, object: &unstructured.Unstructured{}, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		pods: map[string]*corev1.Pod{}, services: map[string]*corev1.Service{},
	}
	text := fmt.Sprintf("{apiVersion: kubeflow.org/v1, kind: %s, metadata: {name: t, namespace: ns, uid: u, annotations: {%s}}, spec: {%s}}",
		kind, strings.Join(annotations, ", "), spec)
	if err := yaml.Unmarshal([]byte(text), s.object); err != nil {
		t.Fatalf("%v", err)
	}
	return s
}

func torch(t failer, runPolicy, restart string, annotations ...string) *scene {
	t.Helper()
	return newScene(t, "PyTorchJob", fmt.Sprintf("runPolicy: {%s}, pytorchReplicaSpecs: {Master: {restartPolicy: %s, POD}, Worker: {replicas: 2, restartPolicy: %[2]s, POD}}",
		runPolicy, restart), annotations...).settle().runAll()
}

func (s *scene) job() *job.Job {
	return framework.KindOf(s.object.GroupVersionKind()).Convert(s.object)
}

func (s *scene) decide() job.Plan {
	facts := job.Facts{Now: s.now, Network: job.ClusterDNS{Domain: "cluster.local"}, Held: s.held, Turn: s.turn, Lost: s.lost, HeardAt: s.heardAt}
	for _, pod := range s.pods {
		facts.Pods = append(facts.Pods, pod.DeepCopy())
	}
	for _, service := range s.services {
		facts.Services = append(facts.Services, service)
	}
	plan := job.Decide(s.job(), facts)
	plan.Conclude(nil, s.now)
	return plan
}

// pass carries out one plan, and reports whether it did anything.
func (s *scene) pass() bool {
	plan, j, before := s.decide(), s.job(), s.object.DeepCopy()
	if plan.Idle || s.deleted {
		return false
	}
	s.object.SetAnnotations(labels.Merge(s.object.GetAnnotations(), labels.Set{trainyard.Ledger: plan.Ledger.String()}))
	for _, replica := range plan.CreatePods {
		pod, err := j.NewPod(replica, plan.Ledger.Attempt, job.ClusterDNS{Domain: "cluster.local"})
		if err != nil || s.pods[pod.Name] != nil {
			s.t.Fatalf("making %s, which may exist: %v", replica, err)
		}
		plan.Steer(replica, pod)
		s.made++
		pod.UID, pod.CreationTimestamp, pod.Status.Phase = types.UID(fmt.Sprint(s.made)), metav1.NewTime(s.now), corev1.PodPending
		s.pods[pod.Name] = pod
	}
	for _, service := range plan.CreateServices {
		s.services[service.Name] = service
	}
	for _, pod := range plan.Release {
		s.pods[pod.Name].Spec.SchedulingGates = nil
	}
	s.object.Object["status"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&plan.Status)
	for _, pod := range plan.Stop {
		s.pods[pod.Name].Spec.ActiveDeadlineSeconds = new(job.StopDeadline)
		s.pods[pod.Name].Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "DeadlineExceeded"}
	}
	for _, pod := range plan.Hurry {
		s.hurried = append(s.hurried, pod.Name)
	}
	for _, pod := range slices.Concat(plan.DeletePods, plan.Abandon) {
		delete(s.pods, pod.Name)
	}
	for _, service := range plan.DeleteServices {
		delete(s.services, service.Name)
	}
	for _, event := range plan.Events {
		s.events = append(s.events, event.Reason)
	}
	s.deleted, s.wakeAt = plan.DeleteJob, plan.WakeAt
	actions := len(plan.CreatePods) + len(plan.CreateServices) + len(plan.Release) + len(plan.Stop) + len(plan.DeletePods) + len(plan.Abandon) + len(plan.DeleteServices)
	return actions > 0 || fmt.Sprint(before.Object) != fmt.Sprint(s.object.Object)
}

func (s *scene) settle() *scene {
	s.t.Helper()
	for passes := 0; s.pass(); passes++ {
		if passes > 10 {
			s.t.Fatalf("the job never settles: %s", s.conditions())
		}
	}
	return s
}

// wait lets time pass, with a pass only when the job asked to be woken.
func (s *scene) wait(duration time.Duration) *scene {
	end := s.now.Add(duration)
	for !s.wakeAt.IsZero() && !s.wakeAt.After(end) && !s.deleted {
		s.now = s.wakeAt
		s.settle()
	}
	s.now = end
	return s
}

func (s *scene) set(value any, path ...string) *scene {
	if err := unstructured.SetNestedField(s.object.Object, value, path...); err != nil {
		s.t.Fatalf("%v", err)
	}
	return s.settle()
}

func (s *scene) pod(replica string) *corev1.Pod {
	s.t.Helper()
	if s.pods["t-"+replica] == nil {
		s.t.Fatalf("%s has no pod; there are %v", replica, s.podNames())
	}
	return s.pods["t-"+replica]
}

func (s *scene) report(replica string, phase corev1.PodPhase, main corev1.ContainerStatus) {
	pod := s.pod(replica)
	main.Name, pod.Spec.NodeName = s.job().Container, "node-of-"+replica
	pod.Status = corev1.PodStatus{Phase: phase, PodIP: "192.0.2.1", ContainerStatuses: []corev1.ContainerStatus{main}}
}

func (s *scene) run(replicas ...string) *scene {
	for _, replica := range replicas {
		s.report(replica, corev1.PodRunning, corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
	}
	return s.settle()
}

func (s *scene) runAll() *scene { return s.run(s.podNames()...) }

func (s *scene) exited(code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.NewTime(s.now)}}
}

// end ends a pod without the controller noticing yet.
func (s *scene) end(replica string, code int32) *scene {
	phase := corev1.PodFailed
	if code == 0 {
		phase = corev1.PodSucceeded
	}
	s.report(replica, phase, corev1.ContainerStatus{State: s.exited(code)})
	return s
}

func (s *scene) exit(replica string, code int32) *scene { return s.end(replica, code).settle() }

func (s *scene) restartInPlace(replica string) *scene {
	count := int32(job.Restarts(s.pod(replica))) + 1
	s.report(replica, corev1.PodRunning, corev1.ContainerStatus{RestartCount: count, LastTerminationState: s.exited(1)})
	return s.settle()
}

func (s *scene) podNames() []string {
	var names []string
	for name := range s.pods {
		names = append(names, strings.TrimPrefix(name, "t-"))
	}
	slices.Sort(names)
	return names
}

// conditions lists the conditions in order, with "!" before a false one.
func (s *scene) conditions() string {
	var names []string
	for _, condition := range s.job().Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			names = append(names, string(condition.Type))
		} else {
			names = append(names, "!"+string(condition.Type))
		}
	}
	return strings.Join(names, " ")
}

func (s *scene) expect(conditions string) *scene {
	s.t.Helper()
	if got := s.conditions(); got != conditions {
		s.t.Fatalf("conditions are %q, want %q", got, conditions)
	}
	if status := s.job().Status; job.Finished(&status) != (status.CompletionTime != nil) {
		s.t.Fatalf("completionTime is %v with conditions %q", status.CompletionTime, conditions)
	}
	return s
}

func (s *scene) expectPods(replicas ...string) *scene {
	s.t.Helper()
	if got := s.podNames(); !slices.Equal(got, replicas) {
		s.t.Fatalf("pods are %v, want %v", got, replicas)
	}
	return s
}

func (s *scene) expectMessage(conditionType kubeflowv1.JobConditionType, reason, part string) *scene {
	s.t.Helper()
	condition := job.Condition(&s.job().Status, conditionType)
	if condition == nil || condition.Reason != reason || !strings.Contains(condition.Message, part) {
		s.t.Fatalf("%s is %+v, want reason %s and %q", conditionType, condition, reason, part)
	}
	return s
}

func (s *scene) expectCounts(replicaType kubeflowv1.ReplicaType, active, succeeded, failed int32) *scene {
	s.t.Helper()
	if got := s.job().Status.ReplicaStatuses[replicaType]; got.Active != active || got.Succeeded != succeeded || got.Failed != failed {
		s.t.Fatalf("%s counts are %+v, want %d active, %d succeeded, %d failed", replicaType, got, active, succeeded, failed)
	}
	return s
}

const (
	isCreated   = "Created"
	isRunning   = "Created Running"
	isRetrying  = "Created Restarting"
	isSucceeded = "Created !Running Succeeded"
	isFailed    = "Created !Running Failed"
)

var allThree = []string{"master-0", "worker-0", "worker-1"}
