package workload

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// lead returns the container that speaks for the job, or nil if the job's own object does not hold it, and the number of its pods.
func (w Workload) lead() (*corev1.Container, int) {
	if !w.isJob() {
		return nil, 0
	} else if w.isPlain() {
		spec := w.plain().Spec
		return &spec.Template.Spec.Containers[0], int(ptr.Deref(spec.Parallelism, 1))
	}
	j := w.neutral()
	if role := j.Role(j.Lead.Type); role != nil && len(j.Errors) == 0 {
		return job.ContainerNamed(&role.Template.Spec, j.MainContainer(role)), j.Size()
	}
	return nil, 0
}

// IsScript reports whether run made the job from flags.
func (w Workload) IsScript() bool {
	lead, _ := w.lead()
	return lead != nil && job.RunsAgent(lead) && !slices.Contains(lead.Command, "--bare=true")
}

// Recipe is the same for jobs that run the same thing, whatever their number of workers. It is empty if that cannot be told.
func (w Workload) Recipe() (recipe string, workers int) {
	var parts []any
	if w.GroupVersionKind() == framework.TrainJob.GroupVersionKind {
		trainer, _, _ := unstructured.NestedMap(w.Object, "spec", "trainer")
		runtime, _, _ := unstructured.NestedMap(w.Object, "spec", "runtimeRef")
		nodes, _ := trainer["numNodes"].(int64)
		delete(trainer, "numNodes")
		parts, workers = []any{runtime, trainer}, int(nodes)
	} else if lead, size := w.lead(); lead != nil {
		words := slices.Concat(lead.Command, lead.Args)
		if origin := w.Origin(); origin != nil && w.IsScript() { // the agent's own flags follow the number of workers
			words = append([]string{origin.Code}, words[slices.Index(words, "--")+1:]...)
		}
		parts, workers = []any{lead.Image, words, lead.Env, lead.Resources}, size
	}
	if workers == 0 {
		return "", 0
	}
	data, _ := json.Marshal(parts) // all of it came from JSON
	return string(data), workers
}
