package observe

// What a node or a pod's spec tells the agent and the hook.
const (
	// HookVariable names the hook's folder to an agent whose node watches, so that only its ranks get the hook.
	HookVariable = "TRAINYARD_OBSERVE_HOOK"
	// AgentVariable names the agent to a hook that has to start the watcher itself.
	AgentVariable = "TRAINYARD_OBSERVE_AGENT"
	// PeersVariable holds the number of replicas in a job that is so wide that they must report less often.
	PeersVariable = "TRAINYARD_OBSERVE_PEERS"
	// PathVariable is where Python looks for the hook.
	PathVariable = "PYTHONPATH"

	// Root holds HookFolder and ProcessesFolder in a manifest's container.
	Root            = "/trainyard-observe"
	HookFolder      = "hook"
	ProcessesFolder = "processes"
)

// JobRate is about the most reports a second that all the replicas of one job send. A job with more
// replicas than that gets PeersVariable.
const JobRate = 25

// HookFirst puts the hook's folder before a PYTHONPATH. It adds no empty entry, which would mean the working folder.
func HookFirst(folder, path string) string {
	if path == "" {
		return folder
	}
	return folder + ":" + path
}
