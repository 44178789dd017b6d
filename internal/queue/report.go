package queue

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ReportName is that of the Report among the operator's.
	ReportName = "queue"
	// MaxListed is the most jobs in a Report that the caller may view, and the most others.
	MaxListed = 1000
)

// Report is the queue as "trainyard queue" shows it. Its JSON form is a promise.
type Report struct {
	// Enabled is false where the queue is switched off.
	Enabled bool `json:"enabled"`
	// Waiting is in the order of admission.
	Waiting  []Listing `json:"waiting"`
	Admitted []Listing `json:"admitted"`
	// Omitted counts the jobs beyond MaxListed.
	Omitted int `json:"omitted"`
}

// NewReport returns one without jobs.
func NewReport(enabled bool) *Report {
	return &Report{Enabled: enabled, Waiting: []Listing{}, Admitted: []Listing{}}
}

// Listing is one job of a Report.
type Listing struct {
	// Position counts from 1. It is 0 for an admitted job.
	Position  int    `json:"position"`
	Namespace string `json:"namespace"`
	// Name is empty for a job that the caller may not view.
	Name        string              `json:"name"`
	Kind        string              `json:"kind"`
	Priority    int32               `json:"priority"`
	Preemptible bool                `json:"preemptible"`
	Since       metav1.Time         `json:"since"`
	Needs       corev1.ResourceList `json:"needs"`
	Reason      Reason              `json:"reason"`
	Short       []Short             `json:"short"`
}

// Short is a Shortage in a Report.
type Short struct {
	Resource  corev1.ResourceName `json:"resource"`
	Quota     string              `json:"quota"`
	Needed    resource.Quantity   `json:"needed"`
	Available resource.Quantity   `json:"available"`
	By        resource.Quantity   `json:"by"`
}
