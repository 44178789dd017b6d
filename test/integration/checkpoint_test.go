package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// inCheckpoints starts a shell script. Its "saved" waits until the store has a text, and its "found" prints the folder.
const inCheckpoints = `cd "$TRAINYARD_CHECKPOINT_DIR"
saved() { until grep -rqs "$1" ../../../.checkpoints/jobs; do sleep 0.05; done; }
found() { echo found $(grep -r "" . | sort); }
`

func TestEveryRankResumesFromRankZerosCheckpoint(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"TRAINYARD_CHECKPOINT_DIR=" + t.TempDir()} // only --env chooses the folder
	stdout, _ := m.runShell(0, inCheckpoints+`[ $TRAINYARD_ATTEMPT = 1 ] && { echo found $(cat latest/model) $(ls); exit; }
[ $RANK = 0 ] || sleep 1000
mkdir step-3; echo "epoch 3" >step-3/model; ln -s "$PWD/step-3" latest; echo draft >model.tmp; exit 1`, "--workers", "2", "--retries", "1")
	expectIn(t, stdout, "[master-0] found epoch 3 latest step-3\n", "[worker-0] found epoch 3 latest step-3\n")

	expectIn(t, m.refusal("outputs", "t", "out"), "has no outputs")
	m.output("outputs", "t", "out", "--checkpoint")
	expectIn(t, m.file("out/step-3/model")(), "epoch 3")
}

func TestAKilledRanksHalfFileReplacesNoCheckpoint(t *testing.T) {
	stdout, _ := newMachine(t).runShell(0, inCheckpoints+`[ $TRAINYARD_ATTEMPT = 1 ] && { found; exit; }
echo "epoch 1" >model; saved "epoch 1"
exec >model; printf epo; kill -9 $$`, "--retries", "1")
	expectIn(t, stdout, "the script may not have finished them", "found ./model:epoch 1\n")
}

func TestACheckpointWrittenOnSIGTERMIsKept(t *testing.T) {
	m := newMachine(t)
	m.runShell(0, inCheckpoints+`[ $TRAINYARD_ATTEMPT = 1 ] && { found; exit; }
trap 'sleep $RANK; echo stopped >shard-$RANK; exit' TERM
echo "regular $RANK" >shard-$RANK; saved "regular $RANK"; echo ready; while :; do sleep 0.05; done`, "--workers", "2", "-d")
	logs := func() string { return m.output("logs", "t") }
	await(t, "[master-0] ready", logs)
	await(t, "[worker-0] ready", logs)
	m.output("stop", "t")
	m.output("resume", "t")
	m.output("wait", "t")
	await(t, "[master-0] found ./shard-0:stopped ./shard-1:stopped\n", logs)
	await(t, "[worker-0] found ./shard-0:stopped ./shard-1:stopped\n", logs)
}

func TestASurvivorsShardIsNotMixedWithAKilledRanks(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"MEET=" + t.TempDir()}
	stdout, _ := m.runShell(0, inCheckpoints+`[ $TRAINYARD_ATTEMPT = 1 ] && { found; exit; }
trap 'echo later >shard-$RANK; exit' TERM
: >"$MEET/$RANK"; until [ -e "$MEET/0" -a -e "$MEET/1" ]; do sleep 0.01; done
echo "first $RANK" >shard-$RANK; saved "first 0"; saved "first 1"
[ $RANK = 1 ] && { sleep 1; kill -9 $$; }
while :; do sleep 0.05; done`, "--workers", "2", "--retries", "1")
	expectIn(t, stdout, "[master-0] found ./shard-0:first 0 ./shard-1:first 1\n", "[worker-0] found ./shard-0:first 0 ./shard-1:first 1\n")
}

func TestTheCheckpointFolderMayBeTheUsersOwn(t *testing.T) {
	m := newMachine(t)
	m.write("shared/.keep", "")
	m.runShell(0, `echo $RANK >"$TRAINYARD_CHECKPOINT_DIR/$RANK"`, "--workers", "2", "--data", "shared:volume", "--env", "TRAINYARD_CHECKPOINT_DIR=volume/run-1")
	if written := must(filepath.Glob(filepath.Join(m.dir, "shared/run-1/*"))); len(written) != 2 {
		t.Errorf("the volume has %q", written)
	}
}

// resumesOnce fails after its first checkpoint, and ends once it finds that.
const resumesOnce = `cd "$(TRAINYARD_CHECKPOINT_DIR)" || exit 2; [ -e model ] && exec cat model; [ "$RANK" = 1 ] && sleep 1000; echo resumed >model; exit 1`

func TestAManifestOptsInToCheckpoints(t *testing.T) {
	m := newMachine(t)
	job := fmt.Sprintf(`apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: t, annotations: {trainyard.dev/checkpoints: "true", trainyard.dev/restart-group: "true", trainyard.dev/retry-exit-codes: "1", trainyard.dev/wait-for-all: "true"}}
spec:
  runPolicy: {backoffLimit: 1}
  pytorchReplicaSpecs:
    Master: &role {restartPolicy: ExitCode, template: {spec: {containers: [{name: pytorch, image: i, command: [sh, -c], args: [%q]}]}}}
    Worker: *role
`, resumesOnce)
	expectIn(t, m.output("run", m.write("job.yaml", job)), "[master-0] resumed\n", "[worker-0] resumed\n")
	expectIn(t, m.refusal("run", m.write("bad.yaml", strings.Replace(job, "command: [sh, -c], ", "", 1))), "needs container pytorch of Master to have a command")
	for group, warns := range map[string]bool{"true": false, "false": true} {
		variant := strings.NewReplacer("ExitCode", "OnFailure", `restart-group: "true"`, `restart-group: "`+group+`"`).Replace(job)
		if _, stderr := m.run(0, "run", "--dry-run", m.write("variant.yaml", variant)); strings.Contains(stderr, "restart one by one") != warns {
			t.Errorf("with OnFailure and restart-group %s, run said:\n%s", group, stderr)
		}
	}
}

func TestAPlainJobOptsInToCheckpoints(t *testing.T) {
	m := newMachine(t)
	job := fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: t, annotations: {trainyard.dev/checkpoints: "true"}}
spec:
  backoffLimit: 1
  template: {spec: {restartPolicy: OnFailure, containers: [{name: c, image: i, command: [sh, -c], args: [%q]}]}}
`, `cd "$TRAINYARD_CHECKPOINT_DIR"; [ -e model ] && exec cat model; trap 'echo resumed >model; exit' TERM; echo ready; while :; do sleep 0.05; done`)
	m.output("run", "-d", m.write("job.yaml", job))
	logs := func() string { return m.output("logs", "t") }
	await(t, "ready", logs)
	m.output("stop", "t")
	m.output("resume", "t")
	await(t, "resumed", logs)

	// A repeat is another job, with a folder of its own.
	m.output("run", "-d", "--again", "t", "--name", "u")
	await(t, "ready", func() string { return m.output("logs", "u") })
	for old, want := range map[[2]string]string{
		{"command: [sh, -c], ", ""}:           "to have a command",
		{"backoffLimit: 1", "completions: 2"}: "Indexed",
		{`"true"`, `"yes"`}:                   `"true" or "false"`,
	} {
		expectIn(t, m.refusal("run", m.write("bad.yaml", strings.Replace(job, old[0], old[1], 1))), want)
	}
}
