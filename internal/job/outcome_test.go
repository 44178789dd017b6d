package job_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func TestSuccessRules(t *testing.T) {
	const workers = "Worker: {replicas: 2, POD}"
	for name, test := range map[string]struct {
		kind, spec, annotation string
		// The job succeeds with the last of these, and no sooner.
		exits []string
	}{
		"master":           {"PyTorchJob", "pytorchReplicaSpecs: {Master: {POD}, " + workers + "}", "", []string{"worker-0", "master-0"}},
		"all workers":      {"PyTorchJob", "pytorchReplicaSpecs: {" + workers + "}", "", []string{"worker-0", "worker-1"}},
		"any elastic":      {"PyTorchJob", "elasticPolicy: {}, pytorchReplicaSpecs: {" + workers + "}", "", []string{"worker-1"}},
		"elastic master":   {"PyTorchJob", "elasticPolicy: {}, pytorchReplicaSpecs: {Master: {POD}, " + workers + "}", "", []string{"worker-1", "master-0"}},
		"chief":            {"TFJob", "successPolicy: AllWorkers, tfReplicaSpecs: {Chief: {POD}, PS: {POD}, " + workers + "}", "", []string{"worker-0", "chief-0"}},
		"old chief":        {"TFJob", "tfReplicaSpecs: {Master: {POD}, " + workers + "}", "", []string{"worker-0", "master-0"}},
		"worker 0":         {"TFJob", "tfReplicaSpecs: {PS: {POD}, Worker: {replicas: 3, POD}}", "", []string{"worker-1", "worker-0"}},
		"AllWorkers":       {"TFJob", "successPolicy: AllWorkers, tfReplicaSpecs: {" + workers + "}", "", []string{"worker-0", "worker-1"}},
		"wait for all":     {"PyTorchJob", "pytorchReplicaSpecs: {Master: {POD}, " + workers + "}", trainyard.WaitForAll + `: "true"`, []string{"master-0", "worker-0", "worker-1"}},
		"wait for all TF":  {"TFJob", "tfReplicaSpecs: {PS: {POD}, " + workers + "}", trainyard.WaitForAll + `: "true"`, []string{"worker-0", "worker-1"}},
		"evaluator behind": {"TFJob", "tfReplicaSpecs: {Chief: {POD}, Evaluator: {POD}}", "", []string{"chief-0"}},
		"evaluator awaited": {
			"TFJob", "runPolicy: {cleanPodPolicy: Running}, tfReplicaSpecs: {Chief: {POD}, Evaluator: {POD}}",
			trainyard.WaitForEvaluator + `: "true"`, []string{"chief-0", "evaluator-0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, test.kind, test.spec, test.annotation).settle().expect(isCreated).runAll()
			for _, replica := range test.exits {
				s.wait(time.Hour).expect(isRunning).exit(replica, 0)
			}
			s.expect(isSucceeded).expectMessage("Succeeded", test.kind+"Succeeded", "succeeded")
		})
	}
}

func TestOnlyTheLeadsRoleMakesAJobRun(t *testing.T) {
	newScene(t, "PyTorchJob", "pytorchReplicaSpecs: {Master: {POD}, Worker: {replicas: 2, POD}}").settle().
		run("worker-0").expect(isCreated).expectCounts("Worker", 1, 0, 0).
		run("master-0").expect(isRunning).
		exit("master-0", 0).expectCounts("Worker", 0, 1, 0).expectCounts("Master", 0, 1, 0)
}

func TestEachChangeIsOneEvent(t *testing.T) {
	s := torch(t, "", "Never").exit("worker-1", 0).wait(time.Second).exit("worker-0", 0).exit("master-0", 0).wait(time.Hour).settle()
	want := []string{"PyTorchJobCreated", "PyTorchJobRunning", "ExitedWithCode", "ExitedWithCode", "ExitedWithCode", "PyTorchJobSucceeded"}
	if !slices.Equal(s.events, want) {
		t.Errorf("events are %v, want %v", s.events, want)
	}
}

func TestAnElasticJobDoesNotWaitForALateWorker(t *testing.T) {
	s := newScene(t, "PyTorchJob", "elasticPolicy: {minReplicas: 2, maxReplicas: 4}, pytorchReplicaSpecs: {Worker: {replicas: 3, POD}}").settle()
	s.run("worker-0", "worker-1").end("worker-0", 0).exit("worker-1", 0).expect(isSucceeded)
	s.set(int64(4), "spec", "pytorchReplicaSpecs", "Worker", "replicas").wait(time.Hour).expectPods("worker-0", "worker-1")
}

func TestAnElasticJobCanWaitForThoseThatRun(t *testing.T) {
	s := newScene(t, "PyTorchJob", "elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 3, POD}}", `trainyard.dev/wait-for-running: "true"`).settle()
	s.run("worker-0", "worker-1").exit("worker-1", 0).expect(isRunning).exit("worker-0", 0).expect(isSucceeded)
}

func TestAnElasticGroupThatLosesItsLeadStartsAgain(t *testing.T) {
	s := newScene(t, "PyTorchJob", "elasticPolicy: {minReplicas: 1}, pytorchReplicaSpecs: {Worker: {replicas: 2, restartPolicy: ExitCode, POD}}", `trainyard.dev/wait-for-running: "true"`)
	// The others take the loss of their rendezvous for the end, while the lead may have been saving the model.
	s.settle().runAll().end("worker-0", 137).exit("worker-1", 0).expect(isRetrying).wait(time.Second).runAll().expect(isRunning)
	if s.made != 4 || job.AttemptOf(s.pod("worker-0")) != 1 || job.AttemptOf(s.pod("worker-1")) != 1 {
		t.Errorf("%d pods were made, and the last are %v", s.made, s.pods)
	}
	delete(s.pods, "t-worker-0")
	if s.settle(); s.made != 6 || job.AttemptOf(s.pod("worker-1")) != 2 {
		t.Errorf("after a deletion %d pods were made, and the last are %v", s.made, s.pods)
	}
}

func TestRestartPolicies(t *testing.T) {
	for _, test := range []struct {
		restart, codes string
		code           int32
		retried        bool
	}{
		{"Never", "", 137, false},
		{"OnFailure", "", 1, true},
		{"Always", "", 1, true},
		{"ExitCode", "", 1, false},
		{"ExitCode", "", 127, false},
		{"ExitCode", "", 128, true},
		{"ExitCode", "", 137, true},
		{"ExitCode", "1, 40-42", 1, true},
		{"ExitCode", "1, 40-42", 42, true},
		{"ExitCode", "1, 40-42", 137, false},
	} {
		annotation := ""
		if test.codes != "" {
			annotation = trainyard.RetryExitCodes + `: "` + test.codes + `"`
		}
		s := torch(t, "", test.restart, annotation).exit("worker-1", test.code)
		if !test.retried {
			s.expect(isFailed).expectMessage("Failed", "PyTorchJobFailed", "pod t-worker-1 exited with code").expectCounts("Worker", 1, 0, 1)
			continue
		}
		s.expect(isRetrying).wait(time.Second).expect(isRetrying).run("worker-1").expect(isRunning)
		if pod := s.pod("worker-1"); s.made != 4 || pod.Annotations[trainyard.Attempt] != "1" {
			t.Errorf("%+v: %d pods were made, the last as attempt %s", test, s.made, pod.Annotations[trainyard.Attempt])
		}
	}
}

func TestAPodThatItsNodeEndedIsReplaced(t *testing.T) {
	for _, restart := range []string{"OnFailure", "ExitCode"} {
		s := torch(t, "", restart)
		s.pod("worker-1").Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Terminated", Message: "the node shut down"}
		s.settle().expectMessage("Restarting", "PyTorchJobRestarting", "the node shut down").wait(time.Second).run("worker-1").expect(isRunning)
	}
}

func TestAPodThatIsBeingDeletedDecidesNothing(t *testing.T) {
	for _, code := range []int32{0, 143} {
		s := torch(t, "", "Never").end("master-0", code)
		s.pod("master-0").DeletionTimestamp = new(metav1.NewTime(s.now))
		s.settle().expect(isRunning).expectCounts("Master", 0, 0, 0)
		s.wait(3*time.Minute).expectMessage("Blocked", "PodNotTerminating", "t-master-0")
		delete(s.pods, "t-master-0")
		s.settle().expectPods(allThree...).expect(isRunning)
	}
}

func TestReplacedPodsCountAgainstTheBackoffLimit(t *testing.T) {
	s := torch(t, "backoffLimit: 2", "ExitCode")
	for _, delay := range []time.Duration{time.Second, 2 * time.Second} {
		failed := s.pod("master-0").UID
		if s.exit("master-0", 137).wait(delay - time.Millisecond); s.pod("master-0").UID != failed {
			t.Fatalf("the pod was replaced in less than %s", delay)
		}
		s.wait(time.Millisecond).run("master-0").expect(isRunning)
	}
	s.exit("master-0", 137).expect(isFailed).expectMessage("Failed", "PyTorchJobFailed", "backoffLimit of 2").expectPods(allThree...)
}

func TestRestartsInPlaceCountAgainstTheBackoffLimit(t *testing.T) {
	torch(t, "backoffLimit: 2, cleanPodPolicy: None", "OnFailure").
		restartInPlace("worker-0").expect(isRunning).
		restartInPlace("worker-1").expect(isFailed).wait(time.Hour).expectPods(allThree...)
	torch(t, "backoffLimit: 0", "OnFailure").expect(isRunning).restartInPlace("master-0").expect(isFailed)
	torch(t, "backoffLimit: 0", "OnFailure").exit("master-0", 1).expect(isFailed)
}

func TestACopyOfAJobStartsWithAnEmptyLedger(t *testing.T) {
	s := torch(t, "", "ExitCode").exit("master-0", 137)
	if s.object.SetUID("copy"); job.ReadLedger(s.object).Retries != 0 {
		t.Error("the copy inherited retries")
	}
}

func TestTheDeadlineFiresOnAQuietJob(t *testing.T) {
	torch(t, "activeDeadlineSeconds: 5", "Never").wait(5*time.Second-time.Millisecond).expect(isRunning).
		wait(time.Millisecond).expect(isFailed).expectMessage("Failed", "PyTorchJobFailed", "activeDeadlineSeconds")
	torch(t, "activeDeadlineSeconds: 9223372036854775807", "Never").wait(time.Hour).settle().expect(isRunning)
}

func TestTheOutcomeFollowsWhatHappenedFirst(t *testing.T) {
	s := torch(t, "", "Never").end("master-0", 0)
	s.now = s.now.Add(time.Second)
	s.exit("worker-0", 1).expect(isSucceeded)

	s = torch(t, "", "Never").end("worker-1", 3)
	s.now = s.now.Add(time.Second)
	s.end("worker-0", 1).exit("master-0", 0).expect(isFailed).expectMessage("Failed", "PyTorchJobFailed", "t-worker-1 exited with code 3")
}

func TestAJobWhoseChiefWasNeverSeenRunningStillRuns(t *testing.T) {
	newScene(t, "TFJob", "tfReplicaSpecs: {Chief: {POD}, Evaluator: {POD}}", trainyard.WaitForEvaluator+`: "true"`).settle().
		exit("chief-0", 0).run("evaluator-0").expect(isRunning)
}

func TestADynamicWorkerMayFail(t *testing.T) {
	newScene(t, "TFJob", "enableDynamicWorker: true, tfReplicaSpecs: {Chief: {POD}, PS: {POD}, Worker: {replicas: 2, POD}}").settle().runAll().
		exit("worker-0", 1).expect(isRunning).exit("ps-0", 1).expect(isFailed)
}

func TestASidecarGetsItsGraceAndNoMore(t *testing.T) {
	lingering := func(code int32, annotations ...string) *scene {
		s := torch(t, "", "Never", annotations...)
		s.report("master-0", corev1.PodRunning, corev1.ContainerStatus{State: s.exited(code)})
		return s.settle()
	}
	lingering(0).wait(29 * time.Second).expect(isRunning).wait(time.Second).expect(isSucceeded)
	lingering(0, trainyard.SidecarGrace+": 10m").wait(9 * time.Minute).expect(isRunning).wait(time.Minute).expect(isSucceeded)
	lingering(1).expect(isFailed)
	lingering(0).set(int64(6), "spec", "runPolicy", "activeDeadlineSeconds").wait(6 * time.Second).expect(isSucceeded)

	for reason, want := range map[string]string{"Evicted": isSucceeded, "": isFailed} { // without a reason, a sidecar has failed
		s := lingering(0)
		s.pod("master-0").Status.Phase, s.pod("master-0").Status.Reason = corev1.PodFailed, reason
		s.settle().expect(want)
	}
}

func TestAnInvalidJobSaysWhy(t *testing.T) {
	s := newScene(t, "TFJob", "runPolicy: {ttlSecondsAfterFinished: 5}, tfReplicaSpecs: {Worker: {replicas: many}}").settle()
	if s.expect("Created Failed").expectMessage("Failed", "TFJobFailedValidation", "replicas").expectPods().wait(5 * time.Second); !s.deleted {
		t.Error("the job outlived its TTL")
	}
}

func TestABadEditLeavesARunningJobAlone(t *testing.T) {
	path := []string{"metadata", "annotations", trainyard.SidecarGrace}
	torch(t, "", "Never").set("soon", path...).
		expect("Blocked "+isRunning).expectMessage("Blocked", "InvalidSpec", "soon").expectPods(allThree...).
		set("1s", path...).expect(isRunning)
}
