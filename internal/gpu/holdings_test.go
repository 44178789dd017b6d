package gpu

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/census"
)

func TestTally(t *testing.T) {
	pod := func(namespace, name string, gpus int64) *census.Pod {
		return &census.Pod{Namespace: namespace, Name: name, Node: "n", Owner: census.Owner{Name: "job"}, Requests: amount.Set{{Name: corev1.ResourceCPU, Value: 500}, {Name: Whole, Value: gpus}}}
	}
	placeholder, waiting := pod("ours", "p", 1), pod("ours", "w", 1)
	placeholder.Placeholder, waiting.Node = true, ""
	two := []*census.Pod{pod("ours", "a", 1), pod("theirs", "b", 1), placeholder, waiting}
	for name, test := range map[string]struct {
		pods     []*census.Pod
		readings []Reading
		want     string
	}{
		"no exporter":               {two, nil, "=ours/a/job =theirs// =free, 0 more, 1000m"},
		"an exporter that tells":    {two, []Reading{{Index: "10", Pod: "ours/a"}, {Index: "2"}, {Index: "0", Pod: "theirs/b"}}, "0=theirs// 2=free 10=ours/a/job, 0 more, 1000m"},
		"one that names no pods":    {two, []Reading{{Index: "0"}, {Index: "1"}, {Index: "2"}}, "=ours/a/job =theirs// =free, 3 more, 1000m"},
		"one that names a gone pod": {nil, []Reading{{Index: "0", Pod: "ours/a"}}, "0=free =free =free, 0 more, 0m"},
		"more held than offered":    {[]*census.Pod{pod("ours", "a", 4)}, nil, strings.Repeat("=ours/a/job ", 3) + "=ours/a/job, 0 more, 500m"},
	} {
		node := Tally([]*corev1.Node{nodeOf("n", "~gpu:3")}, test.pods, map[string][]Reading{"n": test.readings}, func(namespace string) bool { return namespace == "ours" }).Nodes[0]
		var words []string
		for _, device := range node.Devices {
			if words = append(words, device.Index+"=free"); device.Holder != nil {
				words[len(words)-1] = device.Index + "=" + device.holder() + "/" + device.Holder.Job
			}
		}
		if got := fmt.Sprintf("%s, %d more, %dm", strings.Join(words, " "), len(node.Unmatched), node.MilliCPU.Requested); got != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestDevicesThatANodeNoLongerOffersAreStillHeld(t *testing.T) {
	pod := &census.Pod{Namespace: "ours", Name: "a", Node: "n", Requests: amount.Set{{Name: "example.com/nic", Value: 1}, {Name: Whole, Value: 1}, {Name: slicePrefix + "1g.5gb", Value: 1}}}
	for _, node := range []string{"cpu:1", "~gpu:0 ~mig-1g.5gb:0"} {
		var got []string
		for _, device := range Tally([]*corev1.Node{nodeOf("n", node)}, []*census.Pod{pod}, nil, func(string) bool { return true }).Nodes[0].Devices {
			got = append(got, device.Profile+"="+device.holder())
		}
		if fmt.Sprint(got) != "[=ours/a 1g.5gb=ours/a]" {
			t.Errorf("%s: got %q", node, got)
		}
	}
}

func TestNodesThatOfferNoneOfTheirGPUsAreNoted(t *testing.T) {
	nodes := append(nodesOf([]string{"cpu", "l4", "mixed"}), nodeOf("amd", "amd.com/gpu:1 "+karpenterModelLabel+"=radeon-pro-v520"))
	for _, name := range strings.Fields("e d c b") {
		nodes = append(nodes, nodeOf(name, gkeModelLabel+"=nvidia-l4"))
	}
	nodes = append(nodes, nodeOf("a", "~gpu.present=true"))
	if got := fmt.Sprint(Tally(nodes, nil, nil, nil).Notes); !strings.Contains(got, "Nodes a, b, c and 2 more have") {
		t.Errorf("got %s", got)
	}
}
