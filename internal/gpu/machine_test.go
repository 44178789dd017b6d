package gpu

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
	"github.com/trainyard-ml/trainyard/internal/gpu/smi/smitest"
)

func TestAMachineIsAdvertisedAsByTheMixedStrategy(t *testing.T) {
	gpus, err := smi.Inspect(t.Context(), string(smitest.New(t)))
	machine := NewMachine(gpus)
	resources, labels := machine.Advertise()
	got, _ := yaml.Marshal(map[string]any{"has": resources, "is": labels})
	want := `has:
  ~gpu: "1"
  ~mig-1g.10gb: "2"
  ~mig-1g.10gb.me: "1"
is:
  ~gpu.count: "1"
  ~gpu.memory: "23034"
  ~gpu.product: NVIDIA-L4
  ~mig-1g.10gb.count: "2"
  ~mig-1g.10gb.me.count: "1"
  ~mig-1g.10gb.me.product: NVIDIA-A100-SXM4-80GB-MIG-1g.10gb.me
  ~mig-1g.10gb.memory: "9728"
  ~mig-1g.10gb.product: NVIDIA-A100-SXM4-80GB-MIG-1g.10gb
  ~mig.capable: "true"
  ~mig.strategy: mixed
`
	if err != nil || string(got) != strings.ReplaceAll(want, "~", "nvidia.com/") || !strings.Contains(fmt.Sprint(machine.Notes), "GPU 2 is in MIG mode and has no slices") {
		t.Errorf("got %s%v, %v", got, machine.Notes, err)
	}
	if _, labels := NewMachine([]smi.GPU{{Model: "Tesla T4"}, {Model: "NVIDIA L4"}}).Advertise(); labels[productLabel] != "" {
		t.Errorf("two models pass for %s", labels[productLabel])
	}

	for visible, want := range map[string]string{"1": "1", "0": "0/0 0/1 0/2", "GPU-bbbb, " + smitest.SliceB: "0/1 1", "1,-1,0": "1", "": "", "GPU-": ""} {
		narrowed := NewMachine(gpus)
		narrowed.Narrow(visible, gpus)
		var indexes []string
		for _, device := range narrowed.Devices {
			indexes = append(indexes, device.Index)
		}
		if got := strings.Join(indexes, " "); got != want || !strings.Contains(fmt.Sprint(narrowed.Notes), "which hides") {
			t.Errorf("%q leaves %q, and says %s", visible, got, narrowed.Notes)
		}
	}
}

func TestADeviceThatAnotherProgramFillsIsTakenLast(t *testing.T) {
	machine := Machine{Devices: []Reading{{UUID: "busy", Usage: smi.Usage{MemoryUsed: new(int64(9 << 30))}}, {UUID: "held"}, {UUID: "idle"}}}
	for count, want := range []string{"[]", "[idle]", "[idle busy]", "[]"} {
		if got, existing := machine.Take(Whole, count, func(uuid string) bool { return uuid == "held" }); fmt.Sprint(got) != want || existing != 3 {
			t.Errorf("%d: got %v of %d", count, got, existing)
		}
	}
}

func TestContainersThatRunTogetherShareNoDevice(t *testing.T) {
	var spec corev1.PodSpec
	err := yaml.Unmarshal([]byte(strings.NewReplacer("<", "resources: {limits: {nvidia.com/gpu: ", ">", "}}").Replace(`{
		initContainers: [{name: first, <2>}, {name: sidecar, restartPolicy: Always, <1>}, {name: second, <3>}],
		containers: [{name: a, <1>}, {name: none}, {name: b, <1>}]}`)), &spec)
	if needs := Needs(&spec); err != nil || needs[Whole] != 4 {
		t.Fatalf("got %v, %v", needs, err)
	}
	for container, want := range map[string]string{"first": "[w x]", "sidecar": "[w]", "second": "[x y z]", "a": "[x]", "b": "[y]", "none": "[]"} {
		if got := fmt.Sprint(Grant{Whole: {"w", "x", "y", "z"}}.For(&spec, container)); got != want {
			t.Errorf("%s gets %s", container, got)
		}
	}
}

func TestAPodsOwnListCountsAmongItsDevices(t *testing.T) {
	for value, want := range map[string]string{"1,0": "[GPU-b GPU-a]", "0,1,2,3": "[GPU-a GPU-b]", "GPU-b": "[GPU-b]", "GPU-c": "[]", "-1": "[]", "": "[]"} {
		if got := fmt.Sprint(Visible(value, []string{"GPU-a", "GPU-b"})); got != want {
			t.Errorf("%q shows %s", value, got)
		}
	}
}
