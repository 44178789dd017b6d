package agent

import (
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
)

func lookupIn(env string) func(string) string {
	return func(name string) (value string) {
		for _, variable := range strings.Fields(env) {
			if rest, found := strings.CutPrefix(variable, name+"="); found {
				value = rest
			}
		}
		return value
	}
}

// Each case is the second of three replicas, and looks at the second of its two processes.
func TestRanksAreToldTheirPlace(t *testing.T) {
	for _, test := range []struct{ framework, pod, want string }{
		{"", "PET_NODE_RANK=1 PET_NNODES=3 MASTER_ADDR=h MASTER_PORT=7", ""},
		{"xgboost", "RANK=1 WORLD_SIZE=3 MASTER_ADDR=h MASTER_PORT=7", "DMLC_TRACKER_URI=h DMLC_TRACKER_PORT=7 DMLC_TASK_ID=3 DMLC_NUM_WORKER=6"},
		{
			"jax", "PROCESS_ID=1 NUM_PROCESSES=3 COORDINATOR_ADDRESS=h COORDINATOR_PORT=7",
			"PROCESS_ID=3 NUM_PROCESSES=6 JAX_PROCESS_ID=3 JAX_COORDINATOR_ADDRESS=h:7 OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=6",
		},
		{
			"paddle", "TRAINYARD_REPLICA=worker-1 PADDLE_NNODES=3 PADDLE_MASTER=h:7 PADDLE_JOB_ID=t",
			"PADDLE_TRAINER_ID=3 PADDLE_TRAINERS_NUM=6 FLAGS_selected_gpus=1 PADDLE_CURRENT_ENDPOINT=t-worker-1:9 " +
				"PADDLE_TRAINER_ENDPOINTS=t-worker-0:8,t-worker-0:9,t-worker-1:8,t-worker-1:9,t-worker-2:8,t-worker-2:9",
		},
		{"mxnet", `DMLC_ROLE=worker DMLC_WORKER_ID=1 DMLC_NUM_WORKER=3 MX_CONFIG={"cluster":{"worker":[{"url":"h","port":7}]}}`, "DMLC_WORKER_ID=3 DMLC_NUM_WORKER=6"},
	} {
		envs, err := rankEnvs(cmdline.Spec{Framework: test.framework, Processes: 2}, lookupIn(test.pod))
		if err != nil || len(envs) != 2 {
			t.Fatalf("%s: got %q, %v", test.framework, envs, err)
		}
		for _, want := range strings.Fields("RANK=3 WORLD_SIZE=6 LOCAL_RANK=1 MASTER_ADDR=h MASTER_PORT=7 " + test.want) {
			if !slices.Contains(envs[1], want) {
				t.Errorf("%s: no %s in %q", test.framework, want, envs[1])
			}
		}
	}
}

func TestWhatIsNoRankGetsNoRank(t *testing.T) {
	for name, test := range map[string]struct {
		spec      cmdline.Spec
		pod, want string
	}{
		"an MXNet server":  {cmdline.Spec{Framework: "mxnet", Processes: 2}, "DMLC_ROLE=server DMLC_NUM_WORKER=3", "DMLC_NUM_WORKER=6"},
		"elastic torchrun": {cmdline.Spec{Processes: 1}, "PET_NNODES=2:4", ""},
		"Lightning":        {cmdline.Spec{Processes: 1, Spawns: true}, "PET_NODE_RANK=1 PET_NNODES=3", "NODE_RANK=1"},
	} {
		if envs, err := rankEnvs(test.spec, lookupIn(test.pod)); err != nil || len(envs) != 1 || strings.Join(envs[0], " ") != test.want {
			t.Errorf("%s: got %q, %v", name, envs, err)
		}
	}
	for framework, want := range map[string]string{"jax": "lacks the variables", "caffe": "upgrade the installation"} {
		if _, err := rankEnvs(cmdline.Spec{Framework: framework, Processes: 1}, lookupIn("")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", framework, err, want)
		}
	}
}
