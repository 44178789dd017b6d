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
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

const (
	// PlaceholderClass is the PriorityClass that an installation has for them.
	PlaceholderClass = "trainyard-placeholder"
	// placeholderDelay spares the pods of a job that is about to start anyway.
	placeholderDelay = 5 * time.Second
	meekPatience     = time.Minute
	// No further job is shown once so many jobs or pods are. A gang is shown whole, up to a limit for each role.
	mostShownJobs, mostShownPods = 20, 500
	mostPerRole                  = 2000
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
	stands := map[string]Stand{}
	// Such a pod cannot displace them, so they step aside until it has had its chance.
	if slices.ContainsFunc(d.Census.Pods(), func(pod *census.Pod) bool { return pod.Meek && now.Sub(pod.Since) < meekPatience }) {
		return stands
	}
	shown, jobs := map[string]bool{}, 0
	for _, index := range last.wanting() {
		j, r := &last.jobs[index], last.records[index]
		// A quota may have room for no more than its namespace's first job, and none for a job to grow.
		limited := (shown[j.Namespace] || j.State == queue.Admitted && !last.Verdicts[index].Stranded) &&
			slices.ContainsFunc(last.cluster.Quotas, func(quota *corev1.ResourceQuota) bool { return quota.Namespace == j.Namespace })
		if limited || now.Sub(j.QueuedAt) < placeholderDelay {
			continue
		}
		for role, group := range j.Groups {
			content, _ := json.Marshal([]any{r.UID, role, group.Shape}) // no field of these can fail
			digest := sha256.Sum256(content)
			for i := range min(last.lacking(index, role), mostPerRole) {
				stands[fmt.Sprintf("waiting-%x-%d", digest[:6], i)] = Stand{r.key, string(r.UID), group.Shape}
			}
		}
		if shown[j.Namespace], jobs = true, jobs+1; jobs >= mostShownJobs || len(stands) >= mostShownPods {
			break
		}
	}
	return stands
}

// wanting lists the jobs that new nodes would help. One that can never run
// must not use up the allowance, so the too large ones come late, the smallest first.
func (r *round) wanting() []int {
	order := slices.DeleteFunc(slices.Clone(r.Order), func(index int) bool {
		return !slices.Contains([]queue.Reason{queue.NoRoom, queue.OtherPods, queue.TooLarge}, r.Verdicts[index].Wait)
	})
	for index, j := range r.jobs {
		for role := range j.Groups {
			if j.State == queue.Admitted && r.lacking(index, role) > 0 {
				order = append(order, index)
				break
			}
		}
	}
	bulk := func(index int) int64 {
		if r.Verdicts[index].Wait != queue.TooLarge {
			return 0
		}
		return total(&r.jobs[index]).Get(corev1.ResourcePods)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(bulk(a), bulk(b)) })
	return order
}

// lacking counts the pods of a role that need a placeholder: all that a waiting job needs, or those of an admitted one that have no room.
func (r *round) lacking(index, role int) int {
	group, nodes := r.jobs[index].Groups[role], r.Verdicts[index].Nodes
	switch {
	case group.Idle() || group.Where.NodeName != "":
		return 0
	case r.jobs[index].State == queue.Waiting:
		return group.Pods - group.Spare
	case nodes == nil:
		return group.Unplaced
	default:
		return len(slices.DeleteFunc(slices.Clone(nodes[role]), func(node string) bool { return node != "" }))
	}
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
	pod.Spec.Containers = []corev1.Container{{Name: "placeholder", Image: image, Command: command, Resources: resources, SecurityContext: job.Restricted()}}
	if s.shape.Alone {
		pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
		pod.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: meta.Labels}},
		}}
	}
	return pod
}
