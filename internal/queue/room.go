package queue

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// room has an amount of each resource on each node, node after node. It is flat
// because a pass may look at every node for every job.
type room []int64

// need is an amount whose resource is a column of a room.
type need struct {
	column int
	value  int64
}

// grid says what the rows and columns of a room are.
type grid struct {
	nodes   []Node
	rows    map[string]int32
	columns []corev1.ResourceName
	// devices lists the columns of extended resources, and cpu is that of CPU or -1.
	devices []int
	cpu     int
}

// newGrid has a column for each resource that some job requests.
func newGrid(nodes []Node, jobs []Job) *grid {
	g := &grid{nodes: nodes, rows: make(map[string]int32, len(nodes))}
	offered := map[corev1.ResourceName]bool{}
	for i, node := range nodes {
		g.rows[node.Name] = int32(i)
		for name := range node.Status.Allocatable {
			offered[name] = true
		}
	}
	g.columns = []corev1.ResourceName{""} // stands for all that no node has, which anybody could otherwise add without limit
	for i := range jobs {
		for _, group := range jobs[i].Groups {
			for _, request := range group.Requests {
				if !slices.Contains(g.columns, request.Name) && offered[request.Name] {
					if amount.IsDevice(request.Name) {
						g.devices = append(g.devices, len(g.columns))
					}
					g.columns = append(g.columns, request.Name)
				}
			}
		}
	}
	g.cpu = slices.Index(g.columns, corev1.ResourceCPU)
	return g
}

func (g *grid) newRoom() room { return make(room, len(g.nodes)*len(g.columns)) }

func (g *grid) at(r room, node int32) []int64 {
	width := len(g.columns)
	return r[int(node)*width:][:width]
}

func (g *grid) needs(requests amount.Set) []need {
	needs := make([]need, len(requests))
	for i, request := range requests {
		needs[i] = need{max(slices.Index(g.columns, request.Name), 0), request.Value}
	}
	return needs
}

// credit adds a set to a node so many times. What no job requests is left out.
func (g *grid) credit(r room, node int32, set amount.Set, times int64) {
	row := g.at(r, node)
	for _, a := range set {
		if column := slices.Index(g.columns, a.Name); column > 0 {
			row[column] += a.Value * times
		}
	}
}

// share is some pods of one size on one node.
type share struct {
	node  int32
	needs []need
	pods  int
	// group is its index in its job, for a share that a placement has chosen.
	group int
}

// add puts shares back into a room, or with a sign of -1 takes them out.
func (g *grid) add(r room, shares []share, sign int64) {
	for _, s := range shares {
		row := g.at(r, s.node)
		for _, n := range s.needs {
			row[n.column] += n.value * int64(s.pods) * sign
		}
	}
}

// holds counts the pods that fit on a node.
func (g *grid) holds(r room, node int32, needs []need) int {
	row := g.at(r, node)
	for _, n := range needs {
		if row[n.column] < n.value {
			return 0
		}
	}
	count := int64(math.MaxInt32)
	for _, n := range needs {
		if row[n.column] < 2*n.value {
			return 1
		}
		if float64(row[n.column]) < float64(n.value)*float64(count) { // spares most divisions, and cannot overflow
			count = min(count, row[n.column]/n.value)
		}
	}
	return int(count)
}

// fullness is smaller the less a node has left: of devices first, and then of CPU.
func (g *grid) fullness(r room, node int32) int64 {
	const cpuBits, deviceBits = 24, 12
	bounded := func(value int64, bits int) int64 { return min(max(value+1<<(bits-1), 0), 1<<bits-1) }
	row := g.at(r, node)
	var devices, cpu int64
	for _, column := range g.devices {
		devices += row[column]
	}
	if g.cpu >= 0 {
		cpu = row[g.cpu]
	}
	return bounded(devices, deviceBits)<<cpuBits | bounded(cpu, cpuBits)
}
