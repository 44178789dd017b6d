package chaos

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The invariants.
const (
	NothingLost     = "no accepted run lost or stuck"
	NothingRepeated = "no finished work repeated"
	NothingStale    = "no write accepted from a superseded attempt"
	NothingShared   = "no device given twice"
	NothingCorrupt  = "no corrupt file"
	NothingLeft     = "no leftover process, pod or port"
)

// Verdict is how one invariant fared.
type Verdict struct {
	Invariant string
	// Checked counts what was looked at, by its kind.
	Checked    map[string]int
	Violations []string
}

// check counts a thing, and notes a violation unless it holds.
func (v *Verdict) check(things string, holds bool, format string, args ...any) {
	v.Checked[things]++
	if !holds {
		v.Violations = append(v.Violations, fmt.Sprintf(format, args...))
	}
}

// Demands are what a journal must hold, so that no invariant holds for want of evidence. They name the things of each invariant.
type Demands map[string][]string

// Judge holds a journal against every invariant. One that had nothing to check, or none of a thing that is demanded, has failed.
func Judge(events []Event, demands Demands) (verdicts []Verdict) {
	h := index(events)
	for _, rule := range []struct {
		invariant string
		judge     func(*Verdict)
	}{
		{NothingLost, h.judgeRuns}, {NothingRepeated, h.judgeRepeats}, {NothingStale, h.judgeWrites},
		{NothingShared, h.judgeDevices}, {NothingCorrupt, h.judgeFiles}, {NothingLeft, h.judgeLeftovers},
	} {
		v := Verdict{Invariant: rule.invariant, Checked: map[string]int{}}
		if rule.judge(&v); len(v.Checked) == 0 {
			v.Violations = []string{"the journal has nothing to check"}
		}
		for _, things := range demands[rule.invariant] {
			if v.Checked[things] == 0 {
				v.Violations = append(v.Violations, "the journal has no "+things+" to check")
			}
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// judgeRuns also takes a run whose submission failed and which exists all the same.
func (h *history) judgeRuns(v *Verdict) {
	states := map[string]string{}
	for _, event := range h.of(Accepted) {
		states[event.Run] = "lost"
	}
	for _, event := range h.of(Outcome) {
		states[event.Run] = event.Name
	}
	for _, run := range slices.Sorted(maps.Keys(states)) {
		v.check("runs", states[run] == "Succeeded", "%s is %s", run, states[run])
	}
	kindOf := func(run string) string { return strings.TrimRight(run, "0123456789") }
	served := map[string]bool{}
	for run := range states {
		served[kindOf(run)] = true
	}
	for _, refused := range h.of(Refused) {
		if kind := kindOf(refused.Run); !served[kind] {
			served[kind] = true
			v.check("runs", false, "every run like %s was refused: %s", refused.Run, refused.Problem)
		}
	}
	results := h.of(Result)
	for _, owed := range h.of(Owed) {
		if states[owed.Run] != "Succeeded" {
			continue
		}
		done := slices.ContainsFunc(h.replica(owed.Unit, owed.Rank), func(e *execution) bool { return e.done != never })
		v.check("replicas", done, "%s succeeded, but rank %d of %s never came to its end", owed.Run, owed.Rank, owed.Unit)
		if owed.Name != "" {
			kept := slices.ContainsFunc(results, func(result Event) bool { return result.Unit == owed.Unit && result.Rank == owed.Rank })
			v.check("outputs", kept, "the output of rank %d of %s is lost", owed.Rank, owed.Unit)
		}
	}
}

// judgeRepeats lets finished work run again only if a fault hit its own pods before its success was known.
func (h *history) judgeRepeats(v *Verdict) {
	for _, e := range h.executions {
		repeats := slices.ContainsFunc(h.replica(e.Unit, e.Rank), func(earlier *execution) bool { return earlier.done < e.started })
		// A manifest succeeds with its first rank, while a new pod of another may be on its way.
		if known, ok := h.finished[e.Unit]; ok && known < e.started && e.Rank == 0 {
			v.check("starts", false, "%s ran again in %s after it had succeeded", e.Unit, e.Pod)
		} else {
			v.check("starts", !repeats || h.wasHit(e), "%s ran again in %s, though rank %d had finished and no fault hit its pods", e.Unit, e.Pod, e.Rank)
		}
	}
	type replica struct {
		unit string
		rank int
	}
	reached := map[replica]int{}
	for _, read := range h.of(Read) {
		if e := h.byID[read.Execution]; read.Name == "checkpoint" && e.started < h.superseded(e) {
			_, step := read.Stamp.split()
			before := max(reached[replica{e.Unit, e.Rank}], h.committedBefore(e))
			if reached[replica{e.Unit, e.Rank}] = max(step, before); step > 0 || before > 0 {
				v.check("resumptions", step >= before, "%s went back from the checkpoint of step %d to that of step %d", e.Pod, before, step)
			}
		}
	}
}

func (h *history) judgeWrites(v *Verdict) {
	accepted, attempts := map[Stamp]bool{}, map[string]int{}
	for _, event := range h.events {
		switch event.What {
		case Stored:
			v.check("commits", event.Attempt >= attempts[event.Name], "%s went back from attempt %d to %d", event.Name, attempts[event.Name], event.Attempt)
			attempts[event.Name], accepted[event.Stamp] = event.Attempt, true
		case Read:
			accepted[event.Stamp] = true
		case Result:
			accepted[event.Stamp] = true
			if id, _ := event.Stamp.split(); h.byID[id] != nil {
				writer := h.byID[id]
				overtaken := slices.ContainsFunc(h.byUnit[writer.Unit], func(peer *execution) bool { return peer.Attempt > writer.Attempt })
				v.check("outputs", !overtaken, "the output of rank %d of %s is that of attempt %d, which was not the last", event.Rank, event.Unit, writer.Attempt)
			}
		}
	}
	for at, event := range h.events {
		if e := h.byID[event.Execution]; event.What == Write && at > h.superseded(e) {
			v.check("late writes", !accepted[event.Stamp], "%s was kept, which %s wrote after its attempt %d was superseded", event.Stamp, e.Pod, e.Attempt)
		}
	}
	h.judgeStartingPoints(v)
}

// judgeStartingPoints finds a late write that came between two ranks' fetching their checkpoint.
func (h *history) judgeStartingPoints(v *Verdict) {
	type attempt struct {
		unit   string
		number int
	}
	points := map[attempt]Stamp{}
	for _, read := range h.of(Read) {
		if e := h.byID[read.Execution]; read.Name == "checkpoint" && e.started < h.superseded(e) {
			if first, begun := points[attempt{e.Unit, e.Attempt}]; begun {
				v.check("starting points", read.Stamp == first, "the ranks of attempt %d of %s began from both %q and %q", e.Attempt, e.Unit, first, read.Stamp)
			}
			points[attempt{e.Unit, e.Attempt}] = read.Stamp
		}
	}
}

func (h *history) judgeDevices(v *Verdict) {
	holders := map[string]*execution{}
	for _, e := range h.executions {
		for device := range strings.FieldsFuncSeq(e.Devices, func(r rune) bool { return r == ',' }) {
			if holder := holders[device]; holder != nil && holder.last > e.started {
				v.check("loans", false, "%s got %s while %s ran on it", e.Pod, device, holder.Pod)
			} else {
				v.Checked["loans"]++
				holders[device] = e
			}
		}
	}
	for _, held := range h.of(Held) {
		v.check("tallies", held.Count <= held.Limit, "at %s the pods of %s had %d of %d devices", held.At, held.Name, held.Count, held.Limit)
	}
}

// stepLine is what the workload prints at each step.
var stepLine = regexp.MustCompile(`(?m)^.*reached (.*)$`)

func (h *history) judgeFiles(v *Verdict) {
	for _, event := range h.events {
		switch written := h.reached[event.Stamp]; {
		case event.What == Read && event.Sum != "":
			v.check("files read by pods", written && event.Sum == Sum(event.Stamp.content()), "the %s of %s is not what was written as %q", event.Name, h.byID[event.Execution].Pod, event.Stamp)
		case event.What == Result:
			id, _ := event.Stamp.split()
			own := written && h.byID[id].Unit == event.Unit && h.byID[id].Rank == event.Rank
			v.check("downloads", own && event.Sum == Sum(event.Stamp.content()), "the output of rank %d of %s is not what that wrote as %q", event.Rank, event.Unit, event.Stamp)
		case event.What == File:
			v.check("stored files", event.Problem == "", "%s: %s", event.Name, event.Problem)
		case event.What == Logged:
			h.judgeLog(v, event)
		}
	}
}

// judgeLog allows gaps, as a log's end may be lost with its pod.
func (h *history) judgeLog(v *Verdict, log Event) {
	logged := map[string]int{}
	for _, line := range stepLine.FindAllStringSubmatch(log.Name, -1) {
		stamp := Stamp(line[1])
		id, step := stamp.split()
		v.check("log lines", h.reached[stamp] && step > logged[id], "the log of %s has %q garbled, twice or out of order", log.Unit, line[0])
		logged[id] = step
	}
}

func (h *history) judgeLeftovers(v *Verdict) {
	for _, clash := range h.of(Clash) {
		v.check("ports", false, "%s was given port %s, which was in use", h.byID[clash.Execution].Pod, clash.Name)
	}
	for _, resource := range h.of(Resource) {
		things, name, _ := strings.Cut(resource.Name, "/")
		v.check(things, resource.Problem == "", "among the %s, %s %s", things, name, resource.Problem)
	}
}
