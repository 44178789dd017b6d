package chaos

import (
	"math"
	"path"
	"slices"
)

// never is the place in the journal of what has not happened.
const never = math.MaxInt

// execution is one start of the workload. Its numbers are places in the journal.
type execution struct {
	Event
	started, done int
	// last is its last sign of life.
	last int
}

// blow is a try at a fault that may end processes.
type blow struct {
	Event
	aimed, gone, healed int
}

// history is a journal with its indexes.
type history struct {
	events     []Event
	executions []*execution
	byID       map[string]*execution
	byUnit     map[string][]*execution
	blows      []*blow
	// reached holds the stamps that the workload has used.
	reached   map[Stamp]bool
	submitted map[string]int
	finished  map[string]int
}

func index(events []Event) *history {
	h := &history{
		events: events, byID: map[string]*execution{}, byUnit: map[string][]*execution{},
		reached: map[Stamp]bool{}, submitted: map[string]int{}, finished: map[string]int{},
	}
	latest := map[int]*blow{}
	for at, event := range events {
		switch event.What {
		case Start:
			e := &execution{Event: event, started: at, done: never}
			h.executions, h.byID[e.Execution], h.byUnit[e.Unit] = append(h.executions, e), e, append(h.byUnit[e.Unit], e)
		case Step, Write:
			h.reached[event.Stamp] = true
		case Done:
			h.byID[event.Execution].done = at
		case Submit:
			h.submitted[event.Run] = at
		case Finished:
			if _, seen := h.finished[event.Unit]; !seen {
				h.finished[event.Unit] = at
			}
		case Aim:
			latest[event.Fault] = &blow{Event: event, aimed: at, gone: never, healed: never}
			h.blows = append(h.blows, latest[event.Fault])
		case Gone:
			latest[event.Fault].gone = at
		case Healed:
			for _, b := range h.blows {
				if b.Fault == event.Fault {
					b.healed = at
				}
			}
		}
		if e := h.byID[event.Execution]; e != nil {
			e.last = at
		}
	}
	return h
}

// of returns the events of a kind.
func (h *history) of(what What) []Event {
	return slices.DeleteFunc(slices.Clone(h.events), func(event Event) bool { return event.What != what })
}

// replica returns the executions of one rank of a unit.
func (h *history) replica(unit string, rank int) []*execution {
	return slices.DeleteFunc(slices.Clone(h.byUnit[unit]), func(e *execution) bool { return e.Rank != rank })
}

// wasHit reports whether, before an execution began, a fault may have ended a process of its unit.
func (h *history) wasHit(e *execution) bool {
	return slices.ContainsFunc(h.blows, func(b *blow) bool {
		if b.Pod == AnyPod {
			return b.aimed < e.started && b.healed > h.submitted[e.Run]
		}
		return b.aimed < e.started && slices.ContainsFunc(h.byUnit[e.Unit], func(peer *execution) bool { return peer.Pod == b.Pod })
	})
}

// committedBefore returns the highest step that its rank, in an earlier attempt, was seen to commit as a checkpoint before an execution began.
func (h *history) committedBefore(e *execution) (highest int) {
	for at, event := range h.events[:e.started] {
		if event.What != Stored || path.Base(path.Dir(event.Name)) != "checkpoints" {
			continue
		}
		id, step := event.Stamp.split()
		if writer := h.byID[id]; writer != nil && writer.Unit == e.Unit && writer.Rank == e.Rank && writer.Attempt < e.Attempt && at < h.superseded(writer) {
			highest = max(highest, step)
		}
	}
	return highest
}

// superseded returns the place from which an execution may store nothing: a later attempt has begun, or its pod is gone.
func (h *history) superseded(e *execution) int {
	at := never
	for _, peer := range h.byUnit[e.Unit] {
		if peer.Attempt > e.Attempt {
			at = min(at, peer.started)
		}
	}
	for _, b := range h.blows {
		if b.Pod == e.Pod && b.aimed > e.started {
			at = min(at, b.gone)
		}
	}
	return at
}
