//go:build e2e

// Package e2e drives the built trainyard program and kubectl as a user would.
// "make e2e" provides what the tests need; they fail if any of it is missing.
package e2e

import (
	"os"
	"os/exec"
	"testing"
)

type scenario struct {
	name string
	run  func(*session)
}

// everywhere holds the scenarios that must pass on every target.
var everywhere = []scenario{
	{"pytorch", trainPyTorch},
	{"tensorflow", trainTensorFlow},
	{"parameter-server", trainWithParameterServer},
	{"lightning", trainLightning},
	{"kubectl", applyAndWatchWithKubectl},
	{"scale", scaleWithKubectl},
	{"stop-resume-rm", stopResumeAndRemove},
	{"failure", failAndReplace},
}

func TestLocal(t *testing.T) {
	local := startLocal(t, "process")
	local.play(t, everywhere...)
	local.play(t, scenario{"demo", runDemoTwice}, scenario{"check", checkExamples})
}

func TestOrdinaryUser(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Fatal("running as root; start this test through hack/as-ordinary-user")
	}
	if exec.Command("unshare", "--user", "--mount", "true").Run() == nil {
		t.Fatal("this user can create a mount namespace; start this test through hack/as-ordinary-user")
	}
	local := startLocal(t, "process")
	local.play(t, everywhere...)
	local.play(t, scenario{"mount-path", explainMountPathWithoutNamespace})
}

func TestPodman(t *testing.T) {
	startPodman(t).play(t, scenario{"pytorch", pullAndTrainInPodman})
}

func TestCluster(t *testing.T) {
	cluster := installOnCluster(t)
	cluster.play(t, everywhere...)
	cluster.play(t,
		scenario{"names", resolveReplicaNames},
		scenario{"names-in-wide-job", resolveReplicaNamesInWideJob},
		scenario{"shared-memory", fillSharedMemory},
		scenario{"no-helper-image", useOnlyTheUsersImage},
		scenario{"unpullable-image", explainUnpullableImage},
		scenario{"operator-privileges", checkOperatorPrivileges},
		scenario{"operator-metrics", countJobsInMetrics},
		scenario{"operator-restart", surviveOperatorRestart},
		scenario{"uninstall", uninstallAndKeepJobs}, // last, as it removes the operator
	)
}
