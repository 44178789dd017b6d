package script

import "github.com/trainyard-ml/trainyard/internal/framework"

// tensorFlowLayout has one process drive all of a worker's GPUs.
func tensorFlowLayout(j Job) layout {
	return layout{kind: framework.TensorFlow, roles: j.onlyWorkers()}
}
