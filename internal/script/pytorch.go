package script

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/python"
)

func pytorchLayout(j Job) layout {
	asked, isTorch := j.Agent.Processes, j.Framework == python.PyTorch || j.Framework == python.Lightning
	// A worker has a rank for each GPU, whether the agent starts them or the command does.
	ranks := cmp.Or(asked, 1)
	if isTorch || j.IsCommand {
		ranks = cmp.Or(asked, j.GPUs.Count, 1)
	}
	if !j.IsCommand {
		j.Agent.Processes = ranks
	}
	if j.Framework == python.Lightning {
		j.Agent.Spawns = asked == 1 || j.IsCommand && asked == 0
		j.addEnv(lightningEnv(j.Workers, j.Agent.Processes)...)
	}
	return layout{kind: framework.PyTorch, roles: j.masterAndWorkers(), spec: map[string]any{"nprocPerNode": strconv.Itoa(ranks)}}
}

// lightningEnv gives Lightning the size of the job, which its Trainer and Fabric
// take as defaults. Without it they would train on one node each.
func lightningEnv(workers, devices int) []corev1.EnvVar {
	nodes := strconv.Itoa(workers)
	env := []corev1.EnvVar{{Name: "PL_TRAINER_NUM_NODES", Value: nodes}, {Name: "LT_NUM_NODES", Value: nodes}}
	if devices > 1 {
		env = append(env, corev1.EnvVar{Name: "PL_TRAINER_DEVICES", Value: strconv.Itoa(devices)})
	}
	return env
}
