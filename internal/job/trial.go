package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/dbmanager"
)

// ErrPushOnMachine refuses the one collector that needs a pod's own network.
var ErrPushOnMachine = errors.New("report_metrics reads files and calls a host that only a cluster's pods have; print name=value and use the collector StdOut, or add --context")

// Trial is what a trial's pods get. Its job has it as an annotation.
type Trial struct {
	Name       string `json:"name"`
	Experiment string `json:"experiment"`
	Container  string `json:"container,omitempty"`
	// The agent relays the metrics in File, in the event files below Events, or from Katib's client.
	File   string `json:"file,omitempty"`
	Events string `json:"events,omitempty"`
	Push   bool   `json:"push,omitempty"`
}

// Equip gives a pod Katib's labels and its primary container, if it has that, what the collector needs.
func (t Trial) Equip(pod *metav1.ObjectMeta, spec *corev1.PodSpec, main string, network Network) error {
	if t.Experiment != "" { // a repeat has none
		pod.Labels = labels.Merge(pod.Labels, labels.Set{katibv1.TrialLabel: t.Name, katibv1.ExperimentLabel: t.Experiment})
	}
	if t.Container != "" {
		main = t.Container
	}
	primary := ContainerNamed(spec, main)
	if primary == nil {
		return nil
	}
	setVariable(primary, katibv1.TrialVariable, t.Name)
	flag := "--push"
	switch _, local := network.(Loopback); {
	case t.File != "":
		flag = "--file=" + t.File
	case t.Events != "":
		flag = "--events=" + t.Events
	case !t.Push:
		return nil
	case local:
		return ErrPushOnMachine
	default:
		spec.HostAliases = append(spec.HostAliases, corev1.HostAlias{IP: LoopbackHost, Hostnames: []string{dbmanager.Host}})
	}
	if len(primary.Command) == 0 {
		return fmt.Errorf("container %s needs a command, because the agent that collects its metrics starts it and cannot read the image's ENTRYPOINT; write that out as command", primary.Name)
	}
	if err := network.Agent(spec, primary); err != nil {
		return err
	}
	t.MountFolder(spec, primary)
	primary.Command = slices.Concat([]string{AgentPath, cmdline.LocalCommand, cmdline.RelayCommand, Literal(flag), "--"}, primary.Command)
	return nil
}

// MountFolder gives a container the folder that its collector reads, if there is one.
func (t Trial) MountFolder(spec *corev1.PodSpec, primary *corev1.Container) {
	if folder := cmp.Or(t.Events, path.Dir(t.File)); folder != "." {
		mountScratch(spec, primary, "trainyard-metrics", folder)
	}
}

// asTrial follows the job's annotation, if it has one.
func (j *Job) asTrial(role *Role, pod *corev1.Pod, network Network) error {
	annotation := j.Annotations[trainyard.Trial]
	if annotation == "" {
		return nil
	}
	var trial Trial
	if err := json.Unmarshal([]byte(annotation), &trial); err != nil {
		return fmt.Errorf("the annotation %s is only for the jobs that an Experiment makes; remove it", trainyard.Trial)
	}
	if j.onlyPrepares(role) { // it has no metrics to collect
		trial.File, trial.Events, trial.Push = "", "", false
	}
	return trial.Equip(&pod.ObjectMeta, &pod.Spec, j.MainContainer(role), network)
}
