package evidence

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// mostRelatives is how many of the latest like jobs are compared.
const mostRelatives = 10

// AddRelatives adds how long a job took, and how long those in its namespace that ran the same on fewer workers.
func AddRelatives(ctx context.Context, api client.Client, facts *diagnose.Facts, w workload.Workload, pods []*corev1.Pod) {
	recipe, workers := w.Recipe()
	took, timed := timing(w, pods)
	if !timed || workers < 2 || recipe == "" {
		return
	}
	facts.Took = took
	others, _ := workload.List(ctx, api, w.GetNamespace(), "") // they are only for comparison
	for _, other := range slices.Backward(others) {
		if same, fewer := other.Recipe(); same != recipe || fewer >= workers || other.State() != workload.Succeeded {
			continue
		}
		if pods, err := other.Pods(ctx, api); err == nil {
			if took, timed := timing(other, pods); timed {
				facts.Relatives = append(facts.Relatives, took)
			}
		}
		if len(facts.Relatives) == mostRelatives {
			return
		}
	}
}

// timing runs from when the last replica started, so that it leaves out the queue and the pulling of images.
func timing(w workload.Workload, pods []*corev1.Pod) (diagnose.Timing, bool) {
	summary := w.Summarize(pods, time.Now())
	var started, finished []time.Time
	for _, pod := range pods {
		if status := telling(pod); status.RestartCount > 0 {
			return diagnose.Timing{}, false
		} else if exit := status.State.Terminated; exit != nil && exit.ExitCode == 0 {
			started, finished = append(started, exit.StartedAt.Time), append(finished, exit.FinishedAt.Time)
		}
	}
	if summary.State != workload.Succeeded || summary.Attempt > 0 || len(started) == 0 {
		return diagnose.Timing{}, false
	}
	_, workers := w.Recipe()
	return diagnose.Timing{Name: w.GetName(), Workers: workers, Duration: slices.MaxFunc(finished, time.Time.Compare).Sub(slices.MaxFunc(started, time.Time.Compare))}, true
}
