//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

const (
	operatorNamespace  = "trainyard-system"
	operatorDeployment = "deployment/trainyard-operator"
)

// operatorPod waits until the operator has a single pod, and returns it.
func (s *session) operatorPod() (operator corev1.Pod) {
	s.Helper()
	s.await(func() error {
		pods := s.in(operatorNamespace).pods()
		if len(pods) != 1 {
			return fmt.Errorf("the operator has %d pods, want one", len(pods))
		}
		for _, pod := range pods {
			operator = pod
		}
		return nil
	})
	return operator
}

func checkOperatorPrivileges(s *session) {
	var namespace corev1.Namespace
	s.kubectl("get", "namespace", operatorNamespace, "-o", "json").decode(&namespace)
	if level := namespace.Labels["pod-security.kubernetes.io/enforce"]; level != "restricted" {
		s.Errorf("the operator's namespace enforces the Pod Security level %q, want restricted", level)
	}
	// The label has to bite: that level admits only pods that declare runAsNonRoot.
	plainPod := s.in(operatorNamespace).kubectl("run", "plain", "--image", s.image, "--dry-run=server")
	s.wantIn(plainPod.exits(1).stderr, "violates PodSecurity", "runAsNonRoot")
	operator := s.operatorPod()
	if operator.Status.Phase != corev1.PodRunning {
		s.Errorf("the operator's pod is %s, want Running", operator.Status.Phase)
	}

	account := fmt.Sprintf("--as=system:serviceaccount:%s:%s", operatorNamespace, operator.Spec.ServiceAccountName)
	s.kubectl("auth", "can-i", "create", "pods", account).ok()
	for _, where := range []*session{s, s.in(operatorNamespace)} {
		for _, verb := range []string{"get", "list", "watch"} {
			s.wantIn(where.kubectl("auth", "can-i", verb, "secrets", account).exits(1).stdout, "no")
		}
	}
}

func countJobsInMetrics(s *session) {
	s.startIdleJob()
	path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:8080/proxy/metrics", operatorNamespace, s.operatorPod().Name)
	counter := regexp.MustCompile(`(?m)^training_operator_jobs_created_total\{.*"` + s.namespace + `".*\} (\d+)$`)
	s.await(func() error {
		match := counter.FindStringSubmatch(s.kubectl("get", "--raw", path).ok())
		if match == nil {
			return errors.New("no metric matches " + counter.String())
		}
		if match[1] != "1" {
			return fmt.Errorf("got %s, want 1", match[0])
		}
		return nil
	})
}

func surviveOperatorRestart(s *session) {
	before := s.startIdleJob()
	operator := s.in(operatorNamespace)
	operator.kubectl("delete", "pod", s.operatorPod().Name).ok()
	operator.kubectl("rollout", "status", operatorDeployment, "--timeout", "2m").ok()

	// Only the new operator can bring back a deleted worker and finish the job.
	s.kubectl("delete", "pod", "idle-worker-0").ok()
	after := s.awaitPods(corev1.PodRunning, pytorchPods("idle", 1)...)
	s.wantUndisturbed(before["idle-master-0"], after["idle-master-0"])
	// When process 1 exits, the kernel kills the shell that signalled it, if that is still there.
	const killed = 137
	if signal := s.kubectl("exec", "idle-master-0", "--", "sh", "-c", "kill -USR1 1"); signal.status != killed {
		signal.ok()
	}
	s.trainyard("wait", "idle", "--timeout", "2m").ok()
}

func uninstallAndKeepJobs(s *session) {
	before := s.startIdleJob()
	s.trainyard("uninstall").ok()
	s.in(operatorNamespace).awaitNoPods()
	s.wantIn(s.in(operatorNamespace).kubectl("get", operatorDeployment).exits(1).stderr, "NotFound")

	s.kubectl("get", "crd", "pytorchjobs.kubeflow.org", "tfjobs.kubeflow.org").ok()
	s.kubectl("get", "pytorchjob", "idle").ok()
	for name, pod := range s.awaitPods(corev1.PodRunning, pytorchPods("idle", 1)...) {
		s.wantUndisturbed(before[name], pod)
	}

	// The cluster would still take a script's job, which nothing would run.
	s.wantIn(s.runPlain("--", "true").exits(1).stderr, "not installed", "trainyard install")
	s.wantJobs("idle")
}

func (s *session) wantUndisturbed(before, after corev1.Pod) {
	s.Helper()
	if after.UID != before.UID || after.DeletionTimestamp != nil || after.Status.ContainerStatuses[0].RestartCount > 0 {
		s.Errorf("pod %s was replaced or restarted", before.Name)
	}
}
