package framework

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// MXNet is the MXJob.
var MXNet = &Kind{
	GroupVersionKind: kubeflowv1.GroupVersion.WithKind("MXJob"),
	Framework:        "mxnet",
	ReplicaField:     "mxReplicaSpecs",
	ReplicaTypes: []kubeflowv1.ReplicaType{
		kubeflowv1.ReplicaScheduler, kubeflowv1.ReplicaServer, kubeflowv1.ReplicaWorker,
		kubeflowv1.ReplicaTunerTracker, kubeflowv1.ReplicaTunerServer, kubeflowv1.ReplicaTuner,
	},
	Container: "mxnet",
	portName:  "mxjob-port",
	port:      9091,
	restart:   kubeflowv1.RestartNever,
	convert:   convertMXNet,
}

func convertMXNet(k *Kind, j *job.Job, raw any) {
	var spec kubeflowv1.MXJobSpec
	if !decode(j, field.NewPath("spec"), raw, &spec) {
		return
	}
	k.readRoles(j, spec.MXReplicaSpecs)
	job.OneOf(j, field.NewPath("spec", "jobMode"), spec.JobMode, kubeflowv1.MXTrain, kubeflowv1.MXTune)
	if k.atMostOne(j, kubeflowv1.ReplicaScheduler); !k.lead(j, kubeflowv1.ReplicaScheduler, kubeflowv1.ReplicaTuner, kubeflowv1.ReplicaWorker) {
		return
	}
	for i := range j.Roles {
		j.Roles[i].NeedsLead = j.Lead.Type == kubeflowv1.ReplicaScheduler
	}
	if j.Policy.WaitForAll && j.Lead.Type == kubeflowv1.ReplicaScheduler && j.Role(kubeflowv1.ReplicaWorker) != nil {
		// The scheduler would wait for ever for workers that ask for no distributed store.
		j.Goals = nil
		for i, role := range j.Roles {
			j.Roles[i].Serves = role.Type == kubeflowv1.ReplicaScheduler || role.Type == kubeflowv1.ReplicaServer
		}
	}
	awaitWorkers(j)
	k.checkGoals(j)
	j.Env = func(self job.Replica, locate job.Locator) (job.Env, error) { return mxnetEnv(j, self, locate) }
	if j.Role(kubeflowv1.ReplicaServer) != nil {
		j.Adjust = append(j.Adjust, labelServersAsMasters)
	}
}

func labelServersAsMasters(self job.Replica, pod *corev1.Pod, _ job.Network) error {
	if delete(pod.Labels, kubeflowv1.JobRoleLabel); self.Type == kubeflowv1.ReplicaServer {
		pod.Labels[kubeflowv1.JobRoleLabel] = "master"
	}
	return nil
}

type mxConfig struct {
	Cluster map[string][]mxAddress `json:"cluster"`
	Labels  map[string]string      `json:"labels"`
	Task    tfTask                 `json:"task"`
}

type mxAddress struct {
	URL  string `json:"url"`
	Port int32  `json:"port"`
}

func mxnetEnv(j *job.Job, self job.Replica, locate job.Locator) (job.Env, error) {
	var env job.Env
	config := mxConfig{Cluster: map[string][]mxAddress{}, Labels: map[string]string{}, Task: tfTask{Type: strings.ToLower(string(self.Type)), Index: self.Index}}
	var scheduler job.Address
	for _, replica := range j.Replicas() {
		role, task := j.Role(replica.Type), strings.ToLower(string(replica.Type))
		address, err := locate(replica, role.Port)
		if err != nil {
			return env, err
		}
		config.Cluster[task] = append(config.Cluster[task], mxAddress{address.Host, address.Port})
		config.Labels[task] = role.Template.Annotations["tuner-server-key"]
		if replica.Type == kubeflowv1.ReplicaScheduler {
			scheduler = address
		}
	}
	data, err := json.Marshal(config)
	env.Share("MX_CONFIG", string(data))
	env.Share("DMLC_PS_ROOT_PORT", scheduler.Port)
	env.Share("DMLC_PS_ROOT_URI", scheduler.Host)
	env.Share("DMLC_NUM_SERVER", len(config.Cluster["server"]))
	env.Share("DMLC_NUM_WORKER", len(config.Cluster["worker"]))
	env.Share("DMLC_ROLE", config.Task.Type)
	if scheduler.Host == job.LoopbackHost {
		// Otherwise ps-lite needs another interface, and listens there for pickles to load.
		env.Share("DMLC_NODE_HOST", job.LoopbackHost)
	} else {
		env.Share("DMLC_USE_KUBERNETES", 1)
	}
	if self.Type == kubeflowv1.ReplicaWorker {
		env.Share("DMLC_WORKER_ID", self.Index)
	}
	return env, err
}
