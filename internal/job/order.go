package job

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
)

const (
	// unreadyAfter is how long a role waits for another before the job says so.
	unreadyAfter   = 30 * time.Second
	notReadyReason = "PodNotReady"
)

// Prelude reports whether a role has to finish before another starts, so that the two never need room together.
func (j *Job) Prelude(role *Role) bool {
	return slices.ContainsFunc(j.Roles, func(other Role) bool {
		return slices.Contains(other.After, Dependency{Type: role.Type, Complete: true})
	})
}

// onlyPrepares reports whether a role is a prelude that does none of the training. The lead's may be followed by an export.
func (j *Job) onlyPrepares(role *Role) bool { return role.Type != j.Lead.Type && j.Prelude(role) }

// StartWith lets the job start with so many pods, and do without its last workers until there is room.
func (j *Job) StartWith(least int) {
	workers := j.Role(kubeflowv1.ReplicaWorker)
	if workers == nil || slices.ContainsFunc(j.Roles, func(other Role) bool { return slices.Contains(other.After, Dependency{Type: workers.Type}) }) {
		return
	}
	workers.Spare = min(max(j.Size()-least, 0), workers.Replicas-1)
}

// waitingRoles returns the roles whose pods may not be made yet.
func (p *planner) waitingRoles() map[kubeflowv1.ReplicaType]bool {
	waiting := map[kubeflowv1.ReplicaType]bool{}
	for _, role := range p.job.Roles {
		waiting[role.Type] = slices.ContainsFunc(role.After, func(dependency Dependency) bool {
			return slices.ContainsFunc(p.members, func(m member) bool { return m.Type == dependency.Type && !m.meets(dependency) })
		})
	}
	return waiting
}

// unready says that a pod which runs has long kept another role from being made.
func (p *planner) unready(m member) *Obstacle {
	if m.phase != running || Ready(m.pod) {
		return nil
	}
	for _, role := range p.job.Roles {
		if slices.Contains(role.After, Dependency{Type: m.Type}) && p.lacksDependant(role) && p.due(m.pod.CreationTimestamp.Add(unreadyAfter)) {
			return &Obstacle{notReadyReason, fmt.Sprintf("%s waits for pod %s to be ready; its log and its probes say why it is not", role.Type, m.pod.Name)}
		}
	}
	return nil
}

// endedServer returns a pod that has ended although one that is yet to be made needs it to serve.
func (p *planner) endedServer() *corev1.Pod {
	for _, role := range p.job.Roles {
		if !p.lacksDependant(role) {
			continue
		}
		for _, m := range p.members {
			if m.role.Serves && m.phase == succeeded && m.pod != nil && slices.Contains(role.After, Dependency{Type: m.Type}) {
				return m.pod
			}
		}
	}
	return nil
}

// lacksDependant reports whether a role that depends on others has a pod yet to be made.
func (p *planner) lacksDependant(role Role) bool {
	return len(role.After) > 0 && slices.ContainsFunc(p.members, func(m member) bool { return m.Type == role.Type && m.phase == missing })
}

// replaceAdopted deletes the servers that another controller made, once a pod of
// ours has to be made that depends on them: it would not know how to reach them.
func (p *planner) replaceAdopted() {
	for _, role := range p.job.Roles {
		if !p.lacksDependant(role) {
			continue
		}
		for i, m := range p.members {
			if m.role.Serves && (m.phase == running || m.phase == pending) && m.pod.Annotations[trainyard.Replica] == "" {
				p.deletePods(m.pod)
				p.members[i].phase = leaving
			}
		}
	}
}

// recallCompleted counts a role as succeeded while another that waited for that has pods. Its own may
// be gone, as with a node that was scaled away, and must not run again under those that read its results.
func (p *planner) recallCompleted() {
	for _, role := range slices.Backward(p.job.Roles) {
		if len(role.After) == 0 || !slices.ContainsFunc(p.members, func(m member) bool { return m.Type == role.Type && m.phase >= pending }) {
			continue
		}
		for i, m := range p.members {
			if (m.phase == missing || m.phase == leaving) && slices.Contains(role.After, Dependency{Type: m.Type, Complete: true}) {
				p.members[i].phase = succeeded
			}
		}
	}
}

func (m member) meets(dependency Dependency) bool {
	return m.phase == succeeded || !dependency.Complete && m.phase == running && Ready(m.pod)
}

// Ready reports whether all of a pod's containers run and pass their probes.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}
