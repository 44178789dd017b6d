package job

import (
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	// AgentPath is where a container has the agent.
	AgentPath   = "/trainyard-agent/agent"
	agentVolume = "trainyard-agent"
	// AgentContainer is the init container that brings the agent.
	AgentContainer = "trainyard"
	// MovablePrefix starts the names of volumes that we add to a pod. A process on
	// one machine, which may have no mount namespace, is told their real paths instead.
	MovablePrefix = "trainyard-own-"
)

// Agent implements Network.
func (l Loopback) Agent(spec *corev1.PodSpec, container *corev1.Container) error {
	Mount(spec, container, MovablePrefix+"agent", AgentPath, corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: l.Executable, Type: new(corev1.HostPathFile)},
	})
	return nil
}

// Agent implements Network.
func (c ClusterDNS) Agent(spec *corev1.PodSpec, container *corev1.Container) error {
	if c.AgentImage == "" {
		return errors.New("this job needs the agent, and the operator was started without --agent-image; run trainyard install again")
	}
	AddAgent(spec, container, c.AgentImage)
	return nil
}

// AddAgent has an init container copy the agent from an image to AgentPath in a container.
func AddAgent(spec *corev1.PodSpec, container *corev1.Container, image string) {
	isCopied := hasVolume(spec, agentVolume) // for another of its containers
	if !Mount(spec, container, agentVolume, path.Dir(AgentPath), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}) || isCopied {
		return
	}
	security := Restricted()
	if pod := spec.SecurityContext; pod != nil && pod.RunAsUser != nil && *pod.RunAsUser == 0 {
		security.RunAsNonRoot = nil
	}
	spec.InitContainers = append(spec.InitContainers, corev1.Container{
		Name: AgentContainer, Image: image, Command: []string{"/trainyard-agent", "copy", "/tools/agent"},
		VolumeMounts: []corev1.VolumeMount{{Name: agentVolume, MountPath: "/tools"}},
		// A quota wants them of every container, and an init container's add nothing to the pod's.
		Resources:       *container.Resources.DeepCopy(),
		SecurityContext: security,
	})
}

// Restricted is the security context of a container from our own image, which any Pod Security level admits.
func Restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// Mount gives a container a volume to read, and reports whether it did: what is at that path already stays.
// Containers that ask for the same name share the volume.
func Mount(spec *corev1.PodSpec, container *corev1.Container, name, target string, source corev1.VolumeSource) bool {
	if slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return path.Clean(mount.MountPath) == path.Clean(target) }) {
		return false
	}
	if !hasVolume(spec, name) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: target, ReadOnly: true})
	return true
}

// mountScratch is Mount for an empty folder to write in.
func mountScratch(spec *corev1.PodSpec, container *corev1.Container, name, target string) {
	if Mount(spec, container, name, target, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}) {
		container.VolumeMounts[len(container.VolumeMounts)-1].ReadOnly = false
	}
}

func mountToken(spec *corev1.PodSpec, container *corev1.Container) {
	Mount(spec, container, "trainyard-token", TokenFolder, TokenVolume())
}

func hasVolume(spec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == name })
}
