// Command operator measures the operator against floors taken in the same run:
// how fast it makes a large job's pods, whether a small job waits behind that,
// and whether other people's objects cost it memory.
//
// Usage: go run ./bench/operator bin/trainyard-operator
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/local/controlplane"
)

const (
	workers           = 1000
	foreignPods       = 5000
	foreignConfigMaps = 700
	configMapSize     = 200_000
)

var podSpec = corev1.PodSpec{Containers: []corev1.Container{{Name: "pytorch", Image: "example.invalid/train"}}}

type bench struct {
	api                 client.Client
	program, kubeconfig string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./bench/operator bin/trainyard-operator")
	}
	klog.SetLogger(logr.Discard())
	runtimelog.SetLogger(logr.Discard())
	dir, err := os.MkdirTemp("", "bench")
	check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	ctx := context.Background()
	b := bench{program: os.Args[1], kubeconfig: filepath.Join(dir, "kubeconfig")}
	plane, err := controlplane.Start(ctx, controlplane.Options{Dir: dir, Kubeconfig: b.kubeconfig, Socket: filepath.Join(dir, "etcd.sock")})
	check(err)
	check(kubeflowv1.AddToScheme(scheme.Scheme))
	b.api, err = client.New(plane.Config, client.Options{})
	check(err)
	check(install.Definitions(ctx, b.api))

	alone := b.residentMiB(ctx, "alone")
	floor := b.createAll(ctx, workers, func(i int) client.Object { return &corev1.Pod{ObjectMeta: named("floor-", i), Spec: podSpec} })
	b.createAll(ctx, foreignPods-workers, func(i int) client.Object { return &corev1.Pod{ObjectMeta: named("other-", i), Spec: podSpec} })
	b.createAll(ctx, foreignConfigMaps, func(i int) client.Object {
		return &corev1.ConfigMap{ObjectMeta: named("other-", i), Data: map[string]string{"data": strings.Repeat("x", configMapSize)}}
	})
	crowded := b.residentMiB(ctx, "crowded")
	fmt.Printf("memory with %d foreign pods and %d ConfigMaps: %.0f MiB, %.2fx the %.0f MiB without\n", foreignPods, foreignConfigMaps, crowded, crowded/alone, alone)

	defer stop(b.startOperator(ctx, "warm"))
	largeDone := make(chan time.Duration)
	go func() { largeDone <- b.timeJob(ctx, "large", workers) }()
	b.awaitPod(ctx, "large", workers/10)
	small, large := b.timeJob(ctx, "small", 1), <-largeDone
	fmt.Printf("the pods of a %d-worker job: %.2fs, %.2fx the %.2fs of creating as many directly\n", workers, large.Seconds(), large.Seconds()/floor.Seconds(), floor.Seconds())
	fmt.Printf("a one-pod job submitted meanwhile: %.2fs, %.2fx the large job's time\n", small.Seconds(), small.Seconds()/large.Seconds())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func named(prefix string, i int) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: prefix + strconv.Itoa(i)}
}

func (b bench) createAll(ctx context.Context, count int, object func(int) client.Object) time.Duration {
	began := time.Now()
	workqueue.ParallelizeUntil(ctx, 16, count, func(i int) { check(b.api.Create(ctx, object(i))) })
	return time.Since(began)
}

// startOperator returns once the operator has served a job of the given name.
func (b bench) startOperator(ctx context.Context, job string) *exec.Cmd {
	operator := exec.Command(b.program, "-kubeconfig", b.kubeconfig, "-leader-elect=false", "-metrics-bind-address=0", "-health-probe-bind-address=0")
	check(operator.Start())
	b.timeJob(ctx, job, 1)
	return operator
}

func stop(operator *exec.Cmd) {
	check(operator.Process.Kill())
	_ = operator.Wait()
}

func (b bench) residentMiB(ctx context.Context, job string) float64 {
	operator := b.startOperator(ctx, job)
	defer stop(operator)
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(operator.Process.Pid)).Output()
	check(err)
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	check(err)
	return kib / 1024
}

// timeJob returns the time from a job's creation to that of its last pod.
func (b bench) timeJob(ctx context.Context, name string, replicas int32) time.Duration {
	began := time.Now()
	check(b.api.Create(ctx, &kubeflowv1.PyTorchJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: kubeflowv1.PyTorchJobSpec{PyTorchReplicaSpecs: map[kubeflowv1.ReplicaType]*kubeflowv1.ReplicaSpec{
			kubeflowv1.ReplicaWorker: {Replicas: &replicas, Template: corev1.PodTemplateSpec{Spec: podSpec}},
		}},
	}))
	b.awaitPod(ctx, name, int(replicas)-1)
	return time.Since(began)
}

func (b bench) awaitPod(ctx context.Context, job string, index int) {
	key := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: named(job+"-worker-", index).Name}
	check(wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		err := b.api.Get(ctx, key, &corev1.Pod{})
		return err == nil, client.IgnoreNotFound(err)
	}))
}
