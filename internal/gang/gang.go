// Package gang hands a job to Volcano or to the coscheduling plug-in, by
// Kubeflow's conventions: a PodGroup named after the job, and marks on its pods. It is pure.
package gang

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelper "k8s.io/component-helpers/resource"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// The kinds of PodGroup.
var (
	Volcano      = schema.GroupVersionKind{Group: "scheduling.volcano.sh", Version: "v1beta1", Kind: "PodGroup"}
	Coscheduling = schema.GroupVersionKind{Group: "scheduling.x-k8s.io", Version: "v1alpha1", Kind: "PodGroup"}
)

const (
	volcanoName = "volcano"

	volcanoGroupAnnotation = "scheduling.k8s.io/group-name"
	volcanoTaskAnnotation  = "volcano.sh/task-spec"
	coschedulingLabel      = "scheduling.x-k8s.io/pod-group"
)

// KindFor returns the kind of PodGroup that a scheduler reads. Any but Volcano is taken to have the plug-in.
func KindFor(scheduler string) schema.GroupVersionKind {
	if strings.EqualFold(scheduler, volcanoName) {
		return Volcano
	}
	return Coscheduling
}

// Gang is a job as a gang scheduler has it.
type Gang struct {
	// Kind is Volcano or Coscheduling.
	Kind schema.GroupVersionKind

	job *job.Job
	// core holds the roles that are made at once, and late those that are made when the core is ready.
	core, late []*job.Role
}

// Join changes a job's roles for the installation's gang scheduler, which may be
// empty, or for the one that its runtime chooses. It returns nil if there is neither.
func Join(j *job.Job, scheduler string) *Gang {
	g := &Gang{Kind: Coscheduling, job: j}
	switch chosen, isVolcano := j.Policy.PodGroup, KindFor(scheduler) == Volcano; {
	case chosen == nil && scheduler == "":
		return nil
	case chosen == nil && isVolcano, chosen != nil && chosen.Volcano != nil:
		g.Kind, scheduler = Volcano, volcanoName
	case isVolcano:
		scheduler = "" // the runtime has to name the one with the plug-in
	}
	if len(j.Errors) > 0 {
		return g
	}
	g.sortRoles()
	for _, role := range slices.Concat(g.core, g.late) {
		// A scheduler places none of a gang before it sees all, so none can wait at a gate for the lead.
		role.NeedsLead = false
		template := role.Template.DeepCopy()
		template.Spec.SchedulerName = cmp.Or(template.Spec.SchedulerName, scheduler)
		if g.Kind == Volcano {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, volcanoGroupAnnotation, j.Name)
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, volcanoTaskAnnotation, strings.ToLower(string(role.Type)))
		} else {
			metav1.SetMetaDataLabel(&template.ObjectMeta, coschedulingLabel, j.Name)
		}
		role.Template = *template
	}
	return g
}

// sortRoles finds the pods that train together. The group counts none that is made only after
// others have run, and leaves out the steps before and after, which could never make up its number.
func (g *Gang) sortRoles() {
	j := g.job
	lead := j.Role(j.Lead.Type)
	if lead == nil {
		return
	}
	// Without its share of the devices, a launcher could wait for ever beside workers that hold theirs.
	if lead.WaitsByDefault && amount.Of(requests(&lead.Template.Spec)).HasDevices() {
		lead.After = lead.After[:len(lead.After)-1]
	}
	anchor := lead
	for i := range j.Roles {
		if role := &j.Roles[i]; awaits(lead, role) && role.Replicas >= anchor.Replicas || awaits(role, lead) && role.Replicas > anchor.Replicas {
			anchor = role
		}
	}
	for i := range j.Roles {
		if role := &j.Roles[i]; role.Replicas > 0 && includes(role.After, anchor.After) && includes(anchor.After, role.After) {
			g.core = append(g.core, role)
		}
	}
	for i := range j.Roles {
		if role := &j.Roles[i]; slices.ContainsFunc(g.core, func(earlier *job.Role) bool { return awaits(role, earlier) }) {
			g.late = append(g.late, role)
		}
	}
}

// awaits reports whether a role is made once another is ready, and so runs beside it.
func awaits(later, earlier *job.Role) bool {
	return slices.Contains(later.After, job.Dependency{Type: earlier.Type})
}

func includes(all, some []job.Dependency) bool {
	return !slices.ContainsFunc(some, func(dependency job.Dependency) bool { return !slices.Contains(all, dependency) })
}

func (g *Gang) policy() *kubeflowv1.SchedulingPolicy {
	return cmp.Or(g.job.Policy.Scheduling, &kubeflowv1.SchedulingPolicy{})
}

// size returns how many pods have to be placed together, and what they and the late ones take.
func (g *Gang) size() (members int, resources corev1.ResourceList) {
	for _, role := range g.core {
		members += role.Replicas
	}
	if least := g.policy().MinAvailable; least != nil && *least > 0 {
		members = min(members, int(*least))
	}
	if given := g.policy().MinResources; given != nil {
		return members, *given
	}
	var total amount.Set
	left := members
	for _, role := range g.core {
		total = total.Add(amount.Of(requests(&role.Template.Spec)), min(role.Replicas, left))
		left -= min(role.Replicas, left)
	}
	for _, role := range g.late {
		total = total.Add(amount.Of(requests(&role.Template.Spec)), role.Replicas)
	}
	resources = corev1.ResourceList{}
	for _, each := range total {
		if each.Value > 0 {
			resources[each.Name] = each.Quantity()
		}
	}
	return members, resources
}

// requests sums a template's containers as the scheduler will, once limits have become requests.
func requests(template *corev1.PodSpec) corev1.ResourceList {
	pod := &corev1.Pod{Spec: *template.DeepCopy()}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			needs, merged := &containers[i].Resources, corev1.ResourceList{}
			maps.Copy(merged, needs.Limits)
			maps.Copy(merged, needs.Requests)
			needs.Requests = merged
		}
	}
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}
