package script

import (
	"slices"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/python"
)

// mxnetLayout adds a scheduler and a server, unless a lone worker shows no need of
// them. They run the script too, and serve from within its import of mxnet.
func mxnetLayout(j Job) layout {
	j.Agent.Framework = string(j.Framework)
	roles := j.onlyWorkers()
	if j.Workers > 1 || j.NamesParameterServer || slices.ContainsFunc(j.Agent.Command, python.NamesParameterServer) {
		j.GPUs = GPUs{}
		roles = append(roles, role{kubeflowv1.ReplicaScheduler, 1, j}, role{kubeflowv1.ReplicaServer, 1, j})
	}
	return layout{kind: framework.MXNet, roles: roles, spec: map[string]any{"jobMode": string(kubeflowv1.MXTrain)}}
}
