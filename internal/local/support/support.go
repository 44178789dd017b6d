// Package support says what of a pod this machine can run, so that a command refuses what the node would.
package support

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/local/node/volume"
)

// Review lists what in a pod cannot run on this machine (refused), and what
// runs but has no effect here (ignored). Paths are relative to the pod's spec, and
// each Detail gives the cause and the fix. Auto is judged as Container.
func Review(spec *corev1.PodSpec, runtime launch.Runtime) (refused, ignored field.ErrorList) {
	return review(spec, runtime, shim.CanMount)
}

type reviewer struct {
	spec             *corev1.PodSpec
	process          bool
	canMount         func() error
	mounted          map[string]bool
	refused, ignored field.ErrorList
}

func review(spec *corev1.PodSpec, runtime launch.Runtime, canMount func() error) (refused, ignored field.ErrorList) {
	r := &reviewer{spec: spec, process: runtime == launch.Process, canMount: canMount, mounted: map[string]bool{}}
	for index := range spec.InitContainers {
		r.container(field.NewPath("initContainers").Index(index), &spec.InitContainers[index])
	}
	for index := range spec.Containers {
		r.container(field.NewPath("containers").Index(index), &spec.Containers[index])
	}
	for index := range spec.Volumes {
		if r.mounted[spec.Volumes[index].Name] {
			r.volume(field.NewPath("volumes").Index(index), &spec.Volumes[index])
		}
	}
	r.pod()
	return r.refused, r.ignored
}

func (r *reviewer) refuseIf(applies bool, path *field.Path, detail string) {
	if applies {
		r.refused = append(r.refused, field.Forbidden(path, detail))
	}
}

func (r *reviewer) ignoreIf(applies bool, path *field.Path, detail string) {
	if applies {
		r.ignored = append(r.ignored, field.Forbidden(path, detail))
	}
}

const runsAsYou = "a process runs as you, with your rights; use --runtime container to apply this"

func (r *reviewer) pod() {
	spec := r.spec
	r.refuseIf(len(spec.ResourceClaims) > 0, field.NewPath("resourceClaims"),
		"this machine has no dynamic resource drivers; ask for devices under resources.limits")
	r.ignoreIf(spec.RuntimeClassName != nil, field.NewPath("runtimeClassName"),
		"this machine has no runtime classes; choose with --runtime")
	r.ignoreIf(spec.DNSConfig != nil && len(spec.DNSConfig.Nameservers) > 0, field.NewPath("dnsConfig", "nameservers"),
		"pods use this machine's name servers; change those instead")
	r.ignoreIf(!r.process && len(spec.ImagePullSecrets) > 0, field.NewPath("imagePullSecrets"),
		"images are pulled with your own login; run `docker login` or `podman login`")
	r.ignoreIf(r.process && len(spec.HostAliases) > 0, field.NewPath("hostAliases"),
		"a process uses this machine's /etc/hosts; add the names there or use --runtime container")
	if security, path := spec.SecurityContext, field.NewPath("securityContext"); security != nil {
		r.ignoreIf(r.process && security.RunAsUser != nil, path.Child("runAsUser"), runsAsYou)
		r.ignoreIf(len(security.Sysctls) > 0, path.Child("sysctls"), "pods use this machine's kernel settings; set them with sysctl")
	}
}

func (r *reviewer) container(path *field.Path, container *corev1.Container) {
	r.refuseIf(r.process && len(container.Command) == 0, path.Child("command"),
		"without its image, the container's entrypoint is unknown; set command, or use --runtime container")
	r.refuseIf(len(container.VolumeDevices) > 0, path.Child("volumeDevices"),
		"block volumes are not available on one machine; use volumeMounts")
	for index, variable := range container.Env {
		r.refuseIf(variable.ValueFrom != nil && variable.ValueFrom.FileKeyRef != nil, path.Child("env").Index(index).Child("valueFrom", "fileKeyRef"),
			"variables from files are not available on one machine; use a ConfigMap, or read the file in the command")
	}
	for index, mount := range container.VolumeMounts {
		r.mount(path.Child("volumeMounts").Index(index), mount)
	}
	for index, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
		r.ignoreIf(probe != nil && probe.GRPC != nil, path.Child([]string{"startupProbe", "readinessProbe", "livenessProbe"}[index], "grpc"),
			"gRPC probes always pass on one machine; use tcpSocket, httpGet or exec")
	}
	r.ignoreIf(container.Lifecycle != nil && container.Lifecycle.StopSignal != nil, path.Child("lifecycle", "stopSignal"),
		"containers are stopped with SIGTERM here; handle that, or send your signal from a preStop hook")
	r.ignoreIf(slices.ContainsFunc(container.RestartPolicyRules, func(rule corev1.ContainerRestartRule) bool {
		return rule.Action != corev1.ContainerRestartRuleActionRestart
	}), path.Child("restartPolicyRules"), "only the action Restart works on one machine; let the job restart the pod instead")
	if security, path := container.SecurityContext, path.Child("securityContext"); security != nil {
		r.ignoreIf(ptr.Deref(security.Privileged, false), path.Child("privileged"),
			"nothing runs privileged on this machine; add the capabilities that the container needs")
		r.ignoreIf(r.process && security.RunAsUser != nil, path.Child("runAsUser"), runsAsYou)
		r.ignoreIf(r.process && ptr.Deref(security.ReadOnlyRootFilesystem, false), path.Child("readOnlyRootFilesystem"), runsAsYou)
	}
}

func (r *reviewer) mount(path *field.Path, mount corev1.VolumeMount) {
	if r.process && (IsSharedMemory(mount) || IsMovable(mount)) {
		return
	}
	r.mounted[mount.Name] = true
	r.ignoreIf(mount.MountPropagation != nil && *mount.MountPropagation != corev1.MountPropagationNone, path.Child("mountPropagation"),
		"mounts do not propagate on one machine; mount before the pod starts")
	source, target := volume.Find(r.spec, mount.Name), volume.Target(mount)
	inPlace := source != nil && source.HostPath != nil && mount.SubPathExpr == "" && filepath.Join(source.HostPath.Path, mount.SubPath) == target
	if !r.process || inPlace {
		return
	}
	if target == "/" {
		r.refuseIf(true, path.Child("mountPath"), "a volume cannot replace the root folder; mount it further down")
	} else if err := r.canMount(); err != nil {
		r.refuseIf(true, path.Child("mountPath"), fmt.Sprintf("showing a volume at %s to a process needs a mount namespace, and %v; "+
			"use --runtime container, or a hostPath volume whose path equals its mountPath", target, err))
	}
}

func (r *reviewer) volume(path *field.Path, source *corev1.Volume) {
	r.refuseIf(!volume.Supported(source), path, fmt.Sprintf("volume %q is of a kind that one machine does not have; "+
		"use hostPath, emptyDir, persistentVolumeClaim, configMap, secret, downwardAPI or projected", source.Name))
	if source.Projected == nil {
		return
	}
	for index, part := range source.Projected.Sources {
		r.ignoreIf(part.ConfigMap == nil && part.Secret == nil && part.DownwardAPI == nil, path.Child("projected", "sources").Index(index),
			"tokens and certificates are not projected on one machine; put credentials in a Secret")
	}
}

// IsSharedMemory reports whether a mount is at /dev/shm, where a process uses this machine's own.
func IsSharedMemory(mount corev1.VolumeMount) bool {
	return volume.Target(mount) == volume.SharedMemory
}

// IsMovable reports whether a mount is one that Trainyard added. A process finds
// it at its real path and on its PATH, and so needs no mount namespace for it.
func IsMovable(mount corev1.VolumeMount) bool {
	return strings.HasPrefix(mount.Name, job.MovablePrefix)
}
