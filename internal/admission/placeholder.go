package admission

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

const (
	// PlaceholderClass is the PriorityClass that an installation has for them.
	PlaceholderClass = "trainyard-placeholder"
	// placeholderDelay spares the pods of a job that is about to start anyway.
	placeholderDelay = 5 * time.Second
	// No further job is shown once so many jobs or pods are. A gang is always shown whole.
	mostShownJobs, mostShownPods = 20, 500
)

// Stand is a pod that stands in for one of a waiting job's.
type Stand struct {
	key   Key
	owner string
	shape *queue.Shape
}

// Placeholders returns, by name, the pods that should show the front of the queue to an autoscaler.
// It returns nil until there has been a pass.
func (d *Desk) Placeholders(now time.Time) map[string]Stand {
	d.mu.Lock()
	defer d.mu.Unlock()
	last := d.last
	if last == nil {
		return nil
	}
	// One job that can never run must not use up the allowance, so those come last, the smallest first.
	order := slices.Clone(last.Order)
	bulk := func(index int) int64 {
		if last.Verdicts[index].Wait != queue.TooLarge {
			return 0
		}
		return total(&last.jobs[index]).Get(corev1.ResourcePods)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(bulk(a), bulk(b)) })
	shown, stands, jobs := map[string]bool{}, map[string]Stand{}, 0
	for _, index := range order {
		j, r := &last.jobs[index], last.records[index]
		// A quota may have room for no more than its namespace's first job.
		limited := shown[j.Namespace] && slices.ContainsFunc(last.cluster.Quotas, func(quota *corev1.ResourceQuota) bool { return quota.Namespace == j.Namespace })
		if limited || now.Sub(j.QueuedAt) < placeholderDelay || !slices.Contains([]queue.Reason{queue.NoRoom, queue.OtherPods, queue.TooLarge}, last.Verdicts[index].Wait) {
			continue
		}
		for role, group := range j.Groups {
			if group.Idle() || group.Where.NodeName != "" {
				continue
			}
			content, _ := json.Marshal([]any{r.UID, role, group.Shape}) // no field of these can fail
			digest := sha256.Sum256(content)
			for i := range group.Pods - group.Spare {
				stands[fmt.Sprintf("waiting-%x-%d", digest[:6], i)] = Stand{r.key, string(r.UID), group.Shape}
			}
		}
		if shown[j.Namespace], jobs = true, jobs+1; jobs >= mostShownJobs || len(stands) >= mostShownPods {
			break
		}
	}
	return stands
}

// Pod builds the placeholder, which asks for what the real pod would and runs nothing of its author's.
func (s Stand) Pod(meta metav1.ObjectMeta, image string, command ...string) *corev1.Pod {
	meta.Labels = map[string]string{trainyard.Placeholder: s.owner}
	meta.Annotations = map[string]string{trainyard.Placeholder: s.key.String()}
	resources := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, request := range s.shape.Requests {
		if request.Name == corev1.ResourcePods {
			continue
		}
		// Devices and huge pages must have a limit.
		if resources.Requests[request.Name] = request.Quantity(); request.Name != corev1.ResourceCPU && request.Name != corev1.ResourceMemory && request.Name != corev1.ResourceEphemeralStorage {
			resources.Limits[request.Name] = request.Quantity()
		}
	}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: *s.shape.Where.DeepCopy()}
	pod.Spec.PriorityClassName, pod.Spec.TerminationGracePeriodSeconds = PlaceholderClass, new(int64(1))
	pod.Spec.AutomountServiceAccountToken, pod.Spec.EnableServiceLinks = new(false), new(false)
	pod.Spec.Containers = []corev1.Container{{Name: "placeholder", Image: image, Command: command, Resources: resources, SecurityContext: &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}, SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}}}
	if s.shape.Alone {
		pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: meta.Labels}},
		}}
	}
	return pod
}
