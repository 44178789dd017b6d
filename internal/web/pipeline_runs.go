package web

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// longestValue is how much of a parameter, or of an artifact's metadata, is shown.
const longestValue = 4 << 10

func pipelineRunRoutes(s *server) {
	s.api("GET /pipeline-runs", (*request).listPipelineRuns)
	s.api("GET /pipeline-runs/{namespace}/{name}", (*request).showPipelineRun)
}

// pipelineRunRow names what the run belongs to, if anything.
type pipelineRunRow struct {
	workload.Summary
	UID      string `json:"uid"`
	Title    string `json:"title,omitempty"`
	Pipeline string `json:"pipeline,omitempty"`
	Version  string `json:"version,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	// Group is the experiment of Kubeflow's client, which is no search.
	Group string `json:"group,omitempty"`
}

func (x *request) pipelineRunRow(run *unstructured.Unstructured) pipelineRunRow {
	title, _, _ := unstructured.NestedString(run.Object, "spec", "displayName")
	labels := run.GetLabels()
	return pipelineRunRow{
		maskedSummary(workload.Workload{Unstructured: run}, nil, x.now()), string(run.GetUID()), title,
		labels[trainyard.Pipeline], labels[trainyard.Version], labels[trainyard.Schedule], labels[trainyard.Experiment],
	}
}

func (x *request) listPipelineRuns() (any, error) {
	labels, err := x.labelsInQuery(trainyard.Pipeline, trainyard.Schedule, trainyard.Experiment)
	if err != nil {
		return nil, err
	}
	return listRows(x, framework.ListOf(v1alpha1.PipelineRunKind), labels, x.pipelineRunRow)
}

// shownStep has its values as text, as a browser's numbers would round a seed.
type shownStep struct {
	pipeline.Step
	Inputs  []shownValue `json:"inputs"`
	Outputs []shownValue `json:"outputs"`
	// TurnStates are a loop's.
	TurnStates []pipeline.State `json:"turnStates"`
}

// shownValue is a parameter, or else one artifact.
type shownValue struct {
	Name     string            `json:"name"`
	Text     *string           `json:"text,omitempty"`
	Schema   string            `json:"schema,omitempty"`
	URI      string            `json:"uri,omitempty"`
	Size     *int64            `json:"size,omitempty"`
	Count    int               `json:"count,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

func showStep(steps pipeline.Steps, name string) shownStep {
	step := steps[name]
	step.Name = name
	return shownStep{step, showValues(step.Inputs), showValues(step.Outputs), steps.TurnStates(step)}
}

func showValues(values pipeline.Values) []shownValue {
	shown := []shownValue{}
	for _, name := range slices.Sorted(maps.Keys(values.Parameters)) {
		shown = append(shown, shownValue{Name: name, Text: new(wording.Shorten(pipeline.Text(values.Parameters[name]), longestValue))})
	}
	for _, name := range slices.Sorted(maps.Keys(values.Artifacts)) {
		if _, isValueToo := values.Parameters[name]; isValueToo {
			continue
		}
		value := shownValue{Name: name, Count: len(values.Artifacts[name]), Metadata: map[string]string{}}
		if value.Count == 1 {
			artifact := values.Artifacts[name][0]
			if value.Schema, value.URI = artifact.Schema, artifact.URI; artifact.Stored != nil {
				value.URI, value.Size = "", &artifact.Stored.Size
			}
			for key, fact := range artifact.Metadata {
				value.Metadata[key] = wording.Shorten(pipeline.Text(fact), longestValue)
			}
		}
		shown = append(shown, value)
	}
	return shown
}

// showPipelineRun answers with what it can: somebody may see a run and not its steps, and its pipeline may be what failed it.
func (x *request) showPipelineRun() (any, error) {
	w := workload.Workload{Unstructured: objectOfKind(v1alpha1.PipelineRunKind)}
	if err := x.readObject("run", x.PathValue("name"), w.Unstructured); err != nil {
		return nil, err
	}
	answer := struct {
		Summary pipelineRunRow  `json:"summary"`
		Nodes   []pipeline.Node `json:"nodes"`
		Run     shownStep       `json:"run"`
		Step    shownStep       `json:"step"`
		Trouble string          `json:"trouble,omitempty"`
	}{Summary: x.pipelineRunRow(w.Unstructured), Nodes: []pipeline.Node{}}
	steps, err := journal.Read(x.ctx, x.Target.Files(), w.Record().Job)
	if err != nil {
		answer.Trouble = "Its steps cannot be read: " + x.Target.Explain(err).Error()
	}
	if _, p, err := parseStored(w.Run().Spec.Pipeline); err != nil {
		answer.Trouble = err.Error()
	} else {
		answer.Nodes = pipeline.Outline(p, steps, x.query("step"))
	}
	answer.Run, answer.Step = showStep(steps, ""), showStep(steps, x.query("step"))
	return answer, nil
}
