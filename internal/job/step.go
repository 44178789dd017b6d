package job

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/handover"
)

// SavingGrace is how long a replica that only serves has for a step's outputs, once its job has ended.
const SavingGrace = 10 * time.Minute

// Step is what makes a pod part of a pipeline's step. A job that is one has it as an annotation.
type Step struct {
	// Run is NAMESPACE/NAME/UID, and ID the step's name in the file store.
	Run     string `json:"run"`
	ID      string `json:"id"`
	Attempt int    `json:"attempt"`
	// Files is the value of handover.SpecVariable.
	Files string `json:"files"`
	// Index is where missing packages come from, unless the pod says.
	Index string `json:"index,omitempty"`
	// Folders are made writable, for the files of buckets.
	Folders []string `json:"folders,omitempty"`
	// Pod, for a job, is what the pipeline adds to each of its pods. Its one container stands for the main one.
	Pod *corev1.PodTemplateSpec `json:"pod,omitempty"`
}

// StepTicket is the UID under which a step's pod is in the queue.
func StepTicket(run types.UID, pod string) types.UID {
	sum := sha256.Sum256([]byte(string(run) + pod))
	return types.UID(fmt.Sprintf("%x", sum[:16]))
}

// Equip has the agent start a container's command, bring its inputs and keep its outputs as those of a holder.
func (s Step) Equip(pod *corev1.Pod, main *corev1.Container, holder string, network Network) error {
	if len(main.Command) == 0 {
		return fmt.Errorf("container %s needs a command, because the agent starts it and cannot read the image's ENTRYPOINT; write that out as command", main.Name)
	}
	if err := network.Agent(&pod.Spec, main); err != nil {
		return err
	}
	for i, folder := range append([]string{handover.Folder}, s.Folders...) {
		mountScratch(&pod.Spec, main, MovablePrefix+"files-"+strconv.Itoa(i), folder)
	}
	flags := append(network.StepAccess(&pod.Spec, main, s.Run), "--dir="+handover.Folder, "--run="+s.Run, "--holder="+holder, "--attempt="+strconv.Itoa(s.Attempt))
	if s.Index != "" {
		flags = append(flags, "--index="+Literal(s.Index))
	}
	if Serves(pod) { // it saves when it is stopped
		flags = append(flags, "--serves")
		pod.Spec.TerminationGracePeriodSeconds = cmp.Or(pod.Spec.TerminationGracePeriodSeconds, new(int64(SavingGrace/time.Second)))
	}
	setVariable(main, handover.SpecVariable, Literal(s.Files))
	main.Command = slices.Concat([]string{AgentPath, cmdline.LocalCommand, handover.Verb}, flags, []string{"--"}, main.Command)
	_, run, _ := strings.Cut(s.Run, "/")
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, trainyard.StepOf, run+"/"+holder)
	return nil
}

// Literal keeps Kubernetes from expanding $(NAME) in a text, and from halving $$.
func Literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// StepAccess implements Network.
func (l Loopback) StepAccess(_ *corev1.PodSpec, container *corev1.Container, run string) []string {
	if l.RunToken != nil {
		setVariable(container, handover.TokenVariable, l.RunToken(run))
	}
	return []string{"--server=" + l.Server, "--environments=" + Literal(l.Environments)}
}

// StepAccess implements Network.
func (c ClusterDNS) StepAccess(spec *corev1.PodSpec, container *corev1.Container, _ string) []string {
	mountToken(spec, container)
	return []string{"--server=" + c.ServerURL, "--token-file=" + TokenFolder + "/token"}
}

// asStep follows the job's annotation, if it has one. Each replica gets the inputs, and may add to the outputs.
func (j *Job) asStep(role *Role, replica Replica, pod *corev1.Pod, network Network) error {
	annotation := j.Annotations[trainyard.Step]
	if annotation == "" || j.onlyPrepares(role) {
		return nil
	}
	var step Step
	if err := json.Unmarshal([]byte(annotation), &step); err != nil || !strings.HasPrefix(step.Run, j.Namespace+"/") {
		return fmt.Errorf("the annotation %s is only for the jobs that a pipeline makes; remove it", trainyard.Step)
	}
	if step.Pod != nil && len(step.Pod.Spec.Containers) == 1 {
		step.Pod.Spec.Containers[0].Name = j.MainContainer(role)
		if err := merge(pod, step.Pod); err != nil {
			return err
		}
	}
	main := ContainerNamed(&pod.Spec, j.MainContainer(role))
	if main == nil {
		return nil
	}
	return step.Equip(pod, main, step.ID+"."+replica.String(), network)
}

func merge(pod *corev1.Pod, additions *corev1.PodTemplateSpec) error {
	additions.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, additions.Spec.Tolerations) // a patch replaces that list
	original, originalErr := json.Marshal(pod)
	patch, patchErr := json.Marshal(additions)
	merged, err := strategicpatch.StrategicMergePatch(original, patch, corev1.Pod{})
	if err = errors.Join(originalErr, patchErr, err); err != nil {
		return fmt.Errorf("adding the pipeline's settings to the pod: %w", err)
	}
	*pod = corev1.Pod{}
	return json.Unmarshal(merged, pod)
}
