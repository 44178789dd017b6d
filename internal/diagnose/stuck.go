package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// patience is how long ranks may stand still before that is a finding.
	patience = time.Minute
	// A rank that stands still is at work if it uses this share of a core, or moves so many bytes a second.
	busyShare, busyBytes = 0.05, 16 << 10
	// quotedStacks and quotedFrames limit the evidence.
	quotedStacks, quotedFrames = 8, 6
)

// stuck finds a running job that has stopped moving, and one that has failed for its stall timeout.
func stuck(f *Facts) Diagnosis {
	if f.Job.Ended {
		if f.Job.Stalled && !f.Job.Succeeded {
			return found(stall(f))
		}
		return Diagnosis{}
	}
	live := slices.DeleteFunc(f.ranks(), func(r rank) bool { return r.Ended || !r.replica.running() })
	if slices.ContainsFunc(live, rank.joining) {
		return waitingRendezvous(f, live)
	}
	return hang(f, live)
}

// patience is short enough to speak before the job's stall timeout does.
func (f *Facts) patience() float64 {
	if f.Job.StallTimeout > 0 {
		return min(patience, f.Job.StallTimeout/2).Seconds()
	}
	return patience.Seconds()
}

func (r rank) joining() bool { return r.Group != nil && r.Group.Joining }

// stillFor is how long its main thread has stood in one place, in seconds.
func (r rank) stillFor() float64 {
	if r.Still == nil {
		return 0
	}
	return r.At - r.Still.Since
}

// silentFor is how long the hook has not answered, as in a process that is frozen or dead.
func (r rank) silentFor() float64 { return float64(r.replica.Report.At.UnixMilli())/1000 - r.At }

// idle reports whether it stands still and does nothing meanwhile.
func (r rank) idle() bool {
	return r.Still != nil && r.Still.CPU <= busyShare*r.stillFor() && float64(r.Still.IO) <= busyBytes*r.stillFor()
}

// polls reports whether its replica has printed anything of late, as one does that waits for something outside the job.
func (r rank) polls(patience float64) bool {
	log := r.replica.Log
	return len(log) > 0 && r.At-float64(log[len(log)-1].At.Unix()) < patience
}

// innermost is the call that it stands in.
func (r rank) innermost() observe.Frame {
	if r.Still == nil || len(r.Still.Stack) == 0 {
		return observe.Frame{}
	}
	return r.Still.Stack[len(r.Still.Stack)-1]
}

func (r rank) within(files *regexp.Regexp) bool { return files.MatchString(r.innermost().File) }

// place is the last line of the user's own code on its stack, and the call that it has led to.
func (r rank) place() string {
	if r.Still == nil {
		return "an unknown place"
	}
	inner := r.innermost()
	for _, frame := range slices.Backward(r.Still.Stack) {
		if own := fmt.Sprintf("%s:%d", shortPath(frame.File), frame.Line); frame == inner && !isLibrary(frame.File) {
			return own
		} else if !isLibrary(frame.File) {
			return fmt.Sprintf("%s (%s)", own, inner.Function)
		}
	}
	return inner.Function
}

func rankNames(ranks []rank) (names []string) {
	for _, r := range ranks {
		names = append(names, r.String())
	}
	return names
}

// stacks quotes where ranks stand, with those that stand in the same place together.
func stacks(ranks []rank) string {
	var order, quoted []string
	sharing := map[string][]rank{}
	for _, r := range ranks {
		text := stackOf(r)
		if sharing[text] == nil {
			order = append(order, text)
		}
		sharing[text] = append(sharing[text], r)
	}
	// The odd one out is the one to look at.
	slices.SortStableFunc(order, func(a, b string) int { return len(sharing[a]) - len(sharing[b]) })
	for _, text := range order[:min(len(order), quotedStacks)] {
		quoted = append(quoted, list(rankNames(sharing[text]))+":"+text)
	}
	return strings.Join(quoted, "\n")
}

func stackOf(r rank) string {
	switch {
	case r.Still == nil && !r.Ended && r.silentFor() > patience.Seconds()/4:
		return " no stack, as it has stopped answering: it is frozen or dead, or native code holds Python's lock"
	case r.Still == nil:
		return " no stack, as it was moving or had ended"
	}
	var text strings.Builder
	frames := slices.DeleteFunc(slices.Clone(r.Still.Stack), func(frame observe.Frame) bool { return isLibrary(frame.File) && frame != r.innermost() })
	for _, frame := range frames[max(len(frames)-quotedFrames, 0):] {
		text.WriteString(quote(fmt.Sprintf("\n  File %q, line %d, in %s", shortPath(frame.File), frame.Line, frame.Function)))
	}
	return text.String()
}

// standing says what a replica is doing, as the rest of a sentence about it.
func standing(r *Replica) string {
	switch {
	case r.Exit != nil && !r.Stopped:
		return quote(job.Exit(r.Exit))
	case r.Pod == nil || r.Stopped:
		return "had not come when it was stopped"
	case job.ObstacleOf(r.Pod) != nil:
		return "cannot start (" + job.ObstacleOf(r.Pod).Reason + ")"
	case !r.running():
		return "has not started"
	}
	return "runs, but has not come to it"
}
