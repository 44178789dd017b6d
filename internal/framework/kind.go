// Package framework converts each training kind to the neutral job. A framework's
// file says how its replicas find each other and when the job is done.
package framework

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// Kind is a kind of training job that Trainyard serves.
type Kind struct {
	schema.GroupVersionKind
	// Framework is its name in metrics.
	Framework string
	// ReplicaField is the field of the spec that maps replica types to their specs.
	ReplicaField string
	// ReplicaTypes are in the order in which their pods are made.
	ReplicaTypes []kubeflowv1.ReplicaType

	// Container is the name of the container that trains. If it is empty, that is the first.
	Container string
	// OtherVersions have the same fields, and OtherOperators are further values of the operator-name label.
	OtherVersions, OtherOperators []string

	portName string
	port     int32
	restart  kubeflowv1.RestartPolicy
	convert  func(kind *Kind, j *job.Job, spec any)
}

// Kinds lists the kinds that Trainyard serves.
var Kinds = []*Kind{PyTorch, TensorFlow, XGBoost, JAX, Paddle, MXNet, MPI, TrainJob}

// PlainJob is Kubernetes' own Job, which the commands handle beside the served kinds.
var PlainJob = batchv1.SchemeGroupVersion.WithKind("Job")

// JobKinds lists everything that counts as a job: the served kinds, and PlainJob.
func JobKinds() []schema.GroupVersionKind {
	var all []schema.GroupVersionKind
	for _, kind := range Kinds {
		all = append(all, kind.GroupVersionKind)
	}
	return append(all, PlainJob)
}

// WorkKinds lists all that the commands show: the jobs, pipelines' runs and searches.
func WorkKinds() []schema.GroupVersionKind {
	return append(JobKinds(), v1alpha1.PipelineRunKind, katibv1.ExperimentKind)
}

// ListOf returns an empty list for objects of a kind.
func ListOf(kind schema.GroupVersionKind) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// Encode returns a typed object as one that is yet to be created, so without its status.
func Encode(object any) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	delete(content, "status")
	return &unstructured.Unstructured{Object: content}, err
}

// IsWork reports whether an object is of one of the WorkKinds.
func IsWork(object *unstructured.Unstructured) bool {
	return IsJob(object) || slices.Contains(WorkKinds(), object.GroupVersionKind())
}

// IsJob reports whether an object is a job.
func IsJob(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind() == PlainJob || KindOf(object.GroupVersionKind()) != nil
}

// KindOf returns the served kind with the given name and version, or nil.
func KindOf(gvk schema.GroupVersionKind) *Kind {
	for _, kind := range Kinds {
		if kind.GroupKind() == gvk.GroupKind() && (kind.Version == gvk.Version || slices.Contains(kind.OtherVersions, gvk.Version)) {
			return kind
		}
	}
	return nil
}

// Resource is the kind's name in the API's paths and in roles.
func (k *Kind) Resource() string { return strings.ToLower(k.Kind) + "s" }

// Operators lists the values that the operator-name label has on the kind's pods.
func (k *Kind) Operators() []string {
	return append([]string{job.OperatorName(k.Kind)}, k.OtherOperators...)
}

// Convert reads any object of this kind, however malformed: what is wrong with
// it is in the job's Errors.
// A TrainJob has its roles only from ConvertTrainJob.
func (k *Kind) Convert(object *unstructured.Unstructured) *job.Job {
	if k == TrainJob {
		j, _, _ := readTrainJob(object)
		return j
	}
	j := k.newJob(object)
	if status, ok := object.Object["status"].(map[string]any); ok {
		if runtime.DefaultUnstructuredConverter.FromUnstructured(status, &j.Status) != nil {
			j.Status = kubeflowv1.JobStatus{} // the pods will tell it again
		}
	}
	// The policy is read apart, so that a job with a broken template still expires.
	var run kubeflowv1.RunPolicy
	policy, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "runPolicy")
	readable := decode(j, field.NewPath("spec", "runPolicy"), policy, &run)
	j.ReadPolicy(run)
	if readable {
		k.convert(k, j, object.Object["spec"])
		j.ReadCheckpoints()
	}
	if policy := j.Policy.Scheduling; policy != nil && policy.MinAvailable != nil {
		j.StartWith(int(*policy.MinAvailable))
	}
	return j
}

func (k *Kind) newJob(object *unstructured.Unstructured) *job.Job {
	j := &job.Job{Container: k.Container, PortName: k.portName}
	j.SetGroupVersionKind(k.GroupVersionKind)
	if slices.Contains(k.OtherVersions, object.GroupVersionKind().Version) {
		j.APIVersion = object.GetAPIVersion()
	}
	j.ObjectMeta = metav1.ObjectMeta{
		Name: object.GetName(), Namespace: object.GetNamespace(), UID: object.GetUID(), Labels: object.GetLabels(),
		Annotations: object.GetAnnotations(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}
	return j
}

// Decode reads an object that no server has checked, and refuses the fields that its type lacks.
func Decode(object *unstructured.Unstructured, target any) error {
	if err := findHugeQuantity(field.NewPath("spec"), object.Object["spec"], false); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, target, true)
}

// decode fills target from value, or refuses the job and returns false.
func decode(j *job.Job, path *field.Path, value, target any) bool {
	if err := findHugeQuantity(path, value, false); err != nil {
		j.Refuse(err)
		return false
	}
	// JSON, unlike the unstructured converter, notices numbers that overflow.
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, target)
	}
	if err != nil {
		j.Refuse(field.Invalid(path, field.OmitValueType{}, fmt.Sprintf("cannot be read: %v", err)))
	}
	return err == nil
}

var (
	hugeNumber     = regexp.MustCompile(`^\s*[-+]?([0-9.]*[eE][-+]?0*[1-9][0-9]{2}|[0-9.]{100})`)
	quantityFields = []string{"limits", "requests", "overhead", "sizeLimit", "divisor", "minResources", "metrics"}
)

// HugeQuantity reports whether parsing text as a quantity could take for ever.
func HugeQuantity(text string) bool { return hugeNumber.MatchString(text) }

// ParseQuantity reads a positive Kubernetes quantity, also as people write one: 2GiB or 2 GB.
func ParseQuantity(text string) (resource.Quantity, bool) {
	if text = strings.ReplaceAll(text, " ", ""); HugeQuantity(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(text, "B"))
	return quantity, err == nil && quantity.Sign() > 0
}

// ParseCores reads a number of cores that a machine could have.
func ParseCores(text string) (resource.Quantity, bool) {
	cores, ok := ParseQuantity(text)
	return cores, ok && cores.CmpInt64(1<<16) <= 0
}

// ParseSize reads a size of at least 1Mi. Less is a number that lacks its unit.
func ParseSize(text string) (resource.Quantity, bool) {
	size, ok := ParseQuantity(text)
	return size, ok && size.CmpInt64(1<<20) >= 0
}

func findHugeQuantity(path *field.Path, value any, isQuantity bool) *field.Error {
	switch value := value.(type) {
	case string:
		if isQuantity && HugeQuantity(value) {
			return field.Invalid(path, field.OmitValueType{}, "is out of range for a quantity")
		}
	case []any:
		for i, item := range value {
			if err := findHugeQuantity(path.Index(i), item, isQuantity); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, item := range value {
			if err := findHugeQuantity(path.Child(key), item, isQuantity || slices.Contains(quantityFields, key)); err != nil {
				return err
			}
		}
	}
	return nil
}
