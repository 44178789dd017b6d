package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

const gpu = "nvidia.com/gpu"

// world plays a cluster in which pods go where the queue says.
type world struct {
	queue.Cluster
	now      time.Time
	jobs     []*run
	decision *queue.Decision
}

type run struct {
	queue.Job
	name    string
	verdict queue.Verdict
	// lasts is how many more steps it runs for, and slow says that its pods take one more to be scheduled.
	lasts int
	slow  bool
	// spare is how many pods of its last group it can do without.
	spare int
}

func resources(gpus, cpus int) corev1.ResourceList {
	return corev1.ResourceList{gpu: *resource.NewQuantity(int64(gpus), resource.DecimalSI), "cpu": *resource.NewQuantity(int64(cpus), resource.DecimalSI)}
}

// newWorld has nodes n0, n1 and so on, with these GPUs and 16 CPUs each.
func newWorld(gpus ...int) *world {
	w := &world{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	for i, count := range gpus {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"pool": fmt.Sprint(i % 2)}}}
		node.Status.Allocatable = resources(count, 16)
		node.Status.Allocatable["pods"] = resource.MustParse("110")
		w.Nodes = append(w.Nodes, queue.Node{Node: node})
	}
	return w
}

// pods is a group. The rest of its pods' spec is given in YAML.
func pods(count, gpus, cpus int, spec ...string) queue.Group {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "a"}}}
	if err := yaml.UnmarshalStrict([]byte("{"+strings.Join(spec, ", ")+"}"), &pod.Spec); err != nil {
		panic(err)
	}
	pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: resources(gpus, cpus)}}}
	return queue.Group{Shape: queue.ShapeOf(pod), Pods: count, Unplaced: count}
}

// submit adds a job, whose namespace is what comes before a slash in its name.
func (w *world) submit(name string, groups ...queue.Group) *run {
	w.now = w.now.Add(time.Second)
	namespace, _, found := strings.Cut(name, "/")
	if !found {
		namespace = "default"
	}
	r := &run{name: name, lasts: 1 << 30, Job: queue.Job{Namespace: namespace, CreatedAt: w.now, QueuedAt: w.now, MayPreempt: true, Groups: groups}}
	w.jobs = append(w.jobs, r)
	return r
}

func (w *world) limit(namespace string, gpus int) *corev1.ResourceQuota {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "q"}}
	quota.Status.Hard = corev1.ResourceList{"requests." + gpu: *resource.NewQuantity(int64(gpus), resource.DecimalSI)}
	w.Quotas = append(w.Quotas, quota)
	return quota
}

func (w *world) gpusOf(namespace string, count func(queue.Group) int) (sum int64) {
	for _, r := range w.jobs {
		for _, group := range r.Groups {
			if r.Namespace == namespace {
				sum += group.Requests.Get(gpu) * int64(count(group))
			}
		}
	}
	return sum
}

// decide makes a pass, and records its verdicts without making any pod.
func (w *world) decide() *world {
	w.now = w.now.Add(time.Second)
	for _, quota := range w.Quotas {
		used := w.gpusOf(quota.Namespace, func(group queue.Group) int { return group.Made })
		quota.Status.Used = corev1.ResourceList{"requests." + gpu: *resource.NewQuantity(used, resource.DecimalSI)}
	}
	jobs := make([]queue.Job, len(w.jobs))
	for i, r := range w.jobs {
		jobs[i] = r.Job
	}
	w.decision = queue.Decide(w.Cluster, jobs, w.now)
	for i, r := range w.jobs {
		r.verdict = w.decision.Verdicts[i]
		if r.State == queue.Waiting && r.verdict.Wait == "" {
			r.State, r.AdmittedAt = queue.Admitted, w.now
		} else if r.verdict.Preempted {
			r.State = queue.Leaving
		}
		for k, nodes := range r.verdict.Nodes {
			r.Groups[k].Planned = nodes
		}
	}
	return w
}

// step is a pass between the going of old pods and the coming of new ones.
func (w *world) step() *world {
	w.jobs = slices.DeleteFunc(w.jobs, func(r *run) bool {
		if len(r.Held) > 0 {
			r.lasts--
		}
		return r.lasts <= 0
	})
	for _, r := range w.jobs {
		if r.State == queue.Leaving {
			r.State, r.QueuedAt = queue.Waiting, w.now
			r.losePods()
		}
	}
	for _, r := range w.decide().jobs {
		if r.State == queue.Admitted && !r.slow {
			r.schedule()
		}
		r.slow = r.slow && r.State != queue.Admitted
	}
	return w
}

func (r *run) losePods() {
	r.Held = nil
	for i := range r.Groups {
		r.Groups[i].Made, r.Groups[i].Unplaced, r.Groups[i].Planned = 0, r.Groups[i].Pods, nil
	}
	r.Groups[len(r.Groups)-1].Spare = r.spare
}

func (r *run) schedule() {
	for i, nodes := range r.verdict.Nodes {
		group := &r.Groups[i]
		for _, node := range nodes {
			if node != "" {
				r.Held = append(r.Held, queue.Holding{Node: node, Requests: group.Requests})
				group.Made, group.Unplaced = group.Made+1, group.Unplaced-1
			}
		}
		group.Planned, group.Spare = nil, min(group.Spare, group.Unplaced)
	}
}

func (w *world) end(name string) *world {
	w.jobs = slices.DeleteFunc(w.jobs, func(r *run) bool { return r.name == name })
	return w
}

// String lists the jobs that run, and then those that wait in their order.
func (w *world) String() string {
	var words []string
	for _, r := range w.jobs {
		switch r.State {
		case queue.Admitted:
			words = append(words, r.name)
		case queue.Leaving:
			words = append(words, "-"+r.name)
		}
	}
	for _, i := range w.decision.Order {
		words = append(words, fmt.Sprintf("%s(%s)", w.jobs[i].name, w.jobs[i].verdict.Wait))
	}
	return strings.Join(words, " ")
}

// used sums what is on each node or promised there.
func (w *world) used() map[string]amount.Set {
	used := map[string]amount.Set{}
	for _, node := range w.Nodes {
		used[node.Name] = slices.Clone(node.Others)
	}
	for _, r := range w.jobs {
		for _, holding := range r.Held {
			used[holding.Node] = used[holding.Node].Add(holding.Requests, 1)
		}
		for _, group := range r.Groups {
			for _, node := range group.Planned {
				used[node] = used[node].Add(group.Requests, 1)
			}
		}
	}
	return used
}
