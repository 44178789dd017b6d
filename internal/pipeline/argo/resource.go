package argo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/jsonpath"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

type resource struct {
	Action            string   `json:"action"`
	MergeStrategy     string   `json:"mergeStrategy"`
	Manifest          string   `json:"manifest"`
	SuccessCondition  string   `json:"successCondition"`
	FailureCondition  string   `json:"failureCondition"`
	SetOwnerReference bool     `json:"setOwnerReference"`
	Flags             []string `json:"flags"`
}

// A token stands for a placeholder while the YAML around it is parsed.
var token = regexp.MustCompile(`trainyardplaceholder(\d+)x`)

var (
	apiVersionLine = regexp.MustCompile(`(?m)^apiVersion: ([\w./-]+)$`)
	jobKind        = regexp.MustCompile(`(?m)(^kind|"kind"): ?"?\w*Job\b`)
)

// document parses YAML before it has values, so that none can add a field to it.
func (t texts) document(field, text string) pipeline.Expr {
	if strings.TrimSpace(text) == "" {
		return pipeline.Expr{}
	}
	var originals []string
	masked := placeholder.ReplaceAllStringFunc(text, func(original string) string {
		originals = append(originals, original)
		return fmt.Sprintf("trainyardplaceholder%dx", len(originals)-1)
	})
	tree, err := pipeline.ParseYAML(masked, &t.embedded)
	if excess, found := errors.AsType[*treesize.Excess](err); found {
		t.Refusef(t.where, "its %s is too large: %v", field, excess)
		return pipeline.Expr{}
	} else if _, isObject := tree.(map[string]any); err != nil || !isObject {
		t.Refusef(t.where, "its %s is not one YAML object: %v; correct it, and give parameters only as values", field, errors.Join(err))
		return pipeline.Expr{}
	}
	return pipeline.Tree(tree, func(scalar string, path []string) pipeline.Expr {
		value := t.join(token.ReplaceAllStringFunc(scalar, func(found string) string {
			if i, _ := strconv.Atoi(token.FindStringSubmatch(found)[1]); i < len(originals) {
				return originals[i]
			}
			return found
		}), pipeline.IsExpanded(path))
		if token.FindString(scalar) != scalar || len(path) == 0 || pipeline.IsExpanded(path) {
			return value
		}
		if quoted := strings.Contains(masked, scalar+`"`) || strings.Contains(masked, scalar+"'"); quoted && !pipeline.IsCount(path) {
			return value
		}
		return value.Then(func(text any) (any, error) {
			for _, scalarType := range []pipeline.Type{pipeline.Double, pipeline.Boolean} {
				converted, err := scalarType.Convert(text)
				if _, isWord := converted.(string); err == nil && !isWord {
					return converted, nil
				}
			}
			return text, nil
		})
	})
}

func (r *reader) resource(t *template) pipeline.Expr {
	source, text := t.Resource, texts{reader: r, where: t.Name}
	if !slices.Contains([]string{"create", "apply", "patch", "delete", "get"}, source.Action) {
		r.Refusef(t.Name, "there is no action %q; use create, apply, patch, delete or get", source.Action)
	}
	if !slices.Contains([]string{"", "strategic", "merge"}, source.MergeStrategy) {
		r.Refusef(t.Name, "the mergeStrategy %q is not supported; use merge or strategic", source.MergeStrategy)
	}
	for _, flag := range source.Flags {
		if flag != "--wait=false" && flag != "--ignore-not-found" && flag != "--validate=false" {
			r.Refusef(t.Name, "kubectl's flag %q is not supported, as no kubectl runs; take it out", flag)
		}
	}
	if source.Manifest == "" {
		r.Refusef(t.Name, "its resource has no manifest; give one")
	}
	if makes := source.Action == "create" || source.Action == "apply"; makes && source.SuccessCondition+source.FailureCondition == "" && jobKind.MatchString(source.Manifest) {
		r.Warnf(t.Name, "it succeeds as soon as its job is made, however that ends; give it a success_condition")
	}
	timeout := r.duration(t, "activeDeadlineSeconds", t.ActiveDeadlineSeconds)
	return pipeline.Apply(func(values []any) (any, error) {
		fields, _ := values[0].(map[string]any)
		action := &pipeline.Resource{
			Action: source.Action, MergeStrategy: source.MergeStrategy, Object: &unstructured.Unstructured{Object: fields},
			Owned: source.SetOwnerReference, Timeout: timeout, Outputs: t.readObject,
		}
		if object := action.Object; object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName()+object.GetGenerateName() == "" {
			return nil, errors.New("its manifest needs apiVersion, kind and metadata.name or generateName; add them")
		}
		var successErr, failureErr error
		action.Success, successErr = matcher(pipeline.Text(values[1]), true)
		action.Failure, failureErr = matcher(pipeline.Text(values[2]), false)
		_, outputsErr := t.readObject(map[string]any{})
		return &pipeline.Work{Resource: action}, errors.Join(successErr, failureErr, outputsErr)
	}, text.document("manifest", source.Manifest), text.join(source.SuccessCondition, false), text.join(source.FailureCondition, false))
}

// replaceKubectl makes a resource step of the container that kfp writes for ResourceOp.delete(). As
// a process, that would act on whichever cluster the user's own kubeconfig names.
func (r *reader) replaceKubectl(t *template) {
	command, _ := t.Container["command"].([]any)
	words := pipeline.Words(command)
	if t.Container["image"] != "gcr.io/cloud-builders/kubectl" || t.Container["args"] != nil || len(words) < 4 || words[0] != "kubectl" || words[1] != "delete" {
		return
	}
	flags := strings.Fields(strings.Replace(strings.Join(words[4:], " "), "--output name", "", 1))
	for _, name := range slices.Sorted(maps.Keys(r.templates)) { // only the step that made the object says its version
		made := cmp.Or(r.templates[name].Resource, &resource{}).Manifest
		if version := apiVersionLine.FindStringSubmatch(made); version != nil && slices.Contains(strings.Split(made, "\n"), "kind: "+words[2]) {
			manifest := map[string]any{"apiVersion": version[1], "kind": words[2], "metadata": map[string]any{"name": words[3]}}
			t.Container, t.Resource = nil, &resource{Action: "delete", Manifest: pipeline.JSON(manifest), Flags: flags}
			return
		}
	}
}

// matcher reads a label selector over dotted paths. Success needs all its terms, and failure any.
func matcher(condition string, all bool) (func(map[string]any) bool, error) {
	if strings.TrimSpace(condition) == "" {
		return nil, nil
	}
	terms, err := labels.ParseToRequirements(condition)
	if strings.Contains(condition, "\x00") { // the parser takes it for the end
		err = errors.New("it holds a NUL")
	}
	if err != nil {
		return nil, fmt.Errorf("the condition %s cannot be read: %w; write it like status.succeeded > 0", pipeline.Excerpt(condition), err)
	}
	return func(object map[string]any) bool {
		for _, term := range terms {
			found := labels.Set{}
			if value := lookUp(object, term.Key()); value != nil {
				found[term.Key()] = pipeline.Text(value)
			}
			if term.Matches(found) != all {
				return !all
			}
		}
		return all
	}, nil
}

func lookUp(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && index < len(list) {
			value = list[index]
		} else {
			object, _ := value.(map[string]any)
			value = object[key]
		}
	}
	return value
}

func (t *template) readObject(object map[string]any) (outputs pipeline.Values, err error) {
	for _, output := range t.Outputs.Parameters {
		var text strings.Builder
		if query := output.ValueFrom.JSONPath; query == "{}" {
			text.WriteString(pipeline.JSON(object))
		} else {
			path := jsonpath.New(output.Name).AllowMissingKeys(true)
			if err = path.Parse(query); err == nil && len(object) > 0 {
				err = path.Execute(&text, object)
			}
		}
		if err != nil {
			return outputs, fmt.Errorf("output %q: %w; correct its jsonPath", output.Name, err)
		}
		outputs.Set(pipeline.Parameter(output.Name), text.String())
	}
	return outputs, nil
}
