package diagnose

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

var (
	ownError = raised("load", "KeyError: 'label'")
	peerGone = raised("all_reduce", "RuntimeError: [../gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4711")
)

func ranked(rank, text string) string {
	return "[rank" + rank + "]: " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n[rank"+rank+"]: ") + "\n"
}

func TestTheFirstFailureIsNotAPeersError(t *testing.T) {
	stopped := func(r *Replica) { r.Stopped = true }
	const chained = "\nDuring handling of the above exception, another exception occurred:\n\n"
	const group = `  + Exception Group Traceback (most recent call last):
  |   File "train.py", line 7, in <module>
  |     asyncio.run(main())
  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)
  +-+---------------- 1 ----------------
    | Traceback (most recent call last):
    |   File "train.py", line 3, in load
    |     row["label"]
    | KeyError: 'label'
    +------------------------------------
`
	launcher := raised("run", "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
	judge(t, map[string]verdict{
		"though the peer exits first": says(jobOf(exited(1, 1, peerGone), exited(1, 5, ownError)), "first-failure",
			"worker-1 failed first, with KeyError: 'label'.", "error of worker-0 only followed", "train.py:7"),
		"of two own errors":             says(jobOf(exited(1, 5, ownError), exited(1, 1, ownError)), "first-failure", "worker-1 failed first"),
		"killed without a word":         says(jobOf(exited(1, 1, peerGone), exited(137, 2, "")), "first-failure", "worker-1 failed first: it exited with code 137", "SIGKILL"),
		"stopped while it exited":       says(jobOf(exited(1, 1, peerGone), edited(exited(143, 2, ownError), stopped)), "first-failure", "worker-1 failed first"),
		"one that we killed":            says(jobOf(edited(exited(137, 1, ""), stopped), exited(1, 5, ownError)), "first-failure", "worker-1 failed first"),
		"ranks under torchrun":          says(jobOf(exited(1, 1, ranked("0", peerGone)+ranked("1", ownError)+launcher)), "first-failure", "worker-0 (rank 1) failed, with KeyError"),
		"ranks without a prefix":        says(jobOf(exited(1, 1, ownError+"\n"+peerGone+"\n"+launcher)), "first-failure", "with KeyError"),
		"the end of a chain":            says(jobOf(exited(1, 1, ownError+chained+raised("save", "OSError: disk"))), "first-failure", "with OSError: disk", "while handling KeyError"),
		"a task's error in a group":     says(jobOf(exited(1, 1, group)), "first-failure", "with KeyError: 'label'.", "train.py:3"),
		"a cause within a chain":        says(jobOf(exited(1, 1, raised("f", "RuntimeError: CUDA out of memory.")+chained+ownError)), "cuda-out-of-memory"),
		"a peer's error within a chain": says(jobOf(exited(1, 1, peerGone+chained+ownError), exited(137, 2, "")), "first-failure", "worker-1 failed first"),
		"a finalizer's error":           says(jobOf(exited(1, 1, ownError+"Exception ignored in: <function __del__>\n"+raised("__del__", "AttributeError: f"))), "first-failure", "with KeyError"),
		"told to stop by another":       says(jobOf(exited(1, 1, peerGone), exited(143, 1, "")), "first-failure", "worker-1 failed first", "SIGTERM"),
		"a download that broke":         says(jobOf(exited(1, 1, raised("get", "ConnectionResetError: [Errno 104] Connection reset by peer"))), "first-failure", "with ConnectionResetError"),
		"a file that is no Python": says(jobOf(exited(1, 1, "  File \"train.py\", line 2\n    def\n       ^\nSyntaxError: invalid syntax\n")), "first-failure",
			"with SyntaxError", "train.py:2"),
		"an error that was handled long before": says(jobOf(edited(exited(139, 0, ownError), func(r *Replica) { r.Log = append(r.Log, exited(0, 500, "step 9").Log...) })),
			"first-failure", "SIGSEGV"),
		"an error that was handled just before": says(jobOf(exited(139, 0, raised("f", "ModuleNotFoundError: No module named 'apex'")+"step 1\n")), "first-failure", "SIGSEGV"),
		"an error, and then more work": says(jobOf(edited(exited(2, 0, ownError), func(r *Replica) { r.Log = append(r.Log, exited(0, 9, "step 9\nbad config").Log...) })),
			"first-failure", "exited with code 2", "bad config"),
		"a retried download": says(jobOf(exited(1, 1, peerGone), exited(1, 2, "Retrying after 'Connection reset by peer'\nbad config")), "first-failure", "worker-1 failed first"),
		"a crash under torchrun": says(jobOf(exited(1, 1, ranked("0", peerGone)+launcher+"Root Cause (first observed failure):\n  rank      : 1 (local_rank: 1)\n  exitcode  : -11 (pid: 9)\n")),
			"first-failure", "worker-0 (rank 1) failed: signal 11", "SIGSEGV"),
		"a crash under torchrun, in a pod that is gone": says(jobOf(Replica{Log: exited(1, 1, launcher+"Root Cause (first observed failure):\n  rank      : 0 (local_rank: 0)\n  exitcode  : -11 (pid: 9)\n").Log}),
			"first-failure", "signal 11", "SIGSEGV"),
		"a pod that is gone":            says(jobOf(Replica{Log: exited(1, 1, ownError).Log}), "first-failure", "KeyError"),
		"one that went on, and is gone": says(jobOf(Replica{Log: exited(0, 1, ownError+"done").Log}), ""),
		"a rank that finished early":    says(jobOf(exited(0, 1, ""), exited(1, 2, peerGone)), "first-failure", "worker-0 ended with status 0 while worker-1 still needed it"),
		"a handled error in a success":  says(jobOf(exited(0, 1, ownError)), ""),
		"a job that was stopped":        says(jobOf(edited(exited(143, 1, ""), stopped), edited(exited(1, 1, peerGone), stopped)), ""),
		"a server after the success":    says(amended(jobOf(exited(0, 1, ""), exited(1, 2, peerGone)), func(f *Facts) { f.Job.Succeeded = true }), ""),
		"before a restart": says(amended(jobOf(alive()), func(f *Facts) { f.Earlier = jobOf(exited(1, 1, ownError)).Replicas }), "first-failure",
			"warning Before the last restart: worker-0 failed"),
	})
}

func TestFailuresWithAKnownCause(t *testing.T) {
	dies := func(function, message string) Replica { return exited(1, 1, raised(function, message)) }
	const (
		cudaFull  = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 9.50 GiB of which 1.20 GiB is free."
		cudaOld   = "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 14.76 GiB total capacity; 13.50 GiB already allocated)"
		tfFull    = "tensorflow.python.framework.errors_impl.ResourceExhaustedError: Graph execution error:\n\nDetected at node x\nOOM when allocating tensor with shape[9] on /device:GPU:0 by allocator GPU_0_bfc"
		sameGPU   = "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, invalid usage, NCCL version 2.21.5\nncclInvalidUsage: wrong use.\nLast error:\nDuplicate GPU detected : rank 0 and rank 1 both on CUDA device 7000"
		noGPUs    = "ValueError: ProcessGroupNCCL is only supported with GPUs, no GPUs found!"
		busError  = "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error. It is possible that dataloader's workers are out of shared memory."
		noClients = "torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. 2/4 clients joined."
	)
	oomKilled := edited(limited(exited(137, 2, ""), "memory", "3Gi"), func(r *Replica) { r.Exit.Reason = "OOMKilled" })
	smallShm := edited(dies("next", busError), func(r *Replica) {
		r.Pod.Spec.Volumes = []corev1.Volume{{Name: "shm", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1Gi"))}}}}
		r.Pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "shm", MountPath: "/dev/shm/"}}
	})
	judge(t, map[string]verdict{
		"killed at its limit": says(jobOf(exited(1, 1, peerGone), oomKilled), "out-of-memory", "worker-1", "limit of 3.0 GiB", "resources.limits.memory: 6Gi"),
		"a loader's worker killed": says(jobOf(using(dies("next", "RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed."),
			observe.Usage{Memory: &observe.Memory{Limit: 1 << 30, Kills: 1}})), "out-of-memory", "limit of 1.0 GiB"),
		"an allocation refused": says(jobOf(dies("zeros", "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 7.28 TiB")), "out-of-memory", "at once"),
		"CUDA":                  says(jobOf(dies("forward", cudaFull)), "cuda-out-of-memory", "has 9.50 GiB", "another 2.00 GiB"),
		"an older CUDA":         says(jobOf(dies("forward", cudaOld)), "cuda-out-of-memory", "has 14.76 GiB"),
		"TensorFlow's GPU":      says(jobOf(dies("fit", tfFull)), "cuda-out-of-memory"),
		"the default /dev/shm":  says(jobOf(dies("next", busError)), "shared-memory", "holds 64 MiB", "medium: Memory"),
		"a small /dev/shm":      says(jobOf(smallShm), "shared-memory", "holds 1.0 GiB", "sizeLimit of volume shm", "2Gi"),
		"a full disk":           says(jobOf(dies("save", "OSError: [Errno 28] No space left on device: '/data/x'")), "first-failure"),
		"a module":              says(jobOf(dies("f", "ModuleNotFoundError: No module named 'sklearn'")), "missing-module", "pip install scikit-learn"),
		"part of a module":      says(jobOf(dies("f", "ModuleNotFoundError: No module named 'torch._six'")), "missing-module", "torch is there"),
		"python -m":             says(jobOf(exited(1, 1, "/usr/bin/python3: No module named trainer")), "missing-module", "import trainer"),
		"NCCL without GPUs":     says(jobOf(dies("init_process_group", noGPUs)), "nccl-unavailable", "the job has none"),
		"NCCL blind to GPUs":    says(jobOf(limited(dies("init_process_group", noGPUs), "nvidia.com/gpu", "1")), "nccl-unavailable", "sees none"),
		"NCCL on slices":        says(jobOf(limited(dies("barrier", sameGPU), "nvidia.com/mig-1g.10gb", "1")), "nccl-unavailable", "NCCL 2.21.5 is too old", "2.31"),
		"a new NCCL on slices": says(jobOf(limited(dies("barrier", strings.Replace(sameGPU, "2.21.5", "2.31.2", 1)), "nvidia.com/mig-1g.10gb", "1")), "nccl-unavailable",
			"NCCL_MULTI_RANK_GPU_ENABLE=1"),
		"a loss that looks like a release": says(jobOf(edited(limited(exited(1, 1, "2.3026\n"+raised("barrier", "RuntimeError: NCCL error: unhandled")), "nvidia.com/mig-1g.10gb", "1"), func(r *Replica) {
			r.Report = &observe.Report{Processes: []observe.Process{{Versions: map[string]string{"nccl": "2.26.2"}}}}
		})), "nccl-unavailable", "NCCL 2.26.2 is too old"),
		"NCCL twice on a GPU":  says(jobOf(limited(dies("barrier", sameGPU), "nvidia.com/gpu", "2")), "nccl-unavailable", "LOCAL_RANK"),
		"PerReplica elsewhere": says(jobOf(dies("step", "TypeError: 'PerReplica' object is not subscriptable")), "first-failure"),
		"too large a world":    says(jobOf(dies("init_process_group", noClients), dies("init_process_group", noClients)), "rendezvous", "expected 4 ranks and 2 came, in a job of 2 replicas"),
		"a port in use":        says(jobOf(dies("init_process_group", "torch.distributed.DistNetworkError: EADDRINUSE, address already in use")), "rendezvous", "could not open the port"),
		"one crashed before":   says(jobOf(dies("init_process_group", noClients), exited(1, 0, ownError)), "first-failure", "worker-1"),
		"a timed-out exchange": says(jobOf(dies("all_reduce", "RuntimeError: Timed out waiting 1800000ms for recv operation to complete"), alive()), "hang", "worker-0 gave up waiting"),
		"another platform":     says(jobOf(exited(255, 1, "exec /usr/bin/python: exec format error")), "image-pull", "--platform"),
	})
}

func TestALongTracebackIsQuotedShortly(t *testing.T) {
	calls := strings.Repeat("  File \"own.py\", line 1, in again\n    "+strings.Repeat("x", 5000)+"\n", 100)
	facts := jobOf(exited(1, 1, "Traceback (most recent call last):\n"+calls+"RecursionError: too deep\n"))
	evidence := Diagnose(&facts).Findings[0].Evidence
	if len(evidence) > 8000 || !slices.Contains(strings.Split(evidence, "\n"), "RecursionError: too deep") {
		t.Errorf("got %d bytes that end in %q", len(evidence), evidence[len(evidence)-50:])
	}
}
