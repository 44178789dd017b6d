package integration

import (
	"path/filepath"
	"testing"
)

// inCheckpoints starts a shell script. Its "saved" waits until the store has a text, and its "found" prints the folder.
const inCheckpoints = `cd "$TRAINYARD_CHECKPOINT_DIR"
saved() { until grep -rqs "$1" ../../../.checkpoints/jobs; do sleep 0.05; done; }
found() { echo found $(grep -r "" . | sort); }
`

func TestEveryRankResumesFromRankZerosCheckpoint(t *testing.T) {
	m := newMachine(t)
	stdout, _ := m.runShell(0, inCheckpoints+`[ $TRAINYARD_ATTEMPT = 1 ] && { echo found $(cat latest/model) $(ls); exit; }
[ $RANK = 0 ] || sleep 1000
mkdir step-3; echo "epoch 3" >step-3/model; ln -s "$PWD/step-3" latest; echo draft >model.tmp; exit 1`, "--workers", "2", "--retries", "1")
	expectIn(t, stdout, "[master-0] found epoch 3 latest step-3\n", "[worker-0] found epoch 3 latest step-3\n")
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
