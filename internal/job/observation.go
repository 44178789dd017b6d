package job

import (
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// observeName is that of the hook's volume, and of the init container that may fill it.
	observeName = "trainyard-observe"
	// defaultContainer keeps kubectl from remarking on the init containers that are added.
	defaultContainer = "kubectl.kubernetes.io/default-container"
)

// ObservePath is where messages about the annotation point.
var ObservePath = field.NewPath("metadata", "annotations").Key(trainyard.Observe)

// Observed reports whether a pod on a cluster has an agent that observes it.
// On one machine every job's pod is observed, unless ObservationOff.
func Observed(pod *corev1.Pod) bool { return pod.Annotations[trainyard.Observe] == "true" }

// ObservationOff reports whether a pod's job has declined to be observed, on either target.
func ObservationOff(pod *corev1.Pod) bool { return pod.Annotations[trainyard.Observe] == "false" }

// Wish reads the annotation of a job or of its pods' template. It is nil if that says nothing.
func Wish(annotations map[string]string) *bool {
	if wish, err := strconv.ParseBool(annotations[trainyard.Observe]); err == nil {
		return &wish
	}
	return nil
}

// Observe has a pod observed or not, as its job wishes, and marks it so. The main container
// must have the variables that name its job and replica. A refusal counts wherever it is.
func Observe(pod *metav1.ObjectMeta, spec *corev1.PodSpec, main *corev1.Container, wish *bool, peers int, network Network) error {
	if own := Wish(pod.Annotations); own != nil && (wish == nil || *wish) {
		wish = own
	}
	if variable := variableNamed(main, observe.SwitchVariable); wish != nil && !*wish || variable != nil && variable.Value == "0" {
		metav1.SetMetaDataAnnotation(pod, trainyard.Observe, "false")
		if RunsAgent(main) || hasWatcher(main) {
			setVariable(main, observe.SwitchVariable, "0")
		}
		return nil
	}
	observed, err := network.Observe(spec, main, wish != nil)
	if !observed || err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(pod, trainyard.Observe, "true")
	if pod.Annotations[defaultContainer] == "" && main.Name == spec.Containers[0].Name {
		pod.Annotations[defaultContainer] = main.Name
	}
	if peers > observe.JobRate {
		setVariable(main, observe.PeersVariable, strconv.Itoa(peers))
		if i := slices.IndexFunc(spec.InitContainers, func(c corev1.Container) bool { return c.Name == observeName }); i >= 0 {
			setVariable(&spec.InitContainers[i], observe.PeersVariable, strconv.Itoa(peers))
		}
	}
	return nil
}

// Observe implements Network. The node needs nothing in the pod.
func (Loopback) Observe(*corev1.PodSpec, *corev1.Container, bool) (bool, error) { return false, nil }

// Observe implements Network.
func (c ClusterDNS) Observe(spec *corev1.PodSpec, main *corev1.Container, asked bool) (bool, error) {
	isScript := RunsAgent(main) && !slices.Contains(main.Command, "--bare=true")
	switch {
	case isScript || hasWatcher(main):
		return true, nil
	case !asked && !c.ObserveAll:
		return false, nil
	case RunsAgent(main): // for its checkpoints
		if variableNamed(main, observe.SwitchVariable) == nil {
			setVariable(main, observe.SwitchVariable, "1")
		}
		return true, nil
	}
	if err := c.Agent(spec, main); err != nil {
		return false, err
	}
	mountScratch(spec, main, observeName, observe.Root)
	mountToken(spec, main)
	setVariable(main, observe.FolderVariable, path.Join(observe.Root, observe.ProcessesFolder))
	setVariable(main, observe.AgentVariable, AgentPath)
	if len(main.Command) > 0 {
		main.Command = slices.Concat([]string{AgentPath, cmdline.ObserveCommand, cmdline.ObserveExec, c.ServerURL, TokenFolder + "/token"}, main.Command)
	} else {
		prepareEntrypoint(spec, main, c.ServerURL)
	}
	return true, nil
}

// hasWatcher reports whether a container has been equipped already, as that of an exported plain Job is.
func hasWatcher(main *corev1.Container) bool {
	return variableNamed(main, observe.AgentVariable) != nil
}

// prepareEntrypoint observes a container whose command only its image knows. That may also have a
// PYTHONPATH, which the pod's would hide: so the agent runs in that image first, and notes it for the hook.
func prepareEntrypoint(spec *corev1.PodSpec, main *corev1.Container, server string) {
	own := main.DeepCopy()
	first := corev1.Container{
		Name: observeName, Image: own.Image, ImagePullPolicy: own.ImagePullPolicy, Env: own.Env, EnvFrom: own.EnvFrom,
		Command: []string{AgentPath, cmdline.ObserveCommand, cmdline.ObservePrepare, server, TokenFolder + "/token"},
		// What admits the main container admits this one, and it adds nothing to the pod's requests.
		Resources: own.Resources, SecurityContext: own.SecurityContext,
		VolumeMounts: slices.DeleteFunc(own.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return !slices.Contains([]string{path.Dir(AgentPath), observe.Root, TokenFolder}, mount.MountPath)
		}),
	}
	hook := path.Join(observe.Root, observe.HookFolder)
	// A value that the manifest spells out can stay, for whatever else reads it.
	if stated := variableNamed(main, observe.PathVariable); stated != nil && stated.ValueFrom == nil {
		stated.Value = observe.HookFirst(hook, stated.Value)
		setVariable(&first, observe.PathVariable, "")
	} else {
		setVariable(main, observe.PathVariable, hook)
	}
	spec.InitContainers = append(spec.InitContainers, first)
}

// variableNamed returns the definition that counts, which is the last, or nil.
func variableNamed(container *corev1.Container, name string) *corev1.EnvVar {
	for i := range slices.Backward(container.Env) {
		if container.Env[i].Name == name {
			return &container.Env[i]
		}
	}
	return nil
}

func setVariable(container *corev1.Container, name, value string) {
	if variable := variableNamed(container, name); variable != nil {
		*variable = corev1.EnvVar{Name: name, Value: value}
	} else {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
}
