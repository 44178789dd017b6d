package argo

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

var (
	placeholder = regexp.MustCompile(`\{\{\s*((?:inputs|outputs|tasks|steps|workflow|pod)\.[\w.-]+|retries|item(?:\.[^{}\s]+)?)\s*\}\}`)
	taskOutput  = regexp.MustCompile(`^tasks\.([^.]+)\.outputs\.(parameters|artifacts)\.(.+)$`)
	comparison  = regexp.MustCompile(`(?s)^\s*("[^"]*"|'[^']*'|[^\s"'=!<>&|()]+)\s*(==|!=|<=|>=|<|>)\s*("[^"]*"|'[^']*'|[^\s"'=!<>&|()]+)\s*$`)

	variables = map[string]string{
		"workflow.name": pipeline.RunName, "workflow.uid": pipeline.RunUID, "workflow.namespace": pipeline.RunNamespace,
		"workflow.creationTimestamp": pipeline.CreatedAt, "workflow.creationTimestamp.RFC3339": pipeline.CreatedAt,
		"workflow.scheduledTime": pipeline.ScheduledAt, "workflow.status": pipeline.RunStatus, "pod.name": pipeline.PodName, "retries": pipeline.Attempt,
	}
)

// texts parses the placeholders of one task or template.
type texts struct {
	*reader
	where string
	// isGraph admits other tasks and a loop's item. Elsewhere those are the program's own braces.
	isGraph bool
	paths   pipeline.Paths
}

func (r *reader) inGraph(where string) texts { return texts{reader: r, where: where, isGraph: true} }

// reference is unset for what is no placeholder here.
func (t texts) reference(name string) pipeline.Expr {
	item := pipeline.Read(pipeline.Ref{From: pipeline.FromItem})
	output := taskOutput.FindStringSubmatch(name)
	if key, found := strings.CutPrefix(name, "inputs.parameters."); found {
		return pipeline.Input(pipeline.Parameter(key))
	} else if key, found := strings.CutPrefix(name, "workflow.parameters."); found {
		return pipeline.Read(pipeline.Ref{From: pipeline.FromRunParameter, Name: pipeline.Parameter(key)})
	}
	switch {
	case variables[name] != "":
		return pipeline.Variable(variables[name])
	case name == "workflow.failures":
		return pipeline.Variable(pipeline.RunFailures).Then(describeFailures)
	case strings.HasPrefix(name, "item") && !t.isGraph:
		return pipeline.Expr{}
	case name == "item":
		return item
	case strings.HasPrefix(name, "item."):
		return item.Field(strings.TrimPrefix(name, "item."))
	case output != nil && output[2] == "parameters":
		return pipeline.Output(output[1], pipeline.Parameter(output[3]))
	}
	t.Refusef(t.where, "{{%s}} is not supported; use a parameter, or a variable that docs/pipeline-formats.md lists", name)
	return pipeline.Constant("")
}

// value is absent if the text is one placeholder whose value is.
func (t texts) value(text string) pipeline.Expr {
	if match := placeholder.FindStringSubmatch(text); match != nil && match[0] == text {
		if reference := t.reference(match[1]); reference.IsSet() {
			return reference
		}
	}
	return t.join(text, false)
}

// join takes expanded for the fields in which Kubernetes expands $(NAME).
func (t texts) join(text string, expanded bool) pipeline.Expr {
	var parts []pipeline.Expr
	rest := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		if reference := t.reference(text[at[2]:at[3]]); reference.IsSet() {
			if reference = reference.Required(text[at[0]:at[1]]); expanded {
				reference = reference.Verbatim()
			}
			parts, rest = append(parts, t.paths.In(text[rest:at[0]]), reference), at[1]
		}
	}
	if len(parts) == 0 {
		return t.paths.In(text)
	}
	return pipeline.Join(append(parts, t.paths.In(text[rest:]))...)
}

func (t texts) artifact(source artifact) pipeline.Expr {
	if source.Raw != nil {
		return t.value(source.Raw.Data).Then(func(data any) (any, error) {
			return []pipeline.Artifact{{Name: source.Name, Text: new(pipeline.Text(data))}}, nil
		})
	}
	name := strings.Trim(source.From, "{} ")
	if key, found := strings.CutPrefix(name, "inputs.artifacts."); found {
		return pipeline.Input(pipeline.File(key))
	} else if output := taskOutput.FindStringSubmatch(name); output != nil && output[2] == "artifacts" {
		return pipeline.Output(output[1], pipeline.File(output[3]))
	}
	t.Refusef(t.where, "artifact %q comes from %q; give raw data, an input's artifact or a task's", source.Name, source.From)
	return pipeline.Constant(nil)
}

// condition splits the comparison before it has values, so that none can change what is compared.
func (t texts) condition(text string) pipeline.Expr {
	match := comparison.FindStringSubmatch(placeholder.ReplaceAllString(text, "{{$1}}"))
	if match == nil {
		t.Refusef(t.where, "its condition %s is not one comparison; write it like \"{{tasks.a.outputs.parameters.b}}\" == \"yes\", and nest conditions for more", pipeline.Excerpt(text))
		return pipeline.Expr{}
	}
	quoted := false
	operand := func(text string) pipeline.Expr {
		if text[0] == '"' || text[0] == '\'' {
			quoted, text = true, text[1:len(text)-1]
		}
		return t.join(text, false)
	}
	left, operator, right := operand(match[1]), match[2], operand(match[3])
	return pipeline.Apply(func(values []any) (any, error) {
		a, b := pipeline.Text(values[0]), pipeline.Text(values[1])
		order := cmp.Compare(a, b)
		x, errX := strconv.ParseFloat(strings.TrimSpace(a), 64)
		y, errY := strconv.ParseFloat(strings.TrimSpace(b), 64)
		if !quoted && errX == nil && errY == nil {
			if math.IsNaN(x) || math.IsNaN(y) {
				return operator == "!=", nil
			}
			order = cmp.Compare(x, y)
		} else if !quoted && operator != "==" && operator != "!=" && (errX == nil) != (errY == nil) {
			return nil, fmt.Errorf("%s %s %s compares a number with text; have the step write only the number", pipeline.Excerpt(a), operator, pipeline.Excerpt(b))
		}
		return map[string]bool{"==": order == 0, "!=": order != 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}[operator], nil
	}, left, right)
}

// describeFailures gives what Argo does: a JSON list, quoted as a string.
func describeFailures(steps any) (any, error) {
	const most = 50
	failures := []any{}
	for _, step := range steps.([]pipeline.Step) {
		failure := map[string]any{
			"displayName": step.Name, "templateName": step.Task(), "message": step.Message,
			"phase": "Failed", "finishedAt": step.FinishedAt.UTC().Format(time.RFC3339), "podName": cmp.Or(step.Object, &pipeline.Object{}).Name,
		}
		if len(failures) < most {
			failures = append(failures, failure)
		}
	}
	return strconv.Quote(pipeline.JSON(failures)), nil
}
