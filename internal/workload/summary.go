package workload

import (
	"cmp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	plainjob "github.com/trainyard-ml/trainyard/internal/plain"
	"github.com/trainyard-ml/trainyard/internal/tune"
)

// State is where a job stands.
type State string

// The states.
const (
	Queued     State = "Queued"
	Starting   State = "Starting"
	Running    State = "Running"
	Restarting State = "Restarting"
	Suspended  State = "Suspended"
	Succeeded  State = "Succeeded"
	Failed     State = "Failed"
)

// States lists them all.
var States = []State{Queued, Starting, Running, Restarting, Suspended, Succeeded, Failed}

// Final reports whether a job never leaves this state.
func (s State) Final() bool { return s == Succeeded || s == Failed }

// unattendedAfter is how long a controller may take to notice a job.
const unattendedAfter = 15 * time.Second

// NoController is the reason of work that no controller has noticed in time.
const NoController = "NoController"

// Summary is a job as the commands show it. Its JSON form is a promise.
type Summary struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	State     State  `json:"state"`
	// Reason and Message say why the job failed, restarts or waits.
	Reason     string       `json:"reason"`
	Message    string       `json:"message"`
	Attempt    int          `json:"attempt"`
	CreatedAt  metav1.Time  `json:"createdAt"`
	StartedAt  *metav1.Time `json:"startedAt"`
	FinishedAt *metav1.Time `json:"finishedAt"`
	Replicas   []Replica    `json:"replicas"`
	// Origin is nil unless run made the job.
	Origin *trainyard.Origin `json:"origin"`
	// StepCounts is set for a pipeline's run.
	StepCounts *v1alpha1.StepCounts `json:"stepCounts,omitempty"`
	// Experiment names the search that a job is a trial of.
	Experiment string `json:"experiment,omitempty"`
	// TrialCounts is set for a search, and Best once one of its trials has ended with a value.
	TrialCounts *TrialCounts `json:"trialCounts,omitempty"`
	Best        *tune.Result `json:"best,omitempty"`
}

// Replica is one pod of a job.
type Replica struct {
	Name string `json:"name"`
	Pod  string `json:"pod"`
	// State is the pod's phase, or Terminating, or Stopped for one that outlived its job.
	State    string `json:"state"`
	Node     string `json:"node"`
	Restarts int    `json:"restarts"`
	Message  string `json:"message"`
}

// Summarize says where a job stands.
func (w Workload) Summarize(pods []*corev1.Pod, now time.Time) Summary {
	s := Summary{Name: w.GetName(), Namespace: w.GetNamespace(), Kind: w.GetKind(), CreatedAt: w.GetCreationTimestamp(), Replicas: []Replica{}, Origin: w.Origin()}
	if w.IsTrial() {
		s.Experiment = w.GetLabels()[katibv1.ExperimentLabel]
	}
	pods = slices.Clone(pods)
	SortPods(pods)
	for _, pod := range pods {
		s.Replicas = append(s.Replicas, summarizePod(pod))
	}
	if w.IsRun() {
		s.readRun(w.Run(), now)
		return s
	} else if w.IsExperiment() {
		s.readExperiment(w.Experiment(), now)
		return s
	}
	if w.isPlain() {
		s.readPlain(w.plain(), pods)
	} else {
		s.readKubeflow(w.neutral(), now)
	}
	if s.State == Starting || s.State == Running {
		s.readPods(pods)
	}
	return s
}

// Running counts the replicas that run. One whose container keeps crashing does not, although its phase says so.
func (s Summary) Running() (count int) {
	for _, replica := range s.Replicas {
		if replica.State == string(corev1.PodRunning) && replica.Message == "" {
			count++
		}
	}
	return count
}

// State says where a job stands by its own status, without looking at its pods.
func (w Workload) State() State { return w.Summarize(nil, time.Now()).State }

func summarizePod(pod *corev1.Pod) Replica {
	replica := Replica{Name: naming.ReplicaName(pod), Pod: pod.Name, State: string(pod.Status.Phase), Node: pod.Spec.NodeName, Restarts: job.Restarts(pod)}
	switch obstacle := job.ObstacleOf(pod); {
	case pod.DeletionTimestamp != nil:
		replica.State = "Terminating"
	case wasStopped(pod):
		replica.State = "Stopped"
	case pod.Status.Phase == corev1.PodFailed || crashing(pod):
		replica.Message = job.Failure(pod)
	case obstacle != nil:
		replica.Message = obstacle.Message
	}
	return replica
}

func wasStopped(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == job.StopDeadline
}

// crashing reports whether a container has failed and waits to be restarted.
func crashing(pod *corev1.Pod) bool {
	if job.Ended(pod) || pod.DeletionTimestamp != nil || pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
		return false
	}
	return slices.ContainsFunc(job.ContainerStatuses(pod), func(status corev1.ContainerStatus) bool {
		state := status.State
		return state.Waiting != nil && state.Waiting.Reason == "CrashLoopBackOff" || state.Terminated != nil && state.Terminated.ExitCode != 0
	})
}

func (s *Summary) set(state State, reason, message string) {
	s.State, s.Reason, s.Message = state, reason, message
}

func (s *Summary) readKubeflow(j *job.Job, now time.Time) {
	s.Attempt, s.StartedAt, s.FinishedAt = job.ReadLedger(j).Attempt, j.Status.StartTime, j.Status.CompletionTime
	is := func(conditionType kubeflowv1.JobConditionType) *kubeflowv1.JobCondition {
		return job.Condition(&j.Status, conditionType)
	}
	switch failed, restarting := is(kubeflowv1.JobFailed), is(kubeflowv1.JobRestarting); {
	case failed != nil:
		s.set(Failed, failed.Reason, strings.TrimPrefix(failed.Message, j.Kind+" "+j.Name+" failed: "))
	case is(kubeflowv1.JobSucceeded) != nil:
		s.State = Succeeded
	case j.Policy.Suspended:
		s.State = Suspended
	case restarting != nil:
		s.set(Restarting, restarting.Reason, restarting.Message)
	case is(kubeflowv1.JobRunning) != nil:
		s.State = Running
	case len(j.Status.Conditions) == 0 && now.Sub(s.CreatedAt.Time) > unattendedAfter:
		s.set(Starting, NoController, "no controller has taken the job up; check that Trainyard is installed, and that managedBy names no other")
	default:
		s.State = Starting
	}
	if blocked := is(kubeflowv1.JobBlocked); blocked != nil && !s.State.Final() {
		if s.set(s.State, blocked.Reason, blocked.Message); blocked.Reason == job.QueuedReason && s.State != Suspended {
			s.State = Queued
			if earlier := is(kubeflowv1.JobRestarting); earlier != nil && !strings.Contains(earlier.Message, s.Message) {
				s.Message += ". " + earlier.Message
			}
		}
	}
}

func (s *Summary) readPlain(plain *batchv1.Job, pods []*corev1.Pod) {
	s.Attempt, s.StartedAt = int(plain.Status.Failed), plain.Status.StartTime
	var firstFailure, unreplaced *corev1.Pod
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodFailed && pod.DeletionTimestamp == nil {
			firstFailure = cmp.Or(firstFailure, pod)
			if !slices.ContainsFunc(pods, func(other *corev1.Pod) bool { return replaces(other, pod) }) {
				unreplaced = pod
			}
		}
	}
	for _, condition := range plain.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			s.State, s.FinishedAt = Succeeded, &condition.LastTransitionTime
			return
		case condition.Type == batchv1.JobFailed:
			if s.set(Failed, condition.Reason, condition.Message); condition.Reason == batchv1.JobReasonDeadlineExceeded && plainjob.ReadLedger(plain).Why != "" {
				s.set(Failed, "Stalled", plainjob.ReadLedger(plain).Why)
			}
			if s.Attempt, s.FinishedAt = max(s.Attempt-1, 0), &condition.LastTransitionTime; firstFailure != nil {
				s.Message += "; " + job.Failure(firstFailure)
			}
			return
		}
	}
	// The Job's own counts lag its pods by a second.
	ran := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
	})
	ledger, stopped := plainjob.Standing(plain, time.Now())
	switch suspended := ptr.Deref(plain.Spec.Suspend, false); {
	case suspended && (stopped || !plainjob.Managed(plain)):
		s.State = Suspended
	case suspended && ledger.Restarting:
		s.set(Restarting, "JobRestarting", ledger.Why)
	case suspended && ledger.Why != "":
		s.set(Queued, job.QueuedReason, ledger.Why)
	case suspended && plain.Annotations[trainyard.Ledger] == "" && time.Since(s.CreatedAt.Time) > unattendedAfter:
		s.set(Starting, NoController, "no controller has taken the job up; check that Trainyard is installed, or remove its label "+trainyard.Queue+" and resume it")
	case suspended:
		s.State = Starting
	case ran || len(pods) == 0 && ptr.Deref(plain.Status.Ready, 0) > 0:
		s.State = Running
	case unreplaced != nil && plain.Status.Failed > 0 && plain.Status.Failed <= ptr.Deref(plain.Spec.BackoffLimit, 0):
		s.set(Restarting, "PodFailed", job.Failure(unreplaced))
	case slices.ContainsFunc(pods, job.Ended):
		s.State = Running
	default:
		s.State = Starting
	}
}

// replaces reports whether a pod of a plain Job came after another, for the same index.
func replaces(later, earlier *corev1.Pod) bool {
	const index = batchv1.JobCompletionIndexAnnotation
	return later.CreationTimestamp.After(earlier.CreationTimestamp.Time) && later.Annotations[index] == earlier.Annotations[index]
}

// readPods adds what only the pods show.
func (s *Summary) readPods(pods []*corev1.Pod) {
	if i := slices.IndexFunc(pods, crashing); i >= 0 {
		s.set(Restarting, "CrashLoopBackOff", job.Failure(pods[i]))
		return
	}
	for _, pod := range pods {
		if obstacle := job.ObstacleOf(pod); obstacle != nil && s.Reason == "" && pod.DeletionTimestamp == nil {
			s.set(s.State, obstacle.Reason, obstacle.Message)
		}
	}
	if s.State == Starting && (s.Reason == corev1.PodReasonUnschedulable || strings.Contains(s.Message, "exceeded quota")) {
		s.State = Queued
	}
}

// RetriesForever reports whether nothing limits the job's restarts.
func (w Workload) RetriesForever() bool {
	// A TrainJob has a limit from its runtime.
	return !w.isPlain() && w.isJob() && w.GroupVersionKind() != framework.TrainJob.GroupVersionKind && w.neutral().Policy.BackoffLimit == nil
}

// CleanPolicy is the job's cleanPodPolicy, if it has one.
func (w Workload) CleanPolicy() kubeflowv1.CleanPodPolicy {
	if w.isPlain() || !w.isJob() {
		return ""
	}
	return w.neutral().Policy.Clean
}
