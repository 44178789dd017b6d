package diagnose

import (
	"fmt"
	"slices"
	"strings"
)

// The hook keeps a spell of lastingLosses and lastingSeconds though it ends, so that the finding stands.
const (
	lastingLosses  = 20
	lastingSeconds = 10
	// finalLosses is how many of a run's last losses are more than an overflow in mixed precision.
	finalLosses = 5
)

func lossNotFinite(f *Facts) Diagnosis {
	lost := cohort(slices.DeleteFunc(f.ranks(), func(r rank) bool {
		bad := r.BadLoss
		if bad == nil {
			return true
		}
		lasting := bad.Count >= lastingLosses && bad.Seconds >= lastingSeconds
		final := (r.Ended || f.Job.Ended) && !bad.Over && bad.Count >= finalLosses
		return !lasting && !final
	}))
	if len(lost) == 0 {
		return Diagnosis{}
	}
	slices.SortStableFunc(lost, func(a, b rank) int { return int(a.BadLoss.Step - b.BadLoss.Step) })
	first := lost[0].BadLoss
	message := fmt.Sprintf("The loss of %s has been %s since step %d, so the model learns nothing more.", lost[0], lossWord(first.Value), first.Step)
	if first.Over {
		message = fmt.Sprintf("The loss of %s was %s for %s from step %d, and the model learnt nothing in that time.", lost[0], lossWord(first.Value), seconds(first.Seconds), first.Step)
	}
	return found(Finding{ID: "loss-not-finite", Severity: Warning, Message: message, Evidence: lost.describe(rank.describeBadLoss), Fix: lossFix(lost[0])})
}

func lossWord(value string) string {
	if strings.HasSuffix(value, "inf") {
		return "infinite"
	}
	return "NaN"
}

func (r rank) describeBadLoss() string {
	before := "no finite one was read before"
	if r.BadLoss.Before != "" {
		before = "the last finite one read was " + r.BadLoss.Before
	}
	return fmt.Sprintf("%d losses in a row were not finite, from step %d; %s", r.BadLoss.Count, r.BadLoss.Step, before)
}

func lossFix(r rank) string {
	clip, find := "torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)  # before optimizer.step()", "torch.autograd.set_detect_anomaly(True)"
	if r.Training != nil && r.tensorFlow() {
		clip, find = "optimizer = keras.optimizers.Adam(1e-4, global_clipnorm=1.0)", "tf.debugging.enable_check_numerics()"
	}
	search := "the data for NaN, and the loss for log(0) or a division by zero. This names the first operation at fault:\n    " + find
	if r.BadLoss.Before == "" {
		return "Check " + search
	}
	return "Lower the learning rate, and clip the gradients:\n    " + clip + "\nIf that does not help, check " + search
}
