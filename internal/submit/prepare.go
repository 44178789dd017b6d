// Package submit readies a manifest's objects for a target, and creates them
// there all or not at all.
package submit

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/support"
	"github.com/trainyard-ml/trainyard/internal/manifest"
)

const (
	// addedAnnotation lists what was added to an Indexed Job, as CONTAINER/VARIABLE
	// or "subdomain", so that an exported copy does not pass it off as its author's.
	addedAnnotation = trainyard.Added
	// ranksLabel marks the Service made for an Indexed Job, and holds that job's name.
	ranksLabel = trainyard.Prefix + "ranks-of"
)

// Fit reports what in the file's jobs cannot be scheduled on this machine. With
// drop it takes that out and warns; without, it refuses the file.
func Fit(file *manifest.File, machine *fit.Machine, drop bool) error {
	for _, object := range file.Work() {
		if drop && object.IsExperiment() { // each trial is fitted as it is made
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.Fit: "true"}))
		}
	}
	for _, object := range file.Samples() {
		groups, err := object.Templates()
		if err != nil {
			return err
		}
		misfits, err := fit.Adjust(groups, machine)
		if err != nil {
			file.Report(object, "does-not-fit", manifest.Error, field.Forbidden(field.NewPath("spec"), err.Error()))
		}
		for _, misfit := range misfits {
			switch {
			case !object.CanChange(misfit.Path):
				reportUnchangeable(file, object, misfit)
			case drop:
				file.Note(object, "dropped", misfit.Path, misfit.Cause+"; --fit dropped it")
			default:
				file.Report(object, "does-not-fit", manifest.Error, field.Forbidden(misfit.Path, misfit.Cause+"; add --fit to run without it, or --context to run on a cluster"))
			}
		}
		if drop && len(misfits) > 0 && !file.Refused() {
			if err := storeFitted(file, object, groups, machine); err != nil {
				return err
			}
		}
	}
	return nil
}

func storeFitted(file *manifest.File, object *manifest.Object, groups []fit.Group, machine *fit.Machine) error {
	for _, group := range groups {
		if err := object.Store(group); err != nil {
			return err
		}
	}
	// What a TrainJob no longer overrides may be in its runtime too.
	groups, err := object.Templates()
	if err != nil {
		return err
	}
	misfits, err := fit.Adjust(groups, machine)
	for _, misfit := range misfits {
		reportUnchangeable(file, object, misfit)
	}
	return err
}

func reportUnchangeable(file *manifest.File, object *manifest.Object, misfit fit.Misfit) {
	file.Report(object, "does-not-fit", manifest.Error, field.Forbidden(misfit.Path,
		misfit.Cause+"; put the runtime in the file, where --fit can change it, or add --context to run on a cluster"))
}

// CheckRuntime reports what the file's pods ask for that a local runtime does not do.
func CheckRuntime(file *manifest.File, runtime launch.Runtime) error {
	for _, object := range file.Work() {
		if object.Pushes() {
			file.Report(object, "unsupported", manifest.Error, field.Forbidden(field.NewPath("spec", "metricsCollectorSpec", "collector", "kind"), "is Push, and "+job.ErrPushOnMachine.Error()))
		}
	}
	for _, object := range slices.Concat(file.Samples(), file.Notebooks()) {
		groups, err := object.Templates()
		if err != nil {
			return err
		}
		for _, group := range groups {
			refused, ignored := support.Review(group.Spec, runtime)
			for _, problem := range slices.Concat(refused, ignored) {
				problem.Field = group.Path.String() + "." + problem.Field
				problem.Detail = "is not supported here: " + problem.Detail
			}
			file.Report(object, "unsupported", manifest.Error, refused...)
			file.Report(object, "no-effect", manifest.Warning, ignored...)
		}
	}
	return nil
}

// Objects returns what to create for a file, with the jobs last. A plain Job
// gets here what the controller gives to the other kinds.
func Objects(file *manifest.File, local bool, namespace string) ([]*unstructured.Unstructured, error) {
	var first, companions, jobs []*unstructured.Unstructured
	for _, object := range file.Objects {
		if object.Namespaced() {
			object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		}
		if object.GroupVersionKind() == framework.PlainJob {
			service, err := preparePlain(file, object, local)
			if err != nil {
				return nil, err
			}
			if service != nil {
				companions = append(companions, service)
			}
		}
		if object.GetKind() == "Secret" {
			foldStringData(object.Unstructured)
		}
		switch {
		case framework.IsWork(object.Unstructured):
			jobs = append(jobs, object.Unstructured)
		case !object.Namespaced(): // namespaces and volumes, which the others look for
			first = append(first, object.Unstructured)
		default:
			companions = append(companions, object.Unstructured)
		}
	}
	return slices.Concat(first, companions, jobs), nil
}

// foldStringData does what the server would, so that the server knows the keys
// as ours and removes one that a later version of the file lacks.
func foldStringData(secret *unstructured.Unstructured) {
	plain, _, _ := unstructured.NestedStringMap(secret.Object, "stringData")
	for key, value := range plain {
		_ = unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) // the schema made data a mapping
	}
	delete(secret.Object, "stringData")
}

// preparePlain returns the Service that the job needs, if any.
func preparePlain(file *manifest.File, object *manifest.Object, local bool) (*unstructured.Unstructured, error) {
	plain, err := object.PlainJob()
	if err != nil {
		return nil, err
	}
	forgetAdded(plain)
	spec := &plain.Spec.Template.Spec
	job.AddSharedMemory(spec)
	if local {
		job.ShareHost(spec)
	}
	var service *unstructured.Unstructured
	if framework.IsIndexed(plain) {
		if service, err = rank(file, object, plain, local); err != nil {
			return nil, err
		}
	}
	object.SetAnnotations(plain.Annotations)
	if err := unstructured.SetNestedStringMap(object.Object, labels.Merge(plain.Spec.Template.Labels, labels.Set{trainyard.KeepLogs: "true"}), "spec", "template", "metadata", "labels"); err != nil {
		return nil, err
	}
	return service, object.Store(fit.Group{Path: field.NewPath("spec", "template", "spec"), Spec: spec})
}

func rank(file *manifest.File, object *manifest.Object, plain *batchv1.Job, local bool) (*unstructured.Unstructured, error) {
	spec, path := &plain.Spec.Template.Spec, field.NewPath("spec")
	if ptr.Deref(plain.Spec.Parallelism, 1) < ptr.Deref(plain.Spec.Completions, 1) {
		file.Report(object, "ranks-take-turns", manifest.Warning, field.Forbidden(path.Child("parallelism"),
			"is less than completions, so ranks that train together would wait for each other for ever; unless the pods are independent, make the two equal"))
	}
	if local {
		dropClusterAddress(file, object, spec)
		markAdded(plain, framework.RankIndexedJob(plain, job.LoopbackHost, "$("+launch.JobPortVariable+")"))
		return nil, nil
	}
	job.UseClusterDNS(spec)
	ownService := spec.Subdomain != ""
	spec.Subdomain = cmp.Or(spec.Subdomain, plain.Name)
	added := framework.RankIndexedJob(plain, fmt.Sprintf("%s-0.%s", plain.Name, spec.Subdomain), framework.IndexedPort)
	if ownService {
		markAdded(plain, added)
		return nil, nil
	}
	markAdded(plain, append(added, "subdomain"))
	if len(validation.IsDNS1035Label(plain.Name)) > 0 {
		file.Report(object, "invalid", manifest.Error, field.Invalid(field.NewPath("metadata", "name"), plain.Name, "its ranks' Service cannot have that name; start it with a letter"))
	}
	if slices.ContainsFunc(file.Objects, func(other *manifest.Object) bool {
		return other.GetKind() == "Service" && other.GetName() == plain.Name
	}) {
		return nil, nil // the file brings it
	}
	selector := map[string]string{batchv1.JobNameLabel: plain.Name}
	if ptr.Deref(plain.Spec.ManualSelector, false) {
		selector = plain.Spec.Template.Labels
	}
	service := job.HeadlessService(metav1.ObjectMeta{Name: plain.Name, Namespace: plain.Namespace, Labels: labels.Set{ranksLabel: plain.Name}}, selector)
	service.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Service"))
	return framework.Encode(service)
}

// dropClusterAddress removes the author's address of rank 0: here its name would
// not resolve, and its port could be another job's.
func dropClusterAddress(file *manifest.File, object *manifest.Object, spec *corev1.PodSpec) {
	own, _ := object.PlainJob() // the caller has read it once
	for i := range spec.Containers {
		spec.Containers[i].Env = slices.DeleteFunc(spec.Containers[i].Env, func(variable corev1.EnvVar) bool {
			if name := strings.TrimPrefix(variable.Name, "PET_"); name != "MASTER_ADDR" && name != "MASTER_PORT" {
				return false
			}
			at := slices.IndexFunc(own.Spec.Template.Spec.Containers[i].Env, func(other corev1.EnvVar) bool { return other.Name == variable.Name })
			file.Report(object, "no-effect", manifest.Warning, field.Forbidden(field.NewPath("spec", "template", "spec", "containers").Index(i).Child("env").Index(at),
				"sets "+variable.Name+", which on this machine is loopback and a free port; remove it, as run supplies it on a cluster too"))
			return true
		})
	}
}

func markAdded(plain *batchv1.Job, added []string) {
	metav1.SetMetaDataAnnotation(&plain.ObjectMeta, addedAnnotation, strings.Join(added, ","))
}

func forgetAdded(plain *batchv1.Job) {
	added, spec := strings.Split(plain.Annotations[addedAnnotation], ","), &plain.Spec.Template.Spec
	delete(plain.Annotations, addedAnnotation)
	if slices.Contains(added, "subdomain") {
		spec.Subdomain = ""
	}
	for i := range spec.Containers {
		container := &spec.Containers[i]
		container.Env = slices.DeleteFunc(container.Env, func(variable corev1.EnvVar) bool { return slices.Contains(added, container.Name+"/"+variable.Name) })
	}
}
