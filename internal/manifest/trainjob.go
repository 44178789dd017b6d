package manifest

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/trainer"
)

const runtimePrefix = trainer.RuntimeRoot + "."

func (o *Object) isRuntime() bool {
	return slices.Contains(framework.RuntimeKinds, o.GroupVersionKind())
}

// linkRuntimes pairs each TrainJob with its runtime, if that is in the file.
func (f *File) linkRuntimes() {
	for _, object := range f.LackingRuntimes() {
		wanted := framework.RuntimeOf(object.Unstructured)
		for _, other := range f.Objects {
			// An empty namespace is the target's, which is not known here.
			near := wanted.GetNamespace() == other.GetNamespace() || wanted.GetNamespace() == "" || other.GetNamespace() == ""
			if other.GroupVersionKind() == wanted.GroupVersionKind() && other.GetName() == wanted.GetName() && near {
				object.runtime = other
			}
		}
	}
}

// LackingRuntimes returns the TrainJobs whose runtimes are not at hand.
func (f *File) LackingRuntimes() []*Object {
	return slices.DeleteFunc(f.Samples(), func(o *Object) bool {
		return o.Framework != framework.TrainJob || o.runtime != nil || framework.RuntimeOf(o.Unstructured) == nil
	})
}

// SupplyRuntime checks a TrainJob again, with the runtime that a server has for it.
func (f *File) SupplyRuntime(object *Object, stored *unstructured.Unstructured) {
	object.runtime = &Object{Unstructured: stored, kind: stored.GetKind()}
	f.reportProblems(object)
}

// convert reads a copy of the object as a job. The layout is a TrainJob's, and is otherwise nil.
func (o *Object) convert(placed *unstructured.Unstructured) (j *job.Job, layout *trainer.Layout) {
	switch {
	case o.Framework != framework.TrainJob:
		return o.Framework.Convert(placed), nil
	case o.runtime == nil:
		j, o.layout = framework.SketchTrainJob(placed)
	default:
		j, o.layout = framework.ConvertTrainJob(placed, o.runtime.Unstructured)
	}
	return j, o.layout
}

// templatePath is the field that holds a role's pod template.
func (o *Object) templatePath(role *job.Role) *field.Path {
	if o.layout != nil {
		return o.layout.Group(string(role.Type)).Path.Child("template")
	}
	return o.Framework.RolePath(role.Type).Child("template")
}

// place says where a field of a TrainJob's layout was written: which object's line to
// show, the field there, and the words that name it.
func (o *Object) place(path string) (holder *Object, at, words string) {
	if o.layout != nil {
		path = o.layout.Origin(path)
	}
	within, isRuntimes := strings.CutPrefix(path, runtimePrefix)
	switch {
	case !isRuntimes:
		return o, path, path
	case o.runtime == nil:
		return o, within, within
	case o.runtime.lines != nil:
		return o.runtime, within, within
	}
	return o, "spec.runtimeRef.name", "in " + o.runtime.kind + " " + o.runtime.GetName() + ", " + within
}

// CanChange reports whether a field of the job's pods was written in the file.
func (o *Object) CanChange(path *field.Path) bool {
	_, at, words := o.place(path.String())
	return at == words
}

// runtimeProblems checks a runtime by laying out the plainest job that could use it.
func (f *File) runtimeProblems(object *Object) field.ErrorList {
	if len(validation.IsDNS1123Subdomain(object.GetName())) > 0 {
		return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), object.GetName(), "must hold only lower-case letters, digits, dots and hyphens")}
	}
	plainest := &Object{Framework: framework.TrainJob, runtime: object, Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": "j", "namespace": "default"},
		"spec":     map[string]any{"runtimeRef": map[string]any{"name": object.GetName()}},
	}}}
	if _, layout := plainest.convert(plainest.Unstructured); layout != nil {
		if group := layout.Step(trainerv1.TrainerStep); group != nil && len(group.Template.Spec.Containers) > 0 && group.Main().Image == "" {
			plainest.Object["spec"].(map[string]any)["trainer"] = map[string]any{"image": "left-to-the-job"}
		}
	}
	return slices.DeleteFunc(f.jobProblems(plainest, plainest.Unstructured), func(err *field.Error) bool {
		return err.Type == field.ErrorTypeNotFound && strings.Contains(err.Field, ".volumeMounts[") // a job's patch may add the volume
	})
}

func claimProblems(layout *trainer.Layout) field.ErrorList {
	var all field.ErrorList
	for _, template := range layout.Claims() {
		claim := template.DeepCopy()
		claim.Namespace = "default"
		for _, err := range asServer(claim, validateClaim) {
			err.Field = template.Path.String() + "." + err.Field
			all = append(all, err)
		}
	}
	return all
}

// storeInTrainJob takes what a changed template lacks out of the job, and out of its runtime if that is in the file.
func (o *Object) storeInTrainJob(template fit.Group) error {
	for _, group := range o.layout.Groups {
		if group.Path.Child("template", "spec").String() != template.Path.String() {
			continue
		}
		err := editSpec(o, func(spec *trainerv1.TrainJobSpec) { trainer.TrimJob(spec, group, template.Spec) })
		if err != nil || o.runtime == nil || o.runtime.lines == nil {
			return err
		}
		return editSpec(o.runtime, func(spec *trainerv1.RuntimeSpec) { trainer.TrimRuntime(spec, group, template.Spec) })
	}
	return nil
}

func editSpec[Spec any](object *Object, edit func(*Spec)) error {
	spec := new(Spec)
	content, _ := object.Object["spec"].(map[string]any)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, spec)
	if err == nil {
		edit(spec)
		object.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	}
	return err
}
