package web

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/logpage"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// Of a job's attempts and events the latest are shown. readEvents bounds the list that those are taken from.
const maxAttempts, maxEvents, readEvents = 20, 50, 500

func historyRoutes(s *server) { s.api("GET "+jobRoute+"/history", withRef((*request).showHistory)) }

// attempt is one try of a job. Nothing records these as such, so they are put together from its logs and reports.
type attempt struct {
	Number    int       `json:"number"`
	StartedAt time.Time `json:"startedAt"`
	// EndedAt is zero while it lasts. For an earlier attempt it is the last sign of life.
	EndedAt time.Time      `json:"endedAt,omitzero"`
	State   workload.State `json:"state"`
	Message string         `json:"message,omitempty"`

	lead listedLog
}

type event struct {
	At      time.Time `json:"at"`
	Warning bool      `json:"warning"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

func (x *request) showHistory(ref Ref) (any, error) {
	subject, err := x.Commands.FindJob(x.ctx, ref)
	if err != nil {
		return nil, err
	}
	// Each source is only a hint, and a person may lack the right to any.
	logs, _ := x.logsOf(subject)
	reports, _ := x.Target.Files().Reports(x.ctx, subject.Job)
	summary, events := workload.Summary{State: "Deleted"}, x.eventsOf(subject)
	setbacks := setbacksIn(events)
	if subject.Live != nil {
		pods, _ := x.podsOf(subject)
		summary = subject.Live.Summarize(pods, time.Now())
		setbacks[summary.Attempt-1] = cmp.Or(job.ReadLedger(subject.Live).Setback, setbacks[summary.Attempt-1])
	}
	attempts := attemptsOf(logs, reports, summary, setbacks)
	for i, each := range attempts {
		if each.EndedAt.IsZero() || each.Number == summary.Attempt && summary.FinishedAt != nil || !each.lead.Stored {
			continue
		}
		log, _ := logpage.Open(x.ctx, x.Target.Files(), subject.Job, each.lead.Log)
		if page, _ := log.Before(x.ctx, nil); len(page.Lines) > 0 {
			attempts[i].EndedAt = later(each.EndedAt, time.UnixMilli(page.Lines[len(page.Lines)-1].At))
		}
	}
	return map[string]any{"attempts": attempts, "events": events[max(len(events)-maxEvents, 0):]}, nil
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// restarting matches the event that begins an attempt. The ledger remembers only the last cause, and events last about an hour.
var restarting = regexp.MustCompile(`is restarting \(attempt (\d+)\): (.*)\.$`)

// setbacksIn says why each attempt was given up.
func setbacksIn(events []event) map[int]string {
	causes := map[int]string{}
	for _, each := range events {
		if match := restarting.FindStringSubmatch(each.Message); match != nil {
			next, _ := strconv.Atoi(match[1]) // one that is too large names no attempt
			causes[next-1] = match[2]
		}
	}
	return causes
}

func attemptsOf(logs []listedLog, reports []observe.Report, summary workload.Summary, setbacks map[int]string) []attempt {
	slices.SortFunc(logs, func(a, b listedLog) int {
		return cmp.Or(a.Attempt-b.Attempt, cmp.Compare(a.PodCreated, b.PodCreated), naming.LeadFirst(a.Replica, b.Replica), mainFirst(a.Log)-mainFirst(b.Log))
	})
	// The pods of a plain Job carry no attempt, and each that failed counts as one.
	unnumbered := summary.Kind == "Job" && len(logs) > 0 && logs[len(logs)-1].Attempt == 0
	attempts := []attempt{}
	for _, log := range logs {
		number, began := log.Attempt, time.Unix(log.PodCreated, 0)
		if last := len(attempts) - 1; unnumbered && last >= 0 {
			if number = attempts[last].Number; began.After(attempts[last].StartedAt) {
				number = min(number+1, summary.Attempt)
			}
		}
		if len(attempts) == 0 || attempts[len(attempts)-1].Number != number {
			attempts = append(attempts, attempt{Number: number, StartedAt: began, EndedAt: began, State: "Ended", lead: log})
		}
	}
	attempts = attempts[max(len(attempts)-maxAttempts, 0):]
	for i := range attempts {
		each := &attempts[i]
		for _, report := range reports {
			if report.Attempt == each.Number && !unnumbered {
				each.EndedAt = later(each.EndedAt, report.At)
			}
		}
		switch present := each.Number == summary.Attempt && summary.State != "Deleted"; {
		case present && summary.FinishedAt != nil:
			each.State, each.Message, each.EndedAt = summary.State, summary.Message, later(each.StartedAt, summary.FinishedAt.Time)
		case present && (summary.State == workload.Suspended || summary.State == workload.Queued):
			each.State = workload.Suspended
		case present:
			each.State, each.Message, each.EndedAt = summary.State, summary.Message, time.Time{}
		case setbacks[each.Number] != "":
			each.State, each.Message = workload.Failed, setbacks[each.Number]
		case unnumbered:
			each.State = workload.Failed
		}
	}
	return attempts
}

func (x *request) eventsOf(subject Subject) []event {
	var list corev1.EventList
	_ = x.Target.Client.List(x.ctx, &list, client.InNamespace(subject.Namespace), client.MatchingFields{"involvedObject.uid": subject.UID}, client.Limit(readEvents))
	events := []event{}
	for _, each := range list.Items {
		events = append(events, event{later(each.LastTimestamp.Time, each.EventTime.Time), each.Type == corev1.EventTypeWarning, each.Reason, each.Message})
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.At.Compare(b.At) })
	return events
}
