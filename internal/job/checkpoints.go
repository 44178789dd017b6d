package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

const (
	// WorkspacePath is the agent's folder in a container, and TokenFolder holds its token for the file store.
	WorkspacePath = "/trainyard"
	TokenFolder   = "/var/run/secrets/trainyard.dev"
	// SavingSeconds is the part of a pod's grace period that is for saving its files, after the ranks' own.
	SavingSeconds = 150
)

// CheckpointsPath is where errors about the annotation point.
var CheckpointsPath = field.NewPath("metadata", "annotations").Key(trainyard.Checkpoints)

// TokenVolume holds a pod's token for the file store, as the file "token".
func TokenVolume() corev1.VolumeSource {
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: settings.TokenAudience, Path: "token"}},
	}}}
}

// Workspace implements Network.
func (l Loopback) Workspace(spec *corev1.PodSpec, container *corev1.Container) cmdline.Spec {
	const name = MovablePrefix + "work"
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: l.Work, Type: new(corev1.HostPathDirectoryOrCreate)},
	}})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: workspacesPath, SubPathExpr: "$(" + trainyard.JobVariable + ")"})
	return cmdline.Spec{Dir: workspacesPath + "/$(" + trainyard.ReplicaVariable + ")"}
}

// workspacesPath holds the folders of all a job's replicas on one machine. A process gets
// the real path in place of it wherever it occurs, so it is one that no command has.
const workspacesPath = "/trainyard-workspaces"

// Workspace implements Network.
func (c ClusterDNS) Workspace(spec *corev1.PodSpec, container *corev1.Container) cmdline.Spec {
	mountScratch(spec, container, "trainyard-work", WorkspacePath)
	mountToken(spec, container)
	return cmdline.Spec{Dir: WorkspacePath, Server: c.ServerURL, TokenFile: TokenFolder + "/token"}
}

// RunsAgent reports whether the agent already starts a container's ranks, as it does a script's.
func RunsAgent(container *corev1.Container) bool {
	words := slices.Concat(container.Command, container.Args)
	if len(words) > 2 && words[1] == cmdline.LocalCommand && words[2] == handover.Verb { // that only wraps it
		words = words[slices.Index(words, "--")+1:]
	}
	i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "--dir=") })
	return i == 2 && words[0] == AgentPath && words[1] == "run" || i == 3 && words[1] == cmdline.LocalCommand && words[2] == "run"
}

// KeepCheckpoints has the agent start a container's command, and keep its checkpoint
// folder. The container must have a command, and the variables that name its job and replica.
func KeepCheckpoints(spec *corev1.PodSpec, container *corev1.Container, network Network) error {
	if RunsAgent(container) {
		return nil
	}
	if err := network.Agent(spec, container); err != nil {
		return err
	}
	grace := min(ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds), int64(longestWait/time.Second))
	spec.TerminationGracePeriodSeconds = new(grace + SavingSeconds)
	run := network.Workspace(spec, container)
	run.Bare, run.Grace, run.Command = true, max(time.Duration(grace)*time.Second, time.Millisecond), container.Command
	container.Command = slices.Concat([]string{AgentPath, cmdline.LocalCommand}, run.Args())
	return nil
}

// NeedsCommand is the error for a container whose image's entry point the agent would have to know.
func NeedsCommand(container string) *field.Error {
	return field.Forbidden(CheckpointsPath, fmt.Sprintf(
		"needs container %s to have a command, because the agent starts it and cannot read the image's ENTRYPOINT; write that out as command", container))
}

// checkpoints reports whether a role's replicas get the folder.
func (j *Job) checkpoints(role *Role) bool {
	return j.Policy.Checkpoints && role.Replicas > 0 && !j.onlyPrepares(role)
}

// ReadCheckpoints follows the annotation, once the job's roles and other adjustments are complete.
func (j *Job) ReadCheckpoints() {
	if !j.Policy.Checkpoints || len(j.Errors) > 0 {
		return
	}
	restartsAlone := false
	for i := range j.Roles {
		role := &j.Roles[i]
		if !j.checkpoints(role) {
			continue
		}
		if main := ContainerNamed(&role.Template.Spec, j.MainContainer(role)); main != nil && len(main.Command) == 0 {
			j.Refuse(NeedsCommand(main.Name + " of " + string(role.Type)))
		}
		restartsAlone = restartsAlone || role.PodRestartPolicy() != corev1.RestartPolicyNever || role.Restart == kubeflowv1.RestartExitCode && !j.Policy.RestartGroup
	}
	if restartsAlone && j.Size() > 1 && !j.Elastic {
		j.Warn(CheckpointsPath, fmt.Sprintf("cannot give replicas that restart one by one the same checkpoint; set %s to %q, with a restartPolicy other than Always", trainyard.RestartGroup, "true"))
	}
	j.Adjust = append(j.Adjust, func(self Replica, pod *corev1.Pod, network Network) error {
		if role := j.Role(self.Type); j.checkpoints(role) {
			return KeepCheckpoints(&pod.Spec, ContainerNamed(&pod.Spec, j.MainContainer(role)), network)
		}
		return nil
	})
}
