// Package manifest reads manifests as people save them, and says what is wrong
// with them by file and line. It needs no server.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/bounded"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	pipelinesource "github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/trainer"
)

const (
	// MaxSize is the largest file that is read.
	MaxSize = 16 << 20
	// maxObjects is the most objects in a file.
	maxObjects = 1000
)

// File is a manifest and what is wrong with it.
type File struct {
	Name string
	// Objects are complete only if the file is not Refused.
	Objects []*Object
	// Pipeline, and a Run of it that may lack its name, are set instead for a file that is a valid one.
	Pipeline *pipeline.Pipeline
	Run      *v1alpha1.PipelineRun

	text     string
	findings []Finding
	errors   int
	// holdsSecret keeps the file's lines out of findings, which end up in logs.
	holdsSecret bool
}

// Object is one object of a manifest, without what a server added to it.
type Object struct {
	*unstructured.Unstructured
	// Framework is set for a Kubeflow job.
	Framework *framework.Kind

	kind  string
	lines map[string]int
	// runtime is a TrainJob's, if that is at hand. One from a server has no lines.
	runtime *Object
	layout  *trainer.Layout
	// trialSpec is a search's template, and sample a job that it could make.
	trialSpec *yaml.Node
	sample    *Object
}

// companions are the kinds that may stand beside a job.
var companions = []schema.GroupVersionKind{
	corev1.SchemeGroupVersion.WithKind("Namespace"), corev1.SchemeGroupVersion.WithKind("ConfigMap"),
	corev1.SchemeGroupVersion.WithKind("Secret"), corev1.SchemeGroupVersion.WithKind("PersistentVolume"),
	corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), corev1.SchemeGroupVersion.WithKind("Service"),
	corev1.SchemeGroupVersion.WithKind("ServiceAccount"), kubeflowv1.NotebookKind,
	rbacv1.SchemeGroupVersion.WithKind("Role"), rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
}

var betaNotebook = kubeflowv1.NotebookKind.GroupKind().WithVersion(kubeflowv1.NotebookBetaVersion)

var types = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(kubeflowv1.AddToScheme, trainerv1.AddToScheme, katibv1.AddToScheme, batchv1.AddToScheme, corev1.AddToScheme, rbacv1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	scheme.AddKnownTypes(kubeflowv1.MPIOperatorVersion, &kubeflowv1.MPIJob{})
	scheme.AddKnownTypeWithName(betaNotebook, &kubeflowv1.Notebook{})
	return scheme
}()

var secretKind = regexp.MustCompile(`kind["']?\s*:\s*["']?Secret\b`)

// Read reads a manifest. Whatever goes wrong is among the file's findings.
// If adjust is not nil, it may change the objects before they are validated.
func Read(name string, source io.Reader, adjust func(*File)) *File {
	f := &File{Name: name}
	data, err := bounded.ReadAll(source, MaxSize)
	if errors.Is(err, bounded.ErrTooLarge) {
		f.refuse("too-large", 0, fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20), "check that it is a manifest; data belongs in a volume")
		return f
	} else if err != nil {
		return Unreadable(name, err)
	}
	if data, err = pipelinesource.Unpack(data); err != nil {
		f.ReportOnPipeline("unreadable", pipeline.Problem{Text: err.Error()})
		return f
	}
	f.setText(data)
	f.holdsSecret = secretKind.MatchString(f.text)
	documents := f.documents()
	if f.readPipeline(documents) {
		return f
	}
	for _, document := range documents {
		f.readDocument(document, nil)
	}
	if len(f.Objects) == 0 && !f.Refused() {
		f.refuse("empty", 0, "the file holds no object", "check that it was saved, and that it is not all commented out")
	}
	if !f.Refused() && adjust != nil {
		adjust(f)
	}
	if !f.Refused() {
		f.validate()
	}
	return f
}

// Text is the file as plain UTF-8.
func (f *File) Text() string { return f.text }

// Unreadable returns a file whose one finding is why it could not be read.
func Unreadable(name string, err error) *File {
	f := &File{Name: name}
	f.refuse("unreadable", 0, err.Error(), "give the path of a YAML or JSON manifest, or - for standard input")
	return f
}

// readDocument reads an object, or a list of them. The items of a typed list,
// such as a JobList, may leave their kind to it.
func (f *File) readDocument(node *yaml.Node, implied *schema.GroupVersionKind) {
	if node = resolve(node); node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			f.readDocument(item, implied)
		}
		return
	}
	fields := map[string]*yaml.Node{}
	if node.Kind == yaml.MappingNode {
		for _, e := range f.entries(node) {
			fields[e.key.Value] = e.value
		}
	}
	gvk, ok := f.kindOf(node, fields, implied)
	switch item, isList := strings.CutSuffix(gvk.Kind, "List"); {
	case !ok:
	case isList && fields["items"] == nil:
		f.refuse("unknown-field", node.Line, "the list has no items", "put the objects under items")
	case isList && !isNull(fields["items"]):
		f.readDocument(fields["items"], new(gvk.GroupVersion().WithKind(item)))
	case isList:
	case len(f.Objects) >= maxObjects:
		f.refuse("too-large", 0, fmt.Sprintf("the file holds more than %d objects", maxObjects), "split it")
	default:
		f.Objects = append(f.Objects, f.newObject(node, gvk, fields["metadata"]))
	}
}

func (f *File) kindOf(node *yaml.Node, fields map[string]*yaml.Node, implied *schema.GroupVersionKind) (schema.GroupVersionKind, bool) {
	kind, version := fields["kind"], fields["apiVersion"]
	if kind == nil && version == nil && implied != nil && implied.Kind != "" {
		kind, version = &yaml.Node{Value: implied.Kind, Line: node.Line}, &yaml.Node{Value: implied.GroupVersion().String(), Line: node.Line}
	}
	if kind == nil {
		fix := "a manifest starts with apiVersion and kind, such as kubeflow.org/v1 and PyTorchJob"
		for name := range fields {
			if spelling.Closest(name, []string{"kind"}) != "" {
				fix = fmt.Sprintf("did you mean %q for %q?", "kind", name)
			}
		}
		f.refuse("not-a-manifest", node.Line, "this is not a Kubernetes object: it has no kind", fix)
		return schema.GroupVersionKind{}, false
	}
	version = cmp.Or(version, &yaml.Node{Line: kind.Line})
	gvk := schema.FromAPIVersionAndKind(version.Value, kind.Value)
	var names []string
	for _, known := range slices.Concat(framework.JobKinds(), []schema.GroupVersionKind{katibv1.ExperimentKind}, framework.RuntimeKinds, companions) {
		if gvk == known || gvk == betaNotebook || framework.KindOf(gvk) != nil || strings.HasSuffix(gvk.Kind, "List") {
			return gvk, true
		}
		if known.Kind == kind.Value {
			f.refuse("unsupported-kind", version.Line, fmt.Sprintf("apiVersion %q is not that of a %s", version.Value, known.Kind), "write apiVersion: "+known.GroupVersion().String())
			return gvk, false
		}
		names = append(names, known.Kind)
	}
	fix := "Trainyard reads " + strings.Join(names, ", ") + "; apply other kinds with kubectl"
	// Another framework's job is no misspelling of ours.
	if closest := spelling.Closest(kind.Value, names); closest != "" && (!strings.HasSuffix(kind.Value, "Job") || len(kind.Value) > 7 || strings.EqualFold(closest, kind.Value)) {
		fix = fmt.Sprintf("did you mean %q?", closest)
	}
	f.refuse("unsupported-kind", kind.Line, fmt.Sprintf("the kind %q is not supported", kind.Value), fix)
	return gvk, false
}

func (f *File) newObject(node *yaml.Node, gvk schema.GroupVersionKind, metadata *yaml.Node) *Object {
	object := &Object{Framework: framework.KindOf(gvk), kind: gvk.Kind, lines: map[string]int{"": node.Line}}
	typed, err := types.New(gvk)
	utilruntime.Must(err) // kindOf admits only registered kinds
	content, _ := (&walker{file: f, object: object}).value(node, reflect.TypeOf(typed), "").(map[string]any)
	object.Unstructured = &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(gvk)
	exported := metadata != nil && slices.ContainsFunc(metadata.Content, func(key *yaml.Node) bool { return key.Value == "uid" })
	object.forgetServer(exported)
	return object
}

// IsJob reports whether the object is one that runs.
func (o *Object) IsJob() bool { return framework.IsJob(o.Unstructured) }

// Namespaced reports whether the object lives in a namespace.
func (o *Object) Namespaced() bool {
	return !slices.Contains([]string{"Namespace", "PersistentVolume", trainerv1.ClusterTrainingRuntimeKind}, o.kind)
}

// Jobs returns the objects that run.
func (f *File) Jobs() []*Object {
	return slices.DeleteFunc(slices.Clone(f.Objects), func(o *Object) bool { return !o.IsJob() })
}

var brackets = strings.NewReplacer("[", ".", "]", "")

func (o *Object) mark(path string, line int) { o.lines[brackets.Replace(path)] = line }

// lineOf returns the line of a field, or of the nearest thing around it.
func (o *Object) lineOf(path string) int {
	for path = brackets.Replace(path); ; path = path[:max(strings.LastIndexByte(path, '.'), 0)] {
		if line, ok := o.lines[path]; ok {
			return line
		}
	}
}
