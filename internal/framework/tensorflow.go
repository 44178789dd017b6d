package framework

import (
	"cmp"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// TensorFlow is the TFJob.
var TensorFlow = &Kind{
	GroupVersionKind: kubeflowv1.GroupVersion.WithKind("TFJob"),
	Framework:        "tensorflow",
	ReplicaField:     "tfReplicaSpecs",
	ReplicaTypes: []kubeflowv1.ReplicaType{
		kubeflowv1.ReplicaChief, kubeflowv1.ReplicaMaster, kubeflowv1.ReplicaPS, kubeflowv1.ReplicaWorker, kubeflowv1.ReplicaEvaluator,
	},
	Container: "tensorflow",
	portName:  "tfjob-port",
	port:      2222,
	restart:   kubeflowv1.RestartNever,
	convert:   convertTensorFlow,
}

func convertTensorFlow(k *Kind, j *job.Job, raw any) {
	var spec kubeflowv1.TFJobSpec
	if !decode(j, field.NewPath("spec"), raw, &spec) {
		return
	}
	k.readRoles(j, spec.TFReplicaSpecs)
	policy, policyPath := ptr.Deref(spec.SuccessPolicy, ""), field.NewPath("spec", "successPolicy")
	job.OneOf(j, policyPath, policy, kubeflowv1.SuccessAllWorkers)

	chief, master, workers := j.Role(kubeflowv1.ReplicaChief), j.Role(kubeflowv1.ReplicaMaster), j.Role(kubeflowv1.ReplicaWorker)
	lead, quorum := cmp.Or(chief, master, workers), job.First
	switch {
	case lead == nil:
		if len(j.Errors) == 0 {
			j.Refuse(field.Required(k.rolesPath(), "add a Chief or a Worker: without one the job could never succeed"))
		}
		return
	case chief != nil && master != nil:
		j.Refuse(field.Forbidden(k.RolePath(master.Type), "is the older name of Chief; keep one of the two"))
	case lead != workers && lead.Replicas > 1:
		j.Refuse(field.Invalid(k.RolePath(lead.Type).Child("replicas"), lead.Replicas, "must be 1; put further replicas under Worker"))
	case lead != workers && policy != "":
		j.Warn(policyPath, "has no effect: the job succeeds with its "+string(lead.Type))
	case policy == kubeflowv1.SuccessAllWorkers:
		quorum = job.All
	}
	j.Lead = job.Replica{Type: lead.Type}
	j.Goals = []job.Goal{{Type: lead.Type, Quorum: quorum}}
	if j.Policy.WaitForEvaluator && j.Role(kubeflowv1.ReplicaEvaluator) != nil {
		j.Goals = append(j.Goals, job.Goal{Type: kubeflowv1.ReplicaEvaluator, Quorum: job.All})
	}
	awaitWorkers(j)
	k.checkGoals(j)
	if j.Elastic = spec.EnableDynamicWorker; workers != nil {
		workers.Expendable = j.Elastic
	}
	if j.Elastic {
		j.StartWith(0)
	}
	j.Env = func(self job.Replica, locate job.Locator) (job.Env, error) { return tensorFlowEnv(j, self, locate) }
}

type tfConfig struct {
	// Cluster maps a task type to a list of addresses, or to some of them by index.
	Cluster     map[string]any `json:"cluster"`
	Task        tfTask         `json:"task"`
	Environment string         `json:"environment,omitempty"`
}

type tfTask struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
}

func tensorFlowEnv(j *job.Job, self job.Replica, locate job.Locator) (job.Env, error) {
	if j.Size() == 1 {
		return job.Env{}, nil
	}
	addresses := map[string][]string{}
	for _, replica := range j.Replicas() {
		address, err := locate(replica, j.Role(replica.Type).Port)
		if err != nil {
			return job.Env{}, err
		}
		task := strings.ToLower(string(replica.Type))
		addresses[task] = append(addresses[task], job.HostPort(address.Qualified, address.Port))
	}
	config := tfConfig{Cluster: map[string]any{}, Task: tfTask{Type: strings.ToLower(string(self.Type)), Index: self.Index}}
	own := map[int]string{self.Index: addresses[config.Task.Type][self.Index]}
	switch {
	case j.Elastic && self.Type == kubeflowv1.ReplicaPS && self.Index == 0:
		config.Cluster["ps"] = addresses["ps"][:1]
	case j.Elastic && self.Type == kubeflowv1.ReplicaPS:
		config.Cluster["ps"] = own // in a list of one, TensorFlow would not find its index
	case j.Elastic && self.Type == kubeflowv1.ReplicaWorker:
		config.Cluster["worker"] = own
		if len(addresses["ps"]) > 0 {
			config.Cluster["ps"] = addresses["ps"]
		}
	default:
		for task, list := range addresses {
			config.Cluster[task] = list
		}
	}
	if !j.Elastic {
		config.Environment = "cloud"
	}
	data, err := json.Marshal(config)
	return job.Env{Main: []corev1.EnvVar{{Name: "TF_CONFIG", Value: string(data)}}}, err
}
