// Package schedule decides when a PipelineSchedule makes a run, and what that run is.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // the operator's image has none

	"github.com/robfig/cron/v3"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

var cronParser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// sundayAsSeven matches a last field that ends in the 7 which cron takes for Sunday, and the parser does not.
var sundayAsSeven = regexp.MustCompile(`[\s,-]7$`)

// Times gives the first time that is due after another, or zero if none is.
type Times func(after time.Time) time.Time

// TimesOf reads a schedule's cron or interval, its start and its end.
func TimesOf(s *v1alpha1.PipelineSchedule) (Times, error) {
	start := cmp.Or(s.Spec.StartAt, &s.CreationTimestamp).Time
	next, err := unbounded(s.Spec, start)
	if err != nil {
		return nil, err
	} else if s.Spec.StartAt != nil && s.Spec.EndAt != nil && !s.Spec.StartAt.Before(s.Spec.EndAt) {
		return nil, errors.New("it ends before it starts; correct one of the two times")
	}
	return func(after time.Time) time.Time {
		if after.Before(start) {
			after = start
		}
		if due := next(after); s.Spec.EndAt == nil || !due.After(s.Spec.EndAt.Time) {
			return due.UTC()
		}
		return time.Time{}
	}, nil
}

func unbounded(spec v1alpha1.PipelineScheduleSpec, start time.Time) (Times, error) {
	if (spec.Cron == "") == (spec.IntervalSeconds <= 0) {
		return nil, errors.New("a schedule needs either a cron expression or an interval; give one")
	} else if spec.Cron == "" && spec.TimeZone != "" {
		return nil, errors.New("an interval has no time zone; leave that out")
	} else if seconds := int64(spec.IntervalSeconds); seconds > 0 {
		return func(after time.Time) time.Time {
			return time.Unix(after.Unix()+seconds-(after.Unix()-start.Unix())%seconds, 0)
		}, nil
	}
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%q is no time zone; give one such as UTC or Europe/Oslo", spec.TimeZone)
	} else if strings.Contains(spec.Cron, "TZ=") || strings.Contains(spec.Cron, "@every") {
		return nil, fmt.Errorf("the cron expression %q holds a time zone or an interval; give that by itself", spec.Cron)
	}
	parsed, err := cronParser.Parse(sundayAsSeven.ReplaceAllStringFunc(strings.TrimSpace(spec.Cron), func(end string) string {
		return strings.NewReplacer("-7", "-6,0", "7", "0").Replace(end)
	}))
	if err != nil {
		return nil, fmt.Errorf(`the cron expression %q cannot be read (%w); write it like "30 2 * * 1-5" or @daily`, spec.Cron, err)
	} else if parsed.Next(time.Unix(0, 0).In(zone)).IsZero() {
		return nil, fmt.Errorf("the cron expression %q is never due; correct its day or month", spec.Cron)
	}
	const everyHour = 1<<24 - 1
	if parsed.(*cron.SpecSchedule).Hour&everyHour == everyHour {
		return func(after time.Time) time.Time { return parsed.Next(after.In(zone)) }, nil
	}
	return byWallClock(parsed, zone), nil
}

// byWallClock makes a time of day due once on the days when daylight saving repeats it or leaves it out.
func byWallClock(times cron.Schedule, zone *time.Location) Times {
	relabel := func(at time.Time, zone *time.Location) time.Time {
		return time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), 0, zone)
	}
	const longestShift = 2 * time.Hour
	return func(after time.Time) time.Time {
		for wall := times.Next(relabel(after.Add(-longestShift).In(zone), time.UTC)); !wall.IsZero(); wall = times.Next(wall) {
			due := relabel(wall, zone)
			// West of UTC, time.Date puts a time that is left out before the shift.
			if due = due.Add(max(wall.Sub(relabel(due, time.UTC)), 0)); due.After(after) {
				return due
			}
		}
		return time.Time{}
	}
}

// Plan is what a schedule does next.
type Plan struct {
	// At is when the next run is or was due, or zero if none will be. Make says to make it now.
	At   time.Time
	Make bool
	// Wait says why one that is due is not made.
	Wait string
}

// Decide plans for a schedule that has some unfinished runs.
func Decide(s *v1alpha1.PipelineSchedule, times Times, unfinished int, now time.Time) Plan {
	var last time.Time
	if s.Status.LastAt != nil {
		last = s.Status.LastAt.Time
	}
	plan := Plan{At: times(last)}
	if s.Spec.Suspend {
		return Plan{}
	} else if plan.At.IsZero() || plan.At.After(now) {
		return plan
	}
	if !s.Spec.CatchUp {
		plan.At = latest(times, plan.At, now)
	}
	if most := max(int(s.Spec.MaxConcurrency), 1); unfinished >= most {
		plan.Wait = fmt.Sprintf("a run is due, and waits for an earlier one to end, as only %d may be unfinished", most)
	}
	plan.Make = plan.Wait == ""
	return plan
}

// latest finds the last due time up to now, given one. It halves the gap, which may hold millions.
func latest(times Times, known, now time.Time) time.Time {
	for limit := now; limit.Sub(known) >= time.Second; {
		middle := known.Add(limit.Sub(known) / 2)
		if due := times(middle); !due.IsZero() && !due.After(now) {
			known = due
		} else {
			limit = middle
		}
	}
	return known
}
