package script

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/python"
)

// ParseWorkers reads COUNT, for which least is 0, or LEAST:MOST.
func ParseWorkers(text string) (least, most int, err error) {
	first, second, isRange := strings.Cut(text, ":")
	if !isRange {
		count, err := strconv.ParseInt(text, 0, 0)
		if err != nil {
			return 0, 0, errors.New("give a count, or the least and the most for an elastic job: 4 or 2:4")
		}
		return 0, int(count), nil
	}
	least, leastErr := strconv.Atoi(first)
	most, mostErr := strconv.Atoi(second)
	if leastErr != nil || mostErr != nil || least < 1 || least > most {
		return 0, 0, errors.New("a range is the least number of workers, from 1, and then the most, such as 2:4")
	}
	return least, most, nil
}

var torchrun = regexp.MustCompile(`(^|[\s/;&])(torchrun|torch\.distributed\.run)(\s|$)`)

func usesTorchrun(command []string) bool { return slices.ContainsFunc(command, torchrun.MatchString) }

// CheckWorkers refuses a range of workers for what cannot train with a changing number.
func (j *Job) CheckWorkers() error {
	given := fmt.Sprintf("--workers %d:%d", j.MinWorkers, j.Workers)
	switch {
	case j.MinWorkers == 0:
		return nil
	case j.Framework != python.PyTorch && j.Framework != python.None:
		return fmt.Errorf("%s is for PyTorch, and a %s job cannot change its size while it trains; give one number, such as --workers %d", given, j.Framework, j.Workers)
	case j.IsCommand && !usesTorchrun(j.Agent.Command):
		return fmt.Errorf("%s needs torchrun to start the ranks; name the script itself, or a command such as: -- torchrun train.py", given)
	case !j.IsCommand && j.Framework == python.None:
		return fmt.Errorf("%s is for PyTorch, which the script does not import; give one number, or add --framework pytorch", given)
	}
	return nil
}

// elasticLayout leaves the ranks to torchrun, which regroups them as workers come and go.
// Workers are replaced one by one, and only the first one's own failure is the job's.
func elasticLayout(j Job) layout {
	ranks := cmp.Or(j.Agent.Processes, j.GPUs.Count, 1)
	j.Agent.Processes, j.Agent.Elastic = 1, true
	if !j.IsCommand {
		j.Agent.Command = slices.Insert(slices.Clone(j.Agent.Command), 1, "-m", "torch.distributed.run")
	}
	// With the store that torchrun shares by default, a worker that joins later never learns its address.
	j.addEnv(corev1.EnvVar{Name: "TORCH_DISABLE_SHARE_RDZV_TCP_STORE", Value: "1"})
	return layout{
		kind: framework.PyTorch, roles: j.onlyWorkers(), restart: kubeflowv1.RestartExitCode,
		annotations: map[string]string{
			trainyard.WaitForAll: "false", trainyard.WaitForRunning: "true", trainyard.RestartGroup: "false",
			trainyard.RetryExitCodes: fmt.Sprintf("%d,128-255", cmdline.Replaceable),
		},
		spec: map[string]any{
			"nprocPerNode": strconv.Itoa(ranks),
			// With the first worker, all lose their rendezvous.
			"runPolicy": map[string]any{"backoffLimit": int64(j.Retries * j.Workers)},
			"elasticPolicy": map[string]any{
				"minReplicas": int64(j.MinWorkers), "maxReplicas": int64(j.Workers), "maxRestarts": int64(j.Retries),
				// torchrun would wait 30 s for more workers each time, though one that is late can still join.
				"rdzvConf": []any{map[string]any{"key": "last_call_timeout", "value": "5"}},
			},
		},
	}
}
