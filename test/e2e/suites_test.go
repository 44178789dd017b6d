//go:build e2e

// Package e2e drives the built trainyard program and kubectl as a user would.
// "make e2e" provides what the tests need; they fail if any of it is missing.
package e2e

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

type scenario struct {
	name string
	run  func(*session)
}

// longTensorFlow takes minutes, and needs nothing of a user that script-tensorflow does not, so the ordinary user is spared it.
var longTensorFlow = []scenario{
	{"tensorflow", trainTensorFlow},
	{"parameter-server", trainWithParameterServer},
}

// everywhere holds the scenarios that must pass on every target.
var everywhere = []scenario{
	{"pytorch", trainPyTorch},
	{"lightning", trainLightning},
	{"kubectl", applyAndWatchWithKubectl},
	{"scale", scaleWithKubectl},
	{"stop-resume-rm", stopResumeAndRemove},
	{"failure", failAndReplace},
}

// scripts must pass on every target too. On the test cluster they are played by
// users who have rights in one namespace only.
var scripts = []scenario{
	{"script-pytorch", as(certificateUser, trainSpirals)},
	{"script-tensorflow", as(pluginUser, trainTensorFlowScript)},
	{"script-lightning", as(certificateUser, spanWorkersWithLightning)},
	{"script-torchrun", as(pluginUser, launchWithTorchrun)},
	{"script-processes", as(certificateUser, startProcessesInEachWorker)},
	{"script-retry", as(pluginUser, retryAndKeepEveryAttempt)},
	{"script-odd-names", as(certificateUser, passOddNamesIntact)},
	{"script-secret", as(pluginUser, passSecret)},
	{"script-again", as(certificateUser, repeatAfterEdit)},
	{"script-notebook", as(pluginUser, runNotebookAsJob)},
}

// resizing changes the number of workers of jobs that train.
var resizing = []scenario{
	{"elastic", loseAndGainElasticWorker},
	{"script-elastic", as(certificateUser, resizeElasticScript)},
	{"script-elastic-torchrun", as(pluginUser, outliveRendezvousHost)},
	{"dynamic-workers", removeAndAddDynamicWorkers},
}

// otherFrameworks need environments of hack/install.
var otherFrameworks = []scenario{
	{"xgboost", using("frameworks", trainXGBoost)},
	{"jax", using("frameworks", trainJAX)},
	{"paddle", using("frameworks", trainPaddle)},
	{"mxnet", using("mxnet", trainMXNet)},
	{"script-xgboost", as(certificateUser, using("frameworks", meetThroughTracker))},
	{"script-jax", as(pluginUser, using("frameworks", initializeJAXWithoutArguments))},
	{"script-paddle", as(certificateUser, using("frameworks", startPaddleWithoutLauncher))},
	{"script-mxnet", as(pluginUser, using("mxnet", trainMXNetScript))},
}

// failures really go wrong, each in its own way.
var failures = []scenario{
	{"fault-hang", nameHang},
	{"fault-rendezvous", nameAbsentRank},
	{"fault-first-failure", nameFirstFailure},
	{"fault-nccl", nameNCCLWithoutGPUs},
	{"fault-keras3", nameKeras3},
	{"fault-missing-module", nameMissingModule},
}

// observed succeed, though their training is wrong.
var observed = []scenario{
	{"fault-observed-tensorflow", as(pluginUser, observeTensorFlowScript)},
	{"fault-observed-plain-job", observePlainJob},
}

// exhaustion meets the limits of a real container.
var exhaustion = []scenario{
	{"fault-cpu-throttled", nameThrottling},
	{"fault-out-of-memory", as(certificateUser, nameOutOfMemory)},
	{"fault-shared-memory", nameFullSharedMemory},
	{"fault-unschedulable", as(pluginUser, nameWhatKeepsPodsOffNodes)},
}

func TestLocal(t *testing.T) {
	local := startLocal(t, "process")
	local.interrupted = []string{"tensorflow"}
	local.playTogether(t, slices.Concat(longTensorFlow, everywhere, scripts, resizing, otherFrameworks, mpi, trainJobs, pipelines, tuning, []scenario{
		{"metrics-keras", readRealOutput("keras_fit.py")}, {"metrics-lightning", readRealOutput("lightning_fit.py")},
		{"pipeline-client-v2", useWholeClient("kfp2", "client_v2.py")}, {"pipeline-client-v1", useWholeClient("kfp1", "client_v1.py")},
	})...)
	local.playTogether(t, scenario{"killed-rank", surviveKilledRank}, scenario{"side-by-side", trainSideBySide}, scenario{"script-mxnet-failure", using("mxnet", failInOneMXNetWorker)})
	local.playTogether(t, failures...)
	local.playTogether(t, append(observed, scenario{"scale-test", measureScaling})...)
	local.play(t,
		scenario{"script-packages", installMissingPackageOnce},
		scenario{"demo", runDemo},
		scenario{"check", checkExamples},
	)
	local.playTogether(t, notebooks...)
	startLocalWithSlices(t).play(t, scenario{"slices", placeThreeSliceWorkers}, scenario{"queue", shareFourGPUs})
	playLocalChaos(t, shortDose)
}

func TestOrdinaryUser(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Fatal("running as root; start this test through hack/as-ordinary-user")
	}
	if exec.Command("unshare", "--user", "--mount", "true").Run() == nil {
		t.Fatal("this user can create a mount namespace; start this test through hack/as-ordinary-user")
	}
	local := startLocal(t, "process")
	local.playTogether(t, slices.Concat(everywhere, scripts, []scenario{
		{"pipeline-flow", followEveryKindOfFlow},
		{"mpi", using("openmpi", trainWithMPI("OpenMPI"))},
		{"script-mxnet", using("mxnet", trainMXNetScript)},
	})...)
	local.play(t,
		scenario{"script-packages", installMissingPackageOnce},
		scenario{"fault-observed-plain-job", observePlainJob},
		scenario{"notebook-home", using("jupyter", keepHomeOfNotebook)},
		scenario{"mount-path", explainMountPathWithoutNamespace},
	)
}

func TestPodman(t *testing.T) {
	startPodman(t).play(t, scenario{"pytorch", pullAndTrainInPodman}, scenario{"script-image", trainScriptInPodman}, scenario{"fault-image-pull", namePullFaults},
		scenario{"mpi", using("openmpi", trainWithMPI("OpenMPI"))}, scenario{"fault-observed-entrypoint", observeEntrypoint},
		scenario{"pipeline-flow", followEveryKindOfFlow})
}

func TestCluster(t *testing.T) {
	cluster := findCluster(t)
	cluster.interrupted = []string{"lightning"}
	// These need the test cluster's users, registry, network or Python environments, or must find it new.
	playOnTestcluster := func(scenarios ...scenario) {
		if cluster.testcluster != "" {
			cluster.play(t, scenarios...)
			return
		}
		for _, scenario := range scenarios {
			t.Logf("%s runs only on hack/testcluster", scenario.name)
		}
	}
	playOnTestcluster(scenario{"not-installed", as(certificateUser, explainAbsentInstallation)}, scenario{"move-in", moveIn})
	cluster.install(t)
	cluster.play(t, scenario{"no-helper-image", useOnlyTheUsersImage})
	cluster.install(t, "--observe")
	anywhere, needTools := slices.Concat(longTensorFlow, everywhere, scripts, resizing), slices.Concat(otherFrameworks, mpi, trainJobs, pipelines, tuning, []scenario{
		{"pipeline-api", askOperatorFromPod}, {"metrics-lightning", as(pluginUser, readRealOutput("lightning_fit.py"))},
	})
	if cluster.testcluster != "" {
		cluster.playTogether(t, slices.Concat(anywhere, needTools)...)
	} else {
		cluster.playTogether(t, anywhere...)
		playOnTestcluster(needTools...)
	}
	if cluster.testcluster != "" {
		cluster.playTogether(t, append(notebooks, scenario{"fault-notebook-start", as(certificateUser, explainNotebookThatCannotStart)})...)
	} else {
		playOnTestcluster(notebooks...)
	}
	cluster.playTogether(t, exhaustion...)
	if entrypoint := (scenario{"fault-observed-entrypoint", observeEntrypoint}); cluster.testcluster != "" {
		cluster.playTogether(t, append(observed, entrypoint)...)
	} else {
		cluster.playTogether(t, observed...)
		playOnTestcluster(entrypoint)
	}
	cluster.playTogether(t,
		scenario{"agent-size", checkAgentSize},
		scenario{"names", resolveReplicaNames},
		scenario{"names-in-wide-job", resolveReplicaNamesInWideJob},
		scenario{"shared-memory", fillSharedMemory},
		scenario{"unpullable-image", explainUnpullableImage},
		scenario{"operator-privileges", checkOperatorPrivileges},
	)
	cluster.play(t,
		scenario{"script-shipping", as(pluginUser, shipCodeAndDataOnce)},
		scenario{"script-outage", as(certificateUser, trainThroughStoreOutage)},
		scenario{"operator-metrics", countJobsInMetrics},
		scenario{"operator-restart", surviveOperatorRestart},
	)
	playOnTestcluster(
		scenario{"lost-nodes", surviveLostNodes},
		scenario{"script-isolation", as(certificateUser, refuseOtherNamespace)},
		scenario{"script-gpus", as(pluginUser, startOneProcessPerGPU)},
		scenario{"slices", as(certificateUser, placeThreeSliceWorkers)},
		scenario{"queue", as(pluginUser, shareFourGPUs)},
		scenario{"script-build", as(certificateUser, buildPushAndRun)},
		scenario{"script-own-python", as(pluginUser, installIntoImagesOwnPython)},
		scenario{"script-s3", as(certificateUser, keepFilesInBucket)},
		clusterChaos(shortDose),
	)
	cluster.play(t, scenario{"uninstall", uninstallAndKeepJobs}) // last, as it removes the operator
	playOnTestcluster(scenario{"purge", purgeBesideAnother}, scenario{"yaml", applyReleasedYAML}, scenario{"helm", manageWithHelm})
}
