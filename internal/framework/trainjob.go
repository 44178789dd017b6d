package framework

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/trainer"
)

// TrainJob is Kubeflow Trainer's job. Its roles are the replicated jobs of its runtime.
var TrainJob = &Kind{GroupVersionKind: trainerv1.GroupVersion.WithKind(trainerv1.TrainJobKind), Framework: "trainjob", Container: trainerv1.Node}

// RuntimeKinds are the kinds that a TrainJob may refer to.
var RuntimeKinds = []schema.GroupVersionKind{
	trainerv1.GroupVersion.WithKind(trainerv1.TrainingRuntimeKind), trainerv1.GroupVersion.WithKind(trainerv1.ClusterTrainingRuntimeKind),
}

// RuntimeOf returns an object with only the kind, name and namespace of a
// TrainJob's runtime, or nil if the job names nothing that could be one.
func RuntimeOf(trainJob *unstructured.Unstructured) *unstructured.Unstructured {
	ref, _, _ := unstructured.NestedStringMap(trainJob.Object, "spec", "runtimeRef")
	kind := schema.GroupVersionKind{
		Group: cmp.Or(ref["apiGroup"], TrainJob.Group), Version: TrainJob.Version, Kind: cmp.Or(ref["kind"], trainerv1.ClusterTrainingRuntimeKind),
	}
	if !slices.Contains(RuntimeKinds, kind) || len(validation.IsDNS1123Subdomain(ref["name"])) > 0 {
		return nil
	}
	runtime := &unstructured.Unstructured{}
	runtime.SetGroupVersionKind(kind)
	runtime.SetName(ref["name"])
	if kind.Kind == trainerv1.TrainingRuntimeKind {
		runtime.SetNamespace(trainJob.GetNamespace())
	}
	return runtime
}

// ConvertTrainJob reads any TrainJob with any runtime, however malformed. Without
// a runtime the job has no roles, and the layout is nil.
func ConvertTrainJob(object, runtime *unstructured.Unstructured) (*job.Job, *trainer.Layout) {
	j, spec, ok := readTrainJob(object)
	if !ok || runtime == nil {
		return j, nil
	}
	var runtimeSpec trainerv1.RuntimeSpec
	if !decode(j, field.NewPath(trainer.RuntimeRoot, "spec"), runtime.Object["spec"], &runtimeSpec) {
		return j, nil
	}
	j, layout := layOut(j, trainer.Resolve(j.Name, spec, &runtimeSpec))
	j.ReadCheckpoints()
	return j, layout
}

// SketchTrainJob is ConvertTrainJob for a job whose runtime is not at hand: it
// gets one node, which holds only what the job itself says.
func SketchTrainJob(object *unstructured.Unstructured) (*job.Job, *trainer.Layout) {
	j, spec, ok := readTrainJob(object)
	if !ok {
		return j, nil
	}
	return layOut(j, trainer.Check(spec))
}

func readTrainJob(object *unstructured.Unstructured) (*job.Job, *trainerv1.TrainJobSpec, bool) {
	j, spec, path := TrainJob.newJob(object), &trainerv1.TrainJobSpec{}, field.NewPath("spec")
	j.Status = neutralStatus(j, storedStatus(object))
	readable := decode(j, path, object.Object["spec"], spec)
	// These are read apart, so that a job with a broken patch can still be stopped.
	suspend, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend")
	manager, _, _ := unstructured.NestedString(object.Object, "spec", "managedBy")
	run := kubeflowv1.RunPolicy{Suspend: &suspend}
	if deadline := spec.ActiveDeadlineSeconds; deadline != nil && *deadline < 1 {
		j.Refuse(field.Invalid(path.Child("activeDeadlineSeconds"), *deadline, "must be at least 1; leave it out for no limit"))
	} else {
		run.ActiveDeadlineSeconds = deadline
	}
	j.ReadPolicy(run)
	for _, name := range []string{trainyard.WaitForAll, trainyard.WaitForEvaluator, trainyard.WaitForRunning} {
		if j.Annotations[name] != "" {
			j.Warn(field.NewPath("metadata", "annotations").Key(name), "has no effect: a TrainJob succeeds by its runtime's successPolicy")
		}
	}
	j.Policy.Foreign = manager == trainerv1.ManagedByMultiKueue
	job.OneOf(j, path.Child("managedBy"), manager, trainerv1.ManagedByTrainer, trainerv1.ManagedByMultiKueue)
	if readable {
		checkRuntimeRef(j, spec.RuntimeRef)
	}
	return j, spec, readable
}

func checkRuntimeRef(j *job.Job, ref trainerv1.RuntimeRef) {
	path := field.NewPath("spec", "runtimeRef")
	if ref.Name == "" {
		j.Refuse(field.Required(path.Child("name"), "name a runtime, such as torch-distributed"))
	} else if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		j.Refuse(field.Invalid(path.Child("name"), ref.Name, "no runtime can have that name; use lower-case letters, digits, dots and hyphens"))
	}
	job.OneOf(j, path.Child("apiGroup"), ptr.Deref(ref.APIGroup, ""), TrainJob.Group)
	job.OneOf(j, path.Child("kind"), ptr.Deref(ref.Kind, ""), trainerv1.ClusterTrainingRuntimeKind, trainerv1.TrainingRuntimeKind)
}

func layOut(j *job.Job, layout *trainer.Layout) (*job.Job, *trainer.Layout) {
	j.Refuse(layout.Errors...)
	j.Warnings = append(j.Warnings, layout.Warnings...)
	if len(j.Errors) > 0 {
		return j, layout
	}
	j.OneService = true
	j.PodNames = func(replica job.Replica) string {
		return fmt.Sprintf("%s-%s-0-%d", j.Name, replica.Type, replica.Index)
	}
	j.Env = func(job.Replica, job.Locator) (job.Env, error) { return job.Env{}, nil }
	j.Adjust = append(j.Adjust, func(self job.Replica, pod *corev1.Pod, network job.Network) error {
		markAsJobSets(j, self, pod)
		if !network.UsesServices() {
			keepFunctionApart(job.ContainerNamed(&pod.Spec, j.MainContainer(j.Role(self.Type))))
		}
		return nil
	})
	addRoles(j, layout)
	if TrainJob.checkNames(j); len(j.Errors) > 0 {
		return j, layout
	}
	addPolicy(j, layout)
	addGoals(j, layout)
	addClaims(j, layout)
	addPodGroup(j, layout)
	if ttl := layout.Set.TTLSecondsAfterFinished; ttl != nil {
		j.Policy.CleanAfter = new(time.Duration(*ttl) * time.Second)
	}
	return j, layout
}

func typeOf(group *trainer.Group) kubeflowv1.ReplicaType { return kubeflowv1.ReplicaType(group.Name) }

// addRoles gives each group the retries that a Job within a JobSet would have.
func addRoles(j *job.Job, layout *trainer.Layout) {
	retries, together := layout.Retries()
	j.Policy.BackoffLimit, j.Policy.RestartGroup = &retries, j.Policy.RestartGroup || together
	if j.Annotations[trainyard.RetryExitCodes] == "" {
		j.Policy.RetryCodes = job.ExitCodes{{math.MinInt32, math.MaxInt32}}
	}
	for _, group := range layout.Groups {
		role := job.Role{Type: typeOf(group), Replicas: group.Pods, Template: group.Template, Container: group.Main().Name, Restart: kubeflowv1.RestartOnFailure}
		switch {
		case !together && group.BackoffLimit == 0:
			role.Restart = kubeflowv1.RestartNever
		case together, group.Template.Spec.RestartPolicy == corev1.RestartPolicyNever:
			role.Restart = kubeflowv1.RestartExitCode
		}
		role.NewPods = j.Policy.RestartGroup && role.Restart == kubeflowv1.RestartOnFailure
		for _, dependency := range group.After {
			role.After = append(role.After, job.Dependency{Type: kubeflowv1.ReplicaType(dependency.Name), Complete: dependency.Status == "Complete"})
		}
		for i, container := range group.Template.Spec.Containers {
			if container.Image == "" {
				j.Refuse(field.Required(group.Path.Child("template", "spec", "containers").Index(i).Child("image"), "name the image in the runtime, or as the job's trainer.image"))
			}
		}
		j.Roles = append(j.Roles, role)
	}
	j.Lead = job.Replica{Type: typeOf(cmp.Or(layout.Step(trainerv1.TrainerStep), layout.Groups[len(layout.Groups)-1]))}
	if j.Annotations[trainyard.RetryExitCodes] != "" && !slices.ContainsFunc(j.Roles, func(role job.Role) bool { return role.Restart == kubeflowv1.RestartExitCode }) {
		j.Warn(field.NewPath("metadata", "annotations").Key(trainyard.RetryExitCodes), "has no effect: no pod has restartPolicy Never and retries to use")
	}
}

func addGoals(j *job.Job, layout *trainer.Layout) {
	policy := cmp.Or(layout.Set.SuccessPolicy, &trainerv1.SuccessPolicy{})
	j.AnyGoal = policy.Operator == "Any"
	for _, role := range j.Roles {
		// MPI's nodes only wait for their launcher, so with them the job could never succeed.
		if targets := policy.TargetReplicatedJobs; slices.Contains(targets, string(role.Type)) || len(targets) == 0 && !role.Serves {
			j.Goals = append(j.Goals, job.Goal{Type: role.Type, Quorum: job.All})
		}
	}
}

func addPodGroup(j *job.Job, layout *trainer.Layout) {
	j.Policy.PodGroup = layout.PodGroup
	j.Policy.Scheduling = &kubeflowv1.SchedulingPolicy{Queue: cmp.Or(j.Annotations[trainer.VolcanoQueue], layout.VolcanoQueue)}
	if layout.PodGroup != nil && layout.PodGroup.Coscheduling != nil {
		j.Policy.Scheduling.ScheduleTimeoutSeconds = layout.PodGroup.Coscheduling.ScheduleTimeoutSeconds
	}
}

func addClaims(j *job.Job, layout *trainer.Layout) {
	for _, template := range layout.Claims() {
		j.Attachments = append(j.Attachments, func(job.Network, []job.Replica) ([]job.Attachment, error) {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: j.ChildMeta(template.NameFor(j.Name)), Spec: *template.Spec.DeepCopy()}
			claim.Labels = labels.Merge(labels.Merge(template.Labels, claim.Labels), labels.Set{trainerv1.JobSetNameLabel: j.Name})
			claim.Annotations = maps.Clone(template.Annotations)
			if template.Retained {
				claim.OwnerReferences = nil
			}
			return []job.Attachment{{Object: claim, Once: true, Kept: template.Retained}}, nil
		})
	}
}

// markAsJobSets gives a pod what clients and programs look for in one that a JobSet made.
func markAsJobSets(j *job.Job, self job.Replica, pod *corev1.Pod) {
	index := strconv.Itoa(self.Index)
	for key, value := range map[string]string{
		trainerv1.JobSetNameLabel: j.Name, trainerv1.ReplicatedJobLabel: string(self.Type), trainerv1.JobIndexLabel: "0",
		batchv1.JobCompletionIndexAnnotation: index,
	} {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			// First, so that the container's own variables can refer to it or replace it.
			containers[i].Env = slices.Insert(containers[i].Env, 0, corev1.EnvVar{Name: "JOB_COMPLETION_INDEX", Value: index})
		}
	}
}
