package admission

import (
	"fmt"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

// explain words a job's wait for its status. It gives no figure that changes as others
// come and go, or every such change would rewrite the status of every waiting job.
func (r *round) explain(index int) string {
	j, reason := &r.jobs[index], r.Verdicts[index].Wait
	const details = "; see: trainyard queue"
	switch reason {
	case queue.BackingOff:
		return fmt.Sprintf("it could not start, and tries again from %s; stop and resume it to try now", j.NotBefore.UTC().Format(time.RFC3339))
	case queue.OverQuota:
		return "it needs " + total(j).Describe() + ", and its namespace's quota has too little left" + details
	case queue.OtherPods:
		return "it needs " + total(j).Describe() + ", and pods outside the queue hold too much of that" + details
	case queue.QuotaTooSmall, queue.TooLarge:
		var lacks []string
		for _, short := range r.Shortages(index) {
			needed := amount.Amount{Name: short.Resource, Value: short.Needed}
			switch {
			case short.Quota != "" && reason == queue.QuotaTooSmall:
				return fmt.Sprintf("it needs %s, which is more than the whole quota %s; ask for less, or have the quota raised", needed, short.Quota)
			case short.Resource == queue.Nodes && short.Available == 0:
				return "no node that is ready matches its selectors and tolerations; it waits for one to be added" + details
			case short.Quota == "":
				lacks = append(lacks, needed.String())
			}
		}
		return fmt.Sprintf("its nodes could not hold %s even if they were empty; ask for less, or it waits for nodes to be added%s", strings.Join(lacks, " and "), details)
	default:
		return "it is in the queue for " + total(j).Describe() + details
	}
}

// total sums the requests of the pods that a job cannot do without.
func total(j *queue.Job) (sum amount.Set) {
	for _, group := range j.Groups {
		sum = sum.Add(group.Requests, group.Pods-group.Spare)
	}
	return sum
}
