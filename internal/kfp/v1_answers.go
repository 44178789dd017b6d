package kfp

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
)

// mostMetricFiles is how many steps' metrics a run shows.
const mostMetricFiles = 50

func v1Title(object metav1.Object, title v1alpha1.Title, references ...doc) doc {
	return doc{"id": idOf(object), "name": title.DisplayName, "description": title.Description, "created_at": catalog.CreatedAt(object), "resource_references": references}
}

func v1Reference(kind, id, relationship string) doc {
	return doc{"key": doc{"type": kind, "id": id}, "relationship": relationship}
}

func v1Parameters(values map[string]any) (parameters []doc) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parameters = append(parameters, doc{"name": name, "value": json.RawMessage(pipeline.JSON(pipeline.Text(values[name])))}) // an empty one is kept
	}
	return parameters
}

func v1Experiment(e *experiment) doc {
	return v1Title(e, e.Spec, v1Reference("NAMESPACE", e.Namespace, "OWNER")).with(doc{"storage_state": "STORAGESTATE_" + storageState(e)})
}

// v1Pipeline takes the newest version, if there is one, for the default.
func v1Pipeline(d *definition, newest *version) doc {
	shown := v1Title(d, d.Spec, v1Reference("NAMESPACE", d.Namespace, "OWNER"))
	if newest != nil {
		standard := v1Version(newest)
		shown["default_version"], shown["parameters"] = standard, standard["parameters"]
	}
	return shown
}

func v1Version(v *version) doc {
	defaults := map[string]any{}
	if text, _ := source.Text(v.Spec.Pipeline); text != "" {
		if p, _ := source.Parse(text); p != nil {
			for name, port := range p.Root.Inputs {
				defaults[name.Text] = port.Default
			}
		}
	}
	return v1Title(v, v.Spec.Title, v1Reference("PIPELINE", ownerID(v, trainyard.Pipeline), "OWNER")).with(doc{"parameters": v1Parameters(defaults)})
}

func v1Template(object metav1.Object, displayName string, template v1alpha1.RunTemplate) doc {
	var references []doc
	for _, owner := range [][3]string{{"EXPERIMENT", trainyard.Experiment, "OWNER"}, {"JOB", trainyard.Schedule, "CREATOR"}, {"PIPELINE_VERSION", trainyard.Version, "CREATOR"}} {
		if id := ownerID(object, owner[1]); id != "" {
			references = append(references, v1Reference(owner[0], id, owner[2]))
		}
	}
	spec := doc{"pipeline_id": ownerID(object, trainyard.Pipeline), "parameters": v1Parameters(source.Arguments(template))}
	if documents := documentsOf(template.Pipeline); len(documents) > 0 && documents[0]["kind"] == "Workflow" {
		spec["workflow_manifest"] = pipeline.JSON(documents[0])
	} else {
		spec["pipeline_manifest"], _ = source.Text(template.Pipeline)
	}
	return v1Title(object, titleOf(object, displayName), references...).with(doc{"pipeline_spec": spec, "service_account": template.ServiceAccountName})
}

// v1States are Argo's words for those of v2State and v2TaskStates.
var v1States = map[string]string{
	"PENDING": "Pending", "RUNNING": "Running", "PAUSED": "Running", "CANCELING": "Terminating", "SUCCEEDED": "Succeeded", "FAILED": "Failed", "SKIPPED": "Skipped", "CANCELED": "Omitted",
}

func v1Run(r *run) doc {
	return v1Template(r, r.Spec.DisplayName, r.Spec.RunTemplate).with(runTimes(r)).with(doc{
		"storage_state": "STORAGESTATE_" + storageState(r), "status": v1States[v2State(r)], "error": failureOf(r), "metrics": nil,
	})
}

func (x *request) v1RunDetail(r *run) (doc, error) {
	steps, err := x.stepsToShow(r)
	detail := v1Detail(r, steps)
	detail["run"].(doc)["metrics"] = x.v1Metrics(r, steps)
	return detail, err
}

// v1Detail has the run's steps where programs look for them: in the status of its Workflow.
func v1Detail(r *run, steps pipeline.Steps) doc {
	nodes := map[string]any{}
	for _, step := range steps.Sorted("") {
		node := doc{
			"id": step.Name, "name": r.Name + "." + step.Name, "displayName": step.Task(), "templateName": step.Task(), "boundaryID": parentOf(step), "type": "Pod",
			"phase": v1States[cmp.Or(v2TaskStates[step.State], "PENDING")], "message": step.Message, "startedAt": step.StartedAt, "finishedAt": step.FinishedAt,
			"inputs": v1Values(step.Inputs), "outputs": v1Values(step.Outputs),
		}
		if nodes[step.Name] = node; step.IsGroup() {
			node["type"] = "DAG"
		}
	}
	shown := v1Run(r)
	workflow := doc{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": doc{"name": r.Name, "namespace": r.Namespace, "uid": r.UID},
		"spec":   append(documentsOf(r.Spec.Pipeline), nil)[0]["spec"],
		"status": doc{"phase": shown["status"], "message": shown["error"], "startedAt": timeOf(r.Status.StartedAt), "finishedAt": shown["finished_at"], "nodes": nodes},
	}
	return doc{"run": shown, "pipeline_runtime": doc{"workflow_manifest": pipeline.JSON(workflow)}}
}

func v1Values(values pipeline.Values) doc {
	var artifacts []doc
	for _, name := range slices.Sorted(maps.Keys(values.Artifacts)) {
		artifacts = append(artifacts, doc{"name": name})
	}
	return doc{"parameters": v1Parameters(values.Parameters), "artifacts": artifacts}
}

// v1Metrics warns of a file that it cannot read in full, and shows what it could.
func (x *request) v1Metrics(r *run, steps pipeline.Steps) (shown []doc) {
	having := slices.DeleteFunc(steps.Sorted(""), func(step pipeline.Step) bool {
		return step.IsGroup() || !outputs.HasKFPMetrics(step)
	})
	for _, step := range having[:min(len(having), mostMetricFiles)] {
		all, err := outputs.ReadKFPMetrics(x.ctx, outputs.Stored{Files: x.Files, Job: storedAs(r)}, step)
		if err != nil {
			x.warn("the metrics of step " + step.Name + " cannot be read: " + err.Error())
		}
		for _, metric := range all {
			shown = append(shown, doc{"name": metric.Name, "node_id": step.Name, "number_value": metric.Value, "format": metric.Format})
		}
	}
	return shown
}

func v1Job(s *recurring) doc {
	return v1Template(s, s.Spec.DisplayName, s.Spec.Run).with(timingDoc(s)).with(doc{
		"enabled": !s.Spec.Suspend, "status": map[bool]string{false: "Enabled", true: "Disabled"}[s.Spec.Suspend], "error": s.Status.Message,
		"updated_at": cmp.Or(timeOf(s.Status.LastAt), catalog.CreatedAt(s)),
	})
}
