package agent

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/gpu/smi/smitest"
	"github.com/trainyard-ml/trainyard/internal/rsh"
)

// Each case looks at the second rank of the second of three replicas.
func TestEachRankGetsASliceOfItsOwn(t *testing.T) {
	program := smitest.New(t)
	program.Print(t, strings.Split(smitest.List, "GPU 1:")[0], "")
	t.Setenv("PATH", filepath.Dir(string(program)))
	const pinned = " LOCAL_RANK=0 NODE_RANK=3 RANK=3 WORLD_SIZE=6"
	for pod, want := range map[string]string{
		"CUDA_VISIBLE_DEVICES=MIG-a,MIG-b":                          "CUDA_VISIBLE_DEVICES=MIG-b" + pinned,
		"NVIDIA_VISIBLE_DEVICES=MIG-a,MIG-b PL_TRAINER_NUM_NODES=3": "CUDA_VISIBLE_DEVICES=MIG-b PL_TRAINER_NUM_NODES=6 PL_TRAINER_DEVICES=1" + pinned,
		"NVIDIA_VISIBLE_DEVICES=void":                               "CUDA_VISIBLE_DEVICES=" + smitest.SliceB + pinned,
		"NVIDIA_VISIBLE_DEVICES=all":                                "CUDA_VISIBLE_DEVICES= LOCAL_RANK=1",
		"CUDA_VISIBLE_DEVICES=GPU-a,GPU-b":                          "CUDA_VISIBLE_DEVICES= LOCAL_RANK=1",
	} {
		envs, err := rankEnvs(cmdline.Spec{Processes: 2}, lookupIn(pod+" PET_NODE_RANK=1 PET_NNODES=3"))
		if err != nil {
			t.Fatal(err)
		}
		for _, variable := range strings.Fields(want) {
			name, value, _ := strings.Cut(variable, "=")
			if got := lookupIn(strings.Join(envs[1], " "))(name); got != value {
				t.Errorf("%s: %s is %q, want %q", pod, name, got, value)
			}
		}
	}
	own, err := mpiVariables(lookupIn("PMI_RANK=3 PMI_SIZE=6 CUDA_VISIBLE_DEVICES=MIG-a,MIG-b " + rsh.SlotsVariable + "=2"))
	if err != nil || own[cudaDevices] != "MIG-b" {
		t.Errorf("an MPI rank gets %v, %v", own, err)
	}
}
