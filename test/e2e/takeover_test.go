//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// otherWebhook has no server, so like that of a stopped operator it refuses every job.
const otherWebhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: other-operator}
webhooks:
  - name: pytorchjobs.other.example
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: %s, name: other-operator}}
    rules: [{apiGroups: [kubeflow.org], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pytorchjobs]}]
`

// otherPod is one that the Training Operator would make for the job idle.
const otherPod = `apiVersion: v1
kind: Pod
metadata:
  name: idle-%[1]s-0
  labels:
    training.kubeflow.org/operator-name: pytorchjob-controller
    training.kubeflow.org/job-name: idle
    training.kubeflow.org/replica-type: %[1]s
    training.kubeflow.org/replica-index: "0"
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: idle, uid: %[2]s, controller: true}]
spec:
  restartPolicy: Never
  containers:
    - name: pytorch
      image: %[3]s
      command: [sh, -c, "until test -e /tmp/done; do sleep 0.2; done"]
`

// moveIn needs a cluster on which Trainyard has never been, and leaves it installed.
func moveIn(s *session) {
	other, err := os.ReadFile(s.repoPath("test/e2e/testdata/other-operator.yaml"))
	s.check(err)
	s.create(strings.ReplaceAll(string(other), "IMAGE", s.image))
	s.kubectl("wait", "crd/pytorchjobs.kubeflow.org", "--for", "condition=Established").ok()
	uid := s.kubectl("apply", "-f", s.testdata("idle.yaml").file(), "-o", "jsonpath={.items[1].metadata.uid}").ok()
	s.create(fmt.Sprintf(otherPod, "master", uid, s.image))
	s.create(fmt.Sprintf(otherPod, "worker", uid, s.image))
	s.create(fmt.Sprintf(otherWebhook, s.namespace))
	s.kubectl("wait", "pod/idle-master-0", "pod/idle-worker-0", "--for", "condition=Ready", "--timeout", "2m").ok()
	before := s.pods()

	s.wantIn(s.install(s.T).stderr, "leaves these kinds alone", "PyTorchJob, because of the controller "+s.namespace+"/other-operator", "--take-over")
	s.kubectl("get", "crd", "tfjobs.kubeflow.org").ok()
	s.wantIn(s.runPlain("--", "true").exits(1).stderr, "another controller runs those")
	asked := s.in(operatorNamespace).trainyard("install", "--image", requireEnv(s.T, "TRAINYARD_E2E_OPERATOR_IMAGE"), "--take-over").exits(1)
	s.wantIn(asked.stderr, "other-operator from 1 to 0", "Remove the webhook pytorchjobs.other.example", "PyTorchJob "+s.namespace+"/idle", "nothing was changed")
	if status := s.kubectl("get", "pytorchjob/idle", "deployment/other-operator", "-o", "jsonpath={.items[0].status}{.items[1].spec.replicas}").ok(); status != "1" {
		s.Errorf("want the job without a status and the other operator with its replica, got %s", status)
	}

	s.wantIn(s.install(s.T, "--take-over", "--yes").stderr, "has taken over PyTorchJob")
	s.kubectl("get", "validatingwebhookconfiguration/other-operator").exits(1)
	s.trainyard("wait", "idle", "--for", "Running", "--timeout", "2m").ok()
	for name, pod := range s.awaitPods(corev1.PodRunning, pytorchPods("idle", 1)...) {
		s.wantUndisturbed(before[name], pod)
	}
	s.kubectl("exec", "idle-master-0", "--", "touch", "/tmp/done") // the container may end before touch is seen to
	s.trainyard("wait", "idle", "--timeout", "2m").ok()
}

// purgeBesideAnother has another installation come after ours, and use one of our CRDs.
func purgeBesideAnother(s *session) {
	s.kubectl("apply", "-f", s.testdata("idle.yaml").file()).ok()
	s.create(fmt.Sprintf(otherWebhook, s.namespace))
	s.wantIn(s.trainyard("uninstall", "--purge").exits(1).stderr, "nothing was changed")

	purged := s.trainyard("uninstall", "--purge", "--yes")
	purged.ok()
	s.wantIn(purged.stderr, "PyTorchJob and its jobs are kept, because of the webhook pytorchjobs.other.example")
	s.kubectl("get", "pytorchjob", "idle").ok()
	for _, gone := range []string{"crd/tfjobs.kubeflow.org", "crd/trainjobs.trainer.kubeflow.org", "namespace/" + operatorNamespace} {
		s.wantIn(s.kubectl("get", gone).exits(1).stderr, "NotFound")
	}
}
