package manifest

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
)

// readPipeline reads a file that is a pipeline or a PipelineRun, and reports whether it is one.
func (f *File) readPipeline(documents []*yaml.Node) bool {
	if len(documents) == 0 {
		return false
	}
	top := outline(documents[0], 2)
	isRun := top["kind"] == v1alpha1.PipelineRunKind.Kind && top["apiVersion"] == v1alpha1.GroupVersion.String()
	if !isRun && !source.Is(top) {
		return false
	}
	if before, _, found := strings.Cut(f.text, undecodable); found {
		f.refuse("encoding", strings.Count(before, "\n")+1, "the pipeline is not UTF-8", "save it as UTF-8, or compile it again")
		return true
	}
	var err error
	run, text := &v1alpha1.PipelineRun{}, f.text
	if isRun {
		text, err = readRun(text, run)
	} else {
		run.Spec.Pipeline, err = source.Pack(text)
	}
	problems := pipeline.Problems{}
	if err != nil {
		problems.Refusef("", "%v", err)
	} else if f.Pipeline, problems = source.Parse(text); f.Pipeline != nil {
		f.Run = run
	}
	for _, problem := range problems {
		f.ReportOnPipeline("invalid", problem)
	}
	return true
}

// outline gives a mapping's first levels, with only its scalars' texts.
func outline(node *yaml.Node, depth int) map[string]any {
	fields := map[string]any{}
	for i := 0; node.Kind == yaml.MappingNode && depth > 0 && i+1 < len(node.Content); i += 2 {
		if value := resolve(node.Content[i+1]); value.Kind == yaml.ScalarNode {
			fields[node.Content[i].Value] = value.Value
		} else {
			fields[node.Content[i].Value] = outline(value, depth-1)
		}
	}
	return fields
}

// readRun returns the text of the run's pipeline.
func readRun(text string, run *v1alpha1.PipelineRun) (string, error) {
	documents, err := source.Documents(text)
	if err == nil && len(documents) > 1 {
		err = pipeline.Problem{Text: "a PipelineRun needs a file of its own; apply the other objects with kubectl"}
	}
	if err == nil {
		err = pipeline.Decode(documents[0], run)
	}
	if err != nil {
		return "", err
	}
	*run = *run.Fresh()
	return source.Text(run.Spec.Pipeline)
}

// ReportOnPipeline adds a finding, at the line that defines its task if that can be found.
func (f *File) ReportOnPipeline(id string, problem pipeline.Problem) {
	finding := Finding{ID: id, Severity: Error}
	if finding.Message, finding.Fix, _ = strings.Cut(problem.Error(), "; "); problem.Warning {
		finding.ID, finding.Severity = strings.Replace(id, "invalid", "no-effect", 1), Warning
	}
	name := regexp.QuoteMeta(problem.Task)
	if at := regexp.MustCompile(`(?m)^ *(comp-)?` + name + `:$|^[ -]*\{?name: ` + name + `(,|$)`).FindStringIndex(f.text); at != nil && problem.Task != "" {
		finding.Line = strings.Count(f.text[:at[0]], "\n") + 1
	}
	f.add(finding)
}
