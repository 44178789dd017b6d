package framework

import (
	"cmp"
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/rsh"
)

const (
	mpiFolder = "/etc/mpi"
	// rshPort is where the agent serves in a worker.
	rshPort = 2229
	// leadPort is left for the first rank, as for torch.distributed.
	leadPort = 29500
	// serveWithin is how many seconds a worker may take to serve, as when it first installs packages.
	serveWithin = 24 * 60 * 60
)

// mpiWiring lets mpirun in a launcher start ranks in workers. It goes through
// the workers' own sshd if the job asks for that and runs on a cluster, and otherwise through the agent.
type mpiWiring struct {
	Launcher, Worker kubeflowv1.ReplicaType
	// LauncherWorks lists the launcher as the first host.
	LauncherWorks bool
	// Eager makes the launcher without waiting for the workers.
	Eager bool
	// Patient says that the job itself asks for that wait.
	Patient bool
	Slots   int32
	// Implementation is empty if it is not known, and the job is then ready for any.
	Implementation kubeflowv1.MPIImplementation
	// SSHPath is where the keys go. Without it the workers need no sshd.
	SSHPath string
	// Qualified adds the namespace to the names that ssh is given.
	Qualified              bool
	ConfigName, SecretName string
}

// apply adds all of it to a job whose roles are complete and valid.
func (w mpiWiring) apply(j *job.Job) {
	launcher := j.Role(w.Launcher)
	launcher.NeedsLead = false
	if workers := j.Role(w.Worker); workers != nil {
		main := job.ContainerNamed(&workers.Template.Spec, j.MainContainer(workers))
		switch {
		case len(main.Command) > 0:
		case w.SSHPath == "":
			main.Command, main.Args = slices.Clone(idleCommand), nil
		case len(main.Args) == 0:
			main.Command = []string{"/usr/sbin/sshd", "-De"}
		}
		workers.NeedsLead, workers.Serves = false, !slices.Contains(main.Args, rsh.ServeOnceCommand)
		if !w.Eager {
			launcher.WaitsByDefault = !w.Patient
			launcher.After = append(launcher.After, job.Dependency{Type: w.Worker})
		}
	}
	if j.Env == nil {
		j.Env = func(job.Replica, job.Locator) (job.Env, error) { return job.Env{}, nil }
	}
	j.Attachments = append(j.Attachments, func(network job.Network, running []job.Replica) ([]job.Attachment, error) {
		return w.attachments(j, network, running)
	})
	j.Adjust = append(j.Adjust, func(self job.Replica, pod *corev1.Pod, network job.Network) error {
		if self.Type != w.Launcher && self.Type != w.Worker {
			return nil
		}
		return w.equip(j, self, pod, network)
	})
}

// idleCommand is what a worker runs that only has to be there.
var idleCommand = []string{"sleep", "365d"}

// startsServer reports whether a worker's command starts the agent's server itself, as a script's does.
func startsServer(main *corev1.Container) bool {
	return slices.Contains(main.Args, rsh.ServeCommand) || slices.Contains(main.Args, rsh.ServeOnceCommand)
}

func (w mpiWiring) bySSH(network job.Network) bool { return w.SSHPath != "" && network.UsesServices() }

func (w mpiWiring) equip(j *job.Job, self job.Replica, pod *corev1.Pod, network job.Network) error {
	spec := &pod.Spec
	main := job.ContainerNamed(spec, j.MainContainer(j.Role(self.Type)))
	job.Mount(spec, main, job.MovablePrefix+"mpi", mpiFolder, w.files(network))
	if self.Type == w.Launcher {
		w.addLauncherEnv(j, spec, main, network)
	}
	if w.bySSH(network) {
		job.Mount(spec, main, "ssh-auth", w.SSHPath, w.sshKeys())
		return nil
	}
	if err := network.Agent(spec, main); err != nil {
		return err
	}
	setEnv(main, job.AgentPath, rsh.AgentVariable)
	setEnv(main, mpiFolder, rsh.FolderVariable)
	setEnv(main, w.Slots, rsh.SlotsVariable)
	if w.LauncherWorks {
		lead, err := network.Locate(j, job.Replica{Type: w.Launcher}, leadPort)
		if err != nil {
			return err
		}
		setEnv(main, job.HostPort(lead.Host, lead.Port), rsh.LeadVariable)
	}
	if self.Type == w.Launcher {
		return nil
	}
	own, err := network.Locate(j, self, rshPort)
	if err != nil {
		return err
	}
	listen := ""
	if own.Host == job.LoopbackHost {
		listen = own.Host
	}
	setEnv(main, job.HostPort(listen, own.Port), rsh.ListenVariable)
	main.Ports = append(main.Ports, corev1.ContainerPort{Name: "trainyard-rsh", ContainerPort: own.Port})
	w.serve(main, own.Port)
	return nil
}

var sshdWord = regexp.MustCompile(`(^|[\s;&|(])(?:\S*/s?bin/)?sshd($|[\s;&|)])`)

// serve has a worker run the agent's server: in place of its sshd, or else beside its command.
func (w mpiWiring) serve(main *corev1.Container, port int32) {
	replaced := false
	for _, words := range [][]string{main.Command, main.Args} {
		for i, word := range words {
			if w.SSHPath != "" && sshdWord.MatchString(word) {
				words[i], replaced = sshdWord.ReplaceAllString(word, "${1}"+path.Join(mpiFolder, serverFile)+"${2}"), true
			}
		}
	}
	switch server := []string{job.AgentPath, cmdline.LocalCommand, rsh.ServeCommand}; {
	case replaced, startsServer(main):
	case len(main.Command) == 0, slices.Equal(slices.Concat(main.Command, main.Args), idleCommand):
		main.Command, main.Args = server, nil
	default:
		main.Command = slices.Concat(server, main.Command)
	}
	answers := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
	for _, probe := range []*corev1.Probe{main.StartupProbe, main.ReadinessProbe, main.LivenessProbe} {
		if w.SSHPath != "" && probe != nil && probe.TCPSocket != nil { // it looks for sshd
			probe.ProbeHandler, probe.InitialDelaySeconds = *answers.DeepCopy(), 0
		}
	}
	main.StartupProbe = cmp.Or(main.StartupProbe, &corev1.Probe{ProbeHandler: answers, PeriodSeconds: 1, FailureThreshold: serveWithin})
}

func (w mpiWiring) isFor(implementation kubeflowv1.MPIImplementation) bool {
	return w.Implementation == "" || w.Implementation == implementation
}
