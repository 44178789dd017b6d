// Package lifecycle decides what happens next for a pod, and what its status is,
// as pure functions of observed facts and a clock.
package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/node/probe"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

// Facts is all that is known about a pod.
type Facts struct {
	Pod *corev1.Pod
	// StartTime is when the node first saw the pod.
	StartTime time.Time
	// Expired is set for good once a plan has said so.
	Expired bool
	// EndingSince is when a plan first said that the pod is ending, or zero.
	EndingSince time.Time
	// Held is set while an earlier pod of the same name or job still has processes.
	Held bool
	// Containers is keyed by name. One that is missing has done nothing yet.
	Containers map[string]Container
}

// Container is what is known about one container.
type Container struct {
	// Current is the latest run and Previous the one before; either may be nil.
	Current, Previous *Run
	// Health is that of the current run.
	Health probe.Health
	// Starting is set while an attempt to start the next run is under way.
	Starting bool
	// Blocked is why the last such attempt failed, or nil.
	Blocked *Blocked
}

// Run is one run of a container.
type Run struct {
	// Number counts from 0, so it is also the restart count.
	Number  int32
	ImageID string
	// Streak counts the short runs just before this one.
	Streak int
	// StartedAt is zero until the command runs, and stays so if it could not.
	StartedAt time.Time
	// Exit is nil while the run lives.
	Exit *shim.Exit
}

// Blocked describes failed attempts to start a container.
type Blocked struct {
	Reason, Message string
	// At is when the last attempt failed.
	At time.Time
	// Count is the number of attempts in a row that failed for this reason.
	Count int
}

// Reasons for which a container waits.
const (
	ReasonCreating     = "ContainerCreating"
	ReasonInitializing = "PodInitializing"
	ReasonConfigError  = "CreateContainerConfigError"
	ReasonCreateError  = "CreateContainerError"
	ReasonPullError    = "ErrImagePull"
	ReasonPullBackOff  = "ImagePullBackOff"
	ReasonNeverPull    = "ErrImageNeverPull"
	ReasonCrashLoop    = "CrashLoopBackOff"
)

func (c Container) running() bool { return c.Current != nil && c.Current.Exit == nil }

func (c Container) live() bool { return c.Starting || c.running() }

func (c Container) exited() bool { return c.Current != nil && c.Current.Exit != nil }

// succeeded is false for a run that was cut short, even if it then exited with 0.
func (c Container) succeeded() bool {
	return c.exited() && c.Current.Exit.Code == 0 && c.Current.Exit.Cause == ""
}

type role int

const (
	roleInit role = iota
	roleSidecar
	roleMain
)

// member is a container of the pod with its facts.
type member struct {
	Container
	spec *corev1.Container
	role role
	// restarts is set if the current run has exited and its policy wants another.
	restarts bool
}

// members lists the containers in starting order.
func (f Facts) members() []member {
	var members []member
	add := func(spec *corev1.Container, role role) {
		m := member{Container: f.Containers[spec.Name], spec: spec, role: role}
		m.restarts = m.exited() && m.wantsRestart(f.Pod.Spec.RestartPolicy)
		members = append(members, m)
	}
	for index := range f.Pod.Spec.InitContainers {
		if spec := &f.Pod.Spec.InitContainers[index]; job.IsSidecar(spec) {
			add(spec, roleSidecar)
		} else {
			add(spec, roleInit)
		}
	}
	for index := range f.Pod.Spec.Containers {
		add(&f.Pod.Spec.Containers[index], roleMain)
	}
	return members
}

func (m member) wantsRestart(policy corev1.RestartPolicy) bool {
	if m.role == roleInit && m.succeeded() {
		return false
	}
	for _, rule := range m.spec.RestartPolicyRules {
		if codes := rule.ExitCodes; codes != nil && rule.Action == corev1.ContainerRestartRuleActionRestart &&
			slices.Contains(codes.Values, m.Current.Exit.Code) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return true
		}
	}
	if m.spec.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*m.spec.RestartPolicy)
	}
	return policy != corev1.RestartPolicyNever && (policy != corev1.RestartPolicyOnFailure || !m.succeeded())
}

func (m member) finished() bool { return m.exited() && !m.restarts }

// reached returns how many members have had their turn to start: all of them, or
// those up to the init container that the rest wait for.
func reached(members []member) int {
	for index, m := range members {
		passed := m.role == roleMain || m.role == roleInit && m.succeeded() || m.role == roleSidecar && m.running() && m.Health.Started
		// A sidecar that fails later does not take back the others' turn.
		overtaken := slices.ContainsFunc(members[index+1:], func(later member) bool {
			return later.Current != nil || later.Starting || later.Blocked != nil
		})
		if !passed && !overtaken {
			return index + 1
		}
	}
	return len(members)
}

// outcome reports whether the pod's own work is over, and whether it succeeded.
func outcome(members []member) (over, succeeded bool) {
	over, succeeded = true, true
	for _, m := range members {
		if m.role == roleInit && m.finished() && !m.succeeded() {
			return true, false
		}
		if m.role == roleMain {
			over, succeeded = over && m.finished(), succeeded && m.succeeded()
		}
	}
	return over, succeeded
}
