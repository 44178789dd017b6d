package trainer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
)

// supplied lists the variables that each policy sets.
var supplied = map[string][]string{
	"torch":   {"PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT"},
	"jax":     {"JAX_NUM_PROCESSES", "JAX_PROCESS_ID", "JAX_COORDINATOR_ADDRESS"},
	"xgboost": {"DMLC_TRACKER_URI", "DMLC_TRACKER_PORT", "DMLC_TASK_ID", "DMLC_NUM_WORKER"},
	"mpi":     {"OMPI_MCA_orte_default_hostfile", "OMPI_MCA_orte_keep_fqdn_hostnames", "OMPI_MCA_orte_set_default_slots", "OMPI_MCA_plm_rsh_args"},
}

// policies names the frameworks that the runtime asks for.
func (l *Layout) policies() []string {
	policy := l.Policy
	named := map[string]bool{"torch": policy.Torch != nil, "jax": policy.JAX != nil, "xgboost": policy.XGBoost != nil, "mpi": policy.MPI != nil, "flux": policy.Flux != nil}
	maps.DeleteFunc(named, func(_ string, set bool) bool { return !set })
	return slices.Sorted(maps.Keys(named))
}

func (l *Layout) checkPolicy() {
	switch names := l.policies(); {
	case len(names) == 0:
	case len(names) > 1:
		l.forbid(policyPath, "names "+strings.Join(names, " and ")+"; keep one")
	case l.Policy.Flux != nil:
		l.forbid(policyPath.Child("flux"), unsupported+"; use torch, mpi, jax or xgboost")
	case l.Policy.MPI != nil:
		l.checkMPI(policyPath.Child("mpi"), l.Policy.MPI)
	case l.Step(trainerv1.TrainerStep) == nil:
		l.forbid(policyPath.Child(names[0]), fmt.Sprintf("needs a trainer step; give the template of the nodes' replicated job the label %s: trainer", trainerv1.StepLabel))
	case l.Policy.Torch != nil:
		l.checkTorch(policyPath.Child("torch"), l.Policy.Torch)
	}
}

func (l *Layout) checkMPI(path *field.Path, mpi *trainerv1.MPIPolicy) {
	l.oneOf(path.Child("mpiImplementation"), cmp.Or(ptr.Deref(mpi.MPIImplementation, ""), "OpenMPI"), "OpenMPI")
	if slots := ptr.Deref(mpi.NumProcPerNode, 1); slots < 1 {
		l.refuse(field.Invalid(path.Child("numProcPerNode"), slots, "must be at least 1"))
	}
	launcher := l.Group(trainerv1.Launcher)
	if launcher == nil || l.Group(trainerv1.Node) == nil {
		l.forbid(path, "needs replicated jobs named launcher and node; add or rename them")
	} else if launcher.Pods != 1 {
		l.refuse(field.Invalid(launcher.Path.Child("parallelism"), launcher.Pods, "there is one launcher; remove it"))
	}
}

func (l *Layout) checkTorch(path *field.Path, torch *trainerv1.TorchPolicy) {
	if torch.ElasticPolicy != nil {
		l.forbid(path.Child("elasticPolicy"), unsupported+"; for elastic training, use a PyTorchJob")
	}
	if torch.NumProcPerNode != nil {
		l.checkProcesses(path.Child("numProcPerNode"), *torch.NumProcPerNode, true)
	}
	for i, target := range cmp.Or(torch.EnvInjection, &trainerv1.EnvInjection{}).Targets {
		at := path.Child("envInjection", "targets").Index(i)
		if !l.checkReference(at.Child("jobName"), target.JobName, "a replicated job") {
			continue
		}
		for k, name := range target.ContainerNames {
			if Container(&l.Group(target.JobName).Template.Spec, name) == nil {
				l.refuse(field.Invalid(at.Child("containerNames").Index(k), name, "must name a container or init container of "+target.JobName))
			}
		}
	}
}

func (l *Layout) checkProcesses(path *field.Path, count intstr.IntOrString, words bool) {
	switch {
	case count.IntValue() >= 1 && count.IntValue() <= maxPods, words && slices.Contains([]string{"auto", "cpu", "gpu"}, count.StrVal):
	case words:
		l.refuse(field.Invalid(path, count.String(), fmt.Sprintf("must be from 1 to %d, or auto, cpu or gpu", maxPods)))
	default:
		l.refuse(field.Invalid(path, count.String(), fmt.Sprintf("must be from 1 to %d", maxPods)))
	}
}

// applyPolicy takes the job's word over the policy's, and keeps the job off the policy's variables.
func (l *Layout) applyPolicy(trainer *trainerv1.Trainer) {
	for _, policy := range l.policies() {
		for i, variable := range trainer.Env {
			switch path := trainerPath.Child("env").Index(i).Child("name"); {
			case !slices.Contains(supplied[policy], variable.Name):
			case policy == "jax": // Kubeflow accepts these
				l.warn(path, "has no effect: the runtime's jax policy sets "+variable.Name)
			default:
				l.refuse(field.Invalid(path, variable.Name, fmt.Sprintf("the runtime's %s policy sets it; remove it", policy)))
			}
		}
	}
	switch count, path := trainer.NumProcPerNode, trainerPath.Child("numProcPerNode"); {
	case count == nil:
	case l.Policy.Torch != nil:
		l.checkProcesses(path, *count, true)
		l.Policy.Torch.NumProcPerNode = count
	case l.Policy.MPI != nil:
		l.checkProcesses(path, *count, false)
		l.slots = count.IntValue()
	default:
		l.warn(path, "has no effect: only the torch and mpi policies start several processes in a node")
	}
}

// Processes is how many processes torchrun starts in a node: as asked, else one for each GPU, else for each CPU.
func (l *Layout) Processes() string {
	asked := ptr.Deref(l.Policy.Torch.NumProcPerNode, intstr.FromString("auto"))
	// torchrun would count one slice, as that is all that most drivers show a process.
	if count := l.slices(); count > 0 && (asked.StrVal == "auto" || asked.StrVal == "gpu") {
		return strconv.Itoa(count)
	}
	if asked.StrVal != "cpu" && (asked.StrVal != "auto" || l.GPUs() > 0) {
		return asked.String()
	}
	resources := l.Nodes().Main().Resources
	return strconv.FormatInt(cmp.Or(resources.Requests.Cpu().Value(), resources.Limits.Cpu().Value(), 1), 10)
}

// Slots is how many processes mpirun may start in a node.
func (l *Layout) Slots() int {
	if l.slots > 0 {
		return l.slots
	}
	if slots := int(ptr.Deref(l.Policy.MPI.NumProcPerNode, 1)); slots > 1 {
		return slots
	}
	return max(l.GPUs(), 1)
}

// GPUs is how many GPUs of any maker, or MIG slices, a node has.
func (l *Layout) GPUs() int {
	return max(l.slices(), l.most(func(name string) bool {
		// Names such as gpumem and gpucores measure a share of one.
		return strings.Contains(name, "gpu") && !strings.Contains(name, "mem") && !strings.Contains(name, "core")
	}))
}

func (l *Layout) slices() int {
	return l.most(func(name string) bool { return strings.HasPrefix(name, "nvidia.com/mig-") })
}

// most is the largest amount that a node has of the resources that count.
func (l *Layout) most(counts func(name string) bool) int {
	resources, most := l.Nodes().Main().Resources, int64(0)
	for _, list := range []corev1.ResourceList{resources.Requests, resources.Limits} {
		for name, quantity := range list {
			if counts(string(name)) {
				most = max(most, quantity.Value())
			}
		}
	}
	return int(min(most, maxPods))
}
