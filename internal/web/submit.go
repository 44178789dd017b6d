package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

// maxParameters is the most bytes in a form that starts a pipeline.
const maxParameters = 1 << 20

// submitter creates what a manifest says, as run and schedule do.
type submitter interface {
	// Placement says how this machine would run an image's commands.
	Placement(ctx context.Context) (Placement, error)
	// Submit returns no error for a file that its findings refuse.
	Submit(ctx context.Context, submission Submission) (Submitted, error)
}

// Placement follows from the settings of pods from kubectl.
type Placement struct {
	// Runtime is process or container. It is empty if there is neither consent to the one nor an engine for the other.
	Runtime string `json:"runtime"`
	// Folder is where processes start.
	Folder string `json:"folder"`
}

// Choices are what a form adds to a manifest.
type Choices struct {
	// Name, if set, replaces that of the one job.
	Name string
	Fit  bool
	// AsProcess is consent to run an image's commands on this machine.
	AsProcess bool
}

// Submission is a manifest to create.
type Submission struct {
	Choices
	// Namespace, if set, replaces those in the text.
	Namespace, Text string
	// Schedule, if set, is when to run the text's pipeline.
	Schedule *v1alpha1.PipelineScheduleSpec
}

// Submitted is what became of a submission. Nothing was created if a finding is an error.
type Submitted struct {
	Created  []Created          `json:"created"`
	Findings []manifest.Finding `json:"findings"`
	Warnings []string           `json:"warnings"`
}

// Created names a run, a schedule or a notebook.
type Created struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func submitRoutes(s *server) {
	s.api("GET /placement", func(x *request) (any, error) {
		if !x.Target.IsLocal() {
			return Placement{Runtime: "container"}, nil
		}
		return x.Commands.Placement(x.ctx)
	})
	s.api("POST /check", (*request).checkManifest)
	s.api("POST /submit", (*request).submitManifest)
	s.api("POST /pipeline-versions/{namespace}/{name}/start", (*request).startPipeline)
}

// checkManifest takes a file as it is saved. With text in the query, it also answers with what the lines count.
func (x *request) checkManifest() (any, error) {
	data, err := x.body(manifest.MaxSize)
	if err != nil {
		return nil, err
	}
	file := manifest.Read("the manifest", bytes.NewReader(data), nil)
	holds := []Created{}
	for _, object := range file.Objects {
		holds = append(holds, Created{object.GetKind(), object.GetNamespace(), object.GetName()})
	}
	if file.Pipeline != nil {
		holds = append(holds, Created{v1alpha1.PipelineRunKind.Kind, file.Run.Namespace, cmp.Or(file.Run.Name, file.Pipeline.Name)})
	}
	answer := map[string]any{"findings": append([]manifest.Finding{}, file.Findings()...), "holds": holds}
	if x.query("text") != "" {
		answer["text"] = file.Text()
	}
	return answer, nil
}

func (x *request) submitManifest() (any, error) {
	text, err := x.body(manifest.MaxSize)
	if err != nil {
		return nil, err
	}
	choices := Choices{Name: x.query("name"), Fit: x.query("fit") == "true", AsProcess: x.query("asProcess") == "true"}
	return x.submit(Submission{Choices: choices, Namespace: x.namespace(), Text: string(text)})
}

func (x *request) submit(submission Submission) (Submitted, error) {
	if !x.Target.IsLocal() && (submission.Fit || submission.AsProcess) {
		return Submitted{}, refusal.Invalidf("only this machine runs processes, or drops what does not fit; leave both out")
	}
	submission.Name = strings.TrimSpace(submission.Name)
	return x.Commands.Submit(x.ctx, submission)
}

func (x *request) startPipeline() (any, error) {
	var form struct {
		Choices
		Parameters map[string]string
		NoCache    bool
		Schedule   *v1alpha1.PipelineScheduleSpec
	}
	v := &v1alpha1.PipelineVersion{}
	if err := x.decode(&form, maxParameters); err != nil {
		return nil, err
	} else if err := x.readObject("version", x.PathValue("name"), v); err != nil {
		return nil, err
	}
	run := &v1alpha1.PipelineRun{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{trainyard.Pipeline: v.Labels[trainyard.Pipeline], trainyard.Version: v.Name}}}
	run.SetGroupVersionKind(v1alpha1.PipelineRunKind)
	run.Spec.Pipeline, run.Spec.NoCache = v.Spec.Pipeline, form.NoCache
	arguments := map[string]any{}
	for name, value := range form.Parameters {
		arguments[name] = value
	}
	if err := source.SetArguments(&run.Spec.RunTemplate, arguments); err != nil {
		return nil, refusal.Invalidf("%v", err)
	}
	text, err := json.Marshal(run)
	if err != nil {
		return nil, err
	}
	submitted, err := x.submit(Submission{Choices: form.Choices, Namespace: v.Namespace, Text: string(text), Schedule: form.Schedule})
	for i := range submitted.Findings { // nobody has seen that text
		submitted.Findings[i].Line, submitted.Findings[i].Evidence = 0, ""
	}
	return submitted, err
}
