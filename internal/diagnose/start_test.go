package diagnose

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

func TestWhyAnImageIsNotPulled(t *testing.T) {
	pulls := func(image, reason, message string) Facts {
		return jobOf(edited(alive(), func(r *Replica) {
			r.Pod.Spec.Containers[0].Image = image
			r.Pod.Status = corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{
				{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: fmt.Sprintf("image %q: %s", image, message)}}},
			}}
		}))
	}
	const onGoogle = "us-central1-docker.pkg.dev/my-lab/images/train:1"
	judge(t, map[string]verdict{
		"GKE":                    says(pulls(onGoogle, "ErrImagePull", "failed to authorize: unexpected status: 403 Forbidden"), "image-pull", "add-iam-policy-binding my-lab", "roles/artifactregistry.reader"),
		"private":                says(pulls("lab/train", "ErrImagePull", "pull access denied, repository does not exist or may require authorization"), "image-pull", "imagePullSecrets"),
		"a tag with a status":    says(pulls("lab/denied:429", "ErrImagePull", "not found"), "image-pull", "no such name or tag"),
		"the rate":               says(pulls("python", "ErrImagePull", "429 Too Many Requests"), "image-pull", "limits how often"),
		"the platform":           says(pulls("lab/train", "ErrImagePull", "no match for platform in manifest: not found"), "image-pull", "--platform"),
		"the host":               says(pulls("lab.invalid/train", "ErrImagePull", "dial tcp: lookup lab.invalid: no such host"), "image-pull", "cannot be reached"),
		"a missing Secret":       says(pulls("lab/train", "CreateContainerConfigError", `secret "key" not found`), "cannot-start", "error", `secret "key" not found`),
		"a placeholder":          says(pulls("<your image>", "InvalidImageName", ""), "image-pull", "not a valid name"),
		"one that is on its way": says(pulls("lab/train", "ContainerCreating", ""), ""),
		"an older kubelet": says(amended(pulls("lab/train", "ImagePullBackOff", "Back-off pulling"), func(f *Facts) {
			f.Events = []corev1.Event{{InvolvedObject: corev1.ObjectReference{UID: "pod"}, Message: "Failed to pull image: 401 Unauthorized"}}
		}), "image-pull", "denied access"),
	})
}

func resources(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

func TestWhyAJobHasNoNode(t *testing.T) {
	const gpus = "nvidia.com/gpu"
	node := func(edit func(*placement.Node), has ...string) placement.Node {
		n := placement.Node{Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"pool": "a"}}}}
		n.Status.Allocatable = resources(append(has, "cpu", "8", "pods", "100")...)
		edit(&n)
		return n
	}
	plain := func(*placement.Node) {}
	waits := func(wait queue.Reason, pods int, selector map[string]string, requests corev1.ResourceList, nodes ...placement.Node) Facts {
		shape := queue.ShapeOf(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}})
		return Facts{Job: Job{Queued: true, Namespace: "lab"}, Room: &placement.Room{Wait: wait, Wants: []placement.Want{placement.Survey(shape, pods, nodes)}}}
	}
	reserved := func(used string) placement.Node {
		return node(func(n *placement.Node) {
			n.Tenants, n.Used = []placement.Tenant{{Name: "namespace web", Requests: amount.Of(resources("cpu", "7500m"))}}, amount.Of(resources("cpu", used))
		})
	}
	tainted := node(func(n *placement.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "team", Value: "x", Effect: "NoSchedule"}}
	}, gpus, "4")
	oneCPU, oneGPU := resources("cpu", "1"), resources(gpus, "1")
	refused := func(message string, age time.Duration) Facts {
		return jobOf(edited(alive(), func(r *Replica) {
			r.Pod.CreationTimestamp.Time = noon.Add(time.Hour - age)
			r.Pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}}}
		}))
	}
	const id = "unschedulable"
	judge(t, map[string]verdict{
		"full though idle": says(waits(queue.OtherPods, 1, nil, oneCPU, reserved("800m")), id, "warning", "full though largely idle", "requested 7.5, and 0.8 is really used", "namespace web (7.5)"),
		"its turn":         says(waits(queue.NoRoom, 1, nil, oneCPU, reserved("7")), id, "info", "too much of that. 1 node", "It starts once they end"),
		"too large a pod":  says(waits(queue.TooLarge, 1, nil, resources("cpu", "9"), node(plain)), id, "error", "more than any node has", "less than 8"),
		"too many pods":    says(waits(queue.TooLarge, 9, nil, oneCPU, node(plain)), id, "hold only 8 of them"),
		"no GPUs":          says(waits(queue.TooLarge, 1, nil, oneGPU, node(plain)), id, "no node that it may go to has any"),
		"a pool that is yet to grow": says(amended(waits(queue.TooLarge, 1, nil, oneGPU, node(plain)), func(f *Facts) {
			f.Room.Autoscaled, f.Room.Since = true, noon.Add(55*time.Minute)
		}), id, "info", "autoscaler may be adding"),
		"a selector": says(waits(queue.TooLarge, 1, map[string]string{"pool": "b"}, oneCPU, node(plain)), id, "label pool=b", "but a"),
		"a taint":    says(waits(queue.TooLarge, 1, nil, oneGPU, node(plain), tainted), id, "taint team=x:NoSchedule", "{key: team, operator: Exists}"),
		"a cordon":   says(waits(queue.TooLarge, 1, nil, oneCPU, node(func(n *placement.Node) { n.Spec.Unschedulable = true })), id, "uncordon"),
		"no driver": says(waits(queue.TooLarge, 1, nil, oneGPU, node(func(n *placement.Node) { n.Labels["cloud.google.com/gke-accelerator"] = "nvidia-l4" })), id,
			"driver or device plugin", "Node n has a GPU"),
		"a small quota": says(amended(waits(queue.QuotaTooSmall, 4, nil, oneCPU, node(plain)), func(f *Facts) {
			f.Room.Quotas = []queue.Shortage{{Resource: "requests.cpu", Quota: "team", Needed: 4000, Available: 2000}}
		}), id, "error", "whole quota team of namespace lab", "allows 2 requests.cpu"),
		"a quota without the queue": says(Facts{Job: Job{Message: `pods "x" is forbidden: exceeded quota: team, requested: pods=1`}}, id, "The quota team"),
		"an unbound claim":          says(refused("0/2 nodes are available: pod has unbound immediate PersistentVolumeClaims.", time.Minute), id, "warning", "waits for a volume"),
		"no scheduler": says(jobOf(edited(alive(), func(r *Replica) {
			r.Pod.Status.Phase, r.Pod.Spec = corev1.PodPending, corev1.PodSpec{SchedulerName: "volcano", Containers: r.Pod.Spec.Containers}
		})), id, "scheduler volcano"),
		"pods that are refused": says(Facts{Job: Job{Starting: true, Message: "violates PodSecurity"}}, "cannot-start", "violates PodSecurity"),
		"for a moment":          says(refused("0/2 nodes are available: 2 Insufficient cpu.", time.Second), id, "info", "2 Insufficient cpu"),
	})
}
