package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

// MainContainer is the name of the container that a step's command runs in.
const MainContainer = "main"

// Work is what one step does: it runs a Pod, acts on a Resource, or only gives its Outputs.
type Work struct {
	// Pod's first container is the main one. Its command, arguments and variables are as Kubernetes expands them.
	Pod   *corev1.PodTemplateSpec
	Files handover.Spec
	// External, if set, names an input that the file store does not hold.
	External string
	Resource *Resource
	// NeedsFiles says that an output artifact cannot be only metadata.
	NeedsFiles bool
	// Outputs are those that are known beforehand.
	Outputs Values
}

// Resource is an action on an object in the API.
type Resource struct {
	// Action is create, apply, patch, delete or get. MergeStrategy is a patch's: strategic or merge.
	Action, MergeStrategy string
	Object                *unstructured.Unstructured
	// Success and Failure, if set, are the conditions to wait for.
	Success, Failure func(object map[string]any) bool
	// Outputs reads the step's outputs from the object.
	Outputs func(object map[string]any) (Values, error)
	// Owned objects go with the run.
	Owned   bool
	Timeout time.Duration
}

func workOf(component *Component, scope Scope) (*Work, error) {
	value, err := component.Work.Eval(scope)
	if err != nil {
		return nil, err
	}
	return value.(*Work), nil
}

// Sample returns what a component would do with made-up inputs, for checks before a run.
func Sample(component *Component, asProcess bool) (*Work, error) {
	return workOf(component, func(ref Ref) any {
		port := component.Inputs[ref.Name]
		switch {
		case ref.From == FromVariable && ref.Name.Text == AsProcess:
			return asProcess
		case ref.From == FromVariable && ref.Name.Text == RunFailures:
			return []Step{}
		case ref.From != FromInput:
			return SampleText
		case port.Default != nil || port.Optional && !port.Line: // kfp 1.8's are optional because a file may stand in
			return port.Default
		case ref.Name.Artifact:
			return []Artifact{{Name: ref.Name.Text, Stored: &handover.Stored{}}}
		case port.Type == List:
			return []any{}
		case port.Type == Struct:
			return map[string]any{}
		}
		return SampleText
	})
}

// SampleText stands for a value in a Sample. It is a valid name, label, number and quantity.
const SampleText = "7"

// Bring adds the input that puts an artifact's files at a path.
func (w *Work) Bring(artifact Artifact, path string) {
	if artifact.Stored != nil || artifact.Text != nil {
		w.Files.Inputs = append(w.Files.Inputs, handover.Input{Path: path, Stored: artifact.Stored, Text: artifact.Text})
	} else if artifact.URI != "" {
		w.Files.Inputs, w.External = append(w.Files.Inputs, handover.Input{Path: path, URI: artifact.URI}), artifact.URI
	}
}

// Harvest makes a step's outputs of what its replicas returned. Where several have a value, the first counts.
func (w *Work) Harvest(component *Component, results ...handover.Result) (Values, error) {
	var outputs Values
	for _, name := range SortedNames(component.Outputs) {
		value, err := w.Outputs.Get(name), error(nil)
		if port := component.Outputs[name]; value == nil && name.Artifact {
			value, err = w.harvestArtifact(name.Text, port, results)
		} else if value == nil {
			value, err = harvestParameter(name.Text, port, results)
		}
		if err != nil {
			return outputs, fmt.Errorf("output %q: %w", name.Text, err)
		}
		outputs.Set(name, value)
	}
	return outputs, nil
}

func harvestParameter(name string, port Port, results []handover.Result) (value any, err error) {
	for _, result := range slices.Backward(results) {
		if data, found := result.Values[name]; found {
			err = Unmarshal(data, &value)
		} else if text, found := result.Texts[name]; found && port.Line {
			value = strings.TrimSuffix(text, "\n")
		} else if found {
			value = text
		}
	}
	if err == nil {
		value, err = port.Accept(value)
	}
	if err == nil && value == nil && !port.Optional {
		return nil, errors.New("the step gave it no value; return one, or write it to the file whose path the step is given")
	}
	return value, err
}

func (w *Work) harvestArtifact(name string, port Port, results []handover.Result) (any, error) {
	artifact := Artifact{Name: name, Schema: port.Schema}
	for _, result := range results {
		part := result.Artifacts[name]
		if artifact.Metadata == nil && part.Metadata != nil {
			if err := Unmarshal(part.Metadata, &artifact.Metadata); err != nil {
				return nil, fmt.Errorf("its metadata is no JSON object: %w; make it a dict", err)
			} else if treesize.Deeper(artifact.Metadata, maxValueNesting) {
				return nil, fmt.Errorf("its metadata: %w", errValueTooDeep)
			}
		}
		switch whole := artifact.Stored; {
		case part.Stored == nil && artifact.URI == "":
			artifact.URI = part.URI
		case part.Stored == nil:
		case whole == nil:
			artifact.Stored = new(*part.Stored)
		case whole.IsFolder != part.Stored.IsFolder:
			return nil, errors.New("one replica wrote a file there, and another a folder; have them all write the same kind, or only one write")
		case whole.Digest != part.Stored.Digest:
			whole.Holders, whole.Digest, whole.Size = slices.Concat(whole.Holders, part.Stored.Holders), Hash(whole.Digest, part.Stored.Digest), whole.Size+part.Stored.Size
			whole.Beside = slices.Compact(slices.Sorted(slices.Values(slices.Concat(whole.Beside, part.Stored.Beside))))
		}
	}
	// Only v2 has artifacts that are nothing but metadata, and each of its artifacts has a schema.
	if artifact.Stored == nil && artifact.URI == "" && (port.Schema == "" || w.NeedsFiles) {
		if port.Optional {
			return nil, nil
		}
		return nil, errors.New("the step wrote no file there; write it to the path that the step is given")
	}
	return []Artifact{artifact}, nil
}

// ErrNoCommand is the fault of a step that passes files or values, and leaves its command to its image.
var ErrNoCommand = errors.New("it has inputs or outputs and no command, so it cannot run: the agent starts it, and cannot read the image's ENTRYPOINT; write that out as its command")

// NeedsAgent reports whether anything has to be done in the pod before or after its command.
func (w *Work) NeedsAgent() bool {
	return w.Files.Returns() || len(w.Files.Inputs)+len(w.Files.Requirements) > 0 || w.Files.Runtime != ""
}

// Timeout is how long an attempt may take, or 0.
func (w *Work) Timeout() time.Duration {
	if w.Resource != nil {
		return w.Resource.Timeout
	} else if w.Pod != nil && w.Pod.Spec.ActiveDeadlineSeconds != nil {
		return time.Duration(*w.Pod.Spec.ActiveDeadlineSeconds) * time.Second
	}
	return 0
}
