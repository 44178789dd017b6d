package gpu

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"pgregory.net/rapid"
)

// nodeOf reads RESOURCE:COUNT, LABEL=VALUE and !TAINT, where ~ stands for nvidia.com/.
func nodeOf(name, text string) *corev1.Node {
	node := &corev1.Node{}
	node.Name, node.Labels, node.Status.Allocatable = name, map[string]string{}, corev1.ResourceList{}
	for _, word := range strings.Fields(strings.ReplaceAll(text, "~", "nvidia.com/")) {
		if key, value, isLabel := strings.Cut(word, "="); isLabel {
			node.Labels[key] = value
		} else if name, count, isResource := strings.Cut(word, ":"); isResource {
			node.Status.Allocatable[corev1.ResourceName(name)] = resource.MustParse(count)
		} else {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: word[1:], Effect: corev1.TaintEffectNoSchedule})
		}
	}
	return node
}

var kindsOfNode = map[string]string{
	"cpu":         "cpu:8",
	"bare":        "~gpu:2",
	"l4":          "~gpu:2 ~gpu.product=NVIDIA-L4 ~gpu.replicas=1 !~gpu",
	"l40s":        "~gpu:2 ~gpu.product=NVIDIA-L40S",
	"rtx":         "~gpu:1 ~gpu.product=NVIDIA-GeForce-RTX-4090",
	"reserved":    "~gpu:8 ~gpu.product=NVIDIA-H100-80GB-HBM3 !team",
	"single":      "~gpu:7 ~gpu.product=A100-SXM4-80GB-MIG-1g.10gb ~mig.strategy=single",
	"mixed":       "~gpu:1 ~mig-1g.10gb:3 ~mig-1g.10gb.me:1 ~gpu.product=NVIDIA-A100-SXM4-80GB",
	"sliced-t4":   "~gpu:8 ~gpu.product=Tesla-T4-SHARED ~gpu.replicas=8",
	"renamed-t4":  "~gpu.shared:4 ~gpu.product=Tesla-T4 ~gpu.replicas=4",
	"gke-t4":      "~gpu:4 " + gkeModelLabel + "=nvidia-tesla-t4 " + gkePoolLabel + "=a",
	"gke-mig":     "~gpu:7 " + gkeModelLabel + "=nvidia-tesla-a100 " + gkeSliceLabel + "=1g.5gb",
	"gke-shared":  "~gpu:4 " + gkeModelLabel + "=nvidia-l4 " + gkeSharingLabel + "=time-sharing",
	"eks":         "~gpu:4 " + eksModelLabel + "=a10g",
	"gke-h100":    "~gpu:8 " + gkeModelLabel + "=nvidia-h100-80gb",
	"gke-mega":    "~gpu:8 " + gkeModelLabel + "=nvidia-h100-mega-80gb",
	"gke-h200":    "~gpu:8 " + gkeModelLabel + "=nvidia-h200-141gb",
	"gke-a100":    "~gpu:1 " + gkeModelLabel + "=nvidia-a100-80gb",
	"no-driver":   "~gpu:0 " + gkeModelLabel + "=nvidia-l4",
	"replicated":  "~gpu:6 ~gpu.replicas=3",
	"mps":         "~gpu:6 ~gpu.replicas=2 ~gpu.sharing-strategy=mps",
	"part-shared": "~gpu:2 ~gpu.shared:4 ~gpu.replicas=4 ~gpu.sharing-strategy=time-slicing",
	"shared-mig":  "~mig-1g.10gb:4 ~mig-1g.10gb.replicas=4 ~mig-1g.10gb.sharing-strategy=time-slicing",
	"karpenter":   "~gpu:1 " + karpenterModelLabel + "=l4 " + karpenterPoolLabel + "=a",
}

func nodesOf(kinds []string) (nodes []*corev1.Node) {
	for _, kind := range kinds {
		nodes = append(nodes, nodeOf(kind, kindsOfNode[kind]))
	}
	return nodes
}

// landsOn asks Kubernetes' own matcher where a pod could go.
func landsOn(p Placement, r Request, nodes []*corev1.Node) (names []string) {
	for _, node := range nodes {
		matches := p.Nodes == nil
		if !matches {
			matches, _ = scheduling.MatchNodeSelectorTerms(node, p.Nodes)
		}
		if has := node.Status.Allocatable[p.Resource]; matches && has.Value() >= int64(r.Count) {
			names = append(names, node.Name)
		}
	}
	return names
}

func TestResolve(t *testing.T) {
	for _, test := range []struct{ flag, nodes, want string }{
		{"2", "cpu bare single gke-mig sliced-t4 gke-shared", "nvidia.com/gpu on [bare]"},
		{"L4:1", "l4 l40s karpenter gke-shared bare", "nvidia.com/gpu on [l4 karpenter]"},
		{"t4:2", "gke-t4 sliced-t4", "on [gke-t4]"},
		{"a10g:4", "eks l4", "on [eks]"},
		{"a100-80gb", "mixed single gke-mig", "nvidia.com/gpu on [mixed]"},
		{"rtx4090", "rtx bare", "on [rtx]"},
		{"1g.10gb", "mixed l4", "nvidia.com/mig-1g.10gb on [mixed]"},
		{"mig-1g.10gb", "mixed l4", "nvidia.com/mig-1g.10gb on [mixed]"},
		{"mig-1g.10gb+me", "mixed", "nvidia.com/mig-1g.10gb.me on [mixed]"},
		{"mig-1g.10gb", "single mixed l4", "nvidia.com/gpu on [single]"},
		{"mig-1g.5gb", "gke-mig gke-t4", "nvidia.com/gpu on [gke-mig]"},
		{"mig-1g.5gb:2", "gke-mig", "refused"},
		{"1", "sliced-t4", "on [sliced-t4] --gpus 1 is a share"},
		{"t4", "renamed-t4", "nvidia.com/gpu.shared on [renamed-t4] --gpus t4:1 is a share"},
		{"2", "sliced-t4", "8 x shared T4 on 1 node: --gpus T4:1"},
		{"1", "single single", "7 x mig-1g.10gb of A100-SXM4-80GB on each of 2 nodes: --gpus mig-1g.10gb"},
		{"L4:3", "l4", "refused: no node has what --gpus l4:3 asks for. The cluster has:\n  2 x L4 on 1 node: --gpus L4:1"},
		{"L4", "bare", "2 x GPU on 1 node: --gpus 1"},
		{"h100", "reserved", "have the taint team:NoSchedule"},
		{"L4", "cpu", "nvidia.com/gpu on [] no node has what --gpus l4:1 asks for, so the job waits"},
		{"2", "gke-shared replicated mps karpenter", "on [] no node has"},
		{"2", "part-shared mps gke-shared", "nvidia.com/gpu on [part-shared]"},
		{"mig-1g.10gb:2", "shared-mig karpenter", "on [] no node has"},
		{"mig-1g.10gb:2", "shared-mig mixed", "on [mixed]"},
		{"L4", "no-driver cpu", "autoscaler.\nNode no-driver has a GPU by its labels, but offers none"},
		{"L4", "no-driver rtx", "--gpus RTX-4090:1\nNode no-driver has a GPU"},
		{"h200", "karpenter", "waits until one is added, as by an autoscaler. The cluster now has:\n  1 x l4"},
	} {
		request, err := ParseRequest(test.flag)
		if err != nil {
			t.Fatal(err)
		}
		nodes := nodesOf(strings.Fields(test.nodes))
		p, err := Resolve(request, Survey(nodes))
		got := fmt.Sprint(p.Resource, " on ", landsOn(p, request, nodes), " ", p.Warning)
		if err != nil {
			got = "refused: " + err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("--gpus %s on %s: got %q, want %q", test.flag, test.nodes, got, test.want)
		}
	}
}

func TestAPoolScaledToZeroIsAskedForAsItWillBe(t *testing.T) {
	later := nodesOf(slices.Sorted(maps.Keys(kindsOfNode)))
	for _, test := range []struct {
		request Request
		now     Inventory
		want    string
	}{
		{Request{1, "mig-1g.5gb"}, Inventory{GKE: true}, "[gke-mig]"},
		{Request{1, "mig-1g.10gb"}, Inventory{}, "[mixed shared-mig]"},
		{Request{1, "a100"}, Inventory{GKE: true}, "[gke-a100]"},
		{Request{1, "h100"}, Inventory{GKE: true}, "[gke-h100 gke-mega]"},
		{Request{1, "h200"}, Inventory{}, "[gke-h200]"},
		{Request{2, "l4"}, Inventory{}, "[l4]"},
		{Request{2, "mig-1g.10gb"}, Inventory{}, "[mixed]"},
		{Request{2, "a10g"}, Inventory{}, "[eks]"},
	} {
		p, err := Resolve(test.request, test.now)
		if got := fmt.Sprint(landsOn(p, test.request, later)); err != nil || got != test.want {
			t.Errorf("%s: got %s, %v", test.request, got, err)
		}
	}
}

func TestAPodLandsOnlyOnWhatItAskedFor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := nodesOf(rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(kindsOfNode))), 1, 8).Draw(t, "nodes"))
		request := Request{rapid.IntRange(1, 3).Draw(t, "count"), rapid.SampledFrom([]string{"", "l4", "t4", "a100", "mig-1g.10gb", "mig-1g.5gb"}).Draw(t, "model")}
		inventory := Survey(nodes)
		inventory.Autoscaled = rapid.Bool().Draw(t, "autoscaled")
		p, err := Resolve(request, inventory)
		if err != nil {
			return
		}
		landed := landsOn(p, request, nodes)
		if len(landed) == 0 && p.Room > 0 {
			t.Fatalf("%+v lands nowhere", p)
		}
		for _, node := range nodesOf(landed) {
			if !slices.ContainsFunc(offersOf(node), func(o Offer) bool { return o.Resource == p.Resource && o.serves(request) }) {
				t.Fatalf("%+v lands on %s", p, node.Name)
			}
		}
	})
}
