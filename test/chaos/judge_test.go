package chaos

import (
	"slices"
	"strings"
	"testing"
)

func start(id string, attempt int) Event {
	return Event{What: Start, Execution: id, Run: "job", Unit: "job", Attempt: attempt, Pod: "job-0", Devices: "GPU-0"}
}

func write(stamp Stamp) Event {
	id, _ := stamp.split()
	return Event{What: Write, Execution: id, Stamp: stamp}
}

func resume(id string, stamp Stamp) Event {
	return Event{What: Read, Execution: id, Name: "checkpoint", Stamp: stamp, Sum: Sum(stamp.content())}
}

func result(stamp Stamp) Event {
	return Event{What: Result, Unit: "job", Stamp: stamp, Sum: Sum(stamp.content())}
}

func stored(attempt int, stamp Stamp) Event {
	return Event{What: Stored, Name: "checkpoints/0.json", Attempt: attempt, Stamp: stamp}
}

// soundJournal is that of a job whose pod is deleted, writes once more in vain, and is replaced.
func soundJournal() []Event {
	return []Event{
		{What: Submit, Run: "job"}, {What: Owed, Run: "job", Unit: "job", Name: "result"}, {What: Accepted, Run: "job"},
		start("a", 0), write("a:1"), write("a:2"), stored(0, "a:2"),
		{What: Aim, Fault: 1, Pod: "job-0"}, {What: Gone, Fault: 1}, write("a:3"),
		start("b", 1), resume("b", "a:2"), write("b:3"), stored(1, "b:3"), {What: Done, Execution: "b"},
		{What: Finished, Unit: "job"}, {What: Outcome, Run: "job", Name: "Succeeded"}, result("b:3"),
		{What: Logged, Unit: "job", Name: "[0] reached a:1\n[0] reached b:3\n"}, {What: Resource, Name: "pods/job-0"},
	}
}

type change func([]Event) []Event

func without(whats ...What) change {
	return func(events []Event) []Event {
		return slices.DeleteFunc(events, func(event Event) bool { return slices.Contains(whats, event.What) })
	}
}

// before adds to the journal in front of its first event of a kind.
func before(what What, added ...Event) change {
	return func(events []Event) []Event {
		return slices.Insert(events, slices.IndexFunc(events, func(event Event) bool { return event.What == what }), added...)
	}
}

func adding(added ...Event) change { return before(Resource, added...) }

func both(first, second change) change {
	return func(events []Event) []Event { return second(first(events)) }
}

func TestEachInvariantTripsOnItsOwnViolationsAlone(t *testing.T) {
	finishedFirst := func(blows ...Event) change {
		return both(without(Aim, Gone), before(Stored, append(blows, Event{What: Done, Execution: "a"})...))
	}
	other := Event{What: Start, Execution: "c", Unit: "other", Pod: "other-0", Devices: "GPU-1,GPU-0"}
	for _, test := range []struct {
		name            string
		change          change
		invariant, says string
	}{
		{"nothing", adding(), "", ""},
		{"a run vanishes", without(Outcome), NothingLost, "job is lost"},
		{"a run hangs", adding(Event{What: Outcome, Run: "job", Name: "Running"}), NothingLost, "job is Running"},
		{"a refused run hangs", adding(Event{What: Outcome, Run: "half", Name: "Starting"}), NothingLost, "half is Starting"},
		{"a kind of run is always refused", adding(Event{What: Refused, Run: "search1"}), NothingLost, "every run like search1"},
		{"a run is refused once", adding(Event{What: Refused, Run: "job2"}), "", ""},
		{"success without the work", without(Done), NothingLost, "never came to its end"},
		{"success without the output", without(Result), NothingLost, "output of rank 0"},
		{"a start after success", adding(start("c", 1)), NothingRepeated, "after it had succeeded"},
		{"a repeat for no reason", finishedFirst(), NothingRepeated, "no fault hit its pods"},
		{"a repeat for another job's fault", finishedFirst(Event{What: Aim, Pod: "other-0"}), NothingRepeated, "no fault hit its pods"},
		{"a repeat for a fault that was over", both(finishedFirst(), before(Submit, Event{What: Aim, Pod: AnyPod}, Event{What: Healed})), NothingRepeated, "no fault hit"},
		{"a repeat for its own pod's loss", finishedFirst(Event{What: Aim, Pod: "job-0"}), "", ""},
		{"a repeat for its node's loss", finishedFirst(Event{What: Aim, Pod: AnyPod}, Event{What: Healed}), "", ""},
		{"an older checkpoint", both(without(Result), before(Finished, start("c", 2), resume("c", "a:1"), write("c:3"), result("c:3"))), NothingRepeated, "went back from the checkpoint of step 3"},
		{"no checkpoint comes back", both(without(Read), before(Done, Event{What: Read, Execution: "b", Name: "checkpoint"})), NothingRepeated, "step 2 to that of step 0"},
		{"no commit is seen", without(Stored), NothingStale, "no commits to check"},
		{"a deleted pod's write is stored", before(Done, stored(1, "a:3")), NothingStale, "a:3 was kept"},
		{"a deleted pod's write is restored", before(Done, Event{What: Read, Execution: "b", Name: "input", Stamp: "a:3", Sum: result("a:3").Sum}), NothingStale, "a:3 was kept"},
		{"ranks begin apart", before(Done, Event{What: Start, Execution: "c", Unit: "job", Rank: 1, Attempt: 1}, resume("c", "a:1")), NothingStale, "began from both"},
		{"an older attempt commits", adding(stored(0, "a:1")), NothingStale, "from attempt 1 to 0"},
		{"an older attempt's output", adding(result("a:1")), NothingStale, "not the last"},
		{"a write beside a later attempt", both(without(Gone), before(Aim, Event{What: Start, Execution: "c", Unit: "job", Rank: 1, Attempt: 1}, write("a:9"), stored(0, "a:9"))), NothingStale, "a:9 was kept"},
		{"a device in use", before(Done, other), NothingShared, "other-0 got GPU-0"},
		{"a device that has come free", adding(other), "", ""},
		{"more devices than there are", adding(Event{What: Held, Name: "node1", Count: 3, Limit: 2}), NothingShared, "3 of 2"},
		{"a cut checkpoint", before(Done, Event{What: Read, Execution: "b", Name: "input", Stamp: "a:1", Sum: Sum([]byte("a:1\n"))}), NothingCorrupt, "the input of job-0"},
		{"a cut download", adding(Event{What: Result, Unit: "job", Stamp: "b:3", Sum: Sum(nil)}), NothingCorrupt, "the output of rank 0"},
		{"another rank's download", adding(Event{What: Result, Unit: "job", Rank: 1, Stamp: "b:3", Sum: result("b:3").Sum}), NothingCorrupt, "the output of rank 1"},
		{"a damaged file", adding(Event{What: File, Name: "x.json", Problem: "it is not JSON"}), NothingCorrupt, "x.json"},
		{"a line twice", adding(Event{What: Logged, Name: "reached a:1\nreached a:1\n"}), NothingCorrupt, "twice"},
		{"a port in use", before(Done, Event{What: Clash, Execution: "b", Name: "24000"}), NothingLeft, "24000"},
		{"a process", adding(Event{What: Resource, Name: "processes/7", Problem: "still runs"}), NothingLeft, "7 still runs"},
		{"no evidence", without(Resource), NothingLeft, "nothing to check"},
	} {
		for _, verdict := range Judge(test.change(soundJournal()), Demands{NothingStale: {"commits"}}) {
			said := strings.Join(verdict.Violations, "; ")
			if tripped := said != ""; tripped != (verdict.Invariant == test.invariant) || tripped && !strings.Contains(said, test.says) {
				t.Errorf("%s: %q has the violations %q; want %q of %q alone", test.name, verdict.Invariant, said, test.says, test.invariant)
			}
		}
	}
}
