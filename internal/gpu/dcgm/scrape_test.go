package dcgm

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

type listed struct {
	typedcorev1.PodInterface

	pods []corev1.Pod
}

func (l listed) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{Items: l.pods}, nil
}

func TestATenantsExporterDoesNotReplaceTheClusters(t *testing.T) {
	// Each pod is NAMESPACE/NODE/PHASE, and its namespace stands for its address.
	for pods, want := range map[string]string{
		"gpu-operator/a/Running team/a/Running team/b/Running":     "map[a:gpu-operator:9400]",
		"team/a/Running gke-managed-system/a/Running":              "map[a:gke-managed-system:9400]",
		"gpu-operator/a/Pending team/a/Running":                    "map[] <nil>",
		"monitoring/a/Running monitoring/b/Running":                "map[a:monitoring:9400 b:monitoring:9400]",
		"monitoring/a/Running monitoring/b/Running team/a/Running": "map[] 2 namespaces have DCGM exporters",
	} {
		var api listed
		for word := range strings.FieldsSeq(pods) {
			parts, controls := strings.Split(word, "/"), true
			api.pods = append(api.pods, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: parts[0], OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Controller: &controls}}},
				Spec:       corev1.PodSpec{NodeName: parts[1]}, Status: corev1.PodStatus{Phase: corev1.PodPhase(parts[2]), PodIP: parts[0]},
			})
		}
		if got := fmt.Sprintln((&Scraper{Pods: api}).find(t.Context())); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", pods, got)
		}
	}
}

func TestAPageThatIsCutGivesNoHalfNumber(t *testing.T) {
	const first, second = utilisation + `{gpu="0"} 46`, utilisation + `{gpu="1"} 9`
	page, err := readPage(strings.NewReader(first + strings.Repeat("\n", maxPage-len(first+second)) + second + "9\n"))
	if readings := parse(page); err != nil || len(readings) != 1 || *readings[0].Utilisation != 46 {
		t.Errorf("%+v, %v", readings, err)
	}
}
