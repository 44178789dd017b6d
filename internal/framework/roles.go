package framework

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// maxReplicas is the most pods of one replica type. The CRDs repeat it.
const maxReplicas = 10000

// ReplicaType returns the kind's spelling of a replica type, if it has that type.
func (k *Kind) ReplicaType(key string) (kubeflowv1.ReplicaType, bool) {
	for _, replicaType := range k.ReplicaTypes {
		if strings.EqualFold(key, string(replicaType)) {
			return replicaType, true
		}
	}
	return "", false
}

// RolePath is the field that holds a replica type's spec.
func (k *Kind) RolePath(replicaType kubeflowv1.ReplicaType) *field.Path {
	return k.rolesPath().Child(string(replicaType))
}

func (k *Kind) rolesPath() *field.Path { return field.NewPath("spec", k.ReplicaField) }

// readRoles gives the job its roles, with the defaults and checks that all kinds share.
func (k *Kind) readRoles(j *job.Job, specs map[kubeflowv1.ReplicaType]*kubeflowv1.ReplicaSpec) {
	byType := map[kubeflowv1.ReplicaType]*kubeflowv1.ReplicaSpec{}
	for _, key := range slices.Sorted(maps.Keys(specs)) {
		replicaType, known := k.ReplicaType(string(key))
		switch {
		case !known:
			j.Refuse(field.NotSupported(k.RolePath(key), string(key), k.ReplicaTypes))
		case byType[replicaType] != nil:
			j.Refuse(field.Forbidden(k.RolePath(key), fmt.Sprintf("is a second %s, as case does not matter; keep one", replicaType)))
		case specs[key] == nil:
			j.Refuse(field.Required(k.RolePath(key), "give it a template, indented below it"))
		default:
			byType[replicaType] = specs[key]
		}
	}
	for _, replicaType := range k.ReplicaTypes {
		if spec := byType[replicaType]; spec != nil {
			j.Roles = append(j.Roles, k.readRole(j, replicaType, spec))
		}
	}
	if len(specs) == 0 {
		j.Refuse(field.Required(k.rolesPath(), "add a Worker with a template"))
	}
	k.checkNames(j)
}

func (k *Kind) readRole(j *job.Job, replicaType kubeflowv1.ReplicaType, spec *kubeflowv1.ReplicaSpec) job.Role {
	path := k.RolePath(replicaType)
	role := job.Role{
		Type: replicaType, Replicas: int(ptr.Deref(spec.Replicas, 1)), Template: spec.Template,
		Restart: cmp.Or(spec.RestartPolicy, k.restart), Port: k.port,
	}
	if role.Replicas < 0 || role.Replicas > maxReplicas {
		j.Refuse(field.Invalid(path.Child("replicas"), role.Replicas, fmt.Sprintf("must be from 0 to %d", maxReplicas)))
		role.Replicas = 1
	}
	job.OneOf(j, path.Child("restartPolicy"), role.Restart,
		kubeflowv1.RestartAlways, kubeflowv1.RestartOnFailure, kubeflowv1.RestartNever, kubeflowv1.RestartExitCode)

	pod, podPath := &role.Template.Spec, path.Child("template", "spec")
	if pod.RestartPolicy != "" && pod.RestartPolicy != role.PodRestartPolicy() {
		j.Warn(podPath.Child("restartPolicy"), fmt.Sprintf("has no effect: the replica's policy, %s, replaces it; set restartPolicy beside replicas", role.Restart))
	}
	role.NewPods = j.Policy.RestartGroup && role.Restart == kubeflowv1.RestartOnFailure
	for i, container := range pod.Containers {
		if container.Image == "" {
			j.Refuse(field.Required(podPath.Child("containers").Index(i).Child("image"), "name the image to run"))
		}
	}
	main := slices.IndexFunc(pod.Containers, func(container corev1.Container) bool { return container.Name == k.Container })
	switch {
	case len(pod.Containers) == 0:
		j.Refuse(field.Required(podPath.Child("containers"), fmt.Sprintf("add a container named %q", cmp.Or(k.Container, k.Framework))))
	case k.Container == "":
		role.Container = pod.Containers[0].Name
	case main < 0:
		j.Refuse(field.Invalid(podPath.Child("containers").Index(0).Child("name"), pod.Containers[0].Name,
			fmt.Sprintf("the container that trains in a %s must be named %q", k.Kind, k.Container)))
	default:
		for _, port := range pod.Containers[main].Ports {
			if port.Name == k.portName {
				role.Port = port.ContainerPort
			}
		}
	}
	return role
}

// checkNames makes sure that every pod can have its DNS name.
func (k *Kind) checkNames(j *job.Job) {
	path := field.NewPath("metadata", "name")
	if len(validation.IsDNS1035Label(j.Name)) > 0 {
		j.Refuse(field.Invalid(path, j.Name, "must start with a letter, end with a letter or digit, and hold at most 63 lower-case letters, digits and hyphens"))
		return
	}
	longest := ""
	for _, role := range j.Roles {
		if name := j.PodName(job.Replica{Type: role.Type, Index: role.Replicas - 1}); role.Replicas > 0 && len(name) > len(longest) {
			longest = name
		}
		if pod := role.Template.Spec; !j.OneService && !j.HasPodServices() && (pod.Hostname != "" || pod.Subdomain != "") {
			j.Refuse(field.Forbidden(k.RolePath(role.Type).Child("template", "spec"), fmt.Sprintf(
				"remove hostname and subdomain: in a job of over %d replicas they give the pods their DNS names", job.MaxPerPodServices)))
		}
	}
	if excess := len(longest) - validation.DNS1035LabelMaxLength; excess > 0 {
		j.Refuse(field.Invalid(path, j.Name, fmt.Sprintf("shorten it by %d characters: pod %s needs a DNS name of at most 63", excess, longest)))
	}
}

// checkGoals warns of settings that do not bear on success as they seem to.
func (k *Kind) checkGoals(j *job.Job) {
	for _, goal := range j.Goals {
		if role := j.Role(goal.Type); role != nil && role.Restart == kubeflowv1.RestartAlways {
			j.Warn(k.RolePath(goal.Type).Child("restartPolicy"), "restarts it after success too, so the job can never succeed; use OnFailure")
		}
	}
	annotations := field.NewPath("metadata", "annotations")
	if j.Policy.WaitForEvaluator && j.Role(kubeflowv1.ReplicaEvaluator) == nil {
		j.Warn(annotations.Key(trainyard.WaitForEvaluator), "has no effect: the job has no Evaluator")
	}
	if j.Policy.WaitForRunning && !slices.Contains(j.Goals, job.Goal{Type: j.Lead.Type, Quorum: job.Settled}) {
		j.Warn(annotations.Key(trainyard.WaitForRunning), "has no effect: it is for an elastic PyTorchJob without a Master or wait-for-all")
	} else if j.Policy.WaitForRunning && j.Role(j.Lead.Type) != nil && j.Role(j.Lead.Type).Restart == kubeflowv1.RestartOnFailure {
		j.Warn(annotations.Key(trainyard.WaitForRunning), "does not replace the others when worker 0 restarts within its pod; use restartPolicy ExitCode")
	}
	if j.Annotations[trainyard.RetryExitCodes] != "" &&
		!slices.ContainsFunc(j.Roles, func(role job.Role) bool { return role.Restart == kubeflowv1.RestartExitCode }) {
		j.Warn(annotations.Key(trainyard.RetryExitCodes), "has no effect: no replica has restartPolicy ExitCode")
	}
}

// lead makes the first of the given roles that has replicas lead the job, which succeeds
// once all of them have. It refuses a job that has none.
func (k *Kind) lead(j *job.Job, candidates ...kubeflowv1.ReplicaType) bool {
	i := slices.IndexFunc(candidates, func(replicaType kubeflowv1.ReplicaType) bool { return j.Role(replicaType) != nil })
	if i < 0 {
		if len(j.Errors) == 0 {
			j.Refuse(field.Required(k.rolesPath(), fmt.Sprintf("add a %s with at least one replica: without it the job could never succeed", candidates[len(candidates)-1])))
		}
		return false
	}
	j.Lead, j.Goals = job.Replica{Type: candidates[i]}, []job.Goal{{Type: candidates[i], Quorum: job.All}}
	for i := range j.Roles {
		j.Roles[i].NeedsLead = true
	}
	return true
}

// atMostOne refuses several replicas of a type.
func (k *Kind) atMostOne(j *job.Job, replicaType kubeflowv1.ReplicaType) {
	if role := j.Role(replicaType); role != nil && role.Replicas > 1 {
		j.Refuse(field.Invalid(k.RolePath(replicaType).Child("replicas"), role.Replicas, "must be 1; put further replicas under Worker"))
	}
}

// awaitWorkers adds the goal that the wait-for-all annotation asks for.
func awaitWorkers(j *job.Job) {
	all := job.Goal{Type: kubeflowv1.ReplicaWorker, Quorum: job.All}
	if j.Policy.WaitForAll && j.Role(all.Type) != nil {
		j.Goals = append(slices.DeleteFunc(j.Goals, func(goal job.Goal) bool { return goal.Type == all.Type }), all)
	}
}
