package framework

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// Paddle is the PaddleJob.
var Paddle = &Kind{
	GroupVersionKind: kubeflowv1.GroupVersion.WithKind("PaddleJob"),
	Framework:        "paddle",
	ReplicaField:     "paddleReplicaSpecs",
	ReplicaTypes:     []kubeflowv1.ReplicaType{kubeflowv1.ReplicaMaster, kubeflowv1.ReplicaWorker},
	Container:        "paddle",
	portName:         "master",
	port:             36543,
	restart:          kubeflowv1.RestartOnFailure,
	convert:          convertPaddle,
}

func convertPaddle(k *Kind, j *job.Job, raw any) {
	var spec kubeflowv1.PaddleJobSpec
	if !decode(j, field.NewPath("spec"), raw, &spec) {
		return
	}
	if k.readRoles(j, spec.PaddleReplicaSpecs); !k.lead(j, kubeflowv1.ReplicaMaster, kubeflowv1.ReplicaWorker) {
		return
	}
	if spec.ElasticPolicy != nil {
		j.Warn(field.NewPath("spec", "elasticPolicy"), "has no effect, as in Kubeflow: PADDLE_NNODES is the number of pods; give the launcher --nnodes yourself")
	}
	awaitWorkers(j)
	k.checkGoals(j)
	j.Env = func(self job.Replica, locate job.Locator) (job.Env, error) { return paddleEnv(j, self, locate) }
	j.Adjust = append(j.Adjust, func(self job.Replica, pod *corev1.Pod, network job.Network) error {
		if !network.UsesServices() {
			keepLaunchersApart(j, self, job.ContainerNamed(&pod.Spec, k.Container))
		}
		return nil
	})
}

// keepLaunchersApart is for one machine. There every launcher takes itself for the
// master, so the ranks would be drawn by lot, and all would write and print one log file.
func keepLaunchersApart(j *job.Job, self job.Replica, container *corev1.Container) {
	command := strings.Join(slices.Concat(container.Command, container.Args), " ")
	// The launcher's variables overrule its flags.
	offer := func(name, flag, value string) {
		if !strings.Contains(command, flag) {
			suggestEnv(container, value, name)
		}
	}
	offer("PADDLE_RANK", "--rank", strconv.Itoa(slices.Index(j.Replicas(), self)))
	offer("PADDLE_LOG_DIR", "--log_dir", "log/"+j.PodName(self))
}

func paddleEnv(j *job.Job, self job.Replica, locate job.Locator) (job.Env, error) {
	var env job.Env
	master, err := locate(j.Lead, j.Role(j.Lead.Type).Port)
	env.Share("PYTHONUNBUFFERED", 1)
	env.Share("PADDLE_JOB_ID", j.Name)
	env.Share("PADDLE_NNODES", j.Size())
	if self == j.Lead { // the launcher serves only if it finds its own address there
		env.Shared = append(env.Shared, corev1.EnvVar{Name: "POD_IP_DUMMY", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}})
		master.Host = "$(POD_IP_DUMMY)"
	}
	env.Share("PADDLE_MASTER", job.HostPort(master.Host, master.Port))
	switch {
	case self.Type == kubeflowv1.ReplicaMaster:
		env.Share("PADDLE_SERVER_NUM", 1)
	case j.Lead.Type == kubeflowv1.ReplicaMaster:
		env.Share("PADDLE_TRAINER_NUM", 1)
	}
	return env, err
}
