package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/python"
)

// place is a replica's place in its job, and then one of its processes'.
type place struct {
	lookup      func(string) string
	node, nodes int
	// host and port are where the first rank may listen.
	host, port       string
	local, processes int
	spawns           bool
}

func (p place) rank() int  { return p.node*p.processes + p.local }
func (p place) world() int { return p.nodes * p.processes }

type variables map[string]any

// dialect is how a kind of job tells a replica its place, and how the framework wants to hear it.
type dialect struct {
	read func(lookup func(string) string) (node, nodes, host, port string)
	say  func(place) variables
}

var dialects = map[python.Framework]dialect{
	python.XGBoost: {named("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"), xgboostVariables},
	python.JAX:     {named("PROCESS_ID", "NUM_PROCESSES", "COORDINATOR_ADDRESS", "COORDINATOR_PORT"), jaxVariables},
	python.Paddle:  {readPaddle, paddleVariables},
	python.MXNet:   {readMXNet, mxnetVariables},
}

// rankEnvs returns what to add to the environment of each process of the replica.
// Whatever the framework, that includes what torchrun would give it.
func rankEnvs(s cmdline.Spec, lookup func(string) string) ([][]string, error) {
	dialect, known := dialects[python.Framework(s.Framework)]
	if s.Framework == "" || s.Framework == string(python.MPI) { // a lone MPI rank runs in a PyTorchJob
		dialect.read = named("PET_NODE_RANK", "PET_NNODES", "MASTER_ADDR", "MASTER_PORT")
	} else if !known {
		return nil, fmt.Errorf("the framework %s is unknown here; if a newer trainyard made this job, upgrade the installation", s.Framework)
	}
	p := place{lookup: lookup, processes: s.Processes, spawns: s.Spawns}
	var node, nodes string
	node, nodes, p.host, p.port = dialect.read(lookup)
	var nodeErr, nodesErr error
	p.node, nodeErr = strconv.Atoi(node)
	p.nodes, nodesErr = strconv.Atoi(nodes)

	envs := make([][]string, s.Processes)
	switch {
	case s.Framework == string(python.MXNet) && lookup("DMLC_ROLE") != "worker" && nodesErr == nil:
		return [][]string{variables{"DMLC_NUM_WORKER": p.world()}.list()}, nil // a server is one process, and no rank
	case (nodeErr != nil || nodesErr != nil) && known:
		return nil, fmt.Errorf("this pod lacks the variables of a job of %s; make the job with trainyard run", s.Framework)
	case nodeErr != nil || nodesErr != nil:
		return envs, nil
	case s.Spawns && !known: // Lightning starts no process of its own once it sees torchrun's variables
		return [][]string{variables{"NODE_RANK": p.node}.list()}, nil
	}
	own := p.slices()
	for p.local = range envs {
		if envs[p.local] = torchrunVariables(p).list(); known {
			envs[p.local] = append(envs[p.local], dialect.say(p).list()...)
		}
		envs[p.local] = append(envs[p.local], sliceVariables(p, own).list()...)
	}
	return envs, nil
}

func (v variables) list() (env []string) {
	for name, value := range v {
		env = append(env, fmt.Sprintf("%s=%v", name, value))
	}
	return env
}

func named(node, nodes, host, port string) func(func(string) string) (string, string, string, string) {
	return func(lookup func(string) string) (string, string, string, string) {
		return lookup(node), lookup(nodes), lookup(host), lookup(port)
	}
}

func torchrunVariables(p place) variables {
	attempt, _ := strconv.Atoi(p.lookup(trainyard.AttemptVariable))
	v := variables{
		"RANK": p.rank(), "ROLE_RANK": p.rank(), "WORLD_SIZE": p.world(), "ROLE_WORLD_SIZE": p.world(),
		"LOCAL_RANK": p.local, "LOCAL_WORLD_SIZE": p.processes,
		"GROUP_RANK": p.node, "NODE_RANK": p.node, "GROUP_WORLD_SIZE": p.nodes,
		"MASTER_ADDR": p.host, "MASTER_PORT": p.port, "ROLE_NAME": "default",
		"TORCHELASTIC_RESTART_COUNT": attempt, "TORCHELASTIC_RUN_ID": strings.ReplaceAll(p.lookup(trainyard.JobVariable), "/", "-"),
	}
	if p.processes > 1 && p.lookup("OMP_NUM_THREADS") == "" {
		v["OMP_NUM_THREADS"] = 1
	}
	return v
}

// xgboostVariables are a TrainJob's. The script starts the tracker, on rank 0.
func xgboostVariables(p place) variables {
	return variables{"DMLC_TRACKER_URI": p.host, "DMLC_TRACKER_PORT": p.port, "DMLC_TASK_ID": p.rank(), "DMLC_NUM_WORKER": p.world()}
}

// jaxVariables are a JAXJob's and a TrainJob's. JAX itself reads only the address among
// those, and takes its rank from a launcher that it knows: so we pass for Open MPI.
func jaxVariables(p place) variables {
	return variables{
		"PROCESS_ID": p.rank(), "NUM_PROCESSES": p.world(),
		"JAX_PROCESS_ID": p.rank(), "JAX_NUM_PROCESSES": p.world(), "JAX_COORDINATOR_ADDRESS": net.JoinHostPort(p.host, p.port),
		"OMPI_MCA_orte_hnp_uri": "", "OMPI_COMM_WORLD_RANK": p.rank(), "OMPI_COMM_WORLD_SIZE": p.world(), "OMPI_COMM_WORLD_LOCAL_RANK": p.local,
	}
}

func readPaddle(lookup func(string) string) (node, nodes, host, port string) {
	host, port, _ = net.SplitHostPort(lookup("PADDLE_MASTER"))
	return strings.TrimPrefix(lookup(trainyard.ReplicaVariable), "worker-"), lookup("PADDLE_NNODES"), host, port
}

// paddleVariables are those of Paddle's launcher.
func paddleVariables(p place) variables {
	// Ranks meet at PADDLE_MASTER. Paddle counts the endpoints and their hosts, and listens on them only for static graphs.
	first, _ := strconv.Atoi(p.port)
	endpoints := make([]string, p.world())
	for rank := range endpoints {
		host, offset := fmt.Sprintf("%s-worker-%d", p.lookup("PADDLE_JOB_ID"), rank/p.processes), rank%p.processes
		if net.ParseIP(p.host).IsLoopback() {
			host, offset = p.host, rank
		}
		endpoints[rank] = net.JoinHostPort(host, strconv.Itoa(first+1+offset))
	}
	v := variables{
		"PADDLE_TRAINER_ID": p.rank(), "PADDLE_GLOBAL_RANK": p.rank(), "PADDLE_TRAINERS_NUM": p.world(), "PADDLE_GLOBAL_SIZE": p.world(),
		"PADDLE_LOCAL_RANK": p.local, "PADDLE_RANK_IN_NODE": p.local, "PADDLE_LOCAL_SIZE": p.processes,
		"PADDLE_CURRENT_ENDPOINT": endpoints[p.rank()], "FLAGS_selected_gpus": cmp.Or(p.lookup("FLAGS_selected_gpus"), strconv.Itoa(p.local)),
	}
	if !p.spawns { // the launcher would take them for the list of its own peers
		v["PADDLE_TRAINER_ENDPOINTS"] = strings.Join(endpoints, ",")
	}
	return v
}

// readMXNet gives the first worker's address, as the scheduler's port is taken.
func readMXNet(lookup func(string) string) (node, nodes, host, port string) {
	var config struct {
		Cluster struct {
			Worker []struct {
				URL  string
				Port int
			}
		}
	}
	if json.Unmarshal([]byte(lookup("MX_CONFIG")), &config) == nil && len(config.Cluster.Worker) > 0 {
		host, port = config.Cluster.Worker[0].URL, strconv.Itoa(config.Cluster.Worker[0].Port)
	}
	return lookup("DMLC_WORKER_ID"), lookup("DMLC_NUM_WORKER"), host, port
}

func mxnetVariables(p place) variables {
	return variables{"DMLC_WORKER_ID": p.rank(), "DMLC_NUM_WORKER": p.world()}
}
