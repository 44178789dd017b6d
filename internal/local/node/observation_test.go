package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
)

var observedJob = store.Job{Namespace: "ns", Name: "j", UID: "u"}

// playHook writes what the hook would, for a process of some number.
func playHook(pid string) string {
	return `echo '{"pid": ` + pid + `}' >"$TRAINYARD_OBSERVE_DIR/a.json"`
}

func (h *harness) inJob(annotations map[string]string) func(*corev1.Pod) {
	_, err := h.config.Files.Register(h.Context(), store.Record{Job: observedJob, Kind: "JAXJob"})
	h.must(err)
	return func(pod *corev1.Pod) {
		pod.Annotations = annotations
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "kubeflow.org/v1", Kind: "JAXJob", Name: "j", UID: "u", Controller: new(true)}}
	}
}

func (h *harness) reports() []observe.Report {
	reports, err := h.config.Files.Reports(h.Context(), observedJob)
	h.must(err)
	return reports
}

func TestTheLastReportIsStoredBeforeAPodEndsThoughTheNodeWasAway(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	script := `echo "$PYTHONPATH"; ` + playHook("1") + "; until [ -e go ]; do sleep 0.05; done; " + playHook("22") + "; echo >ended x"
	h.create("containers: ["+sh("jax", script, "env: [{name: PYTHONPATH, value: /own}]")+"]", h.inJob(map[string]string{trainyard.Replica: "worker-3", trainyard.Attempt: "2"}))
	h.eventually("a report is stored", func() bool { return len(h.reports()) > 0 })
	h.awaitLog("jax", h.config.Hook+":/own\n")
	h.stop()
	h.touch("go")
	h.eventually("the script ends", func() bool { return h.read("ended") != "" })
	h.start()
	pod := h.awaitPhase(corev1.PodSucceeded)
	reports := h.reports()
	h.equal([]any{len(reports), reports[0].Replica, reports[0].Attempt, reports[0].Pod, reports[0].Processes[0].PID}, []any{1, "worker-3", 2, pod.UID, 22})
}

func TestPodsThatAreNotObserved(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ annotation, env string }{"declined": {"false", "1"}, "switched off": {"", "0"}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.create("containers: ["+sh("jax", `echo "[$PYTHONPATH$TRAINYARD_OBSERVE_DIR]"`, "env: [{name: TRAINYARD_OBSERVE, value: '"+test.env+"'}]")+"]",
				h.inJob(map[string]string{trainyard.Observe: test.annotation}))
			h.awaitLog("jax", "[]\n")
		})
	}
}
