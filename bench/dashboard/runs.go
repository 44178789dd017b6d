package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

const (
	runs     = 5000
	podsPath = "/api/v1/namespaces/default/pods"
	jobsPath = "/apis/kubeflow.org/v1/namespaces/default/pytorchjobs"
	// No controller takes these up, so their status can be written as that of jobs that have run.
	replica = `{"template": {"spec": {"containers": [{"name": "pytorch", "image": "example.invalid/train", "command": ["python", "train.py", "--epochs=10"]}]}}}`
	job     = `{"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "train-%d"},
		"spec": {"runPolicy": {"managedBy": "kueue.x-k8s.io/multikueue"}, "pytorchReplicaSpecs": {"Master": ` + replica + `, "Worker": ` + replica + `}}}`
	// No scheduler takes these up either.
	pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "%[1]s-%[2]s-0", "labels": {"training.kubeflow.org/job-name": %[1]q, "training.kubeflow.org/replica-type": %[2]q},
		"ownerReferences": [{"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "name": %[1]q, "uid": %[3]q, "controller": true}]},
		"spec": {"schedulerName": "none", "containers": [{"name": "pytorch", "image": "example.invalid/train", "command": ["python", "train.py", "--epochs=10"]}]}}`
	status = `{"status": {"startTime": "2030-01-01T00:00:00Z", "conditions": [{"type": %q, "status": "True"}], "replicaStatuses": {}}}`
)

func (b *bench) manyRuns() {
	ctx, config := context.Background(), rig.Must(clientcmd.BuildConfigFromFlags("", filepath.Join(b.Home(), "kubeconfig")))
	config.QPS, config.DisableCompression = -1, true
	api := rig.Must(kubernetes.NewForConfig(config)).Discovery().RESTClient()
	var making errgroup.Group
	making.SetLimit(16)
	for i := range runs {
		making.Go(func() error {
			state := []string{"Running", "Failed", "Succeeded", "Succeeded", "Succeeded"}[i%5]
			made, err := create(ctx, api, jobsPath, fmt.Sprintf(job, i), fmt.Sprintf(status, state))
			for _, role := range []string{"master", "worker"} {
				if err == nil && state == "Running" {
					_, err = create(ctx, api, podsPath, fmt.Sprintf(pod, made.Name, role, made.UID), `{"status": {"phase": "Running"}}`)
				}
			}
			return err
		})
	}
	rig.Check(making.Wait())
	// The dashboard must have seen none of them, and down would stop those that run.
	b.Shell(fmt.Sprintf(`kill %d; while ps -o stat= -p %[1]d | grep -qv Z; do sleep 0.1; done; "$T" up`, b.Daemon()))
	time.Sleep(settling)

	const floorName = "the API server sending them"
	floor := timed(5, func() {
		list := rig.Must(api.Get().AbsPath(jobsPath).Stream(ctx))
		rig.Must(io.Copy(io.Discard, list))
		rig.Check(list.Close())
	})
	list := func(query string, want int) func() {
		return func() {
			var answer struct{ Total int }
			if b.ask("/runs"+query, &answer); answer.Total != want {
				log.Panicf("/runs%s has %d runs, want %d", query, answer.Total, want)
			}
		}
	}
	compare("the first trainyard ui", timed(1, func() { b.Shell(`"$T" ui --no-browser`) }), floorName, floor)
	compare("the first list of 5,000 runs", timed(1, list("", runs)), floorName, floor)
	compare("each later list", timed(101, list("", runs)), floorName, floor)
	compare("with a search and a filter", timed(101, list("?q=train-49&state=Failed", 22)), floorName, floor)
	var running struct{ Runs []struct{ Running int } }
	if b.ask("/runs?state=Running", &running); len(running.Runs) == 0 || running.Runs[0].Running != 2 {
		log.Panicf("the running jobs have %v running pods, want 2 each", running.Runs)
	}
}

// create makes an object, and gives it a status.
func create(ctx context.Context, api rest.Interface, path, object, status string) (made metav1.PartialObjectMetadata, _ error) {
	answer, err := api.Post().AbsPath(path).SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body([]byte(object)).DoRaw(ctx)
	if err != nil {
		return made, fmt.Errorf("%w: %s", err, answer)
	}
	rig.Check(json.Unmarshal(answer, &made))
	return made, api.Patch(types.MergePatchType).AbsPath(path, made.Name, "status").Body([]byte(status)).Do(ctx).Error()
}
