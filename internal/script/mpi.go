package script

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/rsh"
)

var (
	mpiLauncher = regexp.MustCompile(`(^|[\s/;&])(mpirun|mpiexec|horovodrun)([\s.]|$)`)
	// shellProse is what a shell does not run: comments, and what it prints.
	shellProse = regexp.MustCompile(`(?m)(^|\s)#.*|(^|[\s;&])(echo|printf)\s("[^"\n]*"|'[^'\n]*'|[^;&|\n])*`)
)

// maxShellScript is how much of a script is searched for a launcher.
const maxShellScript = 1 << 20

// launches reports whether a command, or a shell script that it names, runs a launcher. What Python is given are a script's arguments.
func launches(command []string, launcher *regexp.Regexp) bool {
	return !isPython(command[0]) && slices.ContainsFunc(command, func(word string) bool {
		return launcher.MatchString(shellProse.ReplaceAllString(word+"\n"+shellScript(word), " "))
	})
}

func isPython(program string) bool { return strings.HasPrefix(path.Base(program), "python") }

// shellScript returns the text of a file, if it is one for a shell.
func shellScript(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxShellScript {
		return ""
	}
	text, _ := os.ReadFile(name) // what cannot be read cannot be shipped either
	if first, _, _ := strings.Cut(string(text), "\n"); strings.HasSuffix(name, ".sh") || strings.HasPrefix(first, "#!") && strings.Contains(first, "sh") {
		return string(text)
	}
	return ""
}

// mpiLayout makes the launcher the first of the workers. The others get the code
// and the packages as it does, and then serve it.
func mpiLayout(j Job) layout {
	j.Agent.Framework = string(j.Framework)
	launchesItself := launches(j.Agent.Command, mpiLauncher)
	slots := cmp.Or(j.Agent.Processes, j.GPUs.Count, 1)
	// A lone rank needs no mpiexec, and a host file would only limit those that it starts itself.
	if j.Workers == 1 && (launchesItself || slots == 1) {
		return pytorchLayout(j)
	}
	j.Agent.Processes = 1
	launcher, worker := j, j
	launcher.addEnv(corev1.EnvVar{Name: "OMPI_ALLOW_RUN_AS_ROOT", Value: "1"}, corev1.EnvVar{Name: "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", Value: "1"})
	serve := rsh.ServeCommand
	if !launchesItself {
		// Every worker gets ranks, so it can end with them, and save its outputs before the job succeeds.
		serve = rsh.ServeOnceCommand
		launcher.addEnv(corev1.EnvVar{Name: "OMPI_MCA_orte_leave_session_attached", Value: "1"}, corev1.EnvVar{Name: "PRTE_MCA_prte_leave_session_attached", Value: "1"})
		launcher.Agent.Command = slices.Concat([]string{"mpiexec", "-n", strconv.Itoa(j.Workers * slots), job.AgentPath, cmdline.LocalCommand}, cmdline.MPIRank(j.rankCommand()))
	}
	worker.Agent.Command = []string{job.AgentPath, cmdline.LocalCommand, serve}
	return layout{
		kind:        framework.MPI,
		roles:       []role{{kubeflowv1.ReplicaLauncher, 1, launcher}, {kubeflowv1.ReplicaWorker, j.Workers - 1, worker}},
		spec:        map[string]any{"slotsPerWorker": int64(slots), "runLauncherAsWorker": true},
		annotations: map[string]string{trainyard.WaitForAll: strconv.FormatBool(!launchesItself)},
	}
}

// rankCommand has mpi4py run a script, so that an exception ends all ranks.
// Otherwise that rank would wait for the others at its exit, and they for it.
func (j *Job) rankCommand() []string {
	command := j.Agent.Command
	program := slices.IndexFunc(command[1:], func(word string) bool { return word == "-m" || word == "-c" || strings.HasSuffix(word, ".py") })
	if !j.IsCommand {
		program = 0
	}
	if !j.NeedsMPI4Py || program < 0 || !isPython(command[0]) {
		return command
	}
	return slices.Insert(slices.Clone(command), 1+program, "-m", "mpi4py")
}
