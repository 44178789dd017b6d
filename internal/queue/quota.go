package queue

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// scope is what a quota's scopes can ask about a pod.
type scope struct {
	priorityClass           string
	terminating, bestEffort bool
}

func scopeOf(spec *corev1.PodSpec, s *Shape) scope {
	computes := func(set amount.Set) bool { return set.Get(corev1.ResourceCPU)+set.Get(corev1.ResourceMemory) > 0 }
	return scope{spec.PriorityClassName, spec.ActiveDeadlineSeconds != nil, !computes(s.Requests) && !computes(s.Limits)}
}

func (s scope) in(quota *corev1.ResourceQuota) bool {
	for _, name := range quota.Spec.Scopes {
		if !s.meets(corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	selector := quota.Spec.ScopeSelector
	return selector == nil || !slices.ContainsFunc(selector.MatchExpressions, func(r corev1.ScopedResourceSelectorRequirement) bool { return !s.meets(r) })
}

func (s scope) meets(requirement corev1.ScopedResourceSelectorRequirement) bool {
	switch name := requirement.ScopeName; name {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return s.terminating == (name == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return s.bestEffort == (name == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		if operator := requirement.Operator; operator == corev1.ScopeSelectorOpIn || operator == corev1.ScopeSelectorOpNotIn {
			return slices.Contains(requirement.Values, s.priorityClass) == (operator == corev1.ScopeSelectorOpIn)
		}
		return (s.priorityClass != "") == (requirement.Operator == corev1.ScopeSelectorOpExists)
	default:
		return false
	}
}

// budget is one line of one quota. It is shared out as a node's resource is.
type budget struct {
	quota *corev1.ResourceQuota
	name  corev1.ResourceName
	// hard is its limit, and drained what would be left of that without the queue's jobs.
	hard, drained int64
	// The others are as the rooms of these names.
	left, free, leaving, spare int64
	// claims counts the waiting jobs that have asked for it to be kept.
	claims int
}

// charge is what a job takes of a budget.
type charge struct {
	*budget
	// needed leaves out the spare pods that have been given no room, and made all that do not exist.
	needed, made int64
}

func (b *budget) spend(value int64) {
	b.left, b.free, b.spare = b.left-value, b.free-value, b.spare-value
}

func newBudgets(quotas []*corev1.ResourceQuota) map[string][]*budget {
	budgets := map[string][]*budget{}
	for _, quota := range quotas {
		used := amount.Of(quota.Status.Used)
		for _, hard := range amount.Of(quota.Status.Hard) {
			left := hard.Value - used.Get(hard.Name)
			budgets[quota.Namespace] = append(budgets[quota.Namespace], &budget{quota: quota, name: hard.Name, hard: hard.Value, drained: left, left: left, free: left, spare: hard.Value})
		}
	}
	return budgets
}

// price is what a pod takes of the budget.
func (b *budget) price(s *Shape) int64 {
	if !s.scope.in(b.quota) {
		return 0
	}
	if name, ok := strings.CutPrefix(string(b.name), "limits."); ok {
		return s.Limits.Get(corev1.ResourceName(name))
	}
	if b.name == "count/pods" {
		return 1
	}
	name, prefixed := strings.CutPrefix(string(b.name), corev1.DefaultResourceRequestsPrefix)
	if !prefixed && amount.IsDevice(b.name) {
		return 0 // Kubernetes counts a device only under its prefix
	}
	return s.Requests.Get(corev1.ResourceName(name))
}

func chargesOf(j *Job, budgets []*budget) (charges []charge) {
	for _, b := range budgets {
		c, charged := charge{budget: b}, false
		for _, group := range j.Groups {
			price := b.price(group.Shape)
			c.needed, c.made, charged = c.needed+price*int64(group.Pods-group.unplanned()), c.made+price*int64(group.Made), charged || price > 0
		}
		if charged {
			charges = append(charges, c)
		}
	}
	return charges
}

// unplanned counts the spare pods that have been given no room.
func (g Group) unplanned() int {
	count := g.Spare
	for _, node := range g.Planned[max(len(g.Planned)-g.Spare, 0):] {
		if node != "" {
			count--
		}
	}
	return count
}

// affords reports whether what the job needs is within an amount of each of its budgets.
func (j *entry) affords(available func(*budget) int64) bool {
	return !slices.ContainsFunc(j.charges, func(c charge) bool { return c.needed > available(c.budget) })
}

func (j *entry) chargeTo(b *budget) (c charge) {
	if i := slices.IndexFunc(j.charges, func(c charge) bool { return c.budget == b }); i >= 0 {
		return j.charges[i]
	}
	return c
}
