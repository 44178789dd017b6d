package framework

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	// mpiOperator is the operator-name label of a v2beta1 job's pods.
	mpiOperator = "mpi-operator"
	// launcherRetries is the backoffLimit that Kubeflow's launcher has from being a plain Job.
	launcherRetries = 6
)

// MPI is the MPIJob, in both its versions.
var MPI = &Kind{
	GroupVersionKind: kubeflowv1.GroupVersion.WithKind("MPIJob"),
	OtherVersions:    []string{kubeflowv1.MPIOperatorVersion.Version},
	OtherOperators:   []string{mpiOperator},
	Framework:        "mpi",
	ReplicaField:     "mpiReplicaSpecs",
	ReplicaTypes:     []kubeflowv1.ReplicaType{kubeflowv1.ReplicaWorker, kubeflowv1.ReplicaLauncher},
	restart:          kubeflowv1.RestartNever,
	convert:          convertMPI,
}

func convertMPI(k *Kind, j *job.Job, raw any) {
	var spec kubeflowv1.MPIJobSpec
	j.Variant = job.ReadLedger(j).Variant
	if !decode(j, field.NewPath("spec"), raw, &spec) {
		return
	}
	// Both versions are stored as v1. What tells them apart is the default that only v2beta1 has.
	if j.Variant == "" {
		if j.Variant = j.GroupVersionKind().Version; spec.SSHAuthMountPath != "" {
			j.Variant = kubeflowv1.MPIOperatorVersion.Version
		}
	}
	bySSH := j.Variant == kubeflowv1.MPIOperatorVersion.Version
	for key, replica := range spec.MPIReplicaSpecs {
		switch replicaType, _ := k.ReplicaType(string(key)); {
		case replica == nil:
		case replicaType == kubeflowv1.ReplicaWorker && replica.Replicas == nil:
			replica.Replicas = new(int32(0))
			j.Warn(k.RolePath(key).Child("replicas"), "is 0 unless it is set, so the job has no workers; say how many there are")
		case replicaType == kubeflowv1.ReplicaLauncher && bySSH:
			replica.RestartPolicy = cmp.Or(replica.RestartPolicy, kubeflowv1.RestartOnFailure)
		}
	}
	j.OneService = true
	j.PodNames = func(replica job.Replica) string {
		return j.Name + "-" + strings.Replace(replica.String(), "launcher-0", "launcher", 1)
	}
	k.readRoles(j, spec.MPIReplicaSpecs)
	if k.atMostOne(j, kubeflowv1.ReplicaLauncher); !k.lead(j, kubeflowv1.ReplicaLauncher) {
		return
	}
	if checkMPI(k, j, &spec); len(j.Errors) > 0 {
		return
	}
	j.Policy.Clean = cmp.Or(j.Policy.Clean, ptr.Deref(spec.CleanPodPolicy, ""))
	launcher := j.Role(kubeflowv1.ReplicaLauncher)
	wiring := mpiWiring{
		Launcher: kubeflowv1.ReplicaLauncher, Worker: kubeflowv1.ReplicaWorker,
		LauncherWorks: ptr.Deref(spec.RunLauncherAsWorker, false), Slots: ptr.Deref(spec.SlotsPerWorker, 1),
		Implementation: spec.MPIImplementation, ConfigName: j.Name + "-config", SecretName: j.Name + "-ssh",
		// A gang scheduler places none of the pods until it has seen them all.
		Eager:   spec.LauncherCreationPolicy != kubeflowv1.LauncherWaitForWorkersReady && !job.UsesDefaultScheduler(&launcher.Template.Spec),
		Patient: spec.LauncherCreationPolicy == kubeflowv1.LauncherWaitForWorkersReady,
	}
	if bySSH {
		wiring.SSHPath, wiring.Qualified = cmp.Or(spec.SSHAuthMountPath, kubeflowv1.DefaultSSHAuthMountPath), true
		wiring.Implementation = cmp.Or(wiring.Implementation, kubeflowv1.OpenMPI)
		asMPIOperator(k, j, wiring.LauncherWorks)
	} else {
		wiring.LauncherWorks = wiring.LauncherWorks || hasGPULimit(&launcher.Template.Spec)
	}
	wiring.apply(j)
	awaitWorkers(j)
	k.checkGoals(j)
	j.Elastic = true // discover_hosts.sh follows the workers
}

func checkMPI(k *Kind, j *job.Job, spec *kubeflowv1.MPIJobSpec) {
	path := field.NewPath("spec")
	job.OneOf(j, path.Child("cleanPodPolicy"), ptr.Deref(spec.CleanPodPolicy, ""), kubeflowv1.CleanNone, kubeflowv1.CleanRunning, kubeflowv1.CleanAll)
	job.OneOf(j, path.Child("mpiImplementation"), spec.MPIImplementation, kubeflowv1.OpenMPI, kubeflowv1.IntelMPI, kubeflowv1.MPICH)
	job.OneOf(j, path.Child("launcherCreationPolicy"), spec.LauncherCreationPolicy, kubeflowv1.LauncherAtStartup, kubeflowv1.LauncherWaitForWorkersReady)
	if slots := ptr.Deref(spec.SlotsPerWorker, 1); slots < 1 {
		j.Refuse(field.Invalid(path.Child("slotsPerWorker"), slots, "must be at least 1"))
	}
	if older := ptr.Deref(spec.CleanPodPolicy, ""); older != "" && j.Policy.Clean != "" && older != j.Policy.Clean {
		j.Warn(path.Child("cleanPodPolicy"), "has no effect: runPolicy.cleanPodPolicy overrules it")
	}
	if workers := j.Role(kubeflowv1.ReplicaWorker); workers != nil && spec.MainContainer != "" {
		if workers.Container = spec.MainContainer; job.ContainerNamed(&workers.Template.Spec, spec.MainContainer) == nil {
			j.Refuse(field.Invalid(path.Child("mainContainer"), spec.MainContainer, "the workers have no container of that name"))
		}
	}
	for _, role := range j.Roles {
		if pod := role.Template.Spec; pod.Hostname != "" || pod.Subdomain != "" && pod.Subdomain != j.Name {
			j.Refuse(field.Forbidden(k.RolePath(role.Type).Child("template", "spec"), "remove hostname and subdomain: they give the pods the names in the host file"))
		}
	}
}

// asMPIOperator gives a job the labels and retries that it has in v2beta1.
func asMPIOperator(k *Kind, j *job.Job, launcherWorks bool) {
	j.Operator = mpiOperator
	for _, role := range j.Roles {
		job.OneOf(j, k.RolePath(role.Type).Child("restartPolicy"), role.Restart, kubeflowv1.RestartNever, kubeflowv1.RestartOnFailure)
	}
	j.Policy.BackoffLimit = cmp.Or(j.Policy.BackoffLimit, new(int32(launcherRetries)))
	if launcher := j.Role(kubeflowv1.ReplicaLauncher); launcher.Restart == kubeflowv1.RestartNever {
		launcher.Restart = kubeflowv1.RestartExitCode
		if j.Annotations[trainyard.RetryExitCodes] == "" {
			j.Policy.RetryCodes = job.ExitCodes{{1, 255}}
		}
	}
	j.Adjust = append(j.Adjust, func(self job.Replica, pod *corev1.Pod, _ job.Network) error {
		pod.Labels[kubeflowv1.JobRoleLabel] = strings.ToLower(string(self.Type))
		if self.Type == kubeflowv1.ReplicaWorker && launcherWorks {
			pod.Labels[kubeflowv1.ReplicaIndexLabel] = strconv.Itoa(self.Index + 1)
		} else if self.Type == kubeflowv1.ReplicaLauncher && !launcherWorks {
			delete(pod.Labels, kubeflowv1.ReplicaIndexLabel) // Kueue ranks pods by it
		}
		main := job.ContainerNamed(&pod.Spec, j.MainContainer(j.Role(self.Type)))
		main.Env = append(main.Env, corev1.EnvVar{Name: "K_MPI_JOB_ROLE", Value: pod.Labels[kubeflowv1.JobRoleLabel]})
		return nil
	})
}

func hasGPULimit(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, func(container corev1.Container) bool {
		for name, amount := range container.Resources.Limits {
			if !amount.IsZero() && (strings.HasSuffix(string(name), ".com/gpu") || strings.HasPrefix(string(name), "nvidia.com/mig-")) {
				return true
			}
		}
		return false
	})
}
