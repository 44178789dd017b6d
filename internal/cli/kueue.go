package cli

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/internal/job"
)

// warnOfAbsentKueue speaks of the jobs that count on a Kueue which the target lacks.
func (a *app) warnOfAbsentKueue(jobs []*unstructured.Unstructured) {
	for _, object := range jobs {
		queue := object.GetLabels()[job.KueueLabel]
		if queue == "" {
			continue
		}
		if _, err := a.target.Client.RESTMapper().RESTMapping(job.KueueWorkload); meta.IsNoMatchError(err) {
			a.sayOnce("warning: " + a.target.Name + " has no Kueue, so a job for its queue " + queue + " waits in none. If it is created suspended, start it with: trainyard resume")
		}
	}
}
