package kfp

import (
	"cmp"
	"maps"
	"net/url"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
)

// with adds fields to a doc.
func (d doc) with(more doc) doc {
	maps.Copy(d, more)
	return d
}

// documentsOf is empty for an object from a list, and for one whose pipeline cannot be read, as its status says.
func documentsOf(stored v1alpha1.PipelineSource) []map[string]any {
	text, _ := source.Text(stored)
	documents, _ := source.Documents(text)
	return documents
}

// v2Spec is a pipeline as one object, as the client sends it.
func v2Spec(stored v1alpha1.PipelineSource) map[string]any {
	documents := documentsOf(stored)
	if len(documents) > 1 {
		return map[string]any{"pipeline_spec": documents[0], "platform_spec": documents[1]}
	}
	return append(documents, nil)[0]
}

func v2Title(object metav1.Object, title v1alpha1.Title) doc {
	return doc{"display_name": title.DisplayName, "description": title.Description, "created_at": catalog.CreatedAt(object)}
}

func v2Experiment(e *experiment) doc {
	return v2Title(e, e.Spec).with(doc{"experiment_id": idOf(e), "namespace": e.Namespace, "storage_state": storageState(e)})
}

func v2Pipeline(d *definition) doc {
	return v2Title(d, d.Spec).with(doc{"pipeline_id": idOf(d), "name": uniqueName(d.Spec), "namespace": d.Namespace})
}

func v2Version(v *version) doc {
	return v2Title(v, v.Spec.Title).with(doc{
		"pipeline_id": ownerID(v, trainyard.Pipeline), "pipeline_version_id": idOf(v), "name": uniqueName(v.Spec.Title), "pipeline_spec": v2Spec(v.Spec.Pipeline),
	})
}

func titleOf(object metav1.Object, displayName string) v1alpha1.Title {
	return v1alpha1.Title{DisplayName: cmp.Or(displayName, object.GetName()), Description: object.GetAnnotations()[trainyard.Description]}
}

func v2Template(object metav1.Object, displayName string, template v1alpha1.RunTemplate) doc {
	shown := v2Title(object, titleOf(object, displayName)).with(doc{
		"namespace": object.GetNamespace(), "experiment_id": ownerID(object, trainyard.Experiment), "service_account": template.ServiceAccountName,
		"runtime_config": doc{"parameters": source.Arguments(template)}, "pipeline_spec": v2Spec(template.Pipeline),
	})
	if id := ownerID(object, trainyard.Pipeline); id != "" {
		shown["pipeline_version_reference"] = doc{"pipeline_id": id, "pipeline_version_id": ownerID(object, trainyard.Version)}
	}
	return shown
}

func v2Error(message string) doc {
	const unknown = 2 // gRPC's code
	if message == "" {
		return nil
	}
	return doc{"code": unknown, "message": message}
}

func failureOf(r *run) string {
	if r.State() != v1alpha1.RunFailed {
		return ""
	}
	return r.Status.Message
}

// v2State never gives CANCELED, for which the client would wait until its timeout.
func v2State(r *run) string {
	switch state := r.State(); {
	case state == v1alpha1.RunSucceeded:
		return "SUCCEEDED"
	case state == v1alpha1.RunFailed:
		return "FAILED"
	case r.Spec.Terminate:
		return "CANCELING"
	case r.Spec.Suspend:
		return "PAUSED"
	case state == v1alpha1.RunRunning:
		return "RUNNING"
	}
	return "PENDING"
}

func v2Run(r *run) doc {
	shown := v2Template(r, r.Spec.DisplayName, r.Spec.RunTemplate).with(runTimes(r)).with(doc{
		"run_id": idOf(r), "recurring_run_id": ownerID(r, trainyard.Schedule), "storage_state": storageState(r),
		"state": v2State(r), "error": v2Error(failureOf(r)), "run_details": nil,
	})
	history := []doc{{"state": "PENDING", "update_time": catalog.CreatedAt(r)}}
	if r.Status.StartedAt != nil && shown["state"] != "PENDING" {
		history = append(history, doc{"state": "RUNNING", "update_time": r.Status.StartedAt.Time})
	}
	if r.Finished() {
		history = append(history, doc{"state": shown["state"], "update_time": shown["finished_at"], "error": shown["error"]})
	}
	return shown.with(doc{"state_history": history})
}

// runTimes leaves out the end of a run that is about to be retried.
func runTimes(r *run) doc {
	finished := r.Status.FinishedAt
	if !r.Finished() {
		finished = nil
	}
	return doc{"scheduled_at": cmp.Or(timeOf(r.Spec.ScheduledAt), catalog.CreatedAt(r)), "finished_at": timeOf(finished)}
}

var v2TaskStates = map[pipeline.State]string{
	pipeline.Running: "RUNNING", pipeline.Suspended: "PAUSED", pipeline.Succeeded: "SUCCEEDED", pipeline.Failed: "FAILED", pipeline.Skipped: "SKIPPED", pipeline.Cancelled: "CANCELED",
}

func (x *request) v2RunWithTasks(r *run) (doc, error) {
	steps, err := x.stepsToShow(r)
	sorted, children := steps.Sorted(""), map[string][]doc{}
	for _, step := range sorted {
		children[parentOf(step)] = append(children[parentOf(step)], doc{"task_id": step.Name, "pod_name": podOf(step)})
	}
	tasks := make([]doc, len(sorted))
	for i, step := range sorted {
		tasks[i] = doc{
			"run_id": idOf(r), "task_id": step.Name, "display_name": cmp.Or(step.Title, step.Task()), "parent_task_id": parentOf(step), "child_tasks": children[step.Name],
			"state": cmp.Or(v2TaskStates[step.State], "PENDING"), "create_time": step.StartedAt, "start_time": step.StartedAt, "end_time": step.FinishedAt, "pod_name": podOf(step),
			"inputs":  v2Values(step.Inputs, ""),
			"outputs": v2Values(step.Outputs, path.Join("/apis/v2beta1/runs", idOf(r), "nodes", url.PathEscape(step.Name), "artifacts")),
		}
		if step.State == pipeline.Failed {
			tasks[i]["error"] = v2Error(step.Message)
		}
	}
	return v2Run(r).with(doc{"run_details": doc{"task_details": tasks}}), err
}

// v2Values fits values into the client's lists of artifacts' IDs: a parameter as its text, and each artifact as JSON.
// route, if set, is where the files are read.
func v2Values(values pipeline.Values, route string) map[string]any {
	shown := map[string]any{}
	for name, artifacts := range values.Artifacts {
		texts := make([]string, len(artifacts))
		for i, artifact := range artifacts {
			described := doc{"type": artifact.Schema, "uri": artifact.URI, "metadata": artifact.Metadata}
			if artifact.Stored != nil && route != "" {
				described["read"] = route + "/" + url.PathEscape(name) + ":read"
			}
			texts[i] = pipeline.JSON(described)
		}
		shown[name] = doc{"artifact_ids": texts}
	}
	for name, value := range values.Parameters {
		shown[name] = doc{"artifact_ids": []string{pipeline.Text(value)}}
	}
	return shown
}

func v2Recurring(s *recurring) doc {
	mode := map[bool]string{false: "ENABLE", true: "DISABLE"}[s.Spec.Suspend]
	return v2Template(s, s.Spec.DisplayName, s.Spec.Run).with(timingDoc(s)).with(doc{
		"recurring_run_id": idOf(s), "mode": mode, "status": mode + "D", "error": v2Error(s.Status.Message), "updated_at": cmp.Or(timeOf(s.Status.LastAt), catalog.CreatedAt(s)),
	})
}
