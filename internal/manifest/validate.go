package manifest

import (
	"cmp"
	_ "crypto/sha256" // without it, no image digest is valid
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	podapi "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/batch"
	_ "k8s.io/kubernetes/pkg/apis/batch/install" // defaults and conversions
	batchvalidation "k8s.io/kubernetes/pkg/apis/batch/validation"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install" // defaults and conversions
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/capabilities"
	"k8s.io/utils/ptr"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	plainjob "github.com/trainyard-ml/trainyard/internal/plain"
)

// validate applies the controller's rules and Kubernetes' own, so that what a
// server would refuse later, perhaps only when it makes a pod, is refused now.
func (f *File) validate() {
	capabilities.Initialize(capabilities.Capabilities{AllowPrivileged: true})
	f.linkRuntimes()
	seen := map[string]*Object{}
	for _, object := range f.Objects {
		if object.GetName() == "" && object.GetGenerateName() != "" {
			object.SetName(object.GetGenerateName() + rand.String(5))
		}
		if object.GetName() == "" {
			f.Report(object, "invalid", Error, field.Required(field.NewPath("metadata", "name"), "give the "+object.kind+" a name"))
			continue
		}
		identity := object.GetNamespace() + "/" + object.GetName()
		if !framework.IsWork(object.Unstructured) { // jobs of all kinds share their pods' names
			identity += "/" + object.kind
		}
		if first := seen[identity]; first != nil {
			f.Report(object, "invalid", Error, field.Invalid(field.NewPath("metadata", "name"), object.GetName(),
				fmt.Sprintf("the %s on line %d has that name too; rename one", first.kind, first.lineOf(""))))
		}
		seen[identity] = object
		f.reportProblems(object)
	}
}

func (f *File) reportProblems(object *Object) {
	// Kubernetes may say in several ways that one field is wrong.
	f.Report(object, "invalid", Error, slices.CompactFunc(f.problems(object), func(a, b *field.Error) bool { return a.Field == b.Field })...)
}

func (f *File) jobProblems(object *Object, placed *unstructured.Unstructured) field.ErrorList {
	j, layout := object.convert(placed)
	f.Report(object, "no-effect", Warning, j.Warnings...)
	switch {
	case len(j.Errors) > 0:
		return j.Errors
	case layout != nil:
		return append(podProblems(object, j), claimProblems(layout)...)
	}
	return podProblems(object, j)
}

func (f *File) problems(object *Object) field.ErrorList {
	placed := object.DeepCopy()
	if object.Namespaced() {
		placed.SetNamespace(cmp.Or(placed.GetNamespace(), metav1.NamespaceDefault))
	}
	anyName := func(string, bool) []string { return nil }
	if errs := metavalidation.ValidateObjectMetaAccessor(placed, object.Namespaced(), anyName, field.NewPath("metadata")); len(errs) > 0 {
		return errs
	}
	if object.Framework != nil {
		return f.jobProblems(object, placed)
	}
	if object.isRuntime() {
		return f.runtimeProblems(object)
	}
	typed, err := types.New(object.GroupVersionKind())
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(placed.Object, typed)
	}
	if err != nil {
		return unreadable(err)
	}
	switch typed := typed.(type) {
	case *batchv1.Job:
		policy := plainjob.Policy(typed)
		f.Report(object, "no-effect", Warning, policy.Warnings...)
		return slices.Concat(policy.Errors, checkpointProblems(typed), plainJobProblems(typed))
	case *katibv1.Experiment:
		return f.experimentProblems(object, typed)
	case *kubeflowv1.Notebook:
		return notebookProblems(typed)
	case *corev1.ConfigMap:
		return asServer(typed, corevalidation.ValidateConfigMap)
	case *corev1.Secret:
		return asServer(typed, corevalidation.ValidateSecret)
	case *corev1.Namespace:
		return asServer(typed, corevalidation.ValidateNamespace)
	case *corev1.PersistentVolumeClaim:
		return asServer(typed, validateClaim)
	}
	return nil
}

func validateClaim(claim *core.PersistentVolumeClaim) field.ErrorList {
	return corevalidation.ValidatePersistentVolumeClaim(claim, corevalidation.ValidationOptionsForPersistentVolumeClaim(claim, nil))
}

// asServer validates an object as the API server does: with defaults, in its internal form.
func asServer[Internal any](external runtime.Object, validate func(*Internal) field.ErrorList) field.ErrorList {
	legacyscheme.Scheme.Default(external)
	internal := new(Internal)
	if err := legacyscheme.Scheme.Convert(external, internal, nil); err != nil {
		return unreadable(err)
	}
	return validate(internal)
}

func unreadable(err error) field.ErrorList {
	return field.ErrorList{field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}
}

// podProblems validates the pod that each role would get.
func podProblems(object *Object, j *job.Job) field.ErrorList {
	j.UID = "unassigned"
	var all field.ErrorList
	for _, role := range j.Roles {
		if role.Replicas == 0 {
			continue
		}
		pod, err := j.NewPod(job.Replica{Type: role.Type}, 0, job.ClusterDNS{Domain: "cluster.local", AgentImage: "agent"})
		if err != nil {
			return unreadable(err)
		}
		all = append(all, creationProblems(pod, object.templatePath(&role))...)
	}
	return all
}

// creationProblems lists what is wrong with a pod, under the path of its template.
func creationProblems(pod *corev1.Pod, path *field.Path) field.ErrorList {
	// Admission names the account before the pod is validated, which a projected token depends on.
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
	errs := asServer(pod, func(pod *core.Pod) field.ErrorList {
		return corevalidation.ValidatePodCreate(pod, podapi.GetValidationOptionsFromPodSpecAndMeta(&pod.Spec, nil, &pod.ObjectMeta, nil))
	})
	for _, err := range errs {
		err.Field = path.String() + "." + err.Field
	}
	return append(errs, imageProblems(&pod.Spec, path.Child("spec"))...)
}

func plainJobProblems(plain *batchv1.Job) field.ErrorList {
	path := field.NewPath("spec", "template", "spec")
	if plain.Spec.Template.Spec.RestartPolicy == "" {
		return field.ErrorList{field.Required(path.Child("restartPolicy"), "add restartPolicy: Never, or OnFailure, beside containers")}
	}
	if !ptr.Deref(plain.Spec.ManualSelector, false) { // the server adds these before it validates
		plain.UID = "unassigned"
		generated := labels.Set{batchv1.ControllerUidLabel: "unassigned", "controller-uid": "unassigned", batchv1.JobNameLabel: plain.Name, "job-name": plain.Name}
		plain.Spec.Template.Labels = labels.Merge(plain.Spec.Template.Labels, generated)
		plain.Spec.Selector = cmp.Or(plain.Spec.Selector, &metav1.LabelSelector{})
		plain.Spec.Selector.MatchLabels = labels.Merge(plain.Spec.Selector.MatchLabels, labels.Set{batchv1.ControllerUidLabel: "unassigned"})
	}
	if errs := metavalidation.NameIsDNSSubdomain(plain.Name, false); len(errs) > 0 || len(plain.Name) > 63 {
		return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), plain.Name, "must hold at most 63 lower-case letters, digits and hyphens")}
	}
	return append(imageProblems(&plain.Spec.Template.Spec, path), asServer(plain, func(plain *batch.Job) field.ErrorList {
		return batchvalidation.ValidateJobCreate(plain, batchvalidation.JobValidationOptions{
			RequirePrefixedLabels: true,
			PodValidationOptions:  podapi.GetValidationOptionsFromPodTemplate(&plain.Spec.Template, nil),
		})
	})...)
}

// imageProblems refuses names that Kubernetes accepts and no node could pull.
func imageProblems(spec *corev1.PodSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for name, containers := range map[string][]corev1.Container{"initContainers": spec.InitContainers, "containers": spec.Containers} {
		for i, container := range containers {
			if _, err := reference.ParseNormalizedNamed(container.Image); err == nil || container.Image == "" {
				continue
			}
			detail := "not the name of an image; write it as registry/repository:tag, in lower case and without spaces"
			if strings.ContainsAny(container.Image, "<[{$") {
				detail = "a placeholder, not the name of an image; replace it with a real one, such as registry/repository:tag"
			}
			errs = append(errs, field.Invalid(path.Child(name).Index(i).Child("image"), container.Image, detail))
		}
	}
	return errs
}
