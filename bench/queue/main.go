// Command queue times one admission pass over 5,000 waiting jobs and 1,000 nodes. The
// floor is the least that a pass without shortcuts could do: compare each job with each node once.
//
// Usage: go run ./bench/queue
package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

const (
	nodes, waiting    = 1000, 5000
	pools, namespaces = 4, 50
	rounds            = 15
	gpu               = "nvidia.com/gpu"
)

var (
	random = rand.New(rand.NewPCG(1, 1))
	now    = time.Now()
)

func main() {
	cluster, jobs := newCluster(), newJobs(waiting)
	measure("an empty cluster", cluster, jobs)

	// Jobs of the lowest priority fill it, so that the waiting ones have to preempt, claim and backfill.
	running := newJobs(waiting)
	for i := range running {
		running[i].Priority, running[i].CreatedAt = 0, now.Add(-2*time.Hour)
	}
	for i, verdict := range queue.Decide(cluster, running, now).Verdicts {
		if verdict.Wait == "" {
			jobs = append(jobs, started(running[i], verdict))
		}
	}
	measure(fmt.Sprintf("a full one (%d jobs)", len(jobs)-waiting), cluster, jobs)
}

func list(gpus, cpus, mebibytes int) corev1.ResourceList {
	return corev1.ResourceList{
		gpu: *resource.NewQuantity(int64(gpus), resource.DecimalSI), corev1.ResourceCPU: *resource.NewQuantity(int64(cpus), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI),
	}
}

func newCluster() (cluster queue.Cluster) {
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i), Labels: map[string]string{"pool": fmt.Sprint(i % pools)}}}
		node.Spec.Taints = []corev1.Taint{{Key: gpu, Effect: corev1.TaintEffectNoSchedule}}
		node.Status.Allocatable = list(8, 96, 1<<20)
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
		cluster.Nodes = append(cluster.Nodes, queue.Node{Node: node, Others: amount.Of(list(0, random.IntN(8), random.IntN(1<<15)))})
	}
	for i := range namespaces / 2 {
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i)}}
		quota.Status.Hard = corev1.ResourceList{"requests." + gpu: resource.MustParse("400")}
		cluster.Quotas = append(cluster.Quotas, quota)
	}
	return cluster
}

// newJobs makes jobs of a master and up to 32 workers, hardly two of one size. Half can go to any node.
func newJobs(count int) (jobs []queue.Job) {
	for range count {
		gpus := 1 << random.IntN(4)
		pod := &corev1.Pod{Spec: corev1.PodSpec{
			Containers:  []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list(gpus, gpus*(1+random.IntN(10)), gpus*(1024+random.IntN(1<<16)))}}},
			Tolerations: []corev1.Toleration{{Key: gpu, Operator: corev1.TolerationOpExists}},
		}}
		if pool := random.IntN(2 * pools); pool < pools {
			pod.Spec.NodeSelector = map[string]string{"pool": fmt.Sprint(pool)}
		}
		workers, created := 1+random.IntN(1<<random.IntN(6)), now.Add(-time.Duration(random.Int64N(int64(queue.Patience))))
		jobs = append(jobs, queue.Job{
			Namespace: fmt.Sprint("team-", random.IntN(namespaces)), CreatedAt: created, QueuedAt: created,
			Priority: random.Int32N(3), MayPreempt: true, Preemptible: random.IntN(2) == 0,
			Groups: []queue.Group{{Shape: queue.ShapeOf(pod), Pods: 1, Unplaced: 1}, {Shape: queue.ShapeOf(pod), Pods: workers, Unplaced: workers}},
		})
	}
	return jobs
}

func started(job queue.Job, verdict queue.Verdict) queue.Job {
	job.State, job.AdmittedAt = queue.Admitted, job.CreatedAt
	for i, names := range verdict.Nodes {
		job.Groups[i].Made, job.Groups[i].Unplaced = len(names), 0
		for _, name := range names {
			job.Held = append(job.Held, queue.Holding{Node: name, Requests: job.Groups[i].Requests})
		}
	}
	return job
}

func measure(name string, cluster queue.Cluster, jobs []queue.Job) {
	var passes, floors []time.Duration
	var decision *queue.Decision
	for range rounds {
		began := time.Now()
		decision = queue.Decide(cluster, jobs, now)
		passes = append(passes, time.Since(began))
		floors = append(floors, compareAll(cluster, jobs[:waiting]))
	}
	slices.Sort(passes)
	slices.Sort(floors)
	preempted := 0
	for _, verdict := range decision.Verdicts {
		if verdict.Preempted {
			preempted++
		}
	}
	pass, floor := passes[rounds/2], floors[rounds/2]
	fmt.Printf("%-24s %4d ms (slowest %d), %.2f× the floor's %d ms; admitted %d, preempted %d\n",
		name, pass.Milliseconds(), passes[rounds-1].Milliseconds(), float64(pass)/float64(floor), floor.Milliseconds(), waiting-len(decision.Order), preempted)
}

func compareAll(cluster queue.Cluster, jobs []queue.Job) time.Duration {
	began, fits := time.Now(), 0
	var rooms []amount.Set
	for _, node := range cluster.Nodes {
		rooms = append(rooms, amount.Of(node.Status.Allocatable))
	}
	for _, job := range jobs {
		for _, room := range rooms {
			fits++
			for i, request := range job.Groups[0].Requests {
				if request.Value > room[i].Value {
					fits--
					break
				}
			}
		}
	}
	if fits == 0 {
		panic("no job fits any node")
	}
	return time.Since(began)
}
