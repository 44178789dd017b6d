package admission

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/queue"
	"github.com/trainyard-ml/trainyard/internal/report"
)

// Surveyor says why a job, or a pod, has no node.
type Surveyor struct {
	Desk *Desk
	Core typedcorev1.CoreV1Interface
	// Usage may be nil.
	Usage Usage
}

// Usage returns what each node really uses of CPU and memory.
type Usage func(context.Context) (map[string]amount.Set, error)

var errNotWaiting = errors.New("nothing of that name waits for a node, or you may not view it")

// Report is a report.Func that makes a placement.Room.
func (s *Surveyor) Report(ctx context.Context, mayView report.MayView) (any, error) {
	return s.Survey(ctx, report.Subject(ctx), mayView)
}

// Survey takes a job's UID, or NAMESPACE.POD.
func (s *Surveyor) Survey(ctx context.Context, subject string, mayView report.MayView) (*placement.Room, error) {
	room := &placement.Room{}
	var groups []queue.Group
	if namespace, name, isPod := strings.Cut(subject, "."); isPod {
		if !mayView(namespace) {
			return nil, errNotWaiting
		}
		pod, err := s.Core.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, errNotWaiting
		}
		room.Since, groups = pod.CreationTimestamp.Time, []queue.Group{{Shape: queue.ShapeOf(pod), Unplaced: 1}}
	} else {
		last, index := s.Desk.find(types.UID(subject))
		if index < 0 || !mayView(last.jobs[index].Namespace) {
			return nil, errNotWaiting
		}
		last.reporting.Lock()
		room.Quotas = slices.DeleteFunc(last.Shortages(index), func(short queue.Shortage) bool { return short.Quota == "" })
		last.reporting.Unlock()
		room.Since, room.Wait, groups = last.jobs[index].QueuedAt, last.Verdicts[index].Wait, last.jobs[index].Groups
	}
	room.Autoscaled = gpu.Survey(s.Desk.Census.Nodes()).Autoscaled || HasClusterAutoscaler(ctx, s.Core)
	var used map[string]amount.Set
	if s.Usage != nil {
		var err error
		if used, err = s.Usage(ctx); err != nil {
			room.Unmeasured = err.Error()
		}
	}
	nodes := s.nodes(used, mayView)
	for _, group := range alike(groups) {
		room.Wants = append(room.Wants, placement.Survey(group.Shape, group.Unplaced, nodes))
	}
	return room, nil
}

// HasClusterAutoscaler looks for the ConfigMap that it keeps, also where a cloud runs it out of sight.
func HasClusterAutoscaler(ctx context.Context, core typedcorev1.ConfigMapsGetter) bool {
	_, err := core.ConfigMaps(metav1.NamespaceSystem).Get(ctx, "cluster-autoscaler-status", metav1.GetOptions{})
	return err == nil
}

// alike merges the roles that need the same, and leaves out the pods that a job can do without.
func alike(groups []queue.Group) (merged []queue.Group) {
	for _, group := range groups {
		group.Unplaced -= group.Spare
		if i := slices.IndexFunc(merged, func(other queue.Group) bool { return other.Like(group.Shape) }); i >= 0 {
			merged[i].Unplaced += group.Unplaced
		} else if group.Unplaced > 0 {
			merged = append(merged, group)
		}
	}
	return merged
}

func (s *Surveyor) nodes(used map[string]amount.Set, mayView report.MayView) (nodes []placement.Node) {
	tenants, visible := map[string][]placement.Tenant{}, map[string]bool{}
	for _, pod := range s.Desk.Census.Pods() {
		if pod.Node == "" || pod.Placeholder {
			continue
		}
		if _, asked := visible[pod.Namespace]; !asked {
			visible[pod.Namespace] = mayView(pod.Namespace)
		}
		name := "namespace " + pod.Namespace
		if visible[pod.Namespace] {
			name = cmp.Or(pod.Owner.Kind, "Pod") + " " + pod.Namespace + "/" + cmp.Or(pod.Owner.Name, pod.Name)
		}
		tenants[pod.Node] = append(tenants[pod.Node], placement.Tenant{Name: name, Requests: pod.Requests})
	}
	for _, node := range s.Desk.Census.Nodes() {
		nodes = append(nodes, placement.Node{Node: node, Tenants: tenants[node.Name], Used: used[node.Name]})
	}
	slices.SortFunc(nodes, func(a, b placement.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// WaitOf is why a job waited at the last pass, if it did.
func (d *Desk) WaitOf(uid types.UID) queue.Reason {
	if last, index := d.find(uid); index >= 0 {
		return last.Verdicts[index].Wait
	}
	return ""
}

// find returns the last pass, and a waiting job's index in it or -1.
func (d *Desk) find(uid types.UID) (*round, int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last != nil {
		for _, index := range d.last.Order {
			if d.last.records[index].UID == uid {
				return d.last, index
			}
		}
	}
	return nil, -1
}
