package fit_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/fit"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestOnlyWhatDoesNotFitIsDropped(t *testing.T) {
	node := &fit.Machine{PriorityClasses: []string{"low"}, Node: *decode[corev1.Node](t, `{metadata: {name: local, labels: {os: linux}}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10, example.com/fpga: 2}}}`)}
	for _, test := range []struct {
		replicas   int
		spec, want string
	}{
		{2, `{priorityClassName: low, nodeSelector: {os: linux}, containers: [{resources: {requests: {cpu: 2}, limits: {cpu: 9, example.com/fpga: 1}}}]}`, ""},
		{3, `{containers: [{resources: {limits: {cpu: 2, memory: 1Gi}}}]}`, "spec.containers[0].resources.limits[cpu] asks for 6 cpu in all, and this machine has 4"},
		{1, `{containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]}`, "spec.containers[0].resources.limits[nvidia.com/gpu] asks for 1 nvidia.com/gpu in all, and this machine has none"},
		{1, `{initContainers: [{resources: {requests: {memory: 9Gi}}}]}`, "spec.initContainers[0].resources.requests[memory] asks for 9Gi memory in all, and this machine has 8.0Gi"},
		{1, `{nodeSelector: {os: linux, gpu: l4}}`, "spec.nodeSelector[gpu] selects l4, which this machine is not"},
		{1, `{priorityClassName: high}`, "spec.priorityClassName names a priority class that this machine does not have"},
		{1, `{schedulerName: volcano}`, "spec.schedulerName names a scheduler that this machine does not run"},
		{
			1, `{affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}}`,
			"spec.affinity.nodeAffinity requires a node that this machine is not",
		},
		{
			2, `{affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host}]}}}`,
			"spec.affinity.podAntiAffinity keeps pods apart, and this is one machine",
		},
	} {
		groups := []fit.Group{{Path: field.NewPath("spec"), Replicas: test.replicas, Spec: decode[corev1.PodSpec](t, test.spec)}}
		misfits, err := fit.Adjust(groups, node)
		var got []string
		for _, misfit := range misfits {
			got = append(got, misfit.Path.String()+" "+misfit.Cause)
		}
		if err != nil || strings.Join(got, "\n") != test.want {
			t.Errorf("%s:\n got %q, %v\nwant %q", test.spec, got, err, test.want)
		}
		if again, _ := fit.Adjust(groups, node); len(again) > 0 {
			t.Errorf("%s still does not fit: %v", test.spec, again)
		}
	}
	if _, err := fit.Adjust([]fit.Group{{Replicas: 11, Spec: &corev1.PodSpec{}}}, node); err == nil {
		t.Error("11 pods fit where 10 do")
	}
}
