package evidence

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// GatherStep collects the facts about a step that is one pod, among those of its run.
func (s Sources) GatherStep(ctx context.Context, run store.Job, step pipeline.Step, pods []*corev1.Pod) *diagnose.Facts {
	id := pipeline.ID(step.Name)
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return naming.ReplicaName(pod) != id })
	g := &gathering{Sources: s, job: run, pods: pods, only: id, Facts: &diagnose.Facts{Now: time.Now(), Job: diagnose.Job{
		Kind: "Step", Name: run.Name + "/" + step.Name, Namespace: run.Namespace, Local: s.Local, Message: step.Message, Ended: step.State.Final(),
		Succeeded: step.State == pipeline.Succeeded, Queued: step.State == pipeline.Queued, Starting: step.State == pipeline.Starting,
		Interrupted: step.State == pipeline.Cancelled || interruption.MatchString(step.Message),
	}}}
	g.findRuns(ctx, step.State == pipeline.Failed && !g.Job.Interrupted)
	if g.readLogs(ctx); !g.Job.Ended {
		g.askWhyWaiting(ctx, job.StepTicket(types.UID(run.UID), pipeline.ObjectName(run.Name, run.UID, step)))
	}
	g.Unobserved = "a step is observed only if it is a training job; see: trainyard component --help."
	return g.finish()
}
