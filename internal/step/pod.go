// Package step turns the work of a pipeline's step into the pod or job that does it,
// and says what its cached result depends on. It talks to no API.
package step

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// WorkspacePath is where a container has its run's workspace.
	WorkspacePath = "/kfp-workspace"
	// Linux takes an argument or a variable of up to maxWord bytes, and a pod must stay well below etcd's limit.
	maxWord, maxWords = 128<<10 - 1, 512 << 10
)

// Operator is the value of the operator-name label on a run's pods.
var Operator = job.OperatorName(v1alpha1.PipelineRunKind.Kind)

// Site is what all steps of a run have in common.
type Site struct {
	Run     *v1alpha1.PipelineRun
	Network job.Network
	// Local says that this is one machine, and AsProcess that its pods run outside containers.
	Local, AsProcess bool
	ServiceAccount   string
	// Index is where missing packages come from.
	Index string
	// Workspace, if set, is mounted at WorkspacePath.
	Workspace *corev1.VolumeSource
}

// Name is that of the pod or job of a step's attempt.
func (s Site) Name(step pipeline.Step) string {
	return pipeline.ObjectName(s.Run.Name, string(s.Run.UID), step)
}

// Mark ties an object to a step. An owned one goes with the run.
func (s Site) Mark(object metav1.Object, step pipeline.Step, owned bool) {
	object.SetNamespace(s.Run.Namespace)
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{trainyard.Run: string(s.Run.UID)}))
	marks := labels.Set{trainyard.StepName: pipeline.ShortName(step.Name)}
	if owned {
		object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(s.Run, v1alpha1.PipelineRunKind)})
		for _, name := range []string{trainyard.Submission, trainyard.Observe} {
			if value := s.Run.Annotations[name]; value != "" {
				marks[name] = value
			}
		}
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), marks))
}

// Pod builds a step's pod. files is the value of handover.SpecVariable.
func (s Site) Pod(step pipeline.Step, work *pipeline.Work, files string) (*corev1.Pod, error) {
	template := s.template(work)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: s.Name(step), Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
	s.Mark(pod, step, true)
	id, main := pipeline.ID(step.Name), &pod.Spec.Containers[0]
	maps.Copy(pod.Labels, labels.Set{kubeflowv1.OperatorNameLabel: Operator, kubeflowv1.JobNameLabel: s.Run.Name})
	maps.Copy(pod.Annotations, labels.Set{trainyard.Replica: id, trainyard.Attempt: strconv.Itoa(step.Attempt), trainyard.MainContainer: main.Name})
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	main.Env = append(main.Env, corev1.EnvVar{Name: trainyard.AttemptVariable, Value: strconv.Itoa(step.Attempt)})
	if err := cmp.Or(checkCommand(work, s.AsProcess), checkLength(main)); err != nil {
		return nil, err
	}
	if work.NeedsAgent() || s.AsProcess {
		if err := s.link(step, work, files).Equip(pod, main, id, s.Network); err != nil {
			return nil, err
		}
	} else if slices.ContainsFunc(wordsOf(main), func(word string) bool { return strings.Contains(word, handover.Folder+"/") }) {
		// kfp's executor writes its report even if it has no outputs, and only root could make that folder.
		if job.Mount(&pod.Spec, main, job.MovablePrefix+"files", handover.Folder, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}) {
			main.VolumeMounts[len(main.VolumeMounts)-1].ReadOnly = false
		}
	}
	if job.AddSharedMemory(&pod.Spec); s.Local {
		job.ShareHost(&pod.Spec)
	}
	return pod, nil
}

// template adds the run's own settings to a step's.
func (s Site) template(work *pipeline.Work) *corev1.PodTemplateSpec {
	template := work.Pod.DeepCopy()
	template.Spec.ServiceAccountName = cmp.Or(template.Spec.ServiceAccountName, s.ServiceAccount)
	if main := &template.Spec.Containers[0]; s.Workspace != nil && job.Mount(&template.Spec, main, "kfp-workspace", WorkspacePath, *s.Workspace) {
		main.VolumeMounts[len(main.VolumeMounts)-1].ReadOnly = false
	}
	return template
}

func (s Site) link(step pipeline.Step, work *pipeline.Work, files string) job.Step {
	run := store.Job{Namespace: s.Run.Namespace, Name: s.Run.Name, UID: string(s.Run.UID)}
	link := job.Step{Run: run.Path(), ID: pipeline.ID(step.Name), Attempt: step.Attempt, Files: files, Index: s.Index}
	for _, input := range work.Files.Inputs {
		if usual, inBucket := handover.BucketPath(input.URI); inBucket && usual == input.Path {
			if top := "/" + strings.Split(usual, "/")[1]; !slices.Contains(link.Folders, top) {
				link.Folders = append(link.Folders, top)
			}
		}
	}
	return link
}

// wordsOf returns all that a container's command is given.
func wordsOf(container *corev1.Container) []string {
	words := slices.Concat(container.Command, container.Args)
	for _, variable := range container.Env {
		words = append(words, variable.Name+"="+variable.Value)
	}
	return words
}

func checkCommand(work *pipeline.Work, asProcess bool) error {
	switch commandless := len(work.Pod.Spec.Containers[0].Command) == 0; {
	case commandless && work.NeedsAgent():
		return pipeline.ErrNoCommand
	case commandless && asProcess:
		return errors.New("it leaves its command to its image, which a process does not have; write that out as its command")
	}
	return nil
}

func checkLength(container *corev1.Container) error {
	total := 0
	for _, word := range wordsOf(container) {
		if total += len(word); len(word) > maxWord || total > maxWords {
			return fmt.Errorf("its arguments take more than %d KiB, or one of them more than %d; pass large values as files or artifacts", maxWords>>10, (maxWord+1)>>10)
		} else if strings.ContainsRune(word, 0) {
			return fmt.Errorf("the argument %s has a zero byte, which no command can take; pass it as a file or an artifact", pipeline.Excerpt(word))
		}
	}
	return nil
}

// KindOf says what kind of step some work makes.
func KindOf(work *pipeline.Work) pipeline.Kind {
	switch {
	case IsTraining(work), work.Resource != nil && framework.IsJob(work.Resource.Object) && slices.Contains([]string{"create", "apply"}, work.Resource.Action):
		return pipeline.JobStep
	case work.Resource != nil:
		return pipeline.ResourceStep
	case work.Pod == nil:
		return pipeline.ImporterStep
	}
	return pipeline.PodStep
}
