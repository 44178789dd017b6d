package job_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func group(t *testing.T, runPolicy string) *scene {
	return torch(t, runPolicy, "ExitCode", trainyard.RestartGroup+`: "true"`, trainyard.WaitForAll+`: "true"`)
}

func (s *scene) expectAttempt(attempt int) *scene {
	s.t.Helper()
	for name, pod := range s.expectPods(allThree...).pods {
		if got := job.AttemptOf(pod); got != attempt {
			s.t.Fatalf("%s is of attempt %d, want %d", name, got, attempt)
		}
	}
	return s
}

func TestAGroupRestartsAsAWholeForOneRetry(t *testing.T) {
	s := group(t, "backoffLimit: 2").exit("worker-0", 0)
	// The master's exit code would be final, had it not merely lost its peer.
	s.end("worker-1", 137).exit("master-0", 1).expect(isRetrying).expectAttempt(0)
	s.wait(time.Second).expectAttempt(1).runAll().expect(isRunning)
	s.end("worker-0", 137).end("worker-1", 137).settle().wait(2 * time.Second).expectAttempt(2).runAll()
	s.exit("worker-1", 137).expect(isFailed).expectMessage(kubeflowv1.JobFailed, "PyTorchJobFailed", "backoffLimit of 2")
}

func TestAGroupIsStoppedAtOnceAndStartedAfterTheDelay(t *testing.T) {
	s := group(t, "").exit("worker-1", 137).expect(isRetrying).expectPods("worker-1")
	s.wait(time.Second - 1).expectPods("worker-1").wait(1).expectAttempt(1).runAll()
	s.exit("worker-1", 137).wait(time.Second).expectPods("worker-1").wait(time.Second).expectAttempt(2).runAll()
	// After a steady run the delay starts over.
	s.wait(time.Hour).exit("worker-1", 137).wait(time.Second).expectAttempt(3)
}

func TestAPeersExitCodeDoesNotCountOnceItsGroupRestarts(t *testing.T) {
	s := group(t, "")
	survivor := s.pod("master-0")
	s.exit("worker-1", 137).pods[survivor.Name] = survivor
	s.exit("master-0", 1).expect(isRetrying).wait(time.Second).expectAttempt(1)
}

func TestAGroupRestartsUnderOnFailureToo(t *testing.T) {
	s := torch(t, "", "OnFailure", trainyard.RestartGroup+`: "true"`)
	if policy := s.pod("worker-1").Spec.RestartPolicy; policy != "Never" {
		t.Errorf("the pod's restartPolicy is %s, so it would restart alone", policy)
	}
	s.exit("worker-1", 1).wait(time.Second).expectAttempt(1)
}

func TestNoNewPodOfAGroupMeetsAnOldOne(t *testing.T) {
	s := group(t, "")
	s.pod("master-0").DeletionTimestamp = new(metav1.NewTime(s.now))
	s.exit("worker-1", 137).wait(time.Minute).expectPods("master-0").expect(isRetrying)
	delete(s.pods, "t-master-0")
	s.settle().expectAttempt(1)
}

func TestADeletedPodRestartsItsGroupForFree(t *testing.T) {
	s := group(t, "backoffLimit: 0")
	delete(s.pods, "t-worker-0")
	s.end("master-0", 1).settle().expectMessage(kubeflowv1.JobRestarting, "PyTorchJobRestarting", "worker-0 has lost its pod")
	s.wait(time.Minute).expectAttempt(1).runAll().expect(isRunning)
}

func TestAPodThatIsDeletedBeforeItWasSeenToRunRestartsItsGroupToo(t *testing.T) {
	s := group(t, "").exit("worker-1", 137).wait(time.Minute).expectAttempt(1)
	delete(s.pods, "t-master-0") // all ran while the controller was away
	s.run("worker-0", "worker-1").wait(time.Minute).expectAttempt(2).expectPods(allThree...)
}

func TestAResumedGroupIsOneAttempt(t *testing.T) {
	s := group(t, "backoffLimit: 0").set(true, "spec", "runPolicy", "suspend").expectPods()
	s.set(false, "spec", "runPolicy", "suspend").expectAttempt(1).runAll().wait(time.Hour).expectAttempt(1)
}

func TestTheCauseOfARestartLastsUntilTheNextAttempt(t *testing.T) {
	s := group(t, "").exit("worker-1", 137).wait(time.Second).runAll().wait(24 * time.Hour).expect(isRunning)
	if got := job.ReadLedger(s.object).Setback; !strings.Contains(got, "t-worker-1 exited with code 137") {
		t.Errorf("a day later the setback is %q", got)
	}
	s.set(true, "spec", "runPolicy", "suspend").set(false, "spec", "runPolicy", "suspend").expectAttempt(2)
	if got := job.ReadLedger(s.object).Setback; got != "" {
		t.Errorf("the attempt that was stopped is said to have ended because %s", got)
	}
}
