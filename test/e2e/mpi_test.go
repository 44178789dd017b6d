//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// mpi holds the scenarios with real MPI libraries, for every target.
var mpi = []scenario{
	{"mpi-v1-openmpi", using("openmpi", trainWithMPI(""))},
	{"mpi-v1-openmpi4", using("openmpi4", trainWithMPI(""))},
	{"mpi-v1-intel", using("intel-mpi", trainWithMPI(""))},
	{"mpi-v2beta1-openmpi", using("openmpi", trainWithMPI("OpenMPI"))},
	{"mpi-v2beta1-intel", using("intel-mpi", trainWithMPI("Intel"))},
	{"mpi-v2beta1-mpich", using("mpich", trainWithMPI("MPICH"))},
	{"mpi-launcher-works", using("openmpi", trainInLauncherToo)},
	{"script-mpi-openmpi", using("openmpi", as(certificateUser, trainMPIScript))},
	{"script-mpi-failure", using("mpich", as(pluginUser, failInOneRank))},
	{"script-mpi-mpich", using("mpich", as(pluginUser, trainMPIScript))},
}

// inWorker fails a rank that runs anywhere else. Over SSH a rank does not get its pod's variables.
const inWorker = `{ test -n "$IN_WORKER" || hostname | grep -q -e -worker-; } && exec python3 train.py`

// trainWithMPI runs the example as it is, a v1 job, or as v2beta1 for an implementation.
func trainWithMPI(implementation string) func(*session) {
	return func(s *session) {
		example := s.example("mpi/job.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
			container := &pod.Spec.Containers[0]
			if len(container.Command) > 0 {
				container.Command = []string{"mpiexec", "-n", "4", "sh", "-c", inWorker}
				return
			}
			container.Env = append(container.Env, corev1.EnvVar{Name: "IN_WORKER", Value: "yes"})
			// With no retry, a launcher that started too early would fail the job.
			pod.Spec.InitContainers = []corev1.Container{{Name: "late", Image: container.Image, Command: []string{"sleep", "2"}}}
		})
		// One implementation shows that sshd also works under the agent that observes.
		hasAgent := s.isCluster && (implementation == "" || implementation == "MPICH")
		if spec := example.object["spec"].(map[string]any); implementation != "" {
			example.object["apiVersion"], spec["mpiImplementation"] = "kubeflow.org/v2beta1", implementation
			spec["runPolicy"] = map[string]any{"backoffLimit": 0}
			if s.isCluster && !hasAgent { // or the installation would add the agent
				example.object["metadata"].(map[string]any)["annotations"] = map[string]string{"trainyard.dev/observe": "false"}
			}
		}
		s.wantOneMPIModel(s.trainyard("run", example.file()).ok(), 4)
		s.wantSucceededAcrossNodes("linear-mpi")
		// On a cluster an unobserved v2beta1 job has only its author's images, and so must have used their sshd.
		if added := len(s.pods()["linear-mpi-launcher"].Spec.InitContainers) > 0; added != hasAgent {
			s.Errorf("the launcher has the agent's init container: %t", added)
		}
		s.await(func() error {
			if phase := s.pods()["linear-mpi-worker-0"].Status.Phase; phase == corev1.PodRunning {
				return fmt.Errorf("a worker is still %s after its job", phase)
			}
			return nil
		})
	}
}

func trainInLauncherToo(s *session) {
	example := s.example("mpi/job.yaml").withWorkers(1)
	spec := example.object["spec"].(map[string]any)
	example.object["apiVersion"], spec["runLauncherAsWorker"], spec["runPolicy"] = "kubeflow.org/v2beta1", true, map[string]any{"backoffLimit": 0}
	s.wantOneMPIModel(s.trainyard("run", example.file()).ok(), 4)
	s.wantSucceededAcrossNodes("linear-mpi")
}

func trainMPIScript(s *session) {
	s.dir = s.repoPath("examples/mpi")
	s.wantOneMPIModel(s.run("train.py", "--workers", "3", "--name", "linear").ok(), 3)
	if got := s.wantState("linear", "Succeeded"); got.Kind != "MPIJob" || len(got.Replicas) != 3 {
		s.Errorf("want an MPIJob of three replicas, got %+v", got)
	}
	_, err := os.Stat(filepath.Join(s.download("linear"), "weights.npy"))
	s.check(err)
}

const failsOnce = `import os, sys
from mpi4py import MPI
world = MPI.COMM_WORLD
if world.rank == 1 and os.environ["TRAINYARD_ATTEMPT"] == "0":
    raise RuntimeError("only this rank")
total = world.allreduce(world.rank + 1)
if world.rank == 0:
    print("sum", total, sys.argv[1:], os.path.isabs(__file__))
`

// failInOneRank would hang if the others were left waiting for that rank.
func failInOneRank(s *session) {
	s.dir = s.folderOf(files{"flaky.py": failsOnce})
	s.wantIn(s.run("flaky.py", "--workers", "2", "--retries", "1", "--", ":", "", "a b").ok(), "only this rank", "sum 3 [':', '', 'a b'] True")
}

// wantOneMPIModel checks that the ranks split the samples, and ended with the same accurate model.
func (s *session) wantOneMPIModel(logs string, ranks int) {
	s.Helper()
	first := regexp.MustCompile(`rank=0 (accuracy=0\.99\d+ samples=` + strconv.Itoa(6000/ranks) + ` weights=\w+\n)`).FindStringSubmatch(logs)
	if first == nil {
		s.Fatalf("want rank 0 of %d to report an accurate model and its share in:\n%s", ranks, logs)
	}
	for rank := range ranks {
		s.wantIn(logs, fmt.Sprintf("rank=%d %s", rank, first[1]))
	}
}
