package framework

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/trainer"
)

// trainerPort is where the first node meets the others.
const trainerPort = 29500

// addPolicy tells the nodes how to find each other, in the way of the runtime's framework.
func addPolicy(j *job.Job, layout *trainer.Layout) {
	switch policy, nodes := layout.Policy, layout.Nodes(); {
	case policy.MPI != nil:
		addMPI(j, layout)
	case policy.Torch != nil:
		addTorch(j, layout)
	case policy.JAX != nil:
		meetAtLead(j, func(env *job.Env, index int, lead job.Address) {
			env.Share("JAX_NUM_PROCESSES", nodes.Pods)
			env.Share("JAX_PROCESS_ID", index)
			env.Share("JAX_COORDINATOR_ADDRESS", job.HostPort(lead.Host, lead.Port))
		})
	case policy.XGBoost != nil:
		meetAtLead(j, func(env *job.Env, index int, lead job.Address) {
			env.Share("DMLC_TRACKER_URI", lead.Host)
			env.Share("DMLC_TRACKER_PORT", lead.Port)
			env.Share("DMLC_TASK_ID", index)
			env.Share("DMLC_NUM_WORKER", nodes.Pods*max(layout.GPUs(), 1))
		})
	}
}

// meetAtLead gives the main container of each node the variables that describe adds.
func meetAtLead(j *job.Job, describe func(env *job.Env, index int, lead job.Address)) {
	nodes := j.Role(j.Lead.Type)
	nodes.Port, nodes.NeedsLead = trainerPort, true
	main := job.ContainerNamed(&nodes.Template.Spec, nodes.Container)
	if !slices.ContainsFunc(main.Ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == trainerPort }) {
		main.Ports = append(main.Ports, corev1.ContainerPort{ContainerPort: trainerPort})
	}
	j.Env = func(self job.Replica, locate job.Locator) (job.Env, error) {
		if self.Type != nodes.Type {
			return job.Env{}, nil
		}
		var env job.Env
		lead, err := locate(j.Lead, trainerPort)
		describe(&env, self.Index, lead)
		return job.Env{Main: env.Shared}, err
	}
}

func addTorch(j *job.Job, layout *trainer.Layout) {
	describe := func(index int, lead job.Address, tunes bool) []corev1.EnvVar {
		var env job.Env
		env.Share("PET_NNODES", layout.Nodes().Pods)
		env.Share("PET_NPROC_PER_NODE", layout.Processes())
		env.Share("PET_NODE_RANK", index)
		if tunes {
			env.Share(trainer.RendezvousVariable, job.HostPort(lead.Host, lead.Port))
		} else {
			env.Share("PET_MASTER_ADDR", lead.Host)
			env.Share("PET_MASTER_PORT", lead.Port)
		}
		return env.Shared
	}
	meetAtLead(j, func(env *job.Env, index int, lead job.Address) { env.Shared = describe(index, lead, layout.Tunes) })
	for _, target := range cmp.Or(layout.Policy.Torch.EnvInjection, &trainerv1.EnvInjection{}).Targets {
		j.Adjust = append(j.Adjust, func(self job.Replica, pod *corev1.Pod, network job.Network) error {
			if string(self.Type) != target.JobName {
				return nil
			}
			lead, err := network.Locate(j, j.Lead, trainerPort)
			for _, name := range target.ContainerNames {
				container := trainer.Container(&pod.Spec, name)
				container.Env = append(container.Env, describe(self.Index, lead, false)...)
			}
			return err
		})
	}
}

func addMPI(j *job.Job, layout *trainer.Layout) {
	j.Lead = job.Replica{Type: trainerv1.Launcher}
	mpiWiring{
		Launcher: trainerv1.Launcher, Worker: trainerv1.Node, LauncherWorks: layout.LauncherIsNode(),
		Eager: waitsFor(j, trainerv1.Node, trainerv1.Launcher),
		Slots: int32(layout.Slots()), Implementation: kubeflowv1.OpenMPI,
		SSHPath:    cmp.Or(ptr.Deref(layout.Policy.MPI.SSHAuthMountPath, ""), kubeflowv1.DefaultSSHAuthMountPath),
		ConfigName: j.Name + "-mpi-hostfile", SecretName: j.Name + "-mpi-ssh-auth",
	}.apply(j)
}

// waitsFor reports whether one role starts only after another, directly or through others.
func waitsFor(j *job.Job, later, earlier kubeflowv1.ReplicaType) bool {
	behind := map[kubeflowv1.ReplicaType]bool{earlier: true}
	for _, role := range j.Roles { // a role depends only on those before it
		behind[role.Type] = behind[role.Type] || slices.ContainsFunc(role.After, func(dependency job.Dependency) bool { return behind[dependency.Type] })
	}
	return behind[later]
}
