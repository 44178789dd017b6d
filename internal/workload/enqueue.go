package workload

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// Enqueue hands a plain Job to the queue, unless its labels or its managedBy say otherwise. The other kinds need nothing.
func Enqueue(object *unstructured.Unstructured) {
	manager, _, _ := unstructured.NestedString(object.Object, "spec", "managedBy")
	label, labelled := object.GetLabels()[trainyard.Queue]
	if object.GroupVersionKind() != framework.PlainJob || manager != "" || object.GetLabels()[job.KueueLabel] != "" || labelled && label != "true" {
		return
	}
	// Under the label, suspension is the queue's; without it, it is the author's.
	if suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend"); suspended && !labelled {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.Stopped: "true"}))
	}
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{trainyard.Queue: "true"}))
	_ = unstructured.SetNestedField(object.Object, true, "spec", "suspend") // the schema made spec a mapping
}

// Stamp ties a local job and its pods to the settings stored under a token.
func Stamp(object *unstructured.Unstructured, token string) error {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.Submission: token}))
	if object.GroupVersionKind() != framework.PlainJob {
		return nil // the controller passes it on
	}
	return unstructured.SetNestedField(object.Object, token, "spec", "template", "metadata", "annotations", trainyard.Submission)
}

// KeepLogs has the logs of a plain Job's pods copied to the file store. Those of the other kinds always are.
func KeepLogs(object *unstructured.Unstructured) error {
	if object.GroupVersionKind() != framework.PlainJob {
		return nil
	}
	return unstructured.SetNestedField(object.Object, "true", "spec", "template", "metadata", "labels", trainyard.KeepLogs)
}
