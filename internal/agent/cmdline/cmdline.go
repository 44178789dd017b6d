// Package cmdline is the agent's command line: its verbs, flags, variables and exit status.
// What makes a pod imports it in place of the agent. Pods outlive an upgrade, so all of it keeps its meaning.
package cmdline

const (
	// LocalCommand, before a command, makes trainyard act as the agent. The agent itself passes over it.
	LocalCommand = "__agent"
	// IdleCommand has the agent do nothing until it is stopped, as a placeholder's pod does.
	IdleCommand = "idle"
	// NotebookCommand takes a home folder and perhaps a package index, and becomes JupyterLab.
	NotebookCommand = "notebook"
	// RelayCommand runs a trial's command, and passes the metrics that it does not print on to its log.
	// It takes one of --file=PATH, --events=FOLDER and --push.
	RelayCommand = "relay"

	// ObserveCommand is followed by one of the two verbs below.
	ObserveCommand = "observe"
	// ObserveExec takes SERVER TOKENFILE COMMAND. It readies the container, and becomes the command.
	ObserveExec = "exec"
	// ObservePrepare takes SERVER TOKENFILE. It readies a container that has only its image's
	// ENTRYPOINT, from an init container with the same image and environment.
	ObservePrepare = "prepare"

	// MPIRankCommand takes a rank's command, with a WordMark before each word.
	MPIRankCommand = "mpi-rank"
	// WordMark keeps mpiexec from taking ":" and some options for its own.
	WordMark = "+"
)

const (
	// OutputVariable names the folder whose files are kept after the job.
	OutputVariable = "TRAINYARD_OUTPUT_DIR"
	// PythonVariable names the interpreter that was chosen for a local job.
	PythonVariable = "TRAINYARD_PYTHON"
	// IndexVariable names the package index.
	IndexVariable = "PIP_INDEX_URL"
)

// Replaceable is the exit status of an elastic worker whose failure is not the job's. It is EX_TEMPFAIL.
const Replaceable = 75

// MPIRank returns the arguments with which mpiexec has the agent become a rank that runs a command.
func MPIRank(command []string) []string {
	args := []string{MPIRankCommand}
	for _, word := range command {
		args = append(args, WordMark+word)
	}
	return args
}
