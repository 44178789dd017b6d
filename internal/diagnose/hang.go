package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	collectiveTimeoutText = `Timed out waiting \d+ms for (recv|send) operation|Watchdog caught collective operation timeout|failed to pass monitoredBarrier`
	sameCallsFix          = "Every rank must make the same collective calls in the same order. Look for one under `if rank == 0`, and for ranks with different numbers of batches."
)

var (
	collectiveTimeout = regexp.MustCompile(collectiveTimeoutText)
	// exchangeFiles hold the calls in which a rank waits for its peers.
	exchangeFiles = regexp.MustCompile(`/torch/(distributed|autograd|nn/parallel)/|/tensorflow/python/|/horovod/|/jax/`)
)

// waits reports whether a rank that stands still does so for its peers. On a GPU it spins, wherever it next needs a result.
func (r rank) waits() bool {
	if r.Group == nil || r.Group.Size < 2 || r.Still == nil {
		return false
	}
	return r.within(exchangeFiles) && r.idle() || strings.Contains(r.Group.Backend, "nccl") && !r.idle() && float64(r.Still.IO) <= busyBytes*r.stillFor()
}

func (r rank) waitsForLoader() bool {
	return r.Still != nil && slices.ContainsFunc(r.Still.Stack, func(frame observe.Frame) bool { return strings.HasSuffix(frame.File, "/utils/data/dataloader.py") })
}

// trainers leaves out helper processes.
func trainers(ranks []rank) []rank {
	return slices.DeleteFunc(slices.Clone(ranks), func(r rank) bool { return r.Group == nil && len(r.Progress) == 0 })
}

func hang(f *Facts, live []rank) Diagnosis {
	var waiting, absent, working []rank
	for _, r := range trainers(live) {
		switch still := r.stillFor() >= f.patience(); {
		case still && r.waits():
			waiting = append(waiting, r)
		case still && r.idle() && !r.polls(f.patience()), r.silentFor() >= f.patience() && len(f.Replicas) > 1:
			absent = append(absent, r)
		default:
			working = append(working, r)
		}
	}
	switch {
	case len(waiting) > 0 && len(working) > 0:
		return unknown("hang", fmt.Sprintf("%s has waited %s at %s for %s, which may be at work, as on an evaluation or a download.",
			waiting[0], seconds(waiting[0].stillFor()), waiting[0].place(), list(rankNames(working))))
	case len(waiting) > 0:
		finding := Finding{ID: "hang", Severity: Error, Message: whoWaits(f, waiting, absent), Evidence: hangEvidence(slices.Concat(absent, waiting)), Fix: sameCallsFix}
		if len(absent) > 0 && absent[0].Still != nil { // it may yet wake
			finding.Severity, finding.Fix = Warning, "If that rank is not meant to wait there, mend that. "+sameCallsFix
		}
		return found(finding)
	case len(working) == 0 && len(f.Replicas) == 1 && len(absent) > 0 && !slices.ContainsFunc(absent, func(r rank) bool { return !r.waitsForLoader() }):
		return found(Finding{
			ID: "hang", Severity: Error, Evidence: stacks(absent), Fix: "Try num_workers=0, which shows a worker's error, or multiprocessing_context=\"spawn\".",
			Message: fmt.Sprintf("%s has waited %s at %s for its DataLoader, and no worker of that is busy.", absent[0], seconds(absent[0].stillFor()), absent[0].place()),
		})
	}
	return Diagnosis{}
}

func whoWaits(f *Facts, waiting, absent []rank) string {
	text := fmt.Sprintf("%s %s waited %s at %s", list(rankNames(waiting)), verb(len(waiting), "has", "have"), seconds(waiting[0].stillFor()), waiting[0].place())
	switch elsewhere := slices.IndexFunc(waiting, func(r rank) bool { return r.place() != waiting[0].place() }); {
	case len(absent) > 0 && absent[0].Still != nil:
		return fmt.Sprintf("%s for %s, standing idle at %s.", text, list(rankNames(absent)), absent[0].place())
	case len(absent) > 0:
		return fmt.Sprintf("%s for %s, which no longer %s.", text, list(rankNames(absent)), verb(len(absent), "answers", "answer"))
	case elsewhere >= 0:
		return fmt.Sprintf("The ranks have waited %s for each other in different calls: %s at %s, and %s at %s.",
			seconds(waiting[0].stillFor()), waiting[0], waiting[0].place(), waiting[elsewhere], waiting[elsewhere].place())
	}
	for i := range f.Replicas {
		if r := &f.Replicas[i]; !r.running() {
			return fmt.Sprintf("%s for %s, which %s.", text, r.title(), standing(r))
		}
	}
	return text + ". No rank is elsewhere, so their calls do not match or the network between them has failed."
}

func hangEvidence(ranks []rank) string {
	ranks = trainers(ranks)
	grouped := slices.DeleteFunc(slices.Clone(ranks), func(r rank) bool { return r.Group == nil || r.Group.Collectives == 0 })
	if len(grouped) < 2 {
		return stacks(ranks)
	}
	slices.SortStableFunc(grouped, func(a, b rank) int { return int(a.Group.Collectives - b.Group.Collectives) })
	behind, ahead := grouped[0], grouped[len(grouped)-1]
	if behind.Group.Collectives == ahead.Group.Collectives {
		return stacks(ranks)
	}
	return lines(stacks(ranks), fmt.Sprintf("%s has begun %d collectives, and %s %d.", behind, behind.Group.Collectives, ahead, ahead.Group.Collectives))
}

// stall is for replicas that were stopped for their silence.
func stall(f *Facts) Finding {
	finding := Finding{
		ID: "hang", Severity: Error, Message: "The job was stopped: " + job.StallCause(f.Job.StallTimeout) + ".",
		Evidence: "No stack could be obtained.", Fix: "If it was only quiet, print more often or raise the stall timeout.",
	}
	ranks := slices.DeleteFunc(f.ranks(), func(r rank) bool { return r.Still == nil })
	if len(ranks) > 0 {
		finding.Evidence = stacks(ranks)
	}
	waiting := slices.DeleteFunc(trainers(ranks), func(r rank) bool { return !r.waits() })
	if joining := slices.DeleteFunc(slices.Clone(ranks), func(r rank) bool { return !r.joining() }); len(joining) > 0 {
		finding.ID, finding.Fix = "rendezvous", everyRankFix
		finding.Message += fmt.Sprintf(" %s had been waiting for the group to meet.", list(rankNames(joining)))
	} else if len(waiting) > 0 {
		finding.Message += " " + whoWaits(f, waiting, slices.DeleteFunc(trainers(ranks), rank.waits))
		finding.Evidence, finding.Fix = hangEvidence(ranks), sameCallsFix
	}
	return finding
}

// timedOutCollective is a hang that the framework has ended itself.
func timedOutCollective(f *Facts, first *failure) *Finding {
	if first.says(collectiveTimeout) == nil {
		return nil
	}
	finding := &Finding{ID: "hang", Message: first.who() + " gave up waiting for its peers in a collective call.", Fix: sameCallsFix + " If a rank is only slow, raise init_process_group's timeout."}
	absent := slices.DeleteFunc(trainers(f.ranks()), func(r rank) bool { return r.Still == nil || r.within(exchangeFiles) })
	if len(absent) > 0 {
		finding.Message += fmt.Sprintf(" %s stood at %s.", list(rankNames(absent)), absent[0].place())
	}
	finding.Evidence = lines(stacks(absent), first.lastWords())
	return finding
}
