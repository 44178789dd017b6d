package roster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func TestACrashingPodDoesNotCountAsRunning(t *testing.T) {
	pod := func(state corev1.ContainerState) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "pytorch", State: state}}}}
	}
	job := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob"}}
	row := RowOf(workload.Workload{Unstructured: job}, []*corev1.Pod{
		pod(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}),
		pod(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}),
		pod(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}),
	}, time.Time{})
	if row.Running != 1 || row.Pods != 3 {
		t.Errorf("%d of %d are running, want 1 of 3", row.Running, row.Pods)
	}
}

func TestARunIsFoundByTheNameThatKubeflowsClientGaveIt(t *testing.T) {
	run := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "trainyard.dev/v1alpha1", "kind": "PipelineRun", "spec": map[string]any{"displayName": "Wide net"}}}
	if chosen := (Filter{Words: "wide"}).Apply([]*Row{RowOf(workload.Workload{Unstructured: run}, nil, time.Time{})}); len(chosen.Rows) != 1 {
		t.Error("it is not found")
	}
}

func TestFilters(t *testing.T) {
	var rows []*Row
	add := func(apiVersion, kind, name, condition, metadata string) {
		object := &unstructured.Unstructured{}
		text := fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: team, creationTimestamp: "2030-01-0%dT00:00:00Z", %s}, status: {conditions: [{type: %s, status: "True"}]}}`,
			apiVersion, kind, name, len(rows)+1, metadata, condition)
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, RowOf(workload.Workload{Unstructured: object}, nil, time.Time{}))
	}
	trial := fmt.Sprintf("labels: {%s: search, %s: t}, ownerReferences: [{apiVersion: kubeflow.org/v1beta1, kind: Trial, name: t, controller: true}]", katibv1.ExperimentLabel, katibv1.TrialLabel)
	add("batch/v1", "Job", "prepare", "Complete", "")
	add("kubeflow.org/v1", "PyTorchJob", "mnist-a", "Failed", "")
	add("kubeflow.org/v1", "TFJob", "mnist-b", "Running", "")
	add("kubeflow.org/v1", "TFJob", "search-1", "Succeeded", trial)
	add("kubeflow.org/v1", "TFJob", "search-2", "Running", trial)

	for filter, want := range map[Filter]string{
		{}:                      "search-2 mnist-b mnist-a prepare | map[Failed:1 Running:2 Succeeded:1] 1",
		{AllTrials: true}:       "search-2 search-1 mnist-b mnist-a prepare | map[Failed:1 Running:2 Succeeded:2] 0",
		{Words: "search"}:       "search-2 search-1 | map[Running:1 Succeeded:1] 0",
		{Words: " MNIST torch"}: "mnist-a | map[Failed:1] 0",
		{Kind: "Job"}:           "prepare | map[Succeeded:1] 0",
		{Words: "mnist", State: workload.Running}: "mnist-b | map[Failed:1 Running:1] 0",
		{Words: "absent"}:                         " | map[] 0",
	} {
		chosen := filter.Apply(rows)
		var names []string
		for _, row := range chosen.Rows {
			names = append(names, row.Name)
		}
		if got := fmt.Sprint(strings.Join(names, " "), " | ", chosen.States, chosen.Trials); got != want || fmt.Sprint(chosen.Kinds) != "[Job PyTorchJob TFJob]" {
			t.Errorf("%+v chooses %s of %v, want %s", filter, got, chosen.Kinds, want)
		}
	}
}
