package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// eventInterval is how often a job that has not started is asked why.
const eventInterval = 5 * time.Second

// narrator says what keeps a job from running, as it comes up.
type narrator struct {
	*app
	lastMessage string
	lastFailure string
	lastEvents  time.Time
	troubled    bool
	first       bool
}

func (a *app) narrator() *narrator {
	return &narrator{app: a, lastEvents: time.Now(), first: true}
}

func (n *narrator) observe(ctx context.Context, view follow.View) ending {
	w := view.Job
	now := ending{Summary: w.Summarize(view.Pods, time.Now()), deleted: view.Deleted || w.GetDeletionTimestamp() != nil}
	if troubled := view.Trouble != nil && !n.target.IsLocal(); troubled != n.troubled {
		if n.troubled = troubled; troubled {
			n.sayf("warning: %v. Trying again; the job is not affected.", n.target.Explain(view.Trouble))
		}
	}
	for _, pod := range view.Pods {
		if job.Restarts(pod) > 0 && !w.IsRun() {
			n.lastFailure = job.Failure(pod)
		}
		if workload.OnlySidecarsRun(pod) && !now.State.Final() && !w.IsRun() {
			n.sayOnce(fmt.Sprintf("%s has finished, and its other containers are given time to.", naming.ReplicaName(pod)))
		}
	}
	// A plain Job deletes the pod whose restarts failed it, and does not say why they happened.
	if now.State == workload.Failed && n.lastFailure != "" && !strings.Contains(now.Message, " pod ") {
		now.Message = strings.TrimSuffix(now.Message, ".") + "; " + n.lastFailure
	}
	switch {
	case now.State.Final() || now.deleted:
		return now
	case now.State == workload.Suspended && n.first && w.IsExperiment():
		n.sayf("%s is suspended, and waits for: %s", w, n.suggest("resume", w))
	case now.State == workload.Suspended && n.first:
		n.sayf("%s is suspended, and waits for its queue or for: %s", w, n.suggest("resume", w))
	case now.Message == n.lastMessage || now.Message == "":
	case now.Reason == "CrashLoopBackOff":
		n.sayf("%s: %s, and will be restarted.", w, now.Message)
		if w.RetriesForever() {
			n.sayOnce(fmt.Sprintf("%s has no runPolicy.backoffLimit, so this goes on until it succeeds or is stopped.", w))
		}
	case now.Reason == "StepRestarting" || now.Reason == "StepRunning": // the step's own lines say that
	case now.State == workload.Restarting:
		n.sayOnce(now.Message)
	default:
		n.sayOnce(fmt.Sprintf("%s is waiting: %s", w, now.Message))
	}
	n.lastMessage, n.first = now.Message, false
	if now.State != workload.Suspended && time.Since(n.lastEvents) > eventInterval && waitsForPods(now.Summary) {
		n.lastEvents = time.Now()
		for _, event := range w.Events(ctx, n.target.Client, view.Pods) {
			n.sayOnce(fmt.Sprintf("%s: %s", event.InvolvedObject.Name, event.Message))
		}
	}
	return now
}

func waitsForPods(summary workload.Summary) bool {
	return summary.State != workload.Running || slices.ContainsFunc(summary.Replicas, func(replica workload.Replica) bool {
		return replica.State == string(corev1.PodPending)
	})
}
