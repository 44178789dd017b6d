// Package job is the model that every training kind converts to, and the
// decisions about it. It talks to no API: facts and a time go in, a plan comes out.
package job

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// Job is a training job of any kind, with its defaults applied.
type Job struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	// Roles are in the order in which their pods are made.
	Roles []Role
	// Container is the name of the container that trains, and PortName that of its port.
	Container, PortName string
	// Lead is the replica that speaks for the job. The job runs while a pod of its role does.
	Lead Replica
	// Goals must all be met for the job to succeed.
	Goals []Goal
	// AnyGoal says that one of them is enough.
	AnyGoal bool
	// Elastic says that the framework copes with a changing number of replicas.
	Elastic bool
	// Env tells a replica how to find the others.
	Env func(self Replica, locate Locator) (Env, error)

	// These are for kinds that depart from the usual shape, and are otherwise empty.

	// Operator is the value of the operator-name label, and PodNames names the pods.
	Operator string
	PodNames func(Replica) string
	// OneService says that pods are known as <pod>.<job>, and have no Service each.
	OneService bool
	// Adjust holds the last touches to a new pod.
	Adjust []func(self Replica, pod *corev1.Pod, network Network) error
	// Attachments give the other objects that the job needs while it is under way.
	Attachments []func(network Network, running []Replica) ([]Attachment, error)
	// Transient names the attachments that are removed whenever they are not needed.
	Transient []Object
	// Variant is which form of its kind the job has. The ledger keeps the first.
	Variant string

	// Fence is the ledger's.
	Fence  int
	Policy Policy
	Status kubeflowv1.JobStatus

	// Errors keep the job from running. With any, only the metadata, Policy and Status hold.
	Errors field.ErrorList
	// Warnings name fields that do not do what their author may think.
	Warnings field.ErrorList
}

// Role is a group of identical replicas.
type Role struct {
	Type     kubeflowv1.ReplicaType
	Replicas int
	Restart  kubeflowv1.RestartPolicy
	Template corev1.PodTemplateSpec
	// Container is the main one, if that is not the job's. Port is 0 if it has none.
	Container string
	Port      int32
	// After keeps these replicas from being made until other roles have got far enough.
	After []Dependency
	// WaitsByDefault says that the last of After is only a precaution, which a gang may do without.
	WaitsByDefault bool
	// Serves says that these replicas never end by themselves, and have nothing to finish.
	Serves bool
	// Expendable replicas may fail for good without failing the job.
	Expendable bool
	// NeedsLead says that these replicas look the lead up as soon as they start.
	NeedsLead bool
	// NewPods says that a replica which fails gets a new pod even under OnFailure, so that its group can restart.
	NewPods bool
	// Spare is how many of the last replicas the job can start without.
	Spare int
}

// Dependency is met once all replicas of a role are ready or, with Complete, have succeeded.
type Dependency struct {
	Type     kubeflowv1.ReplicaType
	Complete bool
}

// Replica is one place in a job, filled by one pod at a time.
type Replica struct {
	Type  kubeflowv1.ReplicaType
	Index int
}

// String gives the replica's name within its job, such as "worker-0".
func (r Replica) String() string {
	return fmt.Sprintf("%s-%d", strings.ToLower(string(r.Type)), r.Index)
}

// Quorum says which replicas of a role must succeed.
type Quorum int

// The quorums.
const (
	All Quorum = iota
	First
	Any
	// Settled is First, once none is running. One that has not started is not waited for.
	Settled
)

// Goal is a condition for success.
type Goal struct {
	Type   kubeflowv1.ReplicaType
	Quorum Quorum
}

// Env is what a framework adds to a pod's environment.
type Env struct {
	// Shared goes to all regular containers, Main to the main one alone.
	Shared, Main []corev1.EnvVar
}

// Share adds a variable for all regular containers.
func (e *Env) Share(name string, value any) {
	e.Shared = append(e.Shared, corev1.EnvVar{Name: name, Value: fmt.Sprint(value)})
}

// Role returns the role of the given type, or nil if it has no replicas.
func (j *Job) Role(replicaType kubeflowv1.ReplicaType) *Role {
	for i := range j.Roles {
		if j.Roles[i].Type == replicaType && j.Roles[i].Replicas > 0 {
			return &j.Roles[i]
		}
	}
	return nil
}

// Size is the number of pods in the job.
func (j *Job) Size() int {
	size := 0
	for _, role := range j.Roles {
		size += role.Replicas
	}
	return size
}

// Replicas lists the job's replicas in the order in which they are made.
func (j *Job) Replicas() []Replica {
	replicas := make([]Replica, 0, j.Size())
	for _, role := range j.Roles {
		for index := range role.Replicas {
			replicas = append(replicas, Replica{role.Type, index})
		}
	}
	return replicas
}

// PodName is the name of a replica's pod.
func (j *Job) PodName(replica Replica) string {
	if j.PodNames != nil {
		return j.PodNames(replica)
	}
	return j.Name + "-" + replica.String()
}

// MainContainer names the container whose exit decides that of a role's replicas.
func (j *Job) MainContainer(role *Role) string { return cmp.Or(role.Container, j.Container) }

// HasPodServices reports whether each pod gets a Service of its own on a cluster.
func (j *Job) HasPodServices() bool { return !j.OneService && j.Size() <= MaxPerPodServices }

// title names the job in messages.
func (j *Job) title() string { return j.Kind + " " + j.Name }
