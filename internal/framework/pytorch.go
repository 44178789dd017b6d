package framework

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// PyTorch is the PyTorchJob.
var PyTorch = &Kind{
	GroupVersionKind: kubeflowv1.GroupVersion.WithKind("PyTorchJob"),
	Framework:        "pytorch",
	ReplicaField:     "pytorchReplicaSpecs",
	ReplicaTypes:     []kubeflowv1.ReplicaType{kubeflowv1.ReplicaMaster, kubeflowv1.ReplicaWorker},
	Container:        "pytorch",
	portName:         "pytorchjob-port",
	port:             23456,
	restart:          kubeflowv1.RestartOnFailure,
	convert:          convertPyTorch,
}

func convertPyTorch(k *Kind, j *job.Job, raw any) {
	var spec kubeflowv1.PyTorchJobSpec
	if !decode(j, field.NewPath("spec"), raw, &spec) {
		return
	}
	k.readRoles(j, spec.PyTorchReplicaSpecs)
	checkPyTorch(k, j, &spec)

	j.Elastic = spec.ElasticPolicy != nil
	j.Lead = job.Replica{Type: kubeflowv1.ReplicaWorker}
	quorum := job.All
	if j.Role(kubeflowv1.ReplicaMaster) != nil {
		j.Lead.Type = kubeflowv1.ReplicaMaster
		if workers := j.Role(kubeflowv1.ReplicaWorker); workers != nil {
			workers.NeedsLead = true
		}
	} else if j.Elastic {
		// The group finishes together, and a late worker would wait for it for ever.
		if quorum = job.Any; j.Policy.WaitForRunning {
			quorum = job.Settled
		}
	}
	j.Goals = []job.Goal{{Type: j.Lead.Type, Quorum: quorum}}
	awaitWorkers(j)
	if j.Elastic && len(j.Errors) == 0 {
		autoscale(j, spec.ElasticPolicy)
		least, _ := elasticBounds(j, spec.ElasticPolicy)
		j.StartWith(int(least))
	}
	k.checkGoals(j)
	j.Env = func(self job.Replica, locate job.Locator) (job.Env, error) { return pytorchEnv(j, &spec, self, locate) }
}

func checkPyTorch(k *Kind, j *job.Job, spec *kubeflowv1.PyTorchJobSpec) {
	for _, role := range j.Roles {
		path := k.RolePath(role.Type).Child("replicas")
		if role.Type == kubeflowv1.ReplicaMaster && role.Replicas != 1 {
			j.Refuse(field.Invalid(path, role.Replicas, "must be 1; put further replicas under Worker"))
		} else if role.Replicas == 0 {
			j.Refuse(field.Invalid(path, role.Replicas, "must be at least 1; for no workers, remove Worker"))
		}
	}
	processes := ptr.Deref(spec.NprocPerNode, "auto")
	if count, err := strconv.ParseInt(processes, 10, 16); (err != nil || count < 1) && !slices.Contains([]string{"auto", "cpu", "gpu", "xpu"}, processes) {
		j.Refuse(field.Invalid(field.NewPath("spec", "nprocPerNode"), processes, "must be a number of processes, auto, cpu or gpu"))
	}
	elastic, path := spec.ElasticPolicy, field.NewPath("spec", "elasticPolicy")
	if elastic == nil {
		return
	}
	if j.Role(kubeflowv1.ReplicaWorker) == nil {
		j.Refuse(field.Forbidden(path, "needs a Worker; add one or remove elasticPolicy"))
	} else if least, most := elasticBounds(j, elastic); least < 1 || least > most {
		j.Refuse(field.Invalid(path.Child("minReplicas"), least, "must be from 1 to maxReplicas"))
	} else if int(least) > j.Size() {
		j.Warn(path, fmt.Sprintf("needs %d replicas before training starts, and the job has %d; add workers or lower minReplicas", least, j.Size()))
	}
	if elastic.NProcPerNode != nil && spec.NprocPerNode != nil {
		j.Refuse(field.Forbidden(path.Child("nProcPerNode"), "repeats spec.nprocPerNode; remove it"))
	}
}

func pytorchEnv(j *job.Job, spec *kubeflowv1.PyTorchJobSpec, self job.Replica, locate job.Locator) (job.Env, error) {
	var env job.Env
	processes := ptr.Deref(spec.NprocPerNode, "auto")
	if elastic := spec.ElasticPolicy; elastic != nil && elastic.NProcPerNode != nil {
		processes = fmt.Sprint(*elastic.NProcPerNode)
	}
	env.Share("PYTHONUNBUFFERED", 1)
	if master := j.Role(kubeflowv1.ReplicaMaster); master != nil {
		address, err := locate(j.Lead, master.Port)
		if err != nil {
			return env, err
		}
		rank := 0
		if self != j.Lead {
			rank = self.Index + 1
		}
		perPod, _ := strconv.Atoi(processes)
		ShareRendezvous(&env, address.Host, fmt.Sprint(address.Port), fmt.Sprint(rank), j.Size()*max(perPod, 1))
	}
	env.Share("PET_NPROC_PER_NODE", processes)
	if spec.ElasticPolicy == nil {
		env.Share("PET_NNODES", j.Size())
		return env, nil
	}
	err := shareElastic(&env, j, self, spec.ElasticPolicy, locate)
	return env, err
}

// ShareRendezvous adds the variables with which torch.distributed and torchrun
// find the other ranks.
func ShareRendezvous(env *job.Env, host, port, rank string, worldSize int) {
	env.Share("MASTER_ADDR", host)
	env.Share("PET_MASTER_ADDR", host)
	env.Share("MASTER_PORT", port)
	env.Share("PET_MASTER_PORT", port)
	env.Share("WORLD_SIZE", worldSize)
	env.Share("RANK", rank)
	env.Share("PET_NODE_RANK", rank)
}

func shareElastic(env *job.Env, j *job.Job, self job.Replica, elastic *kubeflowv1.ElasticPolicy, locate job.Locator) error {
	address, host, err := rendezvous(j, elastic, locate)
	if err != nil {
		return err
	}
	least, most := elasticBounds(j, elastic)
	env.Share("PET_RDZV_ENDPOINT", job.HostPort(address.Host, address.Port))
	env.Share("PET_RDZV_BACKEND", ptr.Deref(elastic.RDZVBackend, "c10d"))
	env.Share("PET_NNODES", fmt.Sprintf("%d:%d", least, most))
	if elastic.RDZVID != nil {
		env.Share("PET_RDZV_ID", *elastic.RDZVID)
	}
	if elastic.MaxRestarts != nil {
		env.Share("PET_MAX_RESTARTS", *elastic.MaxRestarts)
	}
	var settings []string
	for _, setting := range elastic.RDZVConf {
		settings = append(settings, setting.Key+"="+setting.Value)
	}
	if address.Host == job.LoopbackHost && host != (job.Replica{}) && ptr.Deref(elastic.RDZVBackend, "c10d") == "c10d" {
		settings = append(settings, singleOutHost(env, elastic, slices.Index(j.Replicas(), self), self == host)...)
	}
	if len(settings) > 0 {
		env.Share("PET_RDZV_CONF", strings.Join(settings, ","))
	}
	if ptr.Deref(elastic.Standalone, false) {
		env.Share("PET_STANDALONE", "")
	}
	return nil
}

// singleOutHost is for one machine, where every torchrun finds that the rendezvous has its own
// address. Any might then serve it, or have rank 0, and take those along when it is scaled away.
func singleOutHost(env *job.Env, elastic *kubeflowv1.ElasticPolicy, position int, isHost bool) (settings []string) {
	// These name the workers. Ranks are dealt in their order, and only rank 0's is connected to.
	if isHost {
		env.Share("PET_LOCAL_ADDR", job.LoopbackHost)
	} else {
		env.Share("PET_LOCAL_ADDR", fmt.Sprintf("127.1.%d.%d", position/250, position%250+1))
	}
	if ptr.Deref(elastic.Standalone, false) || slices.ContainsFunc(elastic.RDZVConf, func(setting kubeflowv1.RDZVConf) bool { return setting.Key == "is_host" }) {
		return nil
	}
	return []string{"is_host=" + strconv.FormatBool(isHost)}
}

// rendezvous keeps the author's host, unless that is one of the job's own pods
// and the job runs on one machine, where pods have no names. It also returns that pod.
func rendezvous(j *job.Job, elastic *kubeflowv1.ElasticPolicy, locate job.Locator) (job.Address, job.Replica, error) {
	given := job.Address{Host: ptr.Deref(elastic.RDZVHost, ""), Port: ptr.Deref(elastic.RDZVPort, j.Role(kubeflowv1.ReplicaWorker).Port)}
	name, _, _ := strings.Cut(given.Host, ".")
	host, replicas := job.Replica{Type: kubeflowv1.ReplicaWorker}, j.Replicas()
	// With c10d a worker serves the rendezvous itself, so that is who localhost is.
	selfHosted := (given.Host == "localhost" || given.Host == job.LoopbackHost) && ptr.Deref(elastic.RDZVBackend, "c10d") == "c10d"
	if i := slices.IndexFunc(replicas, func(replica job.Replica) bool { return j.PodName(replica) == name }); i >= 0 {
		host = replicas[i]
	} else if given.Host != "" && !selfHosted {
		return given, job.Replica{}, nil
	}
	located, err := locate(host, given.Port)
	if given.Host != "" && located.Host != job.LoopbackHost {
		return given, host, err
	}
	return located, host, err
}

func elasticBounds(j *job.Job, elastic *kubeflowv1.ElasticPolicy) (least, most int32) {
	workers := int32(j.Role(kubeflowv1.ReplicaWorker).Replicas)
	return *cmp.Or(elastic.MinReplicas, elastic.MaxReplicas, &workers), *cmp.Or(elastic.MaxReplicas, elastic.MinReplicas, &workers)
}
