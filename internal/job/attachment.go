package job

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Object is a typed object of the API.
type Object interface {
	metav1.Object
	runtime.Object
}

// Attachment is an object that a job owns beside its pods and Services. It is
// made before any pod, and goes with the job.
type Attachment struct {
	Object Object
	// Once says that it is never changed after it is made.
	Once bool
	// Kept says that it has no owner, and so outlives the job. One that exists is used as it is.
	Kept bool
	// Generate, if set, fills in what is secret just before it is made. Such an object is never read or changed.
	Generate func() error
	// Optional says that the pods can run without it.
	Optional bool
}

// Attach returns the attachments that the job needs now.
func (j *Job) Attach(network Network, running []Replica) ([]Attachment, error) {
	var all []Attachment
	for _, attach := range j.Attachments {
		some, err := attach(network, running)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}
