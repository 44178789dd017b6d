package manifest

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/api/trainyard"
)

// forgetServer removes what ties an object to the server it was exported from.
func (o *Object) forgetServer(exported bool) {
	for _, name := range []string{corev1.LastAppliedConfigAnnotation, trainyard.Ledger, trainyard.Submission, trainyard.PutAway} {
		o.remove("metadata", "annotations", name)
	}
	o.remove("spec", "template", "metadata", "annotations", trainyard.Submission)
	if exported {
		// The copy would be collected as garbage, or wait for a controller that is not there.
		o.remove("metadata", "ownerReferences")
		o.remove("metadata", "finalizers")
	}
	manualSelector, _, _ := unstructured.NestedBool(o.Object, "spec", "manualSelector")
	clusterIP, _, _ := unstructured.NestedString(o.Object, "spec", "clusterIP")
	_, wasBound := o.GetAnnotations()["pv.kubernetes.io/bound-by-controller"]
	switch {
	case o.kind == "Job" && !manualSelector:
		for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid", batchv1.JobNameLabel, "job-name"} {
			o.remove("metadata", "labels", label)
			o.remove("spec", "selector", "matchLabels", label)
			o.remove("spec", "template", "metadata", "labels", label)
		}
	case o.kind == "Service" && exported && clusterIP != corev1.ClusterIPNone:
		o.remove("spec", "clusterIP")
		o.remove("spec", "clusterIPs")
	case o.kind == "PersistentVolumeClaim" && exported:
		o.remove("metadata", "annotations", "pv.kubernetes.io/bind-completed")
		o.remove("metadata", "annotations", "pv.kubernetes.io/bound-by-controller")
		if wasBound {
			o.remove("spec", "volumeName")
		}
	}
}

// remove deletes a field, and then the mappings that it leaves empty.
func (o *Object) remove(path ...string) {
	if _, found, _ := unstructured.NestedFieldNoCopy(o.Object, path...); !found {
		return
	}
	unstructured.RemoveNestedField(o.Object, path...)
	parent := slices.Clone(path[:len(path)-1])
	if rest, _, _ := unstructured.NestedFieldNoCopy(o.Object, parent...); len(parent) > 1 && len(rest.(map[string]any)) == 0 {
		o.remove(parent...)
	}
}
