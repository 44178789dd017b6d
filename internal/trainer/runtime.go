package trainer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/spelling"
)

const (
	// maxGroups is as many as a job's status can hold.
	maxGroups   = 100
	unsupported = "is not supported"
)

// readRuntime lays a runtime out as it stands. The layout shares its memory.
func readRuntime(spec *trainerv1.RuntimeSpec) *Layout {
	l := &Layout{Policy: cmp.Or(spec.MLPolicy, &trainerv1.MLPolicy{}), Set: &spec.Template.Spec, origins: map[string]*field.Path{}}
	switch policy := spec.PodGroupPolicy; {
	case policy == nil || policy.Volcano == nil && policy.Coscheduling == nil:
	case policy.Volcano != nil && policy.Coscheduling != nil:
		l.forbid(runtimePath.Child("podGroupPolicy"), "names two gang schedulers; keep volcano or coscheduling")
	default:
		l.PodGroup = policy
	}
	l.checkMetadata(runtimePath.Child("template", "metadata"), &spec.Template.ObjectMeta)
	path := setPath.Child("replicatedJobs")
	switch count := len(l.Set.ReplicatedJobs); {
	case count == 0:
		l.refuse(field.Required(path, "add one named node, with a template"))
	case count > maxGroups:
		l.refuse(field.TooMany(path, count, maxGroups))
		return l
	}
	for i := range l.Set.ReplicatedJobs {
		l.Groups = append(l.Groups, l.readGroup(path.Index(i), &l.Set.ReplicatedJobs[i]))
	}
	l.checkSet()
	l.checkClaims()
	l.checkPolicy()
	if len(l.Errors) == 0 && spec.MLPolicy != nil {
		l.readNodes()
	}
	return l
}

// readNodes sizes the nodes as the runtime's policy says.
func (l *Layout) readNodes() {
	nodes := l.Nodes()
	if nodes == nil {
		return
	}
	// An MPI runtime may size its nodes by their own parallelism.
	if nodes.Step == trainerv1.TrainerStep || nodes.Pods == 1 {
		if was := nodes.Pods; was != 1 && was != int(ptr.Deref(l.Policy.NumNodes, 1)) {
			l.warn(nodes.Path.Child("parallelism"), "has no effect: numNodes gives the number of pods; set that in mlPolicy")
		}
		l.setNodes(policyPath.Child("numNodes"), ptr.Deref(l.Policy.NumNodes, 1))
	}
}

func (l *Layout) readGroup(path *field.Path, replicated *trainerv1.ReplicatedJob) *Group {
	spec := &replicated.Template.Spec
	group := &Group{
		Name: replicated.Name, Step: replicated.Template.Labels[trainerv1.StepLabel], Path: path.Child("template", "spec"),
		Pods: int(ptr.Deref(spec.Parallelism, 1)), Template: spec.Template, BackoffLimit: ptr.Deref(spec.BackoffLimit, defaultBackoffLimit),
		After: replicated.DependsOn,
	}
	if len(validation.IsDNS1123Label(group.Name)) > 0 {
		l.refuse(field.Invalid(path.Child("name"), group.Name, "must be part of a DNS name; use lower-case letters, digits and hyphens"))
	} else if l.Group(group.Name) != nil {
		l.refuse(field.Duplicate(path.Child("name"), group.Name))
	}
	if ptr.Deref(replicated.Replicas, 1) != 1 {
		l.forbid(path.Child("replicas"), unsupported+" unless it is 1; for more pods, set numNodes or the template's parallelism")
	}
	if replicated.GroupName != "" && replicated.GroupName != "default" {
		l.warn(path.Child("groupName"), "has no effect: pods get no labels for groups")
	}
	l.checkMetadata(path.Child("template", "metadata"), &replicated.Template.ObjectMeta)
	l.checkStep(path.Child("template", "metadata", "labels").Key(trainerv1.StepLabel), group)
	l.checkJob(group, spec)
	for i, dependency := range group.After {
		l.checkReference(path.Child("dependsOn").Index(i).Child("name"), dependency.Name, "an earlier replicated job")
		l.oneOf(path.Child("dependsOn").Index(i).Child("status"), dependency.Status, "Ready", "Complete")
	}
	if startup := l.Set.StartupPolicy; startup != nil && startup.StartupPolicyOrder == "InOrder" && len(l.Groups) > 0 {
		if len(group.After) > 0 {
			l.forbid(path.Child("dependsOn"), "cannot stand beside a startupPolicy of InOrder; keep one of the two")
		}
		group.After = []trainerv1.Dependency{{Name: l.Groups[len(l.Groups)-1].Name, Status: "Ready"}}
	}
	return group
}

func (l *Layout) checkStep(path *field.Path, group *Group) {
	containers := group.podPath().Child("containers")
	switch name := stepContainer(group.Step); {
	case len(group.Template.Spec.Containers) == 0:
		l.refuse(field.Required(containers, fmt.Sprintf("add a container named %q", name)))
	case group.Step == "":
	case !l.oneOf(path, group.Step, trainerv1.TrainerStep, trainerv1.DatasetInitializerStep, trainerv1.ModelInitializerStep):
	case l.Step(group.Step) != nil:
		l.forbid(path, fmt.Sprintf("makes a second %s step, after %s; keep the label on one", group.Step, l.Step(group.Step).Name))
	case group.Main().Name != name:
		l.refuse(field.Invalid(containers.Index(0).Child("name"), group.Main().Name, fmt.Sprintf("the main container of a %s step must be named %q", group.Step, name)))
	}
}

// checkJob refuses every field of a Job that is not known to be carried out, so
// that one which Kubernetes adds is refused too.
func (l *Layout) checkJob(group *Group, spec *batchv1.JobSpec) {
	path := group.Path
	if group.Pods < 1 || group.Pods > maxPods {
		l.refuse(field.Invalid(path.Child("parallelism"), group.Pods, fmt.Sprintf("must be from 1 to %d", maxPods)))
	}
	if spec.Completions != nil && int(*spec.Completions) != group.Pods {
		l.warn(path.Child("completions"), "has no effect: each pod runs once, and all at the same time")
	}
	if group.BackoffLimit < 0 {
		l.refuse(field.Invalid(path.Child("backoffLimit"), group.BackoffLimit, "must not be negative"))
	}
	l.oneOf(group.podPath().Child("restartPolicy"), string(cmp.Or(spec.Template.Spec.RestartPolicy, corev1.RestartPolicyOnFailure)), "OnFailure", "Never")
	if pod := spec.Template.Spec; pod.Hostname != "" || pod.Subdomain != "" {
		l.forbid(group.podPath(), "sets hostname or subdomain, which give the pods their DNS names; remove them")
	}
	rest := *spec
	rest.Template = corev1.PodTemplateSpec{}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&rest) // it holds nothing that can fail
	asWeDo := map[string]any{"completionMode": "Indexed", "podReplacementPolicy": "Failed", "suspend": false, "manualSelector": false}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch only, has := asWeDo[name]; {
		case slices.Contains([]string{"template", "parallelism", "completions", "backoffLimit"}, name), has && fields[name] == only:
		case has:
			l.forbid(path.Child(name), fmt.Sprintf("%s unless it is %v", unsupported, only))
		case name == "activeDeadlineSeconds":
			l.forbid(path.Child(name), unsupported+" for one replicated job; set it in the TrainJob's spec")
		default:
			l.forbid(path.Child(name), unsupported+": the pods are made directly, not through a Job")
		}
	}
}

func (l *Layout) checkSet() {
	set := l.Set
	only := func(applies bool, path *field.Path, detail string) {
		if applies {
			l.forbid(path, unsupported+detail)
		}
	}
	only(set.Coordinator != nil, setPath.Child("coordinator"), "; use the address that the runtime's mlPolicy supplies")
	only(set.ManagedBy != nil && *set.ManagedBy != "jobset.sigs.k8s.io/jobset-controller", setPath.Child("managedBy"), ": no JobSet is made; set managedBy in the TrainJob")
	only(ptr.Deref(set.Suspend, false), setPath.Child("suspend"), " in a runtime; set suspend in the TrainJob")
	if network, path := set.Network, setPath.Child("network"); network != nil {
		only(!ptr.Deref(network.EnableDNSHostnames, true), path.Child("enableDNSHostnames"), " unless it is true")
		only(!ptr.Deref(network.PublishNotReadyAddresses, true), path.Child("publishNotReadyAddresses"), " unless it is true")
		only(network.Subdomain != "", path.Child("subdomain"), ": the subdomain is the job's name")
	}
	if ttl := ptr.Deref(set.TTLSecondsAfterFinished, 0); ttl < 0 {
		l.refuse(field.Invalid(setPath.Child("ttlSecondsAfterFinished"), ttl, "must not be negative"))
	}
	if startup := set.StartupPolicy; startup != nil {
		l.oneOf(setPath.Child("startupPolicy", "startupPolicyOrder"), startup.StartupPolicyOrder, "AnyOrder", "InOrder")
	}
	if success, path := set.SuccessPolicy, setPath.Child("successPolicy"); success != nil {
		l.oneOf(path.Child("operator"), success.Operator, "All", "Any")
		for i, name := range success.TargetReplicatedJobs {
			l.checkReference(path.Child("targetReplicatedJobs").Index(i), name, "a replicated job")
		}
	}
	if failure, path := set.FailurePolicy, setPath.Child("failurePolicy"); failure != nil {
		only(len(failure.Rules) > 0, path.Child("rules"), ": every failure counts against maxRestarts")
		l.oneOf(path.Child("restartStrategy"), cmp.Or(failure.RestartStrategy, "Recreate"), "Recreate", "BlockingRecreate")
		if failure.MaxRestarts < 0 {
			l.refuse(field.Invalid(path.Child("maxRestarts"), failure.MaxRestarts, "must not be negative"))
		}
	}
	retries, together := l.Retries()
	for i, group := range l.Groups {
		switch limit := set.ReplicatedJobs[i].Template.Spec.BackoffLimit; {
		case limit == nil || *limit == 0:
		case together:
			l.warn(group.Path.Child("backoffLimit"), "has no effect: with maxRestarts, the first failure restarts all pods")
		case *limit != retries:
			l.warn(group.Path.Child("backoffLimit"), fmt.Sprintf("has no effect: the replicated jobs share one limit, the largest, which is %d; give them all the same", retries))
		}
	}
}

// Retries returns how often the job tries again in all, and whether all its pods do so together.
func (l *Layout) Retries() (limit int32, together bool) {
	if failure := l.Set.FailurePolicy; failure != nil && failure.MaxRestarts > 0 {
		return failure.MaxRestarts, true
	}
	for _, group := range l.Groups {
		limit = max(limit, group.BackoffLimit)
	}
	return limit, false
}

// checkMetadata looks at what is meant for a JobSet or its Jobs, none of which is made.
func (l *Layout) checkMetadata(path *field.Path, meta *metav1.ObjectMeta) {
	if meta != nil {
		l.checkLabels(path, meta.Labels, meta.Annotations)
		if len(meta.Finalizers) > 0 {
			l.warn(path.Child("finalizers"), "has no effect: no JobSet or Job is made")
		}
	}
}

func (l *Layout) checkLabels(path *field.Path, labels, annotations map[string]string) {
	for i, set := range []map[string]string{labels, annotations} {
		for _, key := range slices.Sorted(maps.Keys(set)) {
			switch at := path.Child([]string{"labels", "annotations"}[i]).Key(key); {
			case key == trainerv1.StepLabel:
			case key == VolcanoQueue && i == 1:
				l.VolcanoQueue = set[key]
			case strings.Contains(key, "jobset.sigs.k8s.io/"), strings.HasPrefix(key, "scheduling.volcano.sh/"):
				l.forbid(at, unsupported+": the controller that it speaks to takes no part")
			default:
				l.warn(at, "has no effect: no JobSet or Job is made to carry it; put it in the metadata of the TrainJob or of a pod's template")
			}
		}
	}
}

// checkReference refuses a name that is not that of a group read so far.
func (l *Layout) checkReference(path *field.Path, name, wanted string) bool {
	var names []string
	for _, group := range l.Groups {
		names = append(names, group.Name)
	}
	if !slices.Contains(names, name) {
		l.refuse(field.Invalid(path, name, "must name "+wanted+" of the runtime"+cmp.Or(spelling.Hint(name, names), "; use one of: "+strings.Join(names, ", "))))
	}
	return slices.Contains(names, name)
}

func (l *Layout) oneOf(path *field.Path, value string, allowed ...string) bool {
	if !slices.Contains(allowed, value) {
		l.refuse(field.NotSupported(path, value, allowed))
	}
	return slices.Contains(allowed, value)
}
