package script

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/framework"
)

// paddleLayout has no Master, which to Paddle is a parameter server.
func paddleLayout(j Job) layout {
	j.Agent.Framework, j.Agent.Spawns = string(j.Framework), j.IsCommand && j.Agent.Processes == 0
	if !j.IsCommand {
		j.Agent.Processes = cmp.Or(j.Agent.Processes, j.GPUs.Count)
	}
	if j.GPUs.Count == 0 { // left to itself, Paddle makes no process group on CPUs
		j.addEnv(corev1.EnvVar{Name: "PADDLE_DISTRI_BACKEND", Value: "gloo"})
	}
	return layout{kind: framework.Paddle, roles: j.onlyWorkers()}
}
