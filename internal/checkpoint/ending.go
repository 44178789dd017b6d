package checkpoint

import (
	"maps"
	"time"
)

// Cause is why a replica's ranks are ending.
type Cause int

// The causes.
const (
	// Stopped says that they are about to get SIGTERM, while all is well.
	Stopped Cause = iota
	// Failed says that one has exited with an error.
	Failed
	// Killed says that one has crashed or was killed.
	Killed
)

// Ending is how a replica's ranks ended.
type Ending struct {
	// Killed says that one crashed or was killed, Terminated that one died of SIGTERM itself, and Failed that one exited with an error.
	Killed, Terminated, Failed bool
}

// halt is the folder at the moment when the ranks began to end.
type halt struct {
	cause Cause
	at    time.Time
	files listing
	// calm says that the script was not writing, and whole that it seemed to have finished.
	calm, whole bool
	// obstacle is that of the folder at the time.
	obstacle string
}

func (r *rhythm) halt(cause Cause) *halt {
	calm := !r.busy() && r.stood() >= breath
	// A rank that dies closes its files, so that alone says nothing.
	finished := calm || cause == Stopped || cause == Failed && !r.interrupted
	return &halt{cause: cause, at: r.seen, files: r.files, calm: calm, obstacle: r.obstacle, whole: finished && r.obstacle == "" && !r.short()}
}

// trusts reports whether the folder holds a checkpoint now that the ranks have ended, and whether they wrote it as they did.
func (r *rhythm) trusts(h *halt, end Ending) (whole, last bool) {
	switch {
	case r.obstacle != "":
		return false, false
	case maps.Equal(r.files, h.files):
		return h.whole, false
	case end.Killed, r.written().files == 0 && r.short():
		return false, false
	case h.cause == Stopped && h.calm && !end.Failed:
		return true, true
	}
	return !r.short() && (h.calm || !end.Terminated), true
}
