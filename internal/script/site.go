package script

import (
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

const (
	// podDir is the workspace in a container, and toolDir holds the agent.
	podDir   = job.WorkspacePath
	toolDir  = "/trainyard-agent"
	tokenDir = job.TokenFolder
	// graceSeconds covers the script's own 30, and then the saving of its last checkpoint.
	graceSeconds = 30 + job.SavingSeconds
	// These are expanded by the node, as a job has no UID before it exists.
	jobFolder     = "$(" + trainyard.JobVariable + ")"
	replicaFolder = "$(" + trainyard.ReplicaVariable + ")"
)

// Site is where a job runs. It brings the agent and the files to a pod.
type Site interface{ equip(*pod) }

// Cluster is an installation.
type Cluster struct{ settings.Settings }

func (c Cluster) equip(p *pod) {
	p.agent.Dir, p.agent.Server, p.agent.TokenFile = podDir, c.ServerURL, tokenDir+"/token"
	p.main.Command = []string{job.AgentPath}
	p.TerminationGracePeriodSeconds = new(int64(graceSeconds))
	p.mount("trainyard", podDir, false, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	p.mount("trainyard-token", tokenDir, true, job.TokenVolume())
	job.AddAgent(&p.PodSpec, &p.main, c.AgentImage)
}

// Machine is local mode. Its paths are the host's.
type Machine struct {
	// Executable is trainyard, Work the folder of all workspaces, and Archive the code's file.
	Executable, Work, Archive string
	// Project is the folder that the code came from.
	Project string
	// Container says that the pods run in their image.
	Container bool
	// User and Group are who a container must be for its files to be the submitter's.
	User, Group int64
}

func (m Machine) equip(p *pod) {
	p.isLocal, p.isProcess = true, !m.Container
	p.agent.Archive, p.agent.InPlace = m.Archive, m.Project
	p.main.Command = []string{job.Literal(m.Executable), cmdline.LocalCommand}
	if p.isProcess {
		p.agent.Dir, p.dirSuffix = m.Work, "/"+jobFolder+"/"+replicaFolder
		return
	}
	p.agent.Dir, p.dirSuffix = podDir, "/"+replicaFolder
	p.main.SecurityContext = &corev1.SecurityContext{RunAsUser: &m.User, RunAsGroup: &m.Group}
	if m.User != 0 { // the image knows no such user
		p.main.Env = append([]corev1.EnvVar{{Name: "USER", Value: "trainyard"}, {Name: "HOME", Value: podDir + "/" + workspace.OwnFolder}}, p.main.Env...)
	}
	p.main.VolumeMounts = append(p.main.VolumeMounts, corev1.VolumeMount{Name: "trainyard", MountPath: podDir, SubPathExpr: jobFolder})
	p.Volumes = append(p.Volumes, corev1.Volume{Name: "trainyard", VolumeSource: hostPath(m.Work, corev1.HostPathDirectoryOrCreate)})
	p.main.Command[0] = job.AgentPath
	p.mount("trainyard-agent", p.main.Command[0], true, hostPath(m.Executable, corev1.HostPathFile))
	if m.Archive != "" {
		p.agent.Archive = toolDir + "/code.tar"
		p.mount("trainyard-code", p.agent.Archive, true, hostPath(m.Archive, corev1.HostPathFile))
	}
	if m.Project != "" {
		p.mount("trainyard-project", m.Project, true, hostPath(m.Project, corev1.HostPathDirectory))
	}
}

func hostPath(path string, kind corev1.HostPathType) corev1.VolumeSource {
	return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}
}

// pod is a pod's spec in the making.
type pod struct {
	corev1.PodSpec
	main  corev1.Container
	agent cmdline.Spec
	// dirSuffix follows the agent's folder, and unlike all else is left for the node to expand.
	dirSuffix          string
	isLocal, isProcess bool
}

func (p *pod) mount(name, target string, readOnly bool, source corev1.VolumeSource) {
	p.Volumes = append(p.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	p.main.VolumeMounts = append(p.main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: target, ReadOnly: readOnly})
}

// link makes a path that is relative to the working folder stand for a folder.
func (p *pod) link(relative, folder string) {
	p.agent.Links = append(p.agent.Links, path.Join(p.agent.Start, relative)+":"+folder)
}

func (p *pod) finish() *corev1.PodSpec {
	for _, arg := range p.agent.Args() {
		p.main.Args = append(p.main.Args, job.Literal(arg))
	}
	p.main.Args[1] += p.dirSuffix // --dir comes first
	p.Containers = []corev1.Container{p.main}
	return &p.PodSpec
}
