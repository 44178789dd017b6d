package framework

import (
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// addLauncherEnv tells mpirun where its hosts are listed and how to reach them.
func (w mpiWiring) addLauncherEnv(j *job.Job, spec *corev1.PodSpec, main *corev1.Container, network job.Network) {
	const patience = "-o ConnectionAttempts=10"
	bySSH, shell, hosts := w.bySSH(network), path.Join(mpiFolder, shellFile), path.Join(mpiFolder, hostFile)
	if network.OneHost(j) {
		shell = shellFile // found on the PATH, as mpirun would split the real path at its spaces
	}
	if w.isFor(kubeflowv1.OpenMPI) { // version 5 reads the PRTE_ names
		setEnv(main, hosts, "OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile")
		setEnv(main, true, "OMPI_MCA_orte_keep_fqdn_hostnames", "PRTE_MCA_prte_keep_fqdn_hostnames")
		setEnv(main, w.Slots, "OMPI_MCA_orte_set_default_slots")
		// A daemon that forks on other threads can miss the exit of a rank that ends at once, and mpirun then waits for ever.
		suggestEnv(main, 0, "OMPI_MCA_odls_base_max_threads", "PRTE_MCA_odls_base_max_threads")
		if bySSH {
			setEnv(main, patience, "OMPI_MCA_plm_rsh_args", "PRTE_MCA_plm_ssh_args")
		} else {
			setEnv(main, shell, "OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent")
			setEnv(main, 1, "OMPI_MCA_plm_rsh_no_tree_spawn", "PRTE_MCA_plm_ssh_no_tree_spawn")
		}
		if !network.UsesServices() {
			shareMachine(main, network.OneHost(j))
		}
	}
	if w.Implementation == "" {
		hosts = path.Join(mpiFolder, hydraHostFile)
	}
	// Hydra's workers call the launcher back, at once and only once, and its name
	// may not be in DNS yet. With an interface named, they are given its address.
	callBack := func(variable string) {
		if network.UsesServices() && !spec.HostNetwork {
			suggestEnv(main, "eth0", variable)
		}
	}
	if w.isFor(kubeflowv1.IntelMPI) {
		callBack("I_MPI_HYDRA_IFACE")
		suggestEnv(main, hosts, "I_MPI_HYDRA_HOST_FILE")
		suggestEnv(main, w.Slots, "I_MPI_PERHOST")
		if bySSH {
			setEnv(main, patience, "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS")
		} else {
			suggestEnv(main, "rsh", "I_MPI_HYDRA_BOOTSTRAP")
			suggestEnv(main, shell, "I_MPI_HYDRA_BOOTSTRAP_EXEC")
		}
	}
	if w.isFor(kubeflowv1.MPICH) {
		callBack("HYDRA_IFACE")
		suggestEnv(main, hosts, "HYDRA_HOST_FILE")
		if bySSH {
			setEnv(main, patience, "HYDRA_LAUNCH_EXTRA_ARGS")
		} else {
			suggestEnv(main, "rsh", "HYDRA_LAUNCHER")
			suggestEnv(main, shell, "HYDRA_LAUNCHER_EXEC")
		}
	}
	if !w.LauncherWorks { // the runtime would show it all of its node's GPUs
		setEnv(main, "", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES")
	}
}

// shareMachine has Open MPI work among the pods of one machine.
func shareMachine(main *corev1.Container, oneHost bool) {
	// There may be more slots than cores, and other jobs on the same ones.
	suggestEnv(main, "none", "OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy")
	// It avoids loopback unless it is told otherwise, and refuses to be told twice.
	if !strings.Contains(fmt.Sprint(main.Command, main.Args, main.Env), "btl_tcp_if_") {
		setEnv(main, "127.0.0.0/8", "OMPI_MCA_btl_tcp_if_include")
	}
	suggestEnv(main, 1, "OMPI_MCA_if_base_do_not_resolve")
	if oneHost {
		// Its daemons mistake each other's ranks for their own when they share a host name. So
		// there is only one, and the agent carries each rank that it starts to a worker.
		setEnv(main, rankFile, "OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent")
	}
}
