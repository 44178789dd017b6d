package tune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/spelling"
)

var (
	placeholder   = regexp.MustCompile(`\$\{trialParameters\.([^{}]*)\}`)
	metaReference = regexp.MustCompile(`^\$\{trialSpec\.(?:(Name|Namespace|Kind|APIVersion)|(Labels|Annotations)\[(.+)\])\}$`)
	templatePath  = specPath.Child("trialTemplate")
)

// Placeholder is what stands for a name's value in a template.
func Placeholder(name string) string { return "${trialParameters." + name + "}" }

func (s *Search) readTemplate() {
	template := s.spec.TrialTemplate
	if (template.TrialSpec == nil) == (template.ConfigMap == nil) {
		s.refuse(field.Forbidden(templatePath, "needs one of trialSpec and configMap; put the job under trialSpec"))
	} else if source := template.ConfigMap; source != nil && (source.ConfigMapName == "" || source.TemplatePath == "") {
		s.refuse(field.Required(templatePath.Child("configMap"), "give configMapName, and the key as templatePath"))
	}
	var names, referred, defined []string
	for _, parameter := range s.spec.Parameters {
		names = append(names, parameter.Name)
	}
	for i, own := range template.TrialParameters {
		at := templatePath.Child("trialParameters").Index(i)
		switch {
		case own.Name == "" || strings.ContainsAny(own.Name, "{}"):
			s.refuse(field.Invalid(at.Child("name"), own.Name, "it cannot stand in a placeholder; give a name without braces"))
		case slices.Contains(defined, own.Name):
			s.refuse(field.Duplicate(at.Child("name"), own.Name))
		case !slices.Contains(names, own.Reference) && !metaReference.MatchString(own.Reference):
			s.refuse(field.Invalid(at.Child("reference"), own.Reference, "no parameter has that name"+
				cmp.Or(spelling.Hint(own.Reference, names), "; name one, or one of ${trialSpec.Name}, Namespace, Kind, APIVersion, Labels[KEY] and Annotations[KEY]")))
		}
		defined = append(defined, own.Name)
		if template.TrialSpec == nil || strings.Contains(string(template.TrialSpec.Raw), Placeholder(own.Name)) {
			referred = append(referred, own.Reference)
		}
	}
	for i, name := range names {
		if !slices.Contains(referred, name) && len(s.Errors) == 0 {
			s.refuse(field.Forbidden(specPath.Child("parameters").Index(i), "("+name+") reaches no trial, so it would be searched for nothing; "+
				"give it an entry in trialParameters, and write "+Placeholder("NAME")+" in the job"))
		}
	}
}

// Filling replaces a template's placeholders for one trial, once: a value is never read as one.
type Filling map[string]string

// Fill returns the text with its values, each passed through quote.
func (f Filling) Fill(text string, quote func(string) string) (_ string, err error) {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		value, known := f[placeholder.FindStringSubmatch(found)[1]]
		if !known {
			err = fmt.Errorf("%s is not among the trialParameters; add it there, or correct its name", found)
		}
		return quote(value)
	}), err
}

// AsText is the quote that changes nothing.
func AsText(value string) string { return value }

// Sample returns the values of a trial that could be.
func (s *Search) Sample() []string { return s.space.at(make([]float64, len(s.space))) }

// Filling returns that of a trial's values, for a job whose name and namespace are set.
func (s *Search) Filling(values []string, object *unstructured.Unstructured) (Filling, error) {
	filling := Filling{}
	for _, own := range s.spec.TrialTemplate.TrialParameters {
		match, found := metaReference.FindStringSubmatch(own.Reference), true
		switch i := slices.IndexFunc(s.space, func(d dimension) bool { return d.name == own.Reference }); {
		case i >= 0:
			filling[own.Name] = values[i]
		case match[2] == "Labels":
			filling[own.Name], found = object.GetLabels()[match[3]]
		case match[2] == "Annotations":
			filling[own.Name], found = object.GetAnnotations()[match[3]]
		default:
			filling[own.Name] = map[string]string{"Name": object.GetName(), "Namespace": object.GetNamespace(), "Kind": object.GetKind(), "APIVersion": object.GetAPIVersion()}[match[1]]
		}
		if !found {
			return nil, fmt.Errorf("%s refers to %s, which the job's metadata lacks; add that", own.Name, own.Reference)
		}
	}
	return filling, nil
}

// parse reads a ConfigMap's template. There a number may stand where YAML wants one, so numbers go in first, as text.
func (s *Search) parse(text string, values []string) (content map[string]any, _ error) {
	for _, own := range s.spec.TrialTemplate.TrialParameters {
		if i := slices.IndexFunc(s.space, func(d dimension) bool { return d.name == own.Reference }); i >= 0 {
			if _, numeric := Number(values[i]); numeric {
				text = strings.ReplaceAll(text, Placeholder(own.Name), values[i])
			}
		}
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = utiljson.Unmarshal(data, &content)
	}
	return content, err
}

// Render makes a trial's job. The text is the ConfigMap's, if the template is in one.
func (s *Search) Render(text, namespace, name string, values []string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	var err error
	if inline := s.spec.TrialTemplate.TrialSpec; inline != nil {
		err = utiljson.Unmarshal(inline.Raw, &object.Object)
	} else {
		object.Object, err = s.parse(text, values)
	}
	if err != nil {
		return nil, errors.New("the template is not a job's manifest in YAML; correct it") // the cause could quote a ConfigMap
	} else if err := CheckKind(object); err != nil {
		return nil, err
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "generateName")
	object.SetNamespace(namespace)
	object.SetName(name)
	filling, err := s.Filling(values, object)
	if err != nil {
		return nil, err
	}
	// The command of a script's job is data throughout. A manifest's may use $(VARIABLE), also in a value.
	quote, origin := AsText, object.GetAnnotations()[trainyard.MadeBy]
	if placeholder.MatchString(origin) && framework.IsJob(object) {
		quote = job.Literal
	}
	if _, err := filling.fillAll(object.Object, quote); err != nil || origin == "" {
		return object, err
	}
	origin, err = filling.Fill(origin, func(value string) string {
		quoted, _ := json.Marshal(value) // any string can be
		return string(quoted[1 : len(quoted)-1])
	})
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.MadeBy: origin}))
	return object, err
}

// CheckKind refuses what cannot be a trial. The operator's rights would let another kind do more than its author may.
func CheckKind(object *unstructured.Unstructured) error {
	if framework.IsJob(object) || object.GroupVersionKind() == v1alpha1.PipelineRunKind {
		return nil
	}
	return fmt.Errorf("a trial cannot be a %.100q of %.100q; use a Job, one of Kubeflow's jobs, or a PipelineRun", object.GetKind(), object.GetAPIVersion())
}

// fillAll changes mappings and lists in place.
func (f Filling) fillAll(value any, quote func(string) string) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return f.Fill(value, quote)
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			value[i], err = f.fillAll(value[i], quote)
		}
	case map[string]any:
		for key, item := range value {
			if value[key], err = f.fillAll(item, quote); err != nil {
				break
			}
		}
	}
	return value, err
}

// TrialSpec describes the trial of a job that Render made.
func (s *Search) TrialSpec(object *unstructured.Unstructured, values []string) (katibv1.TrialSpec, error) {
	data, err := object.MarshalJSON()
	spec := katibv1.TrialSpec{
		Objective: s.spec.Objective, RunSpec: runtime.RawExtension{Raw: data}, RetainRun: s.spec.TrialTemplate.Retain,
		MetricsCollector: s.spec.MetricsCollectorSpec.DeepCopy(), Reading: s.spec.TrialTemplate.Reading, Milestones: s.stopper.milestones,
	}
	// With that kind spelled out, Katib's client would look for the log in a collector's container.
	if spec.MetricsCollector != nil && collectorOf(spec.MetricsCollector).kind == "StdOut" {
		spec.MetricsCollector.Collector = nil
	}
	for i, d := range s.space {
		spec.ParameterAssignments = append(spec.ParameterAssignments, katibv1.Setting{Name: d.name, Value: values[i]})
	}
	return spec, err
}
