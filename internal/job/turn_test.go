package job_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

var (
	waiting  = job.Turn{Wait: "no room"}
	admitted = job.Turn{Admitted: true, Holds: true}
)

func queued(t *testing.T, spec string, annotations ...string) *scene {
	return newScene(t, "PyTorchJob", spec+"pytorchReplicaSpecs: {Master: {restartPolicy: Never, POD}, Worker: {replicas: 2, restartPolicy: Never, POD}}", annotations...).told(waiting)
}

func (s *scene) told(turn job.Turn) *scene {
	s.turn = &turn
	return s.settle()
}

// toldOnce is for what the queue takes back as soon as the job has acted on it.
func (s *scene) toldOnce(turn job.Turn) *scene {
	s.turn = &turn
	s.pass()
	return s.told(waiting)
}

func (s *scene) cannotPull(replica string) *scene {
	s.report(replica, corev1.PodPending, corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no such image"}}})
	return s.settle()
}

func (s *scene) expectAdmitted(want bool) *scene {
	s.t.Helper()
	if got := job.ReadLedger(s.object).Admitted(); got != want {
		s.t.Fatalf("admitted is %t with conditions %q", got, s.conditions())
	}
	return s
}

func TestWaitingTakesNoPodsAndNoneOfTheDeadline(t *testing.T) {
	s := queued(t, "runPolicy: {activeDeadlineSeconds: 60}, ").wait(time.Hour).expectPods().expectMessage(kubeflowv1.JobBlocked, job.QueuedReason, "no room")
	s.told(admitted).expectAttempt(0).runAll().expect(isRunning)
	// A queue that has just restarted has no opinion yet.
	s.told(job.Turn{}).expectAttempt(0).wait(time.Minute).expect(isFailed)
}

func TestPreemptionCostsNoRetry(t *testing.T) {
	s := queued(t, "runPolicy: {backoffLimit: 0}, ").told(admitted).runAll()
	slow := s.pod("master-0")
	s.toldOnce(job.Turn{Admitted: true, Preempted: true}).expectPods().expectMessage(kubeflowv1.JobRestarting, "PyTorchJobRestarting", "preempted")
	// A script that saves on SIGTERM and exits with 0 has not finished.
	slow.DeletionTimestamp, s.pods[slow.Name] = new(metav1.NewTime(s.now)), slow
	s.exit("master-0", 0).told(admitted).expectPods("master-0").expectAdmitted(false)
	delete(s.pods, slow.Name)
	s.settle().expectAttempt(1).runAll().expect(isRunning)
}

func TestAJobThatHasJustSucceededIsNotPreempted(t *testing.T) {
	queued(t, "").told(admitted).runAll().end("master-0", 0).told(job.Turn{Admitted: true, Preempted: true}).expect(isSucceeded)
}

func TestAResumedJobWaitsAgain(t *testing.T) {
	s := queued(t, "").told(admitted).runAll().set(true, "spec", "runPolicy", "suspend").expectAdmitted(false).told(waiting)
	s.set(false, "spec", "runPolicy", "suspend").expectPods().told(admitted).expectAttempt(1)
}

func TestAJobThatRanBeforeThereWasAQueueRunsOn(t *testing.T) {
	torch(t, "", "Never").told(waiting).expectAttempt(0).expect(isRunning).expectAdmitted(true)
}

func TestAGangThatCannotStartGivesItsRoomBack(t *testing.T) {
	s := queued(t, "runPolicy: {backoffLimit: 0}, ", trainyard.StartTimeout+": 5m").told(admitted).run("master-0").cannotPull("worker-1")
	s.wait(5*time.Minute - 1).expectAttempt(0).now = s.now.Add(1)
	s.toldOnce(admitted).expectPods().expectMessage(kubeflowv1.JobRestarting, "PyTorchJobRestarting", "no such image")
	if got := job.ReadLedger(s.object).NotBefore.Sub(s.now); got != 5*time.Minute {
		t.Errorf("it stays out for %s", got)
	}
}

func TestWhatIsNoFalseStart(t *testing.T) {
	for name, s := range map[string]*scene{
		"switched off":    queued(t, "", trainyard.StartTimeout+`: "0"`).told(admitted),
		"holding nothing": queued(t, "").told(job.Turn{Admitted: true}),
		"a spare worker":  queued(t, "runPolicy: {schedulingPolicy: {minAvailable: 2}}, ").told(admitted),
	} {
		t.Run(name, func(*testing.T) {
			s.run("master-0", "worker-0").cannotPull("worker-1").wait(24 * time.Hour).expectAttempt(0)
		})
	}

	s := queued(t, "").told(admitted).run("master-0", "worker-0")
	fetching := s.pod("worker-1")
	fetching.Spec.InitContainers = []corev1.Container{{Name: "fetch"}}
	fetching.Status.InitContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	s.settle().wait(time.Hour).expectAttempt(0)
	fetching.Status.InitContainerStatuses[0].State = s.exited(0)
	s.settle().expectAttempt(0)
}

func TestASparePodIsNeitherTimedNorStandsInForAnotherRole(t *testing.T) {
	const spec = "runPolicy: {schedulingPolicy: {minAvailable: 2}}, "
	s := queued(t, spec).told(admitted).run("master-0", "worker-0").cannotPull("worker-1").wait(time.Hour)
	delete(s.pods, "t-worker-0")
	s.settle().expectAttempt(0)

	s = queued(t, spec).told(admitted).run("worker-0", "worker-1").cannotPull("master-0")
	s.now = s.now.Add(time.Hour)
	s.toldOnce(admitted).expectAdmitted(false)
}

func TestAJobWithoutRoomWaitsAgainUnlessSomeOfItRuns(t *testing.T) {
	stranded := job.Turn{Admitted: true, Holds: true, Stranded: true}
	s := queued(t, "").told(admitted).toldOnce(stranded).expectPods().expectAdmitted(false)
	if first, second := job.ReadLedger(s.object), job.ReadLedger(s.told(admitted).toldOnce(stranded).object); !first.NotBefore.IsZero() || !second.NotBefore.After(s.now) {
		t.Errorf("it sits out until %s the first time, and until %s the second", first.NotBefore, second.NotBefore)
	}
	queued(t, "").told(admitted).run("master-0").told(stranded).expectAttempt(0)
}

func TestAPinThatTheSchedulerRefusesIsDropped(t *testing.T) {
	s := queued(t, "").told(job.Turn{Admitted: true, Nodes: map[job.Replica]string{{Type: kubeflowv1.ReplicaMaster}: "n1"}})
	if affinity := s.pod("master-0").Spec.Affinity.String(); !strings.Contains(affinity, "Key:metadata.name,Operator:In,Values:[n1]") {
		t.Fatalf("the affinity is %s", affinity)
	}
	s.pod("master-0").Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(s.now)}}
	if affinity := s.settle().wait(10 * time.Second).expectAttempt(0).pod("master-0").Spec.Affinity; affinity != nil {
		t.Errorf("the new pod's affinity is %s", affinity)
	}
}
