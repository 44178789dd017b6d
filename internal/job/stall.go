package job

import (
	"fmt"
	"time"
)

// DefaultStallLimit ends the stalls of a job that has no backoffLimit.
const DefaultStallLimit = 3

// restartStalled replaces all pods once none has printed anything for the stall timeout. That costs a retry.
func (p *planner) restartStalled() {
	timeout, ledger := p.job.Policy.StallTimeout, &p.Ledger
	var since time.Time
	for _, m := range p.members {
		switch m.phase {
		case running:
			since = later(since, later(RunningSince(m.pod), p.facts.HeardAt))
		case succeeded:
		default:
			if !m.spare() {
				return // the others may only be waiting for this one
			}
		}
	}
	if timeout == 0 || since.IsZero() || !p.due(since.Add(timeout)) {
		return
	}
	cause := StallCause(timeout)
	switch limit := p.job.Policy.BackoffLimit; {
	case limit != nil && ledger.Retries >= int(*limit):
		p.fail(fmt.Sprintf("it reached its backoffLimit of %d; %s", *limit, cause))
	case limit == nil && ledger.Stalls >= DefaultStallLimit:
		p.fail(fmt.Sprintf("it stalled again after %d restarts; %s", DefaultStallLimit, cause))
	default:
		ledger.Retries, ledger.Stalls = ledger.Retries+1, ledger.Stalls+1
		ledger.advance(p.facts.Now)
		ledger.Floor = ledger.Attempt
		p.gather()
		p.announceRestart(cause)
	}
}

// StallCause is the clause that says why a stalled job restarts.
func StallCause(timeout time.Duration) string {
	return fmt.Sprintf("no replica has printed anything for %s, its stall timeout", timeout)
}
