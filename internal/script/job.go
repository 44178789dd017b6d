// Package script turns a script or a command, with the flags of run, into an
// ordinary job manifest whose pods start the agent.
package script

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Job is what to run, and with what.
type Job struct {
	Name      string
	Framework python.Framework
	Image     string
	// Agent holds the command and the code. The site fills in its paths.
	Agent cmdline.Spec
	// IsCommand says that the user wrote the command, which may be a launcher of ranks itself.
	IsCommand bool
	// NamesParameterServer says that the code may ask for one of MXNet's.
	NamesParameterServer bool
	// NeedsMPI4Py says that the code imports that.
	NeedsMPI4Py bool

	Workers int
	// MinWorkers, if not 0, makes the job elastic: it trains with as few as these.
	MinWorkers int
	GPUs       GPUs
	// Resources are each worker's, besides its GPUs.
	Resources corev1.ResourceRequirements
	Retries   int
	// RetryOn, if set, lists the only exit codes that are retried.
	RetryOn string
	// StallTimeout, if set, is how long all workers may be silent.
	StallTimeout time.Duration

	Env         []corev1.EnvVar
	Data        []Data
	Secrets     []Secret
	PullSecrets []string

	Priority, Queue string
	Preemptible     bool
}

// layout is the job that a framework makes of a script.
type layout struct {
	kind *framework.Kind
	// roles may have no replicas. The first replica of the first one leads: its outputs come first.
	roles []role
	// spec and annotations are added to those that all scripts have, or replace them.
	spec        map[string]any
	annotations map[string]string
	// restart, if set, is the roles' policy whatever the number of retries.
	restart kubeflowv1.RestartPolicy
}

// role is some replicas, and the framework's version of the Job that each of them runs.
type role struct {
	name     kubeflowv1.ReplicaType
	replicas int
	runs     Job
}

// layouts has a function for each framework, which is given a copy of the Job to adapt.
// The others get PyTorchJobs, whose variables any command can read its rank from.
var layouts = map[python.Framework]func(Job) layout{
	python.MPI:        mpiLayout,
	python.TensorFlow: tensorFlowLayout,
	python.JAX:        jaxLayout,
	python.XGBoost:    xgboostLayout,
	python.Paddle:     paddleLayout,
	python.MXNet:      mxnetLayout,
}

func (j *Job) layout() layout {
	if j.MinWorkers > 0 {
		return elasticLayout(*j)
	}
	if lay, found := layouts[j.Framework]; found {
		return lay(*j)
	}
	return pytorchLayout(*j)
}

// Kind names the kind of job that it becomes.
func (j *Job) Kind() string { return j.layout().kind.Kind }

// Manifest returns the job for a site.
func (j *Job) Manifest(site Site) (*unstructured.Unstructured, error) {
	if err := j.checkMounts(); err != nil {
		return nil, err
	}
	layout := j.layout()
	annotations := map[string]string{trainyard.WaitForAll: "true", trainyard.RestartGroup: "true"}
	spec, restart := map[string]any{}, kubeflowv1.RestartNever
	if j.Retries > 0 {
		restart, annotations[trainyard.RetryExitCodes] = kubeflowv1.RestartExitCode, cmp.Or(j.RetryOn, "1-255")
		spec["runPolicy"] = map[string]any{"backoffLimit": int64(j.Retries)}
	}
	roles := map[string]any{}
	for _, role := range layout.roles {
		if role.replicas == 0 {
			continue
		}
		pod, err := runtime.DefaultUnstructuredConverter.ToUnstructured(role.runs.pod(cmp.Or(layout.kind.Container, layout.kind.Framework), job.Replica{Type: layout.roles[0].name}, site))
		if err != nil {
			return nil, err
		}
		roles[string(role.name)] = map[string]any{
			"replicas": int64(role.replicas), "restartPolicy": string(cmp.Or(layout.restart, restart)), "template": map[string]any{"spec": pod},
		}
	}
	spec[layout.kind.ReplicaField] = roles
	maps.Copy(spec, layout.spec)
	maps.Copy(annotations, layout.annotations)
	if archives := j.archives(); len(archives) > 0 {
		annotations[trainyard.Archives] = strings.Join(archives, ",")
	}
	if j.StallTimeout > 0 {
		annotations[trainyard.StallTimeout] = j.StallTimeout.String()
	}
	if j.Preemptible {
		annotations[trainyard.Preemptible] = "true"
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(layout.kind.GroupVersionKind)
	object.SetName(j.Name)
	object.SetAnnotations(annotations)
	if j.Queue != "" {
		object.SetLabels(map[string]string{job.KueueLabel: j.Queue})
	}
	return object, nil
}

// addEnv sets variables that the user's own overrule.
func (j *Job) addEnv(variables ...corev1.EnvVar) { j.Env = slices.Concat(variables, j.Env) }

// masterAndWorkers are the roles of a kind that calls its first replica Master.
func (j *Job) masterAndWorkers() []role {
	return []role{{kubeflowv1.ReplicaMaster, 1, *j}, {kubeflowv1.ReplicaWorker, j.Workers - 1, *j}}
}

func (j *Job) onlyWorkers() []role { return []role{{kubeflowv1.ReplicaWorker, j.Workers, *j}} }

func (j *Job) archives() []string {
	digests := []string{j.Agent.Code}
	for _, data := range j.Data {
		digests = append(digests, string(data.Archive))
	}
	return slices.DeleteFunc(digests, func(digest string) bool { return store.Digest(digest).Validate() != nil })
}

func (j *Job) pod(containerName string, lead job.Replica, site Site) *corev1.PodSpec {
	p := &pod{agent: j.Agent}
	if j.Workers > 1 {
		p.agent.Lead = lead.String()
	}
	p.PriorityClassName = j.Priority
	p.main = corev1.Container{Name: containerName, Image: j.Image, Resources: *j.Resources.DeepCopy()}
	for _, name := range j.PullSecrets {
		p.ImagePullSecrets = append(p.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	for _, variable := range j.Env {
		p.main.Env = slices.DeleteFunc(p.main.Env, func(earlier corev1.EnvVar) bool { return earlier.Name == variable.Name })
		p.main.Env = append(p.main.Env, corev1.EnvVar{Name: variable.Name, Value: job.Literal(variable.Value)})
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
