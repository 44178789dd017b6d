//go:build e2e

package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// target is a place where jobs run: local mode or a cluster.
type target struct {
	isCluster  bool
	kubeconfig string
	// env is added to the environment of every command.
	env []string
	// image replaces the image of every container. It is empty where pods are processes.
	image string
}

// play runs each scenario as a subtest, in a namespace of its own.
func (on *target) play(t *testing.T, scenarios ...scenario) {
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			s := &session{T: t, target: on, namespace: "e2e-" + strings.ToLower(rand.Text()[:8])}
			if on.isCluster { // locally, namespaces appear on demand
				s.kubectl("create", "namespace", s.namespace).ok()
			}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(s.kubectl("get", "pytorchjobs,tfjobs,jobs,pods,events", "-o", "wide"))
				}
				s.kubectl("delete", "namespace", s.namespace, "--wait=false", "--ignore-not-found").ok()
			})
			scenario.run(s)
		})
	}
}

// isolatedEnv keeps commands away from the developer's own state and clusters.
func isolatedEnv(t *testing.T) []string {
	dir := t.TempDir()
	return []string{
		"TRAINYARD_HOME=" + filepath.Join(dir, "home"),
		"TRAINYARD_CONTEXT=",
		"KUBECACHEDIR=" + filepath.Join(dir, "kubectl"),
		"DOCKER_HOST=unix://" + filepath.Join(dir, "no-docker.sock"),
		// Missing data must fail a test rather than start a download.
		"FASHION_MNIST_URL=file://" + filepath.Join(dir, "no-download"),
	}
}

// startLocal starts local mode in a new home, and stops it when the test ends.
func startLocal(t *testing.T, runtime string, env ...string) *target {
	local := &target{env: append(append(isolatedEnv(t), "TRAINYARD_RUNTIME="+runtime), env...)}
	s := &session{T: t, target: local, namespace: "default"}
	t.Cleanup(func() { s.trainyard("down").ok() })
	s.trainyard("up", "--runtime", runtime).ok()
	local.kubeconfig = strings.TrimSpace(s.trainyard("kubeconfig", "--path").ok())
	return local
}

// installOnCluster installs the operator on the cluster that the environment
// names. Plain KUBECONFIG is ignored, so that no cluster is used by accident.
func installOnCluster(t *testing.T) *target {
	cluster := &target{
		isCluster:  true,
		kubeconfig: requireEnv(t, "TRAINYARD_E2E_KUBECONFIG"),
		image:      requireEnv(t, "TRAINYARD_E2E_PYTHON_IMAGE"),
		env:        isolatedEnv(t),
	}
	s := &session{T: t, target: cluster, namespace: operatorNamespace}
	s.trainyard("install", "--image", requireEnv(t, "TRAINYARD_E2E_OPERATOR_IMAGE")).ok()
	return cluster
}

func requireEnv(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set; run \"make e2e\" or see docs/testing.md", name)
	}
	return value
}
