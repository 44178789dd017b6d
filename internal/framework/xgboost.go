package framework

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// XGBoost is the XGBoostJob.
var XGBoost = &Kind{
	GroupVersionKind: kubeflowv1.GroupVersion.WithKind("XGBoostJob"),
	Framework:        "xgboost",
	ReplicaField:     "xgbReplicaSpecs",
	ReplicaTypes:     []kubeflowv1.ReplicaType{kubeflowv1.ReplicaMaster, kubeflowv1.ReplicaWorker},
	Container:        "xgboost",
	portName:         "xgboostjob-port",
	port:             9999,
	restart:          kubeflowv1.RestartNever,
	convert:          convertXGBoost,
}

func convertXGBoost(k *Kind, j *job.Job, raw any) {
	var spec kubeflowv1.XGBoostJobSpec
	if !decode(j, field.NewPath("spec"), raw, &spec) {
		return
	}
	k.readRoles(j, spec.XGBReplicaSpecs)
	if k.atMostOne(j, kubeflowv1.ReplicaMaster); !k.lead(j, kubeflowv1.ReplicaMaster) {
		return
	}
	awaitWorkers(j)
	k.checkGoals(j)
	j.Env = func(self job.Replica, locate job.Locator) (job.Env, error) { return xgboostEnv(j, self, locate) }
}

func xgboostEnv(j *job.Job, self job.Replica, locate job.Locator) (job.Env, error) {
	var env job.Env
	master, err := locate(j.Lead, j.Role(j.Lead.Type).Port)
	if err != nil {
		return env, err
	}
	rank := 0
	if self != j.Lead {
		rank = self.Index + 1
	}
	env.Share("MASTER_PORT", master.Port)
	env.Share("MASTER_ADDR", master.Host)
	env.Share("WORLD_SIZE", j.Size())
	env.Share("RANK", rank)
	env.Share("PYTHONUNBUFFERED", 1)
	workers := j.Role(kubeflowv1.ReplicaWorker)
	if workers == nil {
		return env, nil
	}
	var hosts []string
	var port int32
	for index := range workers.Replicas {
		worker := job.Replica{Type: workers.Type, Index: index}
		address, err := locate(worker, workers.Port)
		if err != nil {
			return env, err
		}
		// On one machine each has another port, and is told its own.
		if hosts = append(hosts, address.Host); index == 0 || worker == self {
			port = address.Port
		}
	}
	env.Share("WORKER_PORT", port)
	env.Share("WORKER_ADDRS", strings.Join(hosts, ","))
	return env, nil
}
