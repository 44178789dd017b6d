//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// diagnosis is what "trainyard why -o json" prints.
type diagnosis struct {
	Findings []finding
	Unknown  []struct {
		IDs    []string
		Reason string
	}
}

type finding struct{ ID, Severity, Message, Evidence, Fix string }

func (s *session) why(job string) (got diagnosis) {
	s.Helper()
	s.trainyard("why", job, "-o", "json").decode(&got)
	return got
}

// awaitFinding waits until why gives a finding that has all the parts, and the job has an event for it.
func (s *session) awaitFinding(job, id string, parts ...string) (got finding) {
	s.Helper()
	s.await(func() error {
		all := s.why(job)
		i := slices.IndexFunc(all.Findings, func(one finding) bool { return one.ID == id })
		if i < 0 {
			return fmt.Errorf("want the finding %s, got %+v", id, all)
		}
		got = all.Findings[i]
		return contains(strings.Join([]string{got.Severity, got.Message, got.Evidence, got.Fix}, "\n"), parts...)
	})
	s.await(func() error {
		return contains(s.kubectl("get", "events", "--field-selector", "type=Warning,involvedObject.name="+job, "-o", "jsonpath={.items[*].message}").ok(), id+": ")
	})
	return got
}

// alarm is a finding about training that runs, as an event, run or check words it, or a warning about one of our own annotations.
var alarm = regexp.MustCompile(`(?m)(warning: |error: |event: |"id": ")` +
	`(workers-not-synchronised|data-not-sharded|loss-not-finite|hang|cpu-throttled|gpu-idle|keras3-multiworker|nccl-unavailable)\b.*(\n.*)?` +
	`|.*there is no such annotation`)

func (s *session) wantNoFalseAlarm(text string) {
	s.Helper()
	if raised := alarm.FindString(text); raised != "" && !s.faulty {
		s.Errorf("a false alarm: %s", raised)
	}
}
