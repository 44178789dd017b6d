package diagnose

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	everyRankFix = "Have every replica start, and reach init_process_group or the strategy, whatever its rank."
	addressFix   = "Take the address, the port, the rank and the world size from the environment (init_process_group() with no more than a backend), " +
		"and check that no NetworkPolicy or sidecar blocks traffic between the pods."
)

var (
	// rendezvousCall is on the way of an error in meeting, and rendezvousError is one wherever it is raised.
	rendezvousCall  = regexp.MustCompile(`in (init_process_group|_create_c10d_store|next_rendezvous|_rendezvous)\b`)
	rendezvousError = regexp.MustCompile(`Rendezvous(Timeout|Connection)Error|waiting for clients|client socket has timed out|Barrier timed out|RegisterTask`)
	portTaken       = regexp.MustCompile(`(?i)address already in use|EADDRINUSE`)
	clientsJoined   = regexp.MustCompile(`(\d+)/(\d+) clients joined`)
)

func (f *failure) inRendezvous() bool {
	return f.says(rendezvousError) != nil || rendezvousCall.MatchString(f.traceback.text()) && (f.blame == lostPeer || f.says(portTaken) != nil)
}

func failedRendezvous(f *Facts, first *failure) *Finding {
	if !first.inRendezvous() {
		return nil
	}
	finding := &Finding{ID: "rendezvous", Evidence: first.lastWords(), Fix: addressFix}
	if first.says(portTaken) != nil {
		finding.Message = first.who() + " could not open the port at which the ranks meet, as another process has it."
		finding.Fix = "Leave MASTER_PORT and the rank as the job sets them, so that only rank 0 listens, on a port of this job's own."
		return finding
	}
	var absent []*Replica
	for i := range f.Replicas {
		r := &f.Replicas[i]
		if !failureOf(r).inRendezvous() && !slices.ContainsFunc(f.ranks(), func(other rank) bool { return other.replica == r && other.Group != nil }) {
			absent = append(absent, r)
		}
	}
	finding.Message = first.who() + " gave up waiting for the group to meet" + forWhom(absent)
	if len(absent) > 0 {
		finding.Fix = everyRankFix + " If one is only slow, raise the call's timeout."
	} else if match := first.says(clientsJoined); match != nil {
		finding.Message += fmt.Sprintf(" It expected %s ranks and %s came, in a job of %s.", match[2], match[1], plural(len(f.Replicas), "replica"))
	}
	return finding
}

func forWhom(absent []*Replica) string {
	if len(absent) == 0 {
		return "."
	}
	var clauses []string
	for _, r := range absent {
		clauses = append(clauses, r.title()+" "+standing(r))
	}
	return ": " + list(clauses) + "."
}

// waitingRendezvous speaks only if those who are missing are not on their way: one may be fetching its data.
func waitingRendezvous(f *Facts, live []rank) Diagnosis {
	waiting := slices.DeleteFunc(slices.Clone(live), func(r rank) bool { return !r.joining() })
	longest := slices.MaxFunc(waiting, func(a, b rank) int { return int(a.stillFor() - b.stillFor()) })
	if longest.stillFor() < f.patience() {
		return Diagnosis{}
	}
	var absent []*Replica
	for i := range f.Replicas {
		if r := &f.Replicas[i]; r.Role != "evaluator" && !slices.ContainsFunc(live, func(other rank) bool { return other.replica == r && other.Group != nil }) {
			absent = append(absent, r)
		}
	}
	message := fmt.Sprintf("%s %s waited %s for the group to meet%s", list(rankNames(waiting)), verb(len(waiting), "has", "have"), seconds(longest.stillFor()), forWhom(absent))
	others := slices.DeleteFunc(slices.Clone(live), func(r rank) bool { return r.Group != nil })
	unseen := slices.ContainsFunc(absent, func(r *Replica) bool {
		return r.running() && !slices.ContainsFunc(others, func(other rank) bool { return other.replica == r })
	})
	arriving := slices.ContainsFunc(absent, func(r *Replica) bool { return r.Pod != nil && job.Starting(r.Pod) && job.ObstacleOf(r.Pod) == nil })
	justCome := slices.ContainsFunc(waiting, func(r rank) bool { return r.stillFor() < f.patience()/2 })
	if unseen || arriving || justCome || slices.ContainsFunc(others, func(r rank) bool { return !r.idle() || r.stillFor() < f.patience() || r.polls(f.patience()) }) {
		return unknown("rendezvous", message+" That may yet change.")
	}
	finding := Finding{ID: "rendezvous", Severity: Error, Message: message, Evidence: stacks(slices.Concat(others, waiting)), Fix: everyRankFix}
	if len(absent) == 0 && len(others) == 0 {
		finding.Fix = addressFix
		if finding.Message += " No replica is missing, so they do not reach each other."; longest.Group.Size > len(live) {
			finding.Message = fmt.Sprintf("%s It expects %d ranks, and the job has %d.", message, longest.Group.Size, len(live))
		}
	}
	return found(finding)
}
