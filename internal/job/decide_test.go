package job_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func (s *scene) expectServices(names ...string) *scene {
	s.t.Helper()
	if got := slices.Sorted(maps.Keys(s.services)); !slices.Equal(got, names) {
		s.t.Fatalf("Services are %v, want %v", got, names)
	}
	return s
}

func TestCleanPodPolicies(t *testing.T) {
	ended := func(policy string) *scene { return torch(t, policy, "Never").exit("worker-0", 1).expect(isFailed) }
	ended("cleanPodPolicy: All").expectPods().expectServices().expectCounts("Worker", 0, 0, 1)
	ended("cleanPodPolicy: Running").expectPods("worker-0").expectServices("t", "t-worker-0")
	if s := ended("cleanPodPolicy: None").wait(time.Hour).expectPods(allThree...); job.Ended(s.pod("master-0")) {
		t.Error("an explicit None stopped the master")
	}
}

func TestSurvivorsAreStoppedAndKept(t *testing.T) {
	for _, test := range []struct {
		code       int32
		annotation string
		grace      time.Duration
	}{{1, "", 10 * time.Second}, {0, "", time.Minute}, {0, trainyard.SurvivorGrace + ": 1h", time.Hour}} {
		s := torch(t, "", "Never", test.annotation).exit("master-0", test.code)
		early := job.Ended(s.wait(test.grace - time.Millisecond).pod("worker-0"))
		if late := job.Ended(s.wait(time.Millisecond).expectPods(allThree...).pod("worker-0")); early || !late {
			t.Errorf("%+v: stopped before its grace: %t; after: %t", test, early, late)
		}
	}
}

func TestTTLCountsFromAnyEnding(t *testing.T) {
	for _, code := range []int32{0, 3} {
		s := torch(t, "ttlSecondsAfterFinished: 5", "ExitCode").wait(time.Hour).exit("master-0", code)
		early := s.wait(4 * time.Second).deleted
		if late := s.wait(time.Second).deleted; early || !late {
			t.Errorf("exit %d: deleted after 4s: %t; after 5s: %t", code, early, late)
		}
	}
}

func TestSuspendAndResume(t *testing.T) {
	suspend := []string{"spec", "runPolicy", "suspend"}
	s := torch(t, "cleanPodPolicy: None, activeDeadlineSeconds: 60", "Never").wait(50 * time.Second)
	s.set(true, suspend...).expect("Created !Running Suspended").expectPods().expectServices().expectCounts("Worker", 0, 0, 0).wait(time.Hour)
	s.set("other", "spec", "pytorchReplicaSpecs", "Worker", "template", "spec", "nodeSelector", "pool")
	s.set(false, suspend...).expect("Created !Running !Suspended").runAll().expect("Created !Suspended Running")
	if pod := s.pod("worker-0"); pod.Annotations[trainyard.Attempt] != "1" || pod.Spec.NodeSelector["pool"] != "other" {
		t.Errorf("the resumed pod has %v and %v", pod.Annotations, pod.Spec.NodeSelector)
	}
	if !slices.Contains(s.events, "PyTorchJobResumed") {
		t.Errorf("events are %v", s.events)
	}
	s.wait(59 * time.Second).expect("Created !Suspended Running").wait(time.Second).expect("Created !Suspended !Running Failed")
}

func TestAJobCreatedSuspendedHasNotStarted(t *testing.T) {
	s := torch(t, "suspend: true", "Never").expect("Created Suspended").expectPods()
	if s.job().Status.StartTime != nil {
		t.Error("it has a startTime")
	}
	if attempt := s.set(false, "spec", "runPolicy", "suspend").pod("master-0").Annotations[trainyard.Attempt]; attempt != "0" {
		t.Errorf("its first attempt is %s", attempt)
	}
}

func TestAJobThatIsHeldOrAnothersGetsNoPods(t *testing.T) {
	torch(t, "managedBy: kueue.x-k8s.io/multikueue", "Never").expect("").expectPods()

	s := newScene(t, "TFJob", "tfReplicaSpecs: {Worker: {POD}}")
	s.held = &job.Obstacle{Reason: "Queued", Message: "short of GPUs"}
	s.settle().expect("Blocked Created").expectPods()
	s.held = nil
	s.settle().expect(isCreated).expectPods("worker-0")
}

func TestScaling(t *testing.T) {
	replicas := []string{"spec", "pytorchReplicaSpecs", "Worker", "replicas"}
	s := torch(t, "", "Never").expectServices("t", "t-master-0", "t-worker-0", "t-worker-1")
	s.set(int64(1), replicas...).expectPods("master-0", "worker-0").expectServices("t", "t-master-0", "t-worker-0")
	if !slices.Contains(s.events, "MixedWorldSize") {
		t.Errorf("events are %v", s.events)
	}
	if s.set(int64(63), replicas...); len(s.pods) != 64 || len(s.services) != 65 {
		t.Errorf("64 replicas have %d pods and %d Services", len(s.pods), len(s.services))
	}
	newScene(t, "TFJob", "tfReplicaSpecs: {Worker: {replicas: 65, POD}}").settle().expectServices("t")
}

func TestWorkersWaitForTheMastersAddress(t *testing.T) {
	const spec = "pytorchReplicaSpecs: {Master: {POD}, Worker: {POD}}"
	for name, event := range map[string]func(*corev1.Pod){
		"it has one": func(master *corev1.Pod) { master.Status.PodIP = "192.0.2.1" },
		"it waits for a node": func(master *corev1.Pod) {
			master.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		},
		"it has already succeeded": func(master *corev1.Pod) { master.Status.Phase = corev1.PodSucceeded },
	} {
		s := newScene(t, "PyTorchJob", spec).settle()
		before := len(s.pod("worker-0").Spec.SchedulingGates)
		event(s.pod("master-0"))
		if after := len(s.settle().pod("worker-0").Spec.SchedulingGates); before != 1 || after != 0 {
			t.Errorf("%s: %d gates before, %d after", name, before, after)
		}
	}
	gang := newScene(t, "PyTorchJob", "pytorchReplicaSpecs: {Master: {POD}, Worker: {template: {spec: {schedulerName: volcano, containers: [{name: pytorch, image: i}]}}}}")
	if gates := gang.settle().pod("worker-0").Spec.SchedulingGates; len(gates) != 0 {
		t.Errorf("a gang scheduler's pod has gates %v", gates)
	}
}

func TestPodsThatCannotStartBlockTheJobUntilTheyDo(t *testing.T) {
	s := newScene(t, "TFJob", "tfReplicaSpecs: {Worker: {POD}}").settle()
	s.wait(time.Minute).expect(isCreated).wait(time.Minute).expectMessage("Blocked", "PodNotStarting", "t-worker-0")
	s.report("worker-0", corev1.PodPending, corev1.ContainerStatus{State: corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "denied"},
	}})
	s.settle().expect("Blocked Created").expectMessage("Blocked", "ImagePullBackOff", "denied").runAll().expect(isRunning)
}

// Whatever happens to a job, it settles, retries no more than it may, and stays as it ended.
func TestAnyHistory(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 4).Draw(t, "limit")
		policy := fmt.Sprintf("backoffLimit: %d, cleanPodPolicy: '%s'", limit, rapid.SampledFrom([]string{"", "None", "Running", "All"}).Draw(t, "clean"))
		s := torch(t, policy, rapid.SampledFrom([]string{"Never", "OnFailure", "ExitCode"}).Draw(t, "restart"))
		onLivePod := func(act func(replica string)) func(*rapid.T) {
			return func(t *rapid.T) {
				live := slices.DeleteFunc(s.podNames(), func(replica string) bool { return job.Ended(s.pod(replica)) })
				if len(live) > 0 {
					act(rapid.SampledFrom(live).Draw(t, "replica"))
				}
			}
		}
		final, madeAtEnd, attempt := "", 0, 0
		t.Repeat(map[string]func(*rapid.T){
			"run":     onLivePod(func(replica string) { s.run(replica) }),
			"exit":    onLivePod(func(replica string) { s.end(replica, rapid.SampledFrom([]int32{0, 1, 137, 137, 137}).Draw(t, "code")) }),
			"lose":    onLivePod(func(replica string) { delete(s.pods, "t-"+replica) }),
			"wait":    func(*rapid.T) { s.wait(5 * time.Second) },
			"suspend": func(t *rapid.T) { s.set(rapid.Bool().Draw(t, "suspend"), "spec", "runPolicy", "suspend") },
			"scale": func(t *rapid.T) {
				s.set(rapid.Int64Range(1, 4).Draw(t, "workers"), "spec", "pytorchReplicaSpecs", "Worker", "replicas")
			},
			"": func(t *rapid.T) {
				status, ledger := s.settle().job().Status, job.ReadLedger(s.object)
				if ledger.Retries > limit || ledger.Attempt < attempt {
					t.Fatalf("the ledger is %+v after attempt %d, with a limit of %d", ledger, attempt, limit)
				}
				if attempt = ledger.Attempt; final == "" && job.Finished(&status) {
					final, madeAtEnd = s.conditions(), s.made
				}
				if final != "" && (s.expect(final).made != madeAtEnd) {
					t.Fatalf("a pod was made after the job ended")
				}
				if job.Condition(&status, "Running") != nil && (job.Condition(&status, "Restarting") != nil || final != "") {
					t.Fatalf("conditions contradict each other: %s", s.conditions())
				}
			},
		})
	})
}
