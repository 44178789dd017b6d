package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// The exit statuses of a process that a signal has ended.
	exitBusError, exitKilled, exitTerminated = 135, 137, 143
	// closingLines is how much of a log's end is searched for a cause that is no part of a traceback.
	closingLines = 60
)

// peerError is what a rank says when another has gone, or has never come.
var peerError = regexp.MustCompile(`(?i)connection (closed|reset) by (remote )?peer|failed to recv, got 0 bytes|` +
	`gloo.*(read error|writev?|broken pipe|socket closed|socket unexpectedly closed|connectFullMesh|connection refused)|ncclRemoteError|remote process exited|NCCL communicator was aborted|` +
	`Dist(Network|Store)Error|Rendezvous\w+Error|UnavailableError|collective ops is aborted|coordination ?service|` + collectiveTimeoutText)

// ownConnection is an error of Python's own sockets, which lead to a server of data and not to a peer.
var ownConnection = regexp.MustCompile(`^(Connection\w*Error|BrokenPipeError|OSError|(urllib3?|requests|http|httpx|aiohttp|botocore|ssl)\.)`)

func blamesPeer(t *traceback) bool {
	return !ownConnection.MatchString(t.error[0]) && peerError.MatchString(strings.Join(t.error, "\n"))
}

// blame is how likely a replica's end is to be the cause of the others', the likeliest first.
type blame int

const (
	ownFault blame = iota
	lostPeer
	blameless
)

// failure is how one replica ended.
type failure struct {
	*Replica
	blame     blame
	at        time.Time
	traceback *traceback
	// followers are the replicas that failed for want of this one.
	followers []string
}

func failureOf(r *Replica) *failure {
	f := &failure{Replica: r, blame: blameless}
	if r.Exit != nil {
		f.at = r.Exit.FinishedAt.Time
	}
	if r.Exit != nil && r.Exit.ExitCode == 0 {
		return f
	}
	all := tracebacks(r.Log)
	if i := slices.IndexFunc(all, func(t *traceback) bool { return !blamesPeer(t) }); i >= 0 {
		f.traceback = all[i]
	} else if len(all) > 0 {
		f.traceback = all[0]
	}
	switch {
	case f.evicted() || r.Exit != nil && r.Exit.Reason == "OOMKilled":
		f.blame = ownFault
	case f.traceback != nil && blamesPeer(f.traceback), f.traceback == nil && r.Exit != nil && peerError.MatchString(f.closing()):
		f.blame = lostPeer
	case f.traceback != nil, r.Exit != nil && !r.Stopped && r.Exit.ExitCode != exitTerminated:
		f.blame = ownFault
	}
	if f.traceback != nil {
		f.at = f.traceback.at
	}
	return f
}

func (f *failure) evicted() bool { return f.Pod != nil && f.Pod.Status.Reason == "Evicted" }

// sure reports whether it is known to have failed by itself. One that runs on may have handled its error.
func (f *failure) sure() bool {
	return f.blame != blameless && !f.Stopped && (f.Exit != nil || f.Pod == nil || f.Pod.Status.Phase == corev1.PodFailed)
}

func (f *failure) exits(code int32) bool { return f.Exit != nil && f.Exit.ExitCode == code }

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
		return pattern.FindStringSubmatch(strings.Join(f.traceback.error, "\n"))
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
	if f.traceback != nil && strings.HasPrefix(f.traceback.prefix, "[rank") {
		number, _, _ := strings.Cut(strings.TrimPrefix(f.traceback.prefix, "[rank"), "]")
		return fmt.Sprintf("%s (rank %s)", f.title(), number)
	}
	return f.title()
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
		if other.blame == lostPeer && first.blame == ownFault {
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
	before.Replicas, before.Job.Succeeded = f.Earlier, false
	result := failed(&before)
	if f.Job.Stalled {
		result = found(stall(&before))
	}
	for i := range result.Findings {
		result.Findings[i].Severity, result.Findings[i].Message = Warning, "Before the last restart: "+result.Findings[i].Message
	}
	return result
}
