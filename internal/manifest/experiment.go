package manifest

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

var (
	templatePath  = field.NewPath("spec", "trialTemplate")
	trialSpecPath = templatePath.Child("trialSpec")
)

// IsExperiment reports whether the object is a search.
func (o *Object) IsExperiment() bool { return o.GroupVersionKind() == katibv1.ExperimentKind }

// Work returns the jobs and the searches.
func (f *File) Work() []*Object {
	return slices.DeleteFunc(slices.Clone(f.Objects), func(o *Object) bool { return !framework.IsWork(o.Unstructured) })
}

// Samples returns the jobs and, for each search, one that it could make. Changing that changes no trial.
func (f *File) Samples() []*Object {
	samples := f.Jobs()
	for _, object := range f.Objects {
		if object.sample != nil {
			samples = append(samples, object.sample)
		}
	}
	return samples
}

// Pushes reports whether a search's trials call report_metrics.
func (o *Object) Pushes() bool {
	kind, _, _ := unstructured.NestedString(o.Object, "spec", "metricsCollectorSpec", "collector", "kind")
	return kind == "Push"
}

// anything reads a value that has no schema.
func (w *walker) anything(node *yaml.Node, path string) any {
	switch node = resolve(node); {
	case node.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for _, e := range w.file.entries(node) {
			w.object.mark(join(path, e.key.Value), e.key.Line)
			if value := w.anything(e.value, join(path, e.key.Value)); value != nil {
				fields[e.key.Value] = value
			}
		}
		return fields
	case node.Kind == yaml.SequenceNode:
		items := []any{}
		for i, item := range node.Content {
			items = append(items, w.anything(item, fmt.Sprintf("%s[%d]", path, i)))
		}
		return items
	case isNull(node):
		return nil
	case node.ShortTag() == "!!int":
		return w.integer(node, reflect.TypeFor[int64](), path)
	case node.ShortTag() == "!!float":
		return w.fraction(node, path)
	}
	if value, isBoolean := asBoolean(node); isBoolean {
		return value
	}
	return w.text(node, path)
}

func (w *walker) fraction(node *yaml.Node, path string) any {
	var value float64
	if node.Decode(&value) != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return w.mismatch(node, path, "a number", "write one such as 0.99, without quotes")
	}
	return value
}

// experimentProblems checks a search, and then the job of a trial as if it stood in the file, on the template's lines.
func (f *File) experimentProblems(object *Object, experiment *katibv1.Experiment) field.ErrorList {
	search := tune.Read(experiment)
	f.Report(object, "no-effect", Warning, search.Warnings...)
	if len(search.Errors) > 0 || object.trialSpec == nil {
		return search.Errors
	}
	values := search.Sample()
	rendered, err := search.Render("", experiment.Namespace, tune.TrialName(experiment.Name, tune.MaxTrials), values)
	if err != nil {
		return field.ErrorList{field.Forbidden(trialSpecPath, "cannot be made into a trial: "+err.Error())}
	} else if rendered.GroupVersionKind() == v1alpha1.PipelineRunKind {
		return runProblems(rendered, experiment)
	}
	filling, _ := search.Filling(values, rendered) // Render has made it
	sample := f.newObject(filled(object.trialSpec, filling), rendered.GroupVersionKind(), nil)
	if sample.SetName(rendered.GetName()); f.Refused() {
		return nil
	}
	sample.SetNamespace(object.GetNamespace())
	object.sample = sample
	f.linkRuntimes()
	if f.reportProblems(sample); f.Refused() {
		return nil
	}
	return primaryProblems(sample, experiment)
}

// filled copies a template with its values in it. What held a placeholder is text, as a server will have it.
func filled(node *yaml.Node, filling tune.Filling) *yaml.Node {
	copied := *resolve(node)
	if text, _ := filling.Fill(copied.Value, tune.AsText); text != copied.Value {
		copied.Value, copied.Tag, copied.Style = text, "!!str", yaml.DoubleQuotedStyle
	}
	copied.Content = slices.Clone(copied.Content)
	for i, inner := range copied.Content {
		copied.Content[i] = filled(inner, filling)
	}
	return &copied
}

func primaryProblems(sample *Object, experiment *katibv1.Experiment) field.ErrorList {
	equipment := tune.Equipment("", "", katibv1.TrialSpec{Reading: experiment.Spec.TrialTemplate.Reading, MetricsCollector: experiment.Spec.MetricsCollectorSpec})
	groups, _ := sample.Templates() // it has been checked
	var names []string
	for _, group := range groups {
		for _, container := range group.Spec.Containers {
			names = append(names, container.Name)
		}
		var pod metav1.ObjectMeta
		if err := equipment.Equip(&pod, group.Spec, group.Spec.Containers[0].Name, job.ClusterDNS{AgentImage: "agent"}); err != nil && sample.Framework != framework.TrainJob {
			return field.ErrorList{field.Forbidden(field.NewPath("spec", "metricsCollectorSpec"), "cannot be met: "+err.Error())}
		}
	}
	if slices.Sort(names); len(names) > 0 && !slices.Contains(names, cmp.Or(equipment.Container, names[0])) {
		return field.ErrorList{field.NotSupported(templatePath.Child("primaryContainerName"), equipment.Container, slices.Compact(names))}
	}
	return nil
}

func runProblems(rendered *unstructured.Unstructured, experiment *katibv1.Experiment) field.ErrorList {
	var run v1alpha1.PipelineRun
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(rendered.Object, &run, true)
	if err == nil {
		_, _, err = source.Load(run.Spec.RunTemplate)
	}
	if err != nil {
		return field.ErrorList{field.Forbidden(trialSpecPath, "is no valid run: "+strings.ReplaceAll(wording.Shorten(err.Error(), maxMessage), "\n", " "))}
	}
	if own := tune.Equipment("", "", katibv1.TrialSpec{MetricsCollector: experiment.Spec.MetricsCollectorSpec}); own != (job.Trial{}) {
		return field.ErrorList{field.Forbidden(field.NewPath("spec", "metricsCollectorSpec"), "is for jobs; a run's metrics are what its steps print, return or log, so remove it")}
	}
	return nil
}
