package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// The exit statuses of a process that a signal has ended.
	signalled, exitAborted, exitBusError, exitKilled, exitTerminated = 128, 134, 135, 137, 143
	// closingLines is how much of a log's end is searched for a cause that is no part of a traceback.
	closingLines = 100
)

// peerError is what a rank says when another has gone, or has never come.
var peerError = regexp.MustCompile(`(?i)connection (closed|reset) by (remote )?peer|failed to recv, got 0 bytes|` +
	`gloo.*(read error|writev?|broken pipe|socket closed|socket unexpectedly closed|connectFullMesh|connection refused)|ncclRemoteError|remote process exited|NCCL communicator was aborted|` +
	`Dist(Network|Store)Error|Rendezvous\w+Error|UnavailableError|collective ops is aborted|coordination ?service|` + collectiveTimeoutText)

// ownConnection is an error of Python's own sockets, which lead to a server of data and not to a peer.
var ownConnection = regexp.MustCompile(`^(Connection\w*Error|BrokenPipeError|OSError|(urllib3?|requests|http|httpx|aiohttp|botocore|ssl)\.)`)

func blamesPeer(t *traceback) bool {
	// What counts is the error that began a chain.
	first := t.error
	if len(t.handling) > 0 && !strings.HasPrefix(t.error[0], "torch.distributed") {
		first = t.handling
	}
	return !ownConnection.MatchString(first[0]) && peerError.MatchString(strings.Join(first, "\n"))
}

// blame is how likely a replica's end is to be the cause of the others', the likeliest first.
type blame int

const (
	ownFault blame = iota
	// terminated is a SIGTERM that Kubernetes did not send. A launcher may have, after another's failure.
	terminated
	lostPeer
	blameless
)

// failure is how one replica ended.
type failure struct {
	*Replica
	blame     blame
	at        time.Time
	traceback *traceback
	// status is its exit status or, if its launcher says that a signal ended one of its ranks, that rank's.
	status int32
	rank   string
	// followers are the replicas that failed for want of this one.
	followers []string
}

func failureOf(r *Replica) *failure {
	f := &failure{Replica: r, blame: blameless}
	if r.Exit != nil {
		f.at, f.status = r.Exit.FinishedAt.Time, r.Exit.ExitCode
	}
	if r.Exit != nil && r.Exit.ExitCode == 0 {
		return f
	}
	if match := rootCause.FindStringSubmatch(f.closing()); match != nil && f.status != exitTerminated {
		signal, _ := strconv.ParseInt(match[2], 10, 8)
		f.rank, f.status = match[1], signalled+int32(signal)
	}
	all := tracebacks(r.Log)
	if f.crashed() { // so whatever it printed was handled, or is another rank's
		all = nil
	}
	if i := slices.IndexFunc(all, func(t *traceback) bool { return !blamesPeer(t) }); i >= 0 {
		f.traceback = all[i]
	} else if len(all) > 0 {
		f.traceback = all[0]
	}
	switch {
	case f.evicted(), f.crashed(), r.Exit != nil && r.Exit.Reason == "OOMKilled":
		f.blame = ownFault
	case f.traceback != nil && blamesPeer(f.traceback), f.traceback == nil && r.Exit != nil && f.closesOnPeer():
		f.blame = lostPeer
	case f.traceback != nil, r.Exit != nil && !r.Stopped && f.status != exitTerminated:
		f.blame = ownFault
	case r.Exit != nil && !r.Stopped:
		f.blame = terminated
	}
	if f.traceback != nil {
		f.at = f.traceback.at
	}
	return f
}

// rootCause is how torchrun reports a rank that a signal has ended.
var rootCause = regexp.MustCompile(`(?s)Root Cause \(first observed failure\).*?rank +: (\d+).*?exitcode +: -(\d\d?)\b`)

// crashed reports whether a signal ended it that no error in Python leads to. An abort may follow one.
func (f *failure) crashed() bool {
	return !f.Stopped && f.status > signalled && f.status < signalled+32 && f.status != exitAborted && f.status != exitTerminated && f.status != signalled+2
}

// transportLine is one from the code that joins ranks.
var transportLine = regexp.MustCompile(`(?i)gloo|nccl|c10d|collective|coordination|closed by peer`)

// closesOnPeer is blamesPeer for native code, which leaves no traceback.
func (f *failure) closesOnPeer() bool {
	return slices.ContainsFunc(strings.Split(f.closing(), "\n"), func(line string) bool { return transportLine.MatchString(line) && peerError.MatchString(line) })
}

func (f *failure) evicted() bool { return f.Pod != nil && f.Pod.Status.Reason == "Evicted" }

// sure reports whether it is known to have failed by itself. One that runs on may have handled its error.
func (f *failure) sure() bool {
	return f.blame != blameless && !f.Stopped && (f.Exit != nil || f.Pod == nil && (f.traceback == nil || f.traceback.final) || f.Pod != nil && f.Pod.Status.Phase == corev1.PodFailed)
}

// closing is the end of its log.
func (f *failure) closing() string { return f.lastLines(closingLines) }

func (f *failure) lastLines(count int) string {
	var texts []string
	for _, line := range f.Log[max(len(f.Log)-count, 0):] {
		texts = append(texts, quote(line.Text))
	}
	return strings.Join(texts, "\n")
}

// says matches what it died with: its traceback or, if it has none, the end of its log.
func (f *failure) says(pattern *regexp.Regexp) []string {
	if f.traceback != nil {
		return pattern.FindStringSubmatch(f.traceback.errors())
	}
	return pattern.FindStringSubmatch(f.closing())
}

// lastWords quotes what it died with.
func (f *failure) lastWords() string {
	if f.traceback != nil {
		return f.traceback.quoted()
	}
	return f.lastLines(quotedErrorLines + 1)
}

// who names the replica, and the rank within it if its lines tell.
func (f *failure) who() string {
	number := f.rank
	if f.traceback != nil && strings.HasPrefix(f.traceback.prefix, "[rank") {
		number, _, _ = strings.Cut(strings.TrimPrefix(f.traceback.prefix, "[rank"), "]")
	}
	if number == "" {
		return f.title()
	}
	return fmt.Sprintf("%s (rank %s)", f.title(), number)
}

// origin tells the cause of a job's failures from their effects. It is nil if nothing has failed.
func (f *Facts) origin() *failure {
	var all []*failure
	for i := range f.Replicas {
		if one := failureOf(&f.Replicas[i]); one.blame != blameless {
			all = append(all, one)
		}
	}
	if !slices.ContainsFunc(all, (*failure).sure) {
		return nil
	}
	// Clocks of nodes differ, and exits are stamped in whole seconds, so time only decides between equals.
	first := slices.MinFunc(all, func(a, b *failure) int { return cmp.Or(cmp.Compare(a.blame, b.blame), a.at.Compare(b.at)) })
	for _, other := range all {
		if other.blame == lostPeer && first.blame != lostPeer {
			first.followers = append(first.followers, other.title())
		}
	}
	return first
}

// causes each know one way to fail, and give nil for any other.
var causes = []func(*Facts, *failure) *Finding{
	wrongPlatform, sharedMemory, cudaOutOfMemory, outOfMemory, missingModule, keras3MultiWorker, ncclUnavailable, failedRendezvous, timedOutCollective, firstFailure,
}

// failed explains the failure that came first, by the most exact cause that fits.
func failed(f *Facts) Diagnosis {
	first := f.origin()
	if first == nil && f.Job.Ended && !f.Job.Succeeded && !f.Job.Interrupted && f.Job.Kind != "" {
		return unknown("first-failure", "No replica shows why the job failed: its pods are gone, or never ran, and no log that was kept tells.")
	}
	// Servers and stragglers may lose their peers once the work is done.
	if first == nil || f.Job.Succeeded && first.blame != ownFault {
		return Diagnosis{}
	}
	for _, cause := range causes {
		if finding := cause(f, first); finding != nil {
			if finding.Severity = Error; f.Job.Succeeded {
				finding.Severity = Warning
			}
			if count := len(first.followers); count > 0 {
				finding.Message += fmt.Sprintf(" The connection %s of %s only followed from that.", verb(count, "error", "errors"), list(first.followers))
			}
			return found(*finding)
		}
	}
	return Diagnosis{}
}

// setback says what ended the runs before the last restart.
func setback(f *Facts) Diagnosis {
	if len(f.Earlier) == 0 {
		return Diagnosis{}
	}
	before := *f
	before.Replicas, before.Job.Ended, before.Job.Succeeded = f.Earlier, false, false
	result := failed(&before)
	if f.Job.Stalled {
		result = found(stall(&before))
	}
	for i := range result.Findings {
		result.Findings[i].Severity, result.Findings[i].Message = Warning, "Before the last restart: "+result.Findings[i].Message
	}
	return result
}
