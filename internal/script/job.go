// Package script turns a script or a command, with the flags of run, into an
// ordinary job manifest whose pods start the agent.
package script

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// queueLabel is how a job names its queue to Kueue.
const queueLabel = "kueue.x-k8s.io/queue-name"

// Job is what to run, and with what.
type Job struct {
	Name      string
	Framework python.Framework
	Image     string
	// Agent holds the command and the code. The site fills in its paths.
	Agent agent.Spec
	// IsCommand says that the user wrote the command, which may be a launcher of ranks itself.
	IsCommand bool

	Workers int
	GPUs    GPUs
	// Resources are each worker's, besides its GPUs.
	Resources corev1.ResourceRequirements
	Retries   int

	Env         []corev1.EnvVar
	Data        []Data
	Secrets     []Secret
	PullSecrets []string

	Priority, Queue string
	Preemptible     bool
}

// Manifest returns the job for a site. All but TensorFlow's are PyTorchJobs,
// whose variables any command can read its rank from.
func (j *Job) Manifest(site Site) (*unstructured.Unstructured, error) {
	kind, lead := framework.PyTorch, kubeflowv1.ReplicaMaster
	if j.Framework == python.TensorFlow {
		kind, lead = framework.TensorFlow, kubeflowv1.ReplicaWorker
	}
	if err := j.checkMounts(); err != nil {
		return nil, err
	}
	pod, err := runtime.DefaultUnstructuredConverter.ToUnstructured(j.pod(kind.Container, job.Replica{Type: lead}, site))
	if err != nil {
		return nil, err
	}
	annotations := map[string]string{trainyard.WaitForAll: "true", trainyard.RestartGroup: "true"}
	spec, restart := map[string]any{}, kubeflowv1.RestartNever
	if j.Retries > 0 {
		restart, annotations[trainyard.RetryExitCodes] = kubeflowv1.RestartExitCode, "1-255"
		spec["runPolicy"] = map[string]any{"backoffLimit": int64(j.Retries)}
	}
	counts := map[kubeflowv1.ReplicaType]int{kubeflowv1.ReplicaWorker: j.Workers - 1}
	counts[lead]++
	roles := map[string]any{}
	for role, count := range counts {
		if count > 0 {
			roles[string(role)] = map[string]any{"replicas": int64(count), "restartPolicy": string(restart), "template": map[string]any{"spec": runtime.DeepCopyJSON(pod)}}
		}
	}
	spec[kind.ReplicaField] = roles
	if kind == framework.PyTorch {
		spec["nprocPerNode"] = strconv.Itoa(j.devices())
	}
	if archives := j.archives(); len(archives) > 0 {
		annotations[trainyard.Archives] = strings.Join(archives, ",")
	}
	if j.Preemptible {
		annotations[trainyard.Preemptible] = "true"
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(kind.GroupVersionKind)
	object.SetName(j.Name)
	object.SetAnnotations(annotations)
	if j.Queue != "" {
		object.SetLabels(map[string]string{queueLabel: j.Queue})
	}
	return object, nil
}

// devices is how many ranks a worker has, whether the agent starts them or the command does.
func (j *Job) devices() int {
	if !j.IsCommand || j.Agent.Processes > 0 {
		return j.processes()
	}
	return max(j.GPUs.Count, 1)
}

// processes is how many the agent starts. TensorFlow drives all GPUs from one.
func (j *Job) processes() int {
	if !j.IsCommand && (j.Framework == python.PyTorch || j.Framework == python.Lightning) {
		return cmp.Or(j.Agent.Processes, j.GPUs.Count, 1)
	}
	return cmp.Or(j.Agent.Processes, 1)
}

// spawns reports whether the ranks within a worker are left to Lightning.
func (j *Job) spawns() bool {
	return j.Framework == python.Lightning && (j.Agent.Processes == 1 || j.IsCommand && j.Agent.Processes == 0)
}

func (j *Job) archives() []string {
	digests := []string{j.Agent.Code}
	for _, data := range j.Data {
		digests = append(digests, string(data.Archive))
	}
	return slices.DeleteFunc(digests, func(digest string) bool { return store.Digest(digest).Validate() != nil })
}

func (j *Job) pod(containerName string, lead job.Replica, site Site) *corev1.PodSpec {
	p := &pod{agent: j.Agent}
	p.agent.Processes, p.agent.Spawns = j.processes(), j.spawns()
	if j.Workers > 1 {
		p.agent.Lead = lead.String()
	}
	p.PriorityClassName = j.Priority
	p.main = corev1.Container{Name: containerName, Image: j.Image, Resources: *j.Resources.DeepCopy()}
	for _, name := range j.PullSecrets {
		p.ImagePullSecrets = append(p.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	for _, variable := range slices.Concat(j.frameworkEnv(), j.Env) {
		p.main.Env = slices.DeleteFunc(p.main.Env, func(earlier corev1.EnvVar) bool { return earlier.Name == variable.Name })
		p.main.Env = append(p.main.Env, corev1.EnvVar{Name: variable.Name, Value: literal(variable.Value)})
	}
	site.equip(p)
	for i, data := range j.Data {
		data.mount(p, fmt.Sprintf("data-%d", i))
	}
	for i, secret := range j.Secrets {
		secret.mount(p, fmt.Sprintf("secret-%d", i))
	}
	j.GPUs.request(p)
	return p.finish()
}

// frameworkEnv gives Lightning the size of the job, which its Trainer and Fabric
// take as defaults. Without it they would train on one node each.
func (j *Job) frameworkEnv() []corev1.EnvVar {
	if j.Framework != python.Lightning {
		return nil
	}
	nodes := strconv.Itoa(j.Workers)
	env := []corev1.EnvVar{{Name: "PL_TRAINER_NUM_NODES", Value: nodes}, {Name: "LT_NUM_NODES", Value: nodes}}
	if devices := j.processes(); devices > 1 {
		env = append(env, corev1.EnvVar{Name: "PL_TRAINER_DEVICES", Value: strconv.Itoa(devices)})
	}
	return env
}
