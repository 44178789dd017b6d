package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/scaling"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	measureInterval = time.Second
	// shownLines is how much of its log is shown of a size that fails, since its job is then removed.
	shownLines = 20
	// briefRun is the time below which a measurement is mostly noise.
	briefRun = 2 * time.Second
)

// trySize runs a script on some workers until it has been measured, and removes its job whatever happens.
func (a *app) trySize(ctx context.Context, o *scaleOptions, workers int) (scaling.Size, error) {
	size, run := scaling.Size{Workers: workers}, o.run
	run.script.job.Workers, run.script.job.Data = workers, slices.Clone(run.script.job.Data)
	jobs, err := a.start(ctx, &run)
	if err != nil {
		return size, err
	}
	w := jobs[0]
	defer func() {
		if err := a.remove(context.WithoutCancel(ctx), []string{w.GetKind() + "/" + w.GetName()}); err != nil {
			a.sayf("warning: %v. Remove the job with: %s", a.target.Explain(err), a.suggest("rm", w))
		}
	}()
	a.sayf("Trying --workers %d as %s.", workers, w)
	tail, err := a.awaitMeasurement(ctx, w, o)
	if err != nil {
		return size, err
	}
	if err := a.judgeSize(ctx, w, o, &size); err != nil {
		return size, err
	}
	if size.Problem != "" {
		for _, line := range tail {
			a.sayf("[%s] %s", line.Replica, line.Text)
		}
		for _, finding := range size.Findings {
			a.say(describeFinding(finding))
		}
	} else if size.Measured.Seconds < min(briefRun, o.duration).Seconds() {
		a.sayf("warning: with --workers %d only %.1f s of training could be measured; give the script more to do, such as more epochs.", workers, size.Measured.Seconds)
	}
	return size, nil
}

// awaitMeasurement follows a job until it has trained for long enough, has ended, or is out of time. It returns the end of its log.
func (a *app) awaitMeasurement(ctx context.Context, w workload.Workload, o *scaleOptions) ([]follow.Line, error) {
	following, stop := context.WithTimeout(ctx, o.duration+o.timeout)
	defer stop()
	go func() {
		for {
			select {
			case <-following.Done():
				return
			case <-time.After(measureInterval):
			}
			reports, _ := a.target.Files().Reports(following, w.Record().Job) // an outage may pass
			if measured := scaling.Measure(reports); measured != nil && measured.Seconds >= o.duration.Seconds() {
				stop()
			}
		}
	}()
	var mutex sync.Mutex
	var tail []follow.Line
	_, err := a.follow(following, w, &follow.Logs{Emit: func(line follow.Line) {
		mutex.Lock()
		defer mutex.Unlock()
		line.Text = slices.Clone(line.Text)
		tail = append(tail[max(len(tail)+1-shownLines, 0):], line)
	}})
	if following.Err() != nil {
		err = ctx.Err()
	}
	mutex.Lock()
	defer mutex.Unlock()
	return slices.Clone(tail), err
}

// judgeSize measures a job as it stands, or says why it cannot.
func (a *app) judgeSize(ctx context.Context, w workload.Workload, o *scaleOptions, size *scaling.Size) error {
	w, err := workload.Find(ctx, a.target.Client, w.GetNamespace(), w.GetKind()+"/"+w.GetName())
	if err != nil {
		return err
	}
	pods, err := w.Pods(ctx, a.target.Client)
	if err != nil {
		return err
	}
	reports, err := a.target.Files().Reports(ctx, w.Record().Job)
	if err != nil {
		return err
	}
	nodes := map[string]bool{}
	for _, pod := range pods {
		nodes[pod.Spec.NodeName] = true
	}
	delete(nodes, "")
	diagnosis := diagnose.Diagnose(a.sources().Gather(ctx, w, pods))
	size.Nodes, size.Findings, size.Unknown = len(nodes), diagnosis.Findings, diagnosis.Unknown
	switch summary, measured := w.Summarize(pods, time.Now()), scaling.Measure(reports); {
	case summary.State == workload.Failed:
		size.Problem = "The job failed: " + summary.Message
	case summary.State == workload.Suspended && summary.StartedAt != nil:
		size.Problem = "The job was stopped."
	case measured != nil:
		size.Measured = measured
	case summary.State == workload.Succeeded:
		size.Problem = "The script ended without two training steps that could be seen. " + stepsSeen
	case summary.State == workload.Running:
		size.Problem = fmt.Sprintf("The script showed no training steps within %s; if it needs longer to begin, raise --timeout. %s", o.duration+o.timeout, stepsSeen)
	default:
		size.Problem = fmt.Sprintf("The job could not be placed or started within %s", o.duration+o.timeout)
		if summary.Message != "" {
			size.Problem += ": " + summary.Message
		}
	}
	return ctx.Err()
}

const stepsSeen = "Steps are those of an optimiser in PyTorch 2 or TensorFlow 2."
