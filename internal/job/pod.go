package job

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
)

const sharedMemoryVolume = "trainyard-shm"

// NewPod builds the pod of a replica.
func (j *Job) NewPod(replica Replica, attempt int, network Network) (*corev1.Pod, error) {
	env, err := j.Env(replica, func(peer Replica, port int32) (Address, error) { return network.Locate(j, peer, port) })
	if err != nil {
		return nil, err
	}
	env.Share(trainyard.AttemptVariable, attempt)
	env.Share(trainyard.JobVariable, path.Join(j.Namespace, j.Name, string(j.UID)))
	env.Share(trainyard.ReplicaVariable, replica)

	role := j.Role(replica.Type)
	var own Address
	if role.Port != 0 {
		if own, err = network.Locate(j, replica, role.Port); err != nil {
			return nil, err
		}
	}
	template := role.Template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: j.childMeta(j.PodName(replica), labels.Merge(template.Labels, j.replicaLabels(replica))),
		Spec:       template.Spec,
	}
	if replica == j.Lead {
		pod.Labels[kubeflowv1.JobRoleLabel] = "master"
	}
	pod.Finalizers = template.Finalizers
	pod.Annotations = map[string]string{}
	maps.Copy(pod.Annotations, template.Annotations)
	pod.Annotations[trainyard.Attempt] = strconv.Itoa(attempt)
	pod.Annotations[trainyard.Replicas] = strconv.Itoa(j.Size())
	pod.Annotations[trainyard.Replica] = replica.String()
	pod.Annotations[trainyard.MainContainer] = j.MainContainer(role)
	if role.Serves {
		pod.Annotations[trainyard.Serves] = "true"
	}
	for _, name := range []string{trainyard.Submission, trainyard.Archives} {
		if value := j.Annotations[name]; value != "" {
			pod.Annotations[name] = value
		}
	}

	pod.Spec.RestartPolicy = role.PodRestartPolicy()
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		container.Env = append(container.Env, env.Shared...)
		if container.Name != j.MainContainer(role) {
			continue
		}
		container.Env = append(container.Env, env.Main...)
		if role.Port == 0 {
			continue
		}
		if j.PortName != "" && !slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == j.PortName }) {
			container.Ports = append(container.Ports, corev1.ContainerPort{Name: j.PortName, ContainerPort: role.Port})
		}
		MovePort(container, role.Port, own.Port)
	}
	for _, adjust := range j.Adjust {
		if err := adjust(replica, pod, network); err != nil {
			return nil, err
		}
	}
	main, wish := ContainerNamed(&pod.Spec, j.MainContainer(role)), Wish(j.Annotations)
	if main != nil && (!j.onlyPrepares(role) || wish != nil && !*wish) {
		if err := Observe(&pod.ObjectMeta, &pod.Spec, main, wish, j.Size(), network); err != nil {
			return nil, err
		}
	}
	if err := j.asStep(role, replica, pod, network); err != nil {
		return nil, err
	}
	if err := j.asTrial(role, pod, network); err != nil {
		return nil, err
	}
	AddSharedMemory(&pod.Spec)
	network.Join(j, role, pod)
	return pod, nil
}

// Serves reports whether a pod is one that never ends by itself.
func Serves(pod *corev1.Pod) bool { return pod.Annotations[trainyard.Serves] == "true" }

// ContainerNamed returns one of a pod's regular containers, or nil.
func ContainerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	if i := slices.IndexFunc(spec.Containers, func(container corev1.Container) bool { return container.Name == name }); i >= 0 {
		return &spec.Containers[i]
	}
	return nil
}

// MovePort has a container's ports and probes follow the port that it was given.
func MovePort(container *corev1.Container, from, to int32) {
	for i := range container.Ports {
		if container.Ports[i].ContainerPort == from {
			container.Ports[i].ContainerPort = to
		}
	}
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
		switch {
		case probe == nil:
		case probe.TCPSocket != nil && probe.TCPSocket.Port == intstr.FromInt32(from):
			probe.TCPSocket.Port = intstr.FromInt32(to)
		case probe.HTTPGet != nil && probe.HTTPGet.Port == intstr.FromInt32(from):
			probe.HTTPGet.Port = intstr.FromInt32(to)
		}
	}
}

// PodRestartPolicy is the part of the role's policy that a node carries out.
func (r *Role) PodRestartPolicy() corev1.RestartPolicy {
	if r.Restart == kubeflowv1.RestartExitCode || r.NewPods {
		return corev1.RestartPolicyNever
	}
	return corev1.RestartPolicy(r.Restart)
}

// AddSharedMemory replaces a container's 64 MiB /dev/shm, which data loaders and
// NCCL overflow, with one that only the pod's memory limits.
func AddSharedMemory(spec *corev1.PodSpec) {
	if spec.HostIPC || slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == sharedMemoryVolume }) {
		return
	}
	mounted := false
	for i := range spec.Containers {
		container := &spec.Containers[i]
		if slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
			target := path.Join("/", mount.MountPath)
			return target == "/dev/shm" || target == "/dev"
		}) {
			continue
		}
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: sharedMemoryVolume, MountPath: "/dev/shm"})
		mounted = true
	}
	if mounted {
		spec.Volumes = append(spec.Volumes, corev1.Volume{
			Name:         sharedMemoryVolume,
			VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}},
		})
	}
}

// Selector gives the labels that all of the job's pods and Services carry.
func (j *Job) Selector() map[string]string {
	return map[string]string{
		kubeflowv1.OperatorNameLabel: cmp.Or(j.Operator, OperatorName(j.Kind)),
		kubeflowv1.JobNameLabel:      j.Name,
	}
}

// OperatorName is the value of the operator-name label for a kind.
func OperatorName(kind string) string { return strings.ToLower(kind) + "-controller" }

func (j *Job) roleLabels(replicaType kubeflowv1.ReplicaType) map[string]string {
	set := j.Selector()
	set[kubeflowv1.ReplicaTypeLabel] = strings.ToLower(string(replicaType))
	return set
}

func (j *Job) replicaLabels(replica Replica) map[string]string {
	set := j.roleLabels(replica.Type)
	set[kubeflowv1.ReplicaIndexLabel] = strconv.Itoa(replica.Index)
	return set
}

// ChildMeta is the metadata of an object that belongs to the job as a whole.
func (j *Job) ChildMeta(name string) metav1.ObjectMeta { return j.childMeta(name, j.Selector()) }

func (j *Job) childMeta(name string, set map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: j.Namespace, Labels: set,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(j, j.GroupVersionKind())},
	}
}
