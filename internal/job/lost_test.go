package job_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func (s *scene) loseNodeOf(replica string) *scene {
	s.lost = map[string]*corev1.Taint{"node-of-" + replica: {Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}}
	s.settle().lost = nil
	return s
}

func (s *scene) variable(replica, name string) string {
	for _, variable := range s.pod(replica).Spec.Containers[0].Env {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

func TestALostNodeRestartsAGroupAtOnceForFreeOnAnotherPort(t *testing.T) {
	s := group(t, "backoffLimit: 0")
	before := s.variable("worker-0", "MASTER_PORT")
	s.loseNodeOf("worker-1").expectAttempt(1).expectMessage(kubeflowv1.JobRestarting, "PyTorchJobRestarting", "node node-of-worker-1")
	if !slices.Equal(s.hurried, []string{"t-master-0", "t-worker-0"}) {
		t.Errorf("hurried %v, want the survivors", s.hurried)
	}
	after := s.variable("worker-0", "MASTER_PORT")
	if listens := fmt.Sprint(s.pod("master-0").Spec.Containers[0].Ports[0].ContainerPort); after == before || after != listens {
		t.Errorf("the port went from %s to %s, and the master has %s", before, after, listens)
	}
	s.runAll().expect(isRunning)
}

func TestAPodThatCannotTerminateOnALostNodeHoldsUpNothing(t *testing.T) {
	s := group(t, "")
	s.pod("worker-1").DeletionTimestamp = new(metav1.NewTime(s.now))
	s.exit("master-0", 137).wait(time.Minute).expectPods("worker-1")
	if s.loseNodeOf("worker-1").expectAttempt(1).variable("worker-0", "MASTER_PORT") == "23456" {
		t.Error("the stale worker could join the new attempt")
	}
}

func TestADeletionThatWasCutShortIsFinished(t *testing.T) {
	s := newScene(t, "PyTorchJob", "pytorchReplicaSpecs: {Master: {POD}}").settle()
	old := s.pod("master-0")
	old.DeletionTimestamp = new(metav1.NewTime(s.now))
	if s.settle().wait(time.Minute).pod("master-0").UID == old.UID {
		t.Error("the pod is still there")
	}
}

func TestAPodWhoseInitContainerFailedIsLeftToItsKubelet(t *testing.T) {
	for name, want := range map[string]bool{"sidecar": true, "setup": false, "once": false} {
		pod := &corev1.Pod{
			Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, InitContainers: []corev1.Container{
				{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}, {Name: "setup"},
				{Name: "once", RestartPolicy: new(corev1.ContainerRestartPolicyNever)},
			}},
			Status: corev1.PodStatus{
				Phase:                 corev1.PodPending,
				InitContainerStatuses: []corev1.ContainerStatus{{Name: name, ContainerID: "containerd://1", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}}},
				Conditions:            []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}},
			},
		}
		if got := !job.MaroonedAt(pod).IsZero(); got != want {
			t.Errorf("after the failure of %s, marooned is %t", name, got)
		}
	}
}

func TestOnlyASidecarAtWorkIsNoProgress(t *testing.T) {
	for policy, want := range map[corev1.ContainerRestartPolicy]bool{"Always": true, "OnFailure": false, "Never": false} {
		pod := &corev1.Pod{
			Spec:   corev1.PodSpec{InitContainers: []corev1.Container{{RestartPolicy: &policy}}},
			Status: corev1.PodStatus{Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}},
		}
		if got := job.Starting(pod); got != want {
			t.Errorf("with the policy %s, starting is %t", policy, got)
		}
	}
}

func TestAPodWhoseNodeRestartedAfterItsInitContainerIsReplacedForFree(t *testing.T) {
	for initContainer, want := range map[string]bool{"containerd://1": true, "": false} {
		s := newScene(t, "PyTorchJob", "runPolicy: {backoffLimit: 0}, pytorchReplicaSpecs: {Master: {restartPolicy: Never, POD}}").settle()
		old := s.pod("master-0")
		old.Status = corev1.PodStatus{
			Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{{ContainerID: initContainer}},
			Conditions: []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(s.now)}},
		}
		if s.settle().pod("master-0").UID != old.UID {
			t.Error("a pod that may only be ending was replaced at once")
		}
		if replaced := s.wait(time.Minute).pod("master-0").UID != old.UID; replaced != want {
			t.Errorf("with the init container %q: replaced is %t", initContainer, replaced)
		}
		s.runAll().expect(isRunning)
	}
}

func TestWithoutAGroupOnlyTheLostReplicaIsReplaced(t *testing.T) {
	s := torch(t, "backoffLimit: 0", "Never")
	master := s.pod("master-0").UID
	s.loseNodeOf("worker-1").expectPods(allThree...)
	if s.pod("master-0").UID != master || job.AttemptOf(s.pod("worker-1")) != 1 || s.variable("worker-1", "MASTER_PORT") != "23456" {
		t.Errorf("the master was replaced, or the new worker is %+v", s.pod("worker-1"))
	}
	s.run("worker-1").expect(isRunning)
}

func TestOnlyATolerationByNameKeepsAPodOnALostNode(t *testing.T) {
	for toleration, attempt := range map[string]int{"{key: node.kubernetes.io/unreachable, operator: Exists}": 0, "{operator: Exists}": 1} {
		s := newScene(t, "PyTorchJob", "pytorchReplicaSpecs: {Master: {template: {spec: {tolerations: ["+toleration+"], containers: [{name: pytorch, image: i}]}}}}")
		if got := job.AttemptOf(s.settle().runAll().loseNodeOf("master-0").pod("master-0")); got != attempt {
			t.Errorf("with %s the pod is of attempt %d, want %d", toleration, got, attempt)
		}
	}
}

func TestANodeIsAvoidedFromItsSecondFailure(t *testing.T) {
	for _, s := range []*scene{group(t, ""), torch(t, "", "ExitCode")} {
		if affinity := s.exit("worker-1", 137).wait(time.Minute).pod("worker-1").Spec.Affinity; affinity != nil {
			t.Errorf("after one failure the affinity is %v", affinity)
		}
		affinity := s.runAll().exit("worker-1", 137).wait(time.Minute).pod("worker-1").Spec.Affinity
		if text := affinity.String(); !strings.Contains(text, "Operator:NotIn,Values:[node-of-worker-1]") || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			t.Errorf("after two the affinity is %v", affinity)
		}
	}
}

func TestSilenceRestartsAllReplicasForARetry(t *testing.T) {
	s := torch(t, "backoffLimit: 1", "Never", trainyard.StallTimeout+": 10m")
	s.wait(9 * time.Minute).heardAt = s.now
	s.wait(10*time.Minute-1).expect(isRunning).wait(1).expectMessage(kubeflowv1.JobRestarting, "PyTorchJobRestarting", "printed anything for 10m")
	// While a replica is yet to start, the others have nothing to say.
	s.wait(time.Second).expectAttempt(1).run("master-0").wait(time.Hour).expectAttempt(1)
	s.heardAt = s.now
	s.runAll().wait(10*time.Minute).expect(isFailed).expectMessage(kubeflowv1.JobFailed, "PyTorchJobFailed", "backoffLimit of 1; no replica")
}

func TestStallsEndWithoutABackoffLimit(t *testing.T) {
	s := torch(t, "", "Never", trainyard.StallTimeout+": 1m")
	for attempt := range job.DefaultStallLimit {
		s.wait(time.Minute + 5*time.Second).expectAttempt(attempt + 1).runAll()
	}
	s.wait(time.Minute).expect(isFailed)
	torch(t, "", "Never").wait(1000 * time.Hour).expect(isRunning)
}
