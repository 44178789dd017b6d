package diagnose

import (
	"fmt"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// fewestSteps is how many a rank must have taken to be judged at all.
const fewestSteps = 4

// cohort is the ranks that are meant to train one model together.
type cohort []rank

// cohort is empty unless at least two such ranks have been seen to train.
func (f *Facts) cohort() (all cohort) {
	stepping := slices.DeleteFunc(f.ranks(), func(r rank) bool {
		return r.Training == nil || len(r.Progress) == 0 || r.replica.Role == "evaluator" || f.mayWorkApart(r)
	})
	for _, r := range stepping {
		// torchrun may have started its ranks again, or a command may run one program after another.
		replaced := slices.ContainsFunc(stepping, func(later rank) bool {
			return later.replica == r.replica && later.Started > r.At
		})
		if !replaced {
			all = append(all, r)
		}
	}
	if len(all) < 2 || all.replicas() == 1 && !all.every(func(r rank) bool { return r.groupSize() > 1 }) {
		return nil
	}
	return all
}

// mayWorkApart is true of a plain Job's task that neither joins a group nor restarts with the others.
func (f *Facts) mayWorkApart(r rank) bool {
	return r.replica.Role == "" && r.groupSize() < 2 && !f.Job.Together
}

func (c cohort) every(holds func(rank) bool) bool {
	return !slices.ContainsFunc(c, func(r rank) bool { return !holds(r) })
}

func (c cohort) replicas() int {
	seen := map[*Replica]bool{}
	for _, r := range c {
		seen[r.replica] = true
	}
	return len(seen)
}

// describe gives a line to each of the first few ranks.
func (c cohort) describe(line func(rank) string) string {
	var all []string
	for _, r := range c[:min(len(c), mostNamed)] {
		all = append(all, fmt.Sprintf("%s: %s", r, line(r)))
	}
	if len(c) > mostNamed {
		all = append(all, fmt.Sprintf("The same holds for %d more.", len(c)-mostNamed))
	}
	return lines(all...)
}

// watchSpan is how long a rank that still runs is watched before it is judged: for so many
// steps and seconds or, where steps are slow, for longest seconds.
type watchSpan struct {
	steps            int64
	seconds, longest float64
}

var (
	// briefly outlasts a warm-up, or a search for the learning rate.
	briefly = watchSpan{steps: 20, seconds: 10, longest: 120}
	// atLength is for ranks that have a group, and so may average their weights now and then.
	atLength = watchSpan{steps: 1000, seconds: 60, longest: 600}
)

// watched reports whether enough has been seen of every rank for a verdict that will stand.
func (f *Facts) watched(c cohort, span watchSpan) bool {
	return c.every(func(r rank) bool {
		first, last := r.span()
		took := last.At - first.At
		enough := f.Job.Ended || r.Ended || took >= span.longest || last.Steps >= span.steps && took >= span.seconds
		return enough && last.Steps >= fewestSteps && last.Steps > first.Steps
	})
}

// span is the first and the latest point of a rank that has some.
func (r rank) span() (first, last observe.Point) { return r.Progress[0], r.Progress[len(r.Progress)-1] }

func (r rank) groupSize() int {
	if r.Group == nil {
		return 1
	}
	return max(r.Group.Size, 1)
}

func (r rank) tensorFlow() bool { return r.Training.Framework == "tensorflow" }
