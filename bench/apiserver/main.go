// Command apiserver serves an empty Kubernetes API, with no scheduler, controller or node,
// for an operator that is to be measured. It prints its kubeconfig's path once it is ready.
//
// Usage: go run ./bench/apiserver
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
	"github.com/trainyard-ml/trainyard/internal/local/controlplane"
)

func main() {
	klog.SetLogger(logr.Discard())
	stopped, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir := rig.Must(os.MkdirTemp("", "bench"))
	defer func() { _ = os.RemoveAll(dir) }()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	plane := rig.Must(controlplane.Start(context.Background(), controlplane.Options{Dir: dir, Kubeconfig: kubeconfig, Socket: filepath.Join(dir, "etcd.sock")}))
	fmt.Println(kubeconfig)
	select {
	case <-stopped.Done():
	case err := <-plane.Failed:
		panic(err)
	}
}
