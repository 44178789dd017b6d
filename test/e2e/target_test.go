//go:build e2e

package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// target is a place where jobs run: local mode or a cluster.
type target struct {
	isCluster  bool
	kubeconfig string
	// env is added to the environment of every command.
	env []string
	// image replaces the image of every container. It is empty where pods are processes.
	image string
	// testcluster is the path of hack/testcluster, if that made the cluster.
	testcluster string
	// interrupted names the examples that are made to resume here. That takes a second start, so each target has some.
	interrupted []string
}

// play runs each scenario as a subtest, in a namespace of its own. Unless its name starts with "fault-", it must raise no alarm.
func (on *target) play(t *testing.T, scenarios ...scenario) {
	suite := t.Name()
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			skipRepeat(t, suite, scenario.name)
			s := on.newSession(t)
			s.faulty = strings.HasPrefix(scenario.name, "fault-")
			scenario.run(s)
			s.wantNoFalseAlarm(s.admin().kubectl("get", "events", "-o", `jsonpath={range .items[*]}{"event: "}{.message}{"\n"}{end}`).ok())
		})
	}
}

// playTogether is play for scenarios that mostly wait and leave the target as it is, a few at a time.
func (on *target) playTogether(t *testing.T, scenarios ...scenario) {
	var group errgroup.Group
	group.SetLimit(3)
	for _, one := range scenarios {
		group.Go(func() error { on.play(t, one); return nil })
	}
	_ = group.Wait()
}

// newSession seats the administrator in a new namespace.
func (on *target) newSession(t *testing.T) *session {
	namespace := "e2e-" + strings.ToLower(rand.Text()[:8])
	s := &session{T: t, target: on, namespace: namespace}
	if on.isCluster { // locally, namespaces appear on demand
		s.kubectl("create", "namespace", namespace).ok()
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.kubectl("get", "pytorchjobs,tfjobs,xgboostjobs,jaxjobs,paddlejobs,mxjobs,mpijobs,trainjobs,jobs,pipelineruns,experiments,trials,notebooks,pods,events", "-o", "wide"))
		}
		s.kubectl("delete", "namespace", namespace, "--wait=false", "--ignore-not-found").ok()
	})
	return s.in(namespace) // a copy, so that the scenario's changes leave the cleanup alone
}

// isolatedEnv keeps commands away from the developer's own state and clusters.
func isolatedEnv(t *testing.T) []string {
	dir := (&session{T: t}).folderOf(files{"config.json": "{}"}) // no registry's credentials
	return []string{
		"TRAINYARD_HOME=" + filepath.Join(dir, "a home"), // some launchers split paths at spaces
		"TRAINYARD_CONTEXT=",
		"KUBECACHEDIR=" + filepath.Join(dir, "kubectl"),
		"DOCKER_HOST=unix://" + filepath.Join(dir, "no-docker.sock"),
		"DOCKER_CONFIG=" + dir, "REGISTRY_AUTH_FILE=" + filepath.Join(dir, "config.json"),
		"VIRTUAL_ENV=", "CONDA_PREFIX=",
		// Missing data or packages must fail a test rather than start a download.
		"FASHION_MNIST_URL=file://" + filepath.Join(dir, "no-download"),
		"PIP_INDEX_URL=file://" + filepath.Join(dir, "no-download"),
		"PIP_EXTRA_INDEX_URL=", "PIP_FIND_LINKS=", "PIP_CONFIG_FILE=" + os.DevNull, "PIP_NO_CACHE_DIR=1",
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

// findCluster returns the cluster that the environment names. Plain KUBECONFIG
// is ignored, so that no cluster is used by accident.
func findCluster(t *testing.T) *target {
	return &target{
		isCluster:   true,
		kubeconfig:  requireEnv(t, "TRAINYARD_E2E_KUBECONFIG"),
		image:       requireEnv(t, "TRAINYARD_E2E_PYTHON_IMAGE"),
		testcluster: os.Getenv("TRAINYARD_E2E_TESTCLUSTER"),
		env:         isolatedEnv(t),
	}
}

// install installs Trainyard as the administrator, or changes the installation.
func (on *target) install(t *testing.T, flags ...string) result {
	t.Helper()
	s := &session{T: t, target: on, namespace: operatorNamespace}
	return s.trainyard(append([]string{"install", "--image", requireEnv(t, "TRAINYARD_E2E_OPERATOR_IMAGE")}, flags...)...).exits(0)
}

func requireEnv(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set; run \"make e2e\" or see docs/testing.md", name)
	}
	return value
}
