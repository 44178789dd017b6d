package framework

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// JAX is the JAXJob.
var JAX = &Kind{
	GroupVersionKind: kubeflowv1.GroupVersion.WithKind("JAXJob"),
	Framework:        "jax",
	ReplicaField:     "jaxReplicaSpecs",
	ReplicaTypes:     []kubeflowv1.ReplicaType{kubeflowv1.ReplicaWorker},
	Container:        "jax",
	portName:         "jaxjob-port",
	port:             6666,
	restart:          kubeflowv1.RestartNever,
	convert:          convertJAX,
}

func convertJAX(k *Kind, j *job.Job, raw any) {
	var spec kubeflowv1.JAXJobSpec
	if !decode(j, field.NewPath("spec"), raw, &spec) {
		return
	}
	if k.readRoles(j, spec.JAXReplicaSpecs); !k.lead(j, kubeflowv1.ReplicaWorker) {
		return
	}
	k.checkGoals(j)
	j.Env = func(self job.Replica, locate job.Locator) (job.Env, error) {
		var env job.Env
		coordinator, err := locate(j.Lead, j.Role(j.Lead.Type).Port)
		env.Share("PYTHONUNBUFFERED", 1)
		env.Share("COORDINATOR_PORT", coordinator.Port)
		env.Share("COORDINATOR_ADDRESS", coordinator.Host)
		env.Share("NUM_PROCESSES", j.Size())
		env.Share("PROCESS_ID", self.Index)
		return env, err
	}
}
