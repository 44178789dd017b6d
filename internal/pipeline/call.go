package pipeline

import (
	"fmt"
	"math"
	"time"

	"github.com/trainyard-ml/trainyard/internal/wording"
)

const (
	// maxLosses is how often a step whose pod was taken from it starts again at no cost of a retry.
	maxLosses = 3
	// longestDelay keeps a growing delay from overflowing.
	longestDelay = 24 * time.Hour
	maxMessage   = 2000
)

// Call is a step that does work of its own, and is under way. Its methods return its next record.
type Call struct {
	Step   Step
	Task   *Task
	Inputs Values
	// Cancel, if set, is why it has to end now.
	Cancel string
	// InHandler says that it is, or is part of, an exit handler.
	InHandler bool

	now   time.Time
	retry *Retry
	scope Scope
}

// Work says what the step does.
func (c *Call) Work() (*Work, error) { return workOf(c.Task.Component, c.scope) }

// Succeed ends the step with some outputs.
func (c *Call) Succeed(outputs Values) Step {
	step := c.End(Succeeded, "")
	step.Outputs = outputs
	return step
}

// End ends the step, whatever retries it has left.
func (c *Call) End(state State, message string) Step {
	step := c.Step
	step.State, step.Message, step.FinishedAt, step.RetryAt = state, wording.Shorten(message, maxMessage), c.now, time.Time{}
	return step
}

// Fail ends the step or, if it has a retry left, this attempt.
func (c *Call) Fail(message string) Step { return c.fail(message, false) }

// Lose is Fail for an attempt that was ended from outside, as by an eviction.
func (c *Call) Lose(message string) Step {
	if c.Step.Losses >= maxLosses {
		return c.fail(message, true)
	}
	step := c.Step.again(Restarting, wording.Shorten(message, maxMessage))
	step.Losses++
	return step
}

func (c *Call) fail(message string, lost bool) Step {
	failures, retry := c.Step.Failures, c.retry
	if retry != nil && failures < retry.Limit && (lost || !retry.OnlyLost) {
		delay := time.Duration(min(float64(retry.Delay)*math.Pow(max(retry.Factor, 1), float64(min(failures, 64))), float64(longestDelay)))
		if retry.MaxDelay > 0 {
			delay = min(delay, retry.MaxDelay)
		}
		if at := c.now.Add(delay); retry.Within == 0 || at.Sub(c.Step.StartedAt) <= retry.Within {
			step := c.Step.again(Restarting, wording.Shorten(message, maxMessage))
			step.Failures, step.RetryAt = failures+1, at
			return step
		}
	}
	if failures > 0 {
		message = fmt.Sprintf("after %d attempts, %s", failures+1, message)
	}
	return c.End(Failed, message)
}

// Suspend sets a step aside. A job goes on where it stopped, and a pod is replaced.
func (c *Call) Suspend() Step {
	step := c.Step
	if step.Kind == PodStep && step.Object != nil {
		return step.again(Suspended, "")
	}
	step.State, step.Message = Suspended, ""
	return step
}
