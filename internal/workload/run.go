package workload

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

// IsRun reports whether it is a pipeline's run, and no job.
func (w Workload) IsRun() bool { return w.GroupVersionKind() == v1alpha1.PipelineRunKind }

// Run returns a copy of a run.
func (w Workload) Run() *v1alpha1.PipelineRun {
	run := &v1alpha1.PipelineRun{}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(w.Object, run) // its schema is that of this type
	return run
}

func (s *Summary) readRun(run *v1alpha1.PipelineRun, now time.Time) {
	s.State, s.Attempt, s.StepCounts = State(run.State()), int(run.Spec.Resumes), &run.Status.Steps
	switch status := run.Status; {
	case run.Spec.Suspend && !run.Finished():
		s.State, s.StartedAt = Suspended, status.StartedAt
	case status.State == "" && now.Sub(s.CreatedAt.Time) > unattendedAfter:
		s.set(Starting, NoController, "no controller has taken the run up; check that Trainyard is installed, with a file store")
	case s.State == Suspended: // it has been resumed since
		s.State = Starting
	case run.State() == status.State:
		s.Reason, s.Message, s.StartedAt, s.FinishedAt = status.Reason, status.Message, status.StartedAt, status.FinishedAt
	}
}

// awaitQuietSteps waits for the jobs of a run that has stopped. One that its step has left running is none of those.
func (w Workload) awaitQuietSteps(ctx context.Context, api client.Client) error {
	jobs, err := List(ctx, api, w.GetNamespace(), "")
	for _, inner := range jobs {
		if err == nil && metav1.IsControlledBy(inner, w) && inner.State() == Suspended {
			err = inner.AwaitQuiet(ctx, api)
		}
	}
	return err
}

// Retry has a failed run do again what did not succeed.
func Retry(ctx context.Context, api client.Client, run client.Object, resumes int32) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"suspend":false,"terminate":false,"resumes":%d}}`, run.GetUID(), resumes+1)
	return api.Patch(ctx, run, client.RawPatch(types.MergePatchType, patch))
}
