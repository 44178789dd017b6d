package gang

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// maxQuoted limits how much of a scheduler's message goes into a job's status.
const maxQuoted = 500

// PodGroup returns the object that the job needs.
func (g *Gang) PodGroup() *unstructured.Unstructured {
	members, resources := g.size()
	spec, policy := map[string]any{"minMember": int64(members)}, g.policy()
	if len(resources) > 0 {
		texts := map[string]any{}
		for name, quantity := range resources {
			texts[string(name)] = quantity.String()
		}
		spec["minResources"] = texts
	}
	if g.Kind == Volcano {
		g.addVolcanos(spec)
	} else if policy.ScheduleTimeoutSeconds != nil {
		spec["scheduleTimeoutSeconds"] = int64(*policy.ScheduleTimeoutSeconds)
	}
	group, meta := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}, g.job.ChildMeta(g.job.Name)
	group.SetGroupVersionKind(g.Kind)
	group.SetNamespace(meta.Namespace)
	group.SetName(meta.Name)
	group.SetLabels(meta.Labels)
	group.SetOwnerReferences(meta.OwnerReferences)
	annotations := maps.Clone(g.job.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return strings.HasPrefix(key, trainyard.Prefix) || key == corev1.LastAppliedConfigAnnotation
	})
	group.SetAnnotations(annotations)
	return group
}

func (g *Gang) addVolcanos(spec map[string]any) {
	spec["queue"] = cmp.Or(g.policy().Queue, "default")
	class := g.policy().PriorityClass
	for _, role := range g.core {
		class = cmp.Or(class, role.Template.Spec.PriorityClassName)
	}
	if class != "" {
		spec["priorityClassName"] = class
	}
	if chosen := g.job.Policy.PodGroup; chosen != nil && chosen.Volcano.NetworkTopology != nil {
		asked, topology := chosen.Volcano.NetworkTopology, map[string]any{}
		if asked.Mode != "" {
			topology["mode"] = asked.Mode
		}
		if asked.HighestTierAllowed != nil {
			topology["highestTierAllowed"] = int64(*asked.HighestTierAllowed)
		}
		spec["networkTopology"] = topology
	}
}

// Amend returns an existing group with the wanted one's labels and size, or nil if it has them.
// The rest stays, as Volcano's webhooks may have chosen another queue.
func Amend(existing, wanted *unstructured.Unstructured) *unstructured.Unstructured {
	amended := existing.DeepCopy()
	amended.SetLabels(labels.Merge(existing.GetLabels(), wanted.GetLabels()))
	for _, name := range []string{"minMember", "minResources", "scheduleTimeoutSeconds"} {
		if value, found, _ := unstructured.NestedFieldNoCopy(wanted.Object, "spec", name); found {
			_ = unstructured.SetNestedField(amended.Object, value, "spec", name) // the schema makes spec a mapping
		} else {
			unstructured.RemoveNestedField(amended.Object, "spec", name)
		}
	}
	if equality.Semantic.DeepEqual(amended.Object, existing.Object) {
		return nil
	}
	return amended
}

// Wait says why a job may have no pods yet. Volcano admits a group to its queue first.
func Wait(group *unstructured.Unstructured) *job.Obstacle {
	phase, _, _ := unstructured.NestedString(group.Object, "status", "phase")
	if group.GroupVersionKind() != Volcano || phase != "" && phase != "Pending" {
		return nil
	}
	queue, _, _ := unstructured.NestedString(group.Object, "spec", "queue")
	message := fmt.Sprintf("waiting for Volcano to admit PodGroup %s to queue %s", group.GetName(), queue)
	conditions, _, _ := unstructured.NestedSlice(group.Object, "status", "conditions")
	for _, entry := range conditions {
		if condition, _ := entry.(map[string]any); condition["type"] == "Unschedulable" && condition["status"] == "True" {
			message += fmt.Sprintf(": %.*v", maxQuoted, condition["message"])
			break
		}
	}
	return &job.Obstacle{Reason: job.QueuedReason, Message: message}
}
