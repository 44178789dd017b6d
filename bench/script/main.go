// Command script measures what "trainyard run" adds to a two-rank all-reduce,
// against floors taken in the same run. The ways take turns, and medians are compared.
//
// On this machine, with PyTorch in the active Python:
//
//	go run ./bench/script bin/trainyard
//
// On a cluster that has Trainyard, with an image that has PyTorch:
//
//	go run ./bench/script -kubeconfig FILE -image IMAGE -push REF bin/trainyard
package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

//go:embed all_reduce.py
var allReduce []byte

var (
	rounds     = flag.Int("rounds", 9, "how often each way is timed")
	kubeconfig = flag.String("kubeconfig", "", "measure on this cluster")
	image      = flag.String("image", "", "for a cluster, the image to run in")
	push       = flag.String("push", "", "for a cluster, where to push that image with the code added")
	insecure   = flag.Bool("insecure-registry", false, "allow plain HTTP to the registry")
	data       = flag.String("data", "", "for a cluster, a CLAIM:MOUNT that the image's Python needs")
)

// way is one way to run the script. Only run is timed.
type way struct {
	name        string
	run, settle func()
}

type bench struct{ program, dir string }

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: go run ./bench/script [FLAGS] bin/trainyard")
	}
	program, err := filepath.Abs(flag.Arg(0))
	rig.Check(err)
	dir, err := os.MkdirTemp("", "bench")
	rig.Check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	rig.Check(errors.Join(os.Mkdir(filepath.Join(dir, "project"), 0o700), os.Chdir(filepath.Join(dir, "project")), os.Unsetenv("TRAINYARD_CONTEXT")))
	rig.Check(errors.Join(os.WriteFile("train.py", allReduce, 0o600), os.WriteFile("requirements.txt", []byte("torch\n"), 0o600)))
	if b := (bench{program, dir}); *kubeconfig == "" {
		b.onMachine()
	} else {
		b.onCluster()
	}
}

func (b bench) onMachine() {
	in := func(home string, args ...string) func() {
		return func() {
			rig.Output(command([]string{"TRAINYARD_HOME=" + filepath.Join(b.dir, home)}, b.program, args...))
		}
	}
	script := []string{"run", "train.py", "--workers", "2"}
	defer in("warm", "down")()
	compare(
		way{name: "two processes by hand", run: byHand},
		way{name: "torchrun", run: func() { rig.Output(command(nil, "torchrun", "--standalone", "--nproc-per-node=2", "train.py")) }},
		way{name: "run, local mode up", run: in("warm", script...)},
		way{name: "run, in a new home", run: in("cold", script...), settle: func() {
			in("cold", "down")()
			rig.Check(os.RemoveAll(filepath.Join(b.dir, "cold")))
		}},
	)
}

func byHand() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(err)
	port := listener.Addr().(*net.TCPAddr).Port
	rig.Check(listener.Close())
	rank := func(rank int) *exec.Cmd {
		return command([]string{"MASTER_ADDR=127.0.0.1", "MASTER_PORT=" + strconv.Itoa(port), "WORLD_SIZE=2", "RANK=" + strconv.Itoa(rank), "OMP_NUM_THREADS=1"}, "python3", "train.py")
	}
	first := rank(0)
	rig.Check(first.Start())
	rig.Output(rank(1))
	rig.Check(first.Wait())
}

const builtJob = `apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: bench}
spec:
  pytorchReplicaSpecs:
    Master: &role
      restartPolicy: Never
      template: {spec: {containers: [{name: pytorch, image: %q, volumeMounts: [%s]}], volumes: [%s]}}
    Worker: *role
`

func (b bench) onCluster() {
	on := func(args ...string) func() {
		return func() { rig.Output(command(nil, b.program, append(args, "--kubeconfig", *kubeconfig)...)) }
	}
	built := strings.TrimSpace(rig.Output(command(nil, b.program, "build", "train.py", "--base", *image, "--push", *push, "--insecure-registry="+strconv.FormatBool(*insecure))))
	script, mount, volume := []string{"run", "train.py", "--workers", "2", "--name", "bench", "--image", *image}, "", ""
	if claim, path, given := strings.Cut(*data, ":"); given {
		script = append(script, "--data", *data)
		mount, volume = fmt.Sprintf("{name: data, mountPath: %q}", path), fmt.Sprintf("{name: data, persistentVolumeClaim: {claimName: %q}}", claim)
	}
	manifest := filepath.Join(b.dir, "job.yaml")
	rig.Check(os.WriteFile(manifest, fmt.Appendf(nil, builtJob, built, mount, volume), 0o600))
	// rm frees the code too, so every round sends it.
	compare(way{"code in the image", on("run", manifest), on("rm", "bench")}, way{"run", on(script...), on("rm", "bench")})
}

// compare prints each way's median against the first's. A round before the timed ones fills the caches.
func compare(ways ...way) {
	times := make([][]float64, len(ways))
	for round := range *rounds + 1 {
		for i, way := range ways {
			start := time.Now()
			if way.run(); round > 0 {
				times[i] = append(times[i], time.Since(start).Seconds())
			}
			if way.settle != nil {
				way.settle()
			}
		}
	}
	var floor float64
	for i, way := range ways {
		median := rig.Median(times[i])
		if i == 0 {
			floor = median
		}
		fmt.Printf("%-24s %5.2f s (%.2f to %.2f)   %.2f×   %+.2f s\n", way.name, median, slices.Min(times[i]), slices.Max(times[i]), median/floor, median-floor)
	}
}

func command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}
