package script

import (
	"slices"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/python"
)

// exitAtOnce runs a script, and skips Python's clean-up if it fails. There the
// store would wait for the other workers, and they for this one.
const exitAtOnce = `import os, runpy, sys, traceback
del sys.argv[0]
sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
try:
    runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
except BaseException as end:
    code = end.code if isinstance(end, SystemExit) else 1
    if code:
        traceback.print_exc()
        sys.stdout.flush()
        os._exit(code if isinstance(code, int) else 1)
`

// mxnetLayout adds a scheduler and a server, unless a lone worker shows no need of
// them. They run the script too, and serve from within its import of mxnet.
func mxnetLayout(j Job) layout {
	j.Agent.Framework = string(j.Framework)
	roles := j.onlyWorkers()
	if j.Workers > 1 || j.NamesParameterServer || slices.ContainsFunc(j.Agent.Command, python.NamesParameterServer) {
		if !j.IsCommand {
			roles[0].runs.Agent.Command = slices.Insert(slices.Clone(j.Agent.Command), 1, "-c", exitAtOnce)
		}
		j.GPUs = GPUs{}
		roles = append(roles, role{kubeflowv1.ReplicaScheduler, 1, j}, role{kubeflowv1.ReplicaServer, 1, j})
	}
	return layout{kind: framework.MXNet, roles: roles, spec: map[string]any{"jobMode": string(kubeflowv1.MXTrain)}}
}
