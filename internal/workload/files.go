package workload

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/labels"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Record describes the job to the file store.
func (w Workload) Record() store.Record {
	return store.Record{
		Job:  store.Job{Namespace: w.GetNamespace(), Name: w.GetName(), UID: string(w.GetUID())},
		Kind: w.GetKind(), CreatedAt: w.GetCreationTimestamp().Time, Archives: naming.Archives(w), Experiment: w.GetLabels()[katibv1.ExperimentLabel],
	}
}

// Origin says what made the job, or is nil if that is not known.
func (w Workload) Origin() *trainyard.Origin {
	var origin *trainyard.Origin
	if json.Unmarshal([]byte(w.GetAnnotations()[trainyard.MadeBy]), &origin) != nil {
		return nil
	}
	return origin
}

// SetOrigin records what made the job.
func (w Workload) SetOrigin(origin trainyard.Origin) {
	data, _ := json.Marshal(origin) // it has no field that can fail
	w.SetAnnotations(labels.Merge(w.GetAnnotations(), labels.Set{trainyard.MadeBy: string(data)}))
}
