package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	runs     = 5000
	jobsPath = "/apis/kubeflow.org/v1/namespaces/default/pytorchjobs"
	// No controller takes these up, so their status can be written as that of jobs that have run.
	replica = `{"template": {"spec": {"containers": [{"name": "pytorch", "image": "example.invalid/train", "command": ["python", "train.py", "--epochs=10"]}]}}}`
	job     = `{"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "train-%d"},
		"spec": {"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}, "pytorchReplicaSpecs": {"Master": ` + replica + `, "Worker": ` + replica + `}}}`
	status = `{"status": {"startTime": "2030-01-01T00:00:00Z", "conditions": [{"type": %q, "status": "True"}], "replicaStatuses": {}}}`
)

func (b *bench) manyRuns() {
	ctx, config := context.Background(), must(clientcmd.BuildConfigFromFlags("", filepath.Join(b.dir, "home", "kubeconfig")))
	config.QPS, config.DisableCompression = -1, true
	api := must(kubernetes.NewForConfig(config)).Discovery().RESTClient()
	var making errgroup.Group
	making.SetLimit(16)
	for i := range runs {
		making.Go(func() error {
			if err := api.Post().AbsPath(jobsPath).SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil, job, i)).Do(ctx).Error(); err != nil {
				return err
			}
			state := []string{"Running", "Failed", "Succeeded", "Succeeded", "Succeeded"}[i%5]
			return api.Patch(types.MergePatchType).AbsPath(jobsPath, fmt.Sprint("train-", i), "status").Body(fmt.Appendf(nil, status, state)).Do(ctx).Error()
		})
	}
	check(making.Wait())

	const floorName = "the API server sending them"
	floor := timed(5, func() {
		list := must(api.Get().AbsPath(jobsPath).Stream(ctx))
		must(io.Copy(io.Discard, list))
		check(list.Close())
	})
	list := func(query string, want int) func() {
		return func() {
			var answer struct{ Total int }
			if b.ask("/runs"+query, &answer); answer.Total != want {
				log.Panicf("/runs%s has %d runs, want %d", query, answer.Total, want)
			}
		}
	}
	compare("the first list of 5,000 runs", timed(1, list("", runs)), floorName, floor)
	compare("each later list", timed(101, list("", runs)), floorName, floor)
	compare("with a search and a filter", timed(101, list("?q=train-49&state=Failed", 22)), floorName, floor)
}
