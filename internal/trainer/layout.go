// Package trainer works out which pods a TrainJob and its runtime amount to, and
// what in them cannot be carried out. It talks to no API.
package trainer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
)

const (
	// RuntimeRoot starts the path of a field that is the runtime's, not the job's.
	RuntimeRoot = "runtime"
	// VolcanoQueue is the annotation that names a job's queue to Volcano.
	VolcanoQueue = "scheduling.volcano.sh/queue-name"
	// maxPods is the most pods of one replicated job.
	maxPods = 10000
	// defaultBackoffLimit is that of a Kubernetes Job.
	defaultBackoffLimit = 6
)

var (
	runtimePath = field.NewPath(RuntimeRoot, "spec")
	policyPath  = runtimePath.Child("mlPolicy")
	setPath     = runtimePath.Child("template", "spec")
	trainerPath = field.NewPath("spec", "trainer")
)

// Layout is a runtime with a job's settings and patches applied.
type Layout struct {
	// Groups are in the runtime's order.
	Groups []*Group
	// Policy is never nil.
	Policy *trainerv1.MLPolicy
	// Set holds the rules for starting and ending the groups.
	Set *trainerv1.JobSetSpec
	// PodGroup is nil unless it names one gang scheduler. VolcanoQueue is the annotation of that name, if any.
	PodGroup     *trainerv1.PodGroupPolicy
	VolcanoQueue string
	// Tunes says that the nodes run a command that was completed for torchtune.
	Tunes bool
	// Errors keep the job from running. Warnings name fields that have no effect.
	Errors, Warnings field.ErrorList

	// origins maps fields of the groups' templates to the fields of the job that set them.
	origins map[string]*field.Path
	// slots is the job's numProcPerNode under the mpi policy, or 0.
	slots int
}

// Group is one replicated job: some identical pods.
type Group struct {
	Name string
	// Step is the value of its step label, if any.
	Step     string
	Pods     int
	Template corev1.PodTemplateSpec
	// Path is that of its Job's spec in the runtime, which holds the template.
	Path         *field.Path
	BackoffLimit int32
	After        []trainerv1.Dependency
}

// Resolve lays out the job of a name. It changes no argument.
func Resolve(name string, spec *trainerv1.TrainJobSpec, runtime *trainerv1.RuntimeSpec) *Layout {
	l := readRuntime(runtime.DeepCopy())
	if len(l.Errors) > 0 {
		return l
	}
	spec = spec.DeepCopy()
	l.applyPatches(spec)
	l.checkSources(spec)
	if initializer := spec.Initializer; initializer != nil {
		l.applySource(trainerv1.DatasetInitializerStep, field.NewPath("spec", "initializer", "dataset"), initializer.Dataset)
		l.applySource(trainerv1.ModelInitializerStep, field.NewPath("spec", "initializer", "model"), initializer.Model)
	}
	if spec.Trainer != nil {
		l.applyTrainer(spec)
	}
	for _, group := range l.Groups {
		l.mountClaims(group, name)
	}
	return l
}

// Check looks at a job whose runtime is not at hand. Its layout has one node, made of the job's trainer alone.
func Check(spec *trainerv1.TrainJobSpec) *Layout {
	group := &Group{Name: trainerv1.Node, Step: trainerv1.TrainerStep, Pods: 1, Path: setPath}
	group.Template.Spec.Containers = []corev1.Container{{Name: trainerv1.Node, Image: "unknown"}}
	l := &Layout{Groups: []*Group{group}, Policy: &trainerv1.MLPolicy{}, Set: &trainerv1.JobSetSpec{}, origins: map[string]*field.Path{}}
	l.checkJobMetadata(spec)
	l.checkSources(spec)
	if spec = spec.DeepCopy(); spec.Trainer != nil {
		if count := spec.Trainer.NumProcPerNode; count != nil {
			l.checkProcesses(trainerPath.Child("numProcPerNode"), *count, true)
		}
		spec.Trainer.NumProcPerNode = nil // whether it has an effect depends on the runtime
		if spec.Trainer.ResourcesPerNode != nil {
			spec.Trainer.ResourcesPerNode.Claims = nil // as does whether these exist
		}
		l.applyTrainer(spec)
	}
	return l
}

// Group returns the group of a name, or nil.
func (l *Layout) Group(name string) *Group {
	return l.find(func(group *Group) bool { return group.Name == name })
}

// Step returns the group that has a step label, or nil.
func (l *Layout) Step(step string) *Group {
	return l.find(func(group *Group) bool { return group.Step == step })
}

func (l *Layout) find(wanted func(*Group) bool) *Group {
	if i := slices.IndexFunc(l.Groups, wanted); i >= 0 {
		return l.Groups[i]
	}
	return nil
}

// Origin returns the field of the job that set a field of a group's template, or
// the same path if the job did not.
func (l *Layout) Origin(path string) string {
	for prefix := path; prefix != ""; prefix = prefix[:max(strings.LastIndexAny(prefix, ".["), 0)] {
		if origin := l.origins[prefix]; origin != nil {
			return origin.String()
		}
	}
	return path
}

// Main returns the container whose end is the pod's: the one named for the group's step, else the first.
func (g *Group) Main() *corev1.Container { return &g.Template.Spec.Containers[g.mainIndex()] }

func (g *Group) mainIndex() int {
	name := stepContainer(g.Step)
	return max(slices.IndexFunc(g.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == name }), 0)
}

// Container returns the container or init container of a name, or nil.
func Container(spec *corev1.PodSpec, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
			return &containers[i]
		}
	}
	return nil
}

func (g *Group) podPath() *field.Path  { return g.Path.Child("template", "spec") }
func (g *Group) mainPath() *field.Path { return g.podPath().Child("containers").Index(g.mainIndex()) }

func stepContainer(step string) string {
	if step == trainerv1.DatasetInitializerStep || step == trainerv1.ModelInitializerStep {
		return step
	}
	return trainerv1.Node
}

func (l *Layout) refuse(err *field.Error)                { l.Errors = append(l.Errors, err) }
func (l *Layout) forbid(path *field.Path, detail string) { l.refuse(field.Forbidden(path, detail)) }

func (l *Layout) warn(path *field.Path, detail string) {
	l.Warnings = append(l.Warnings, field.Forbidden(path, detail))
}

// storageURI is the form that the CRD asks for.
var storageURI = regexp.MustCompile(`^([A-Za-z][-+.A-Za-z0-9]*://.+)?$`)

func (l *Layout) checkSources(spec *trainerv1.TrainJobSpec) {
	check := func(name string, source *trainerv1.Source) {
		if source != nil && !storageURI.MatchString(ptr.Deref(source.StorageURI, "")) {
			l.refuse(field.Invalid(field.NewPath("spec", "initializer", name, "storageUri"), *source.StorageURI, "it has no scheme; write it as hf://owner/name or s3://bucket/path"))
		}
	}
	if spec.Initializer != nil {
		check("dataset", spec.Initializer.Dataset)
		check("model", spec.Initializer.Model)
	}
}

func (l *Layout) applySource(step string, path *field.Path, source *trainerv1.Source) {
	if source == nil {
		return
	}
	group := l.Step(step)
	if group == nil {
		l.forbid(path, fmt.Sprintf("needs a %s step, and the runtime has none; use a runtime with a replicated job that has the label %s: %[1]s", step, trainerv1.StepLabel))
		return
	}
	if source.StorageURI != nil {
		l.setEnv(group, path.Child("storageUri"), corev1.EnvVar{Name: "STORAGE_URI", Value: *source.StorageURI})
	}
	for i, variable := range source.Env {
		l.setEnv(group, path.Child("env").Index(i), variable)
	}
	if main := group.Main(); source.SecretRef != nil {
		l.origins[group.mainPath().Child("envFrom").Index(len(main.EnvFrom)).String()] = path.Child("secretRef")
		main.EnvFrom = append(main.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: *source.SecretRef}})
	}
}

func (l *Layout) setEnv(group *Group, origin *field.Path, variable corev1.EnvVar) {
	main := group.Main()
	i := slices.IndexFunc(main.Env, func(have corev1.EnvVar) bool { return have.Name == variable.Name })
	if i < 0 {
		i, main.Env = len(main.Env), append(main.Env, variable)
	}
	main.Env[i], l.origins[group.mainPath().Child("env").Index(i).String()] = variable, origin
}

func (l *Layout) applyTrainer(spec *trainerv1.TrainJobSpec) {
	trainer, group := spec.Trainer, l.Step(trainerv1.TrainerStep)
	if group == nil {
		l.forbid(trainerPath, fmt.Sprintf("needs a trainer step, and the runtime has none; give one of its replicated jobs the label %s: trainer", trainerv1.StepLabel))
		return
	}
	if trainer.NumNodes != nil {
		l.setNodes(trainerPath.Child("numNodes"), *trainer.NumNodes)
	}
	trainers := []*Group{group}
	if nodes := l.Nodes(); nodes != group && l.LauncherIsNode() {
		trainers = append(trainers, nodes)
	}
	for _, group := range trainers {
		for i, variable := range trainer.Env {
			l.setEnv(group, trainerPath.Child("env").Index(i), variable)
		}
		if trainer.ResourcesPerNode != nil {
			l.setResources(group, trainer.ResourcesPerNode)
		}
	}
	main := group.Main()
	runtimeCommand := main.Command
	if trainer.Image != nil {
		main.Image, l.origins[group.mainPath().Child("image").String()] = *trainer.Image, trainerPath.Child("image")
	}
	if trainer.Command != nil {
		main.Command = trainer.Command
	}
	if trainer.Args != nil {
		main.Args = trainer.Args
	}
	l.applyPolicy(trainer)
	if l.Policy.Torch != nil && slices.Equal(trainer.Command, tuneCommand) {
		l.completeTune(spec, runtimeCommand)
	}
}

// LauncherIsNode reports whether an MPI launcher trains too.
func (l *Layout) LauncherIsNode() bool {
	return l.Policy.MPI != nil && ptr.Deref(l.Policy.MPI.RunLauncherAsNode, false)
}

// Nodes returns the group whose size is the number of nodes, or nil.
func (l *Layout) Nodes() *Group {
	if l.Policy.MPI != nil {
		return l.Group(trainerv1.Node)
	}
	return l.Step(trainerv1.TrainerStep)
}

func (l *Layout) setNodes(path *field.Path, count int32) {
	switch {
	case count < 1 || count > maxPods:
		l.refuse(field.Invalid(path, count, fmt.Sprintf("must be from 1 to %d", maxPods)))
	case l.LauncherIsNode():
		// Even for one node a pod stays beside the launcher, as Kueue counts on it.
		l.Nodes().Pods = max(int(count)-1, 1)
	default:
		l.Nodes().Pods = int(count)
	}
}

func (l *Layout) setResources(group *Group, wanted *corev1.ResourceRequirements) {
	resources, path, origin := &group.Main().Resources, group.mainPath().Child("resources"), trainerPath.Child("resourcesPerNode")
	merge := func(name string, have, wanted corev1.ResourceList) corev1.ResourceList {
		if have == nil && len(wanted) > 0 {
			have, l.origins[path.Child(name).String()] = corev1.ResourceList{}, origin.Child(name)
		}
		for resource := range wanted {
			l.origins[path.Child(name).Key(string(resource)).String()] = origin.Child(name).Key(string(resource))
		}
		maps.Copy(have, wanted)
		return have
	}
	resources.Limits = merge("limits", resources.Limits, wanted.Limits)
	resources.Requests = merge("requests", resources.Requests, wanted.Requests)
	if wanted.Claims != nil {
		resources.Claims, l.origins[path.Child("claims").String()] = wanted.Claims, origin.Child("claims")
	}
}
