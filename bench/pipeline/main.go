// Command pipeline measures what a pipeline's steps cost, beside kfp.local or bare pods in the same run.
// The active Python needs kfp 2.
//
//	go run ./bench/pipeline bin/trainyard
//	go run ./bench/pipeline -kubeconfig FILE -image IMAGE bin/trainyard
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

//go:embed chain.py
var program []byte

var (
	rounds     = flag.Int("rounds", 3, "how often each chain is timed")
	steps      = flag.Int("steps", 50, "the length of a chain")
	turns      = flag.Int("turns", 1000, "the items of the shorter loop, on this machine")
	kubeconfig = flag.String("kubeconfig", "", "measure on this cluster, in its namespace default")
	image      = flag.String("image", "unused:1", "for a cluster, an image with a shell")
)

type bench struct {
	rig.Machine
	project string
}

// way is one way to run a chain, which returns its seconds.
type way struct {
	name string
	run  func() float64
}

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: go run ./bench/pipeline [FLAGS] bin/trainyard")
	}
	machine := rig.NewMachine(flag.Arg(0))
	defer machine.Close()
	b := bench{machine, machine.Project(nil)}
	rig.Check(os.WriteFile(filepath.Join(b.Dir, "chain.py"), program, 0o600))
	b.python("compile")
	if *kubeconfig != "" {
		compare(way{"bare pods", barePods}, way{"shell steps", b.timed("shell", "--no-cache")})
		return
	}
	b.timed("shell")() // that starts local mode, and fills the cache
	compare(
		way{"kfp.local, Python steps", b.kfpLocal},
		way{"Python steps", b.timed("python", "--no-cache")},
		way{"shell steps", b.timed("shell", "--no-cache")},
		way{"cached steps", b.timed("shell")},
	)
	// Both must last far longer than a finished pod is kept, or only one would pay for deleting those.
	short := b.loop(*turns)
	fmt.Printf("twice the turns take %.2f× the time\n", b.loop(2**turns)/short)
}

func (b bench) run(name string, args ...string) string {
	cmd := b.CommandIn(b.project, name, args...)
	if name == b.Program && *kubeconfig != "" {
		cmd.Args = append(cmd.Args, "--kubeconfig", *kubeconfig, "-n", metav1.NamespaceDefault)
	}
	return rig.Output(cmd)
}

func (b bench) python(verb string) string {
	return b.run("python3", filepath.Join(b.Dir, "chain.py"), verb, b.Dir, *image, strconv.Itoa(*steps))
}

func (b bench) kfpLocal() float64 {
	words := strings.Fields(b.python("local"))
	return rig.Must(strconv.ParseFloat(words[len(words)-1], 64))
}

// timed times the whole of "trainyard run".
func (b bench) timed(pipeline string, flags ...string) func() float64 {
	return func() float64 {
		began := time.Now()
		b.run(b.Program, append([]string{"run", filepath.Join(b.Dir, pipeline+".yaml")}, flags...)...)
		return time.Since(began).Seconds()
	}
}

// loop checks the results too, and prints the size of the run's object.
func (b bench) loop(turns int) float64 {
	items, name := make([]int, turns), fmt.Sprint("loop-", turns)
	for i := range items {
		items[i] = i
	}
	seconds := b.timed("loop", "--no-cache", "--name", name, "-p", "items="+string(rig.Must(json.Marshal(items))))()
	var run struct {
		Outputs struct{ Parameters struct{ Output []int } }
	}
	rig.Check(json.Unmarshal([]byte(b.run(b.Program, "get", name, "-o", "json")), &run))
	if !slices.Equal(run.Outputs.Parameters.Output, append(items[1:], turns)) {
		log.Panicf("the loop gave %v", run.Outputs.Parameters.Output)
	}
	api := connect(strings.TrimSpace(b.run(b.Program, "kubeconfig", "--path"))).RESTClient()
	object := rig.Must(api.Get().AbsPath("/apis/trainyard.dev/v1alpha1/namespaces/default/pipelineruns", name).SetHeader("Accept", "application/json").DoRaw(context.Background()))
	fmt.Printf("a loop of %4d turns      %7.1f ms a turn, and its object has %.1f KiB\n", turns, 1000*seconds/float64(turns), float64(len(object))/1024)
	return seconds
}

func connect(kubeconfig string) *typedcorev1.CoreV1Client {
	config := rig.Must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	config.QPS = -1
	return typedcorev1.NewForConfigOrDie(config)
}

// barePods runs the steps' command in pods of its own, each once the last has succeeded.
func barePods() float64 {
	ctx, pods := context.Background(), connect(*kubeconfig).Pods(metav1.NamespaceDefault)
	defer func() {
		rig.Check(pods.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "bench=bare"}))
	}()
	began := time.Now()
	for range *steps {
		pod := rig.Must(pods.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "bare-", Labels: map[string]string{"bench": "bare"}},
			Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: *image, Command: []string{"sh", "-c", "expr 1 + 1"}}}},
		}, metav1.CreateOptions{}))
		rig.Must(watchtools.UntilWithoutRetry(ctx, rig.Must(pods.Watch(ctx, metav1.SingleObject(pod.ObjectMeta))), func(event watch.Event) (bool, error) {
			status := event.Object.(*corev1.Pod).Status
			if status.Phase == corev1.PodFailed {
				return false, fmt.Errorf("a pod failed: %+v", status)
			}
			return status.Phase == corev1.PodSucceeded, nil
		}))
	}
	return time.Since(began).Seconds()
}

// compare prints each way's median time for a step, against the first's.
func compare(ways ...way) {
	times := make([][]float64, len(ways))
	for range *rounds {
		for i, way := range ways {
			times[i] = append(times[i], 1000*way.run()/float64(*steps))
		}
	}
	floor := rig.Median(times[0])
	for i, way := range ways {
		median := rig.Median(times[i])
		fmt.Printf("%-25s %7.1f ms a step (%.1f to %.1f)   %.2f×   %+.0f ms\n", way.name, median, slices.Min(times[i]), slices.Max(times[i]), median/floor, median-floor)
	}
}
