// Package placement says what stands between a job's pods and the nodes. It is
// pure, and its result names no more of the cluster than the job is concerned with.
package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

const (
	// ReportName is that of the Room among the operator's reports. Its subject is a job's UID, or NAMESPACE.POD.
	ReportName = "room"
	mostListed = 3
)

// Room is what the nodes have for one job.
type Room struct {
	// Wait is why the queue holds the job back, if it does.
	Wait queue.Reason `json:"wait,omitempty"`
	// Quotas are those of its namespace that it would exceed.
	Quotas []queue.Shortage `json:"quotas,omitempty"`
	Wants  []Want           `json:"wants"`
	// Since is when the wait began, and Autoscaled says that nodes are added on demand.
	Since      time.Time `json:"since"`
	Autoscaled bool      `json:"autoscaled,omitempty"`
	// Unmeasured says why real use is not known, if it is not.
	Unmeasured string `json:"unmeasured,omitempty"`
}

// Want is some like pods, and how the nodes suit them.
type Want struct {
	Pods int `json:"pods"`
	// Alone says that each needs a node of its own.
	Alone bool `json:"alone,omitempty"`
	// Nodes counts those that the pods may go to, and Bars says what rules out the others.
	Nodes    int      `json:"nodes"`
	Bars     []Bar    `json:"bars,omitempty"`
	Supplies []Supply `json:"supplies,omitempty"`
	// Driverless says which nodes have a GPU that they do not offer, if the pods ask for one.
	Driverless []string `json:"driverless,omitempty"`
}

// Supply is one resource on the nodes that the pods may go to.
type Supply struct {
	Resource corev1.ResourceName `json:"resource"`
	// Each is one pod's request, and Largest the most that one node has.
	Each    int64 `json:"each"`
	Largest int64 `json:"largest"`
	// Total is what they have together, and Requested what pods have reserved of it. Used is nil if it is not known.
	Total     int64  `json:"total"`
	Requested int64  `json:"requested"`
	Used      *int64 `json:"used,omitempty"`
	// Fit counts the pods that there is room for now, and FitEmpty those for which empty nodes would have it.
	Fit      int `json:"fit"`
	FitEmpty int `json:"fitEmpty"`
	// Holders have reserved the most.
	Holders []Holder `json:"holders,omitempty"`
}

// Holder is a job, or a pod that has no owner.
type Holder struct {
	Name   string `json:"name"`
	Amount int64  `json:"amount"`
}

// Node is a node and what is on it.
type Node struct {
	*corev1.Node
	Tenants []Tenant
	// Used is what it really uses of CPU and memory, or nil.
	Used amount.Set
}

// Tenant is a pod on a node, by the name that the caller may know it by.
type Tenant struct {
	Name     string
	Requests amount.Set
}

// Survey sets some pods of one shape against the nodes.
func Survey(shape *queue.Shape, pods int, nodes []Node) Want {
	want := Want{Pods: pods, Alone: shape.Alone}
	var open []Node
	var plain []*corev1.Node
	for _, node := range nodes {
		plain = append(plain, node.Node)
		if shape.Allows(node.Node) {
			open = append(open, node)
		} else {
			want.addBar(barOf(shape, node.Node), holds(shape, node.Node))
		}
	}
	want.Nodes = len(open)
	want.rankBars()
	for _, request := range shape.Requests {
		want.Supplies = append(want.Supplies, supplyOf(request, pods, open))
		if gpu.IsDevice(request.Name) {
			want.Driverless = gpu.Survey(plain).Notes
		}
	}
	return want
}

// holds reports whether a node would have room for a pod if it were empty.
func holds(shape *queue.Shape, node *corev1.Node) bool {
	has := amount.Of(node.Status.Allocatable)
	return !slices.ContainsFunc(shape.Requests, func(request amount.Amount) bool { return has.Get(request.Name) < request.Value })
}

func supplyOf(request amount.Amount, pods int, nodes []Node) Supply {
	supply, held := Supply{Resource: request.Name, Each: request.Value}, map[string]int64{}
	used, measured := int64(0), request.Name == corev1.ResourceCPU || request.Name == corev1.ResourceMemory
	for _, node := range nodes {
		has, requested := amount.Of(node.Status.Allocatable).Get(request.Name), int64(0)
		for _, tenant := range node.Tenants {
			if share := tenant.Requests.Get(request.Name); share > 0 {
				requested, held[tenant.Name] = requested+share, held[tenant.Name]+share
			}
		}
		supply.Largest, supply.Total, supply.Requested = max(supply.Largest, has), supply.Total+has, supply.Requested+requested
		supply.Fit += int(min(max(has-requested, 0)/request.Value, int64(pods)))
		supply.FitEmpty += int(min(has/request.Value, int64(pods)))
		used, measured = used+node.Used.Get(request.Name), measured && node.Used != nil
	}
	if measured && len(nodes) > 0 {
		supply.Used = &used
	}
	names := slices.SortedFunc(maps.Keys(held), func(a, b string) int { return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a, b)) })
	for _, name := range names[:min(len(names), mostListed)] {
		supply.Holders = append(supply.Holders, Holder{name, held[name]})
	}
	return supply
}
