package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/job"
)

// signals says what the usual ones mean, by exit status.
var signals = map[int32]string{
	132:            "SIGILL: a library was built for instructions that this CPU lacks; install a build for it",
	exitAborted:    "SIGABRT: a native library gave up; its last lines say why",
	exitBusError:   "SIGBUS: a mapped file could not grow or was cut short; check the free space of /dev/shm and of the data's disk",
	exitKilled:     "SIGKILL: a person or a tool killed it, or the system did for want of memory; the kernel's log (dmesg) says if it was that",
	exitTerminated: "SIGTERM: something told it to stop, such as a timeout around it, a daemon that guards memory, or its node shutting down",
	139:            "SIGSEGV: a native library crashed; set PYTHONFAULTHANDLER=1 to see from which line of Python",
}

func firstFailure(f *Facts, first *failure) *Finding {
	if first.blame == lostPeer && len(f.Replicas) > 1 {
		return abandoned(f, first)
	}
	finding := &Finding{ID: "first-failure", Evidence: first.lastWords(), Fix: "Its last lines should say why; trainyard logs has them all."}
	what := first.who() + " failed"
	if len(f.Replicas) > 1 {
		what += " first"
	}
	switch {
	case first.evicted():
		finding.Message = fmt.Sprintf("%s: its node evicted it.", what)
		finding.Evidence, finding.Fix = quote(first.Pod.Status.Message), "Request as much of that resource as the replica uses, or write less to its own disk."
	case first.traceback != nil:
		finding.Message, finding.Fix = fmt.Sprintf("%s, with %s", what, sentence(quote(first.traceback.error[0]))), "Correct that error."
		if place := first.traceback.ownPlace(); place != "" {
			finding.Fix = fmt.Sprintf("Correct that error; the last of your own code on its way is %s.", place)
		}
	default:
		if first.rank != "" { // the log tells that even where the exit is not known
			finding.Message = fmt.Sprintf("%s: signal %d ended it.", what, first.status-signalled)
		} else {
			finding.Message = fmt.Sprintf("%s: it %s.", what, quote(job.Exit(first.Exit)))
		}
		if finding.Evidence == "" {
			finding.Evidence, finding.Fix = "It printed nothing.", "Check its command, and run that by hand in the same image and folder."
		}
		if meaning := signals[first.status]; meaning != "" {
			finding.Fix = "That is " + meaning + "."
		}
	}
	return finding
}

// abandoned is for a job in which the only errors are about lost peers.
func abandoned(f *Facts, first *failure) *Finding {
	var done []string
	for _, r := range f.Replicas {
		if r.Exit != nil && r.Exit.ExitCode == 0 {
			done = append(done, r.title())
		}
	}
	finding := &Finding{
		ID: "first-failure", Message: first.who() + " lost its connection to a peer, and no replica shows a failure of its own.", Evidence: first.lastWords(),
		Fix: "Look for a pod that was deleted, preempted or lost with its node (kubectl get events), and for a fault in the network.",
	}
	if len(done) > 0 {
		finding.Message = fmt.Sprintf("%s ended with status 0 while %s still needed %s.", list(done), first.who(), verb(len(done), "it", "them"))
		finding.Fix = "Have every rank take the same number of steps and make the same collective calls; for uneven data, train inside `with model.join():`."
	}
	return finding
}

// StepFailed is the finding for a pipeline's step that failed though no command of its did. Its message has the cause, and then the fix.
func StepFailed(message string) Finding {
	cause, fix, _ := strings.Cut(message, "; ")
	return Finding{ID: "step-failed", Severity: Error, Message: "The step failed, as " + strings.TrimSuffix(cause, ".") + ".", Fix: cmp.Or(fix, "Correct that, and resume the run.")}
}
