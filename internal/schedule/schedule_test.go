package schedule

import (
	"errors"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

type spec = v1alpha1.PipelineScheduleSpec

var created = time.Date(2030, 1, 1, 10, 0, 30, 0, time.UTC)

func after(d time.Duration) *metav1.Time { return new(metav1.NewTime(created.Add(d))) }

func scheduleOf(given spec) *v1alpha1.PipelineSchedule {
	return &v1alpha1.PipelineSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "nightly", CreationTimestamp: *after(0)}, Spec: given}
}

func TestDecide(t *testing.T) {
	const never, year = -1, 365 * 24 * time.Hour
	for name, test := range map[string]struct {
		spec       spec
		last       *metav1.Time
		unfinished int
		now, at    time.Duration
		makes      bool
	}{
		"not yet":               {spec: spec{IntervalSeconds: 60}, now: 59 * time.Second, at: time.Minute},
		"on time":               {spec: spec{IntervalSeconds: 60}, now: time.Minute, at: time.Minute, makes: true},
		"only once":             {spec: spec{IntervalSeconds: 60}, last: after(time.Minute), now: time.Minute, at: 2 * time.Minute},
		"the latest missed":     {spec: spec{IntervalSeconds: 60}, now: 200 * time.Second, at: 3 * time.Minute, makes: true},
		"a year of seconds":     {spec: spec{Cron: "* * * * * *"}, now: year + time.Millisecond, at: year, makes: true},
		"catching up":           {spec: spec{IntervalSeconds: 60, CatchUp: true}, last: after(time.Minute), now: time.Hour, at: 2 * time.Minute, makes: true},
		"one at a time":         {spec: spec{IntervalSeconds: 60}, unfinished: 1, now: time.Minute, at: time.Minute},
		"two at a time":         {spec: spec{IntervalSeconds: 60, MaxConcurrency: 2}, unfinished: 1, now: time.Minute, at: time.Minute, makes: true},
		"suspended":             {spec: spec{IntervalSeconds: 60, Suspend: true}, now: time.Hour, at: never},
		"a start in the past":   {spec: spec{IntervalSeconds: 60, StartAt: after(-time.Hour), CatchUp: true}, at: -59 * time.Minute, makes: true},
		"the last before end":   {spec: spec{IntervalSeconds: 60, EndAt: after(150 * time.Second)}, now: time.Hour, at: 2 * time.Minute, makes: true},
		"ended":                 {spec: spec{IntervalSeconds: 60, EndAt: after(150 * time.Second)}, last: after(2 * time.Minute), now: time.Hour, at: never},
		"five fields":           {spec: spec{Cron: "5 * * * *"}, at: 270 * time.Second},
		"six start with second": {spec: spec{Cron: "5 * * * * *"}, at: 35 * time.Second},
		"a time zone":           {spec: spec{Cron: "0 12 * * *", TimeZone: "Europe/Oslo"}, at: time.Hour - 30*time.Second},
	} {
		s := scheduleOf(test.spec)
		s.Status.LastAt = test.last
		times, err := TimesOf(s)
		if err != nil {
			t.Fatal(name, err)
		}
		want := created.Add(test.at)
		if test.at == never {
			want = time.Time{}
		}
		if plan := Decide(s, times, test.unfinished, created.Add(test.now)); !plan.At.Equal(want) || plan.Make != test.makes {
			t.Errorf("%s: got %+v, want %s and %t", name, plan, want, test.makes)
		}
	}
}

func TestBadTimesAreRefused(t *testing.T) {
	for want, given := range map[string]spec{
		"give one":       {},
		"cannot be read": {Cron: "61 * * * *"},
		"never due":      {Cron: "0 0 30 2 *"},
		"by itself":      {Cron: "TZ=UTC"},
		"no time zone;":  {Cron: "@daily", TimeZone: "Local"},
		"before it":      {IntervalSeconds: 1, StartAt: after(1), EndAt: after(0)},
	} {
		if _, err := TimesOf(scheduleOf(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", given, err, want)
		}
	}
}

func TestMacrosAreExpandedOnce(t *testing.T) {
	s := scheduleOf(spec{Run: v1alpha1.RunTemplate{Parameters: map[string]apiextensionsv1.JSON{
		"text": {Raw: []byte(`"[[Index]] [[ScheduledTime]] [[CurrentTime.15:04]] [[RunUUID]] [[1]] [[[[Index]]]]"`)},
	}}})
	s.Status.Runs = 4
	run := NewRun(s, created, created.Add(time.Hour))
	if got, want := string(run.Spec.Parameters["text"].Raw), `"5 20300101100030 11:00 team.`+run.Name+` [[1]] [[5]]"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATimeOfDayIsDueOnceEachDay(t *testing.T) {
	for _, zone := range []string{"Europe/Oslo", "America/New_York", "Australia/Lord_Howe"} {
		for cron, want := range map[string]int{"30 1 * * *": 365, "15 2 * * *": 365, "0 0 * * 7": 52, "0 0 * * 6-7": 104, "7 * * * *": 365 * 24} {
			times, err := TimesOf(scheduleOf(spec{Cron: cron, TimeZone: zone, EndAt: after(365 * 24 * time.Hour)}))
			if err != nil {
				t.Fatal(err)
			}
			count := 0
			for at := times(time.Time{}); !at.IsZero(); at = times(at) {
				count++
			}
			if shiftsByHalfAnHour := zone == "Australia/Lord_Howe"; count != want && (!shiftsByHalfAnHour || want <= 365) {
				t.Errorf("%q in %s is due %d times in a year, want %d", cron, zone, count, want)
			}
		}
	}
}

func TestATimeThatIsLeftOutIsDueAfterTheShift(t *testing.T) {
	for _, test := range []struct{ cron, zone, after, want string }{
		{"30 2 * * *", "Europe/Oslo", "2030-03-30T12:00:00Z", "2030-03-31T03:30:00+02:00"},
		{"30 2 * * *", "America/New_York", "2030-03-09T12:00:00Z", "2030-03-10T03:30:00-04:00"},
		{"30 2 * * *", "America/New_York", "2030-03-10T07:29:00Z", "2030-03-10T03:30:00-04:00"},
		{"@daily", "America/Santiago", "2030-09-07T12:00:00Z", "2030-09-08T01:00:00-03:00"},
	} {
		times, err := TimesOf(scheduleOf(spec{Cron: test.cron, TimeZone: test.zone}))
		from, badFrom := time.Parse(time.RFC3339, test.after)
		want, badWant := time.Parse(time.RFC3339, test.want)
		if err := errors.Join(err, badFrom, badWant); err != nil {
			t.Fatal(err)
		}
		if got := times(from); !got.Equal(want) {
			t.Errorf("%q in %s is due at %v, want %v", test.cron, test.zone, got, want.UTC())
		}
	}
}

func TestALayoutOfAnotherLanguageIsRefused(t *testing.T) {
	for layout, valid := range map[string]bool{"%Y-%m-%d": false, "YYYY-MM-DD": false, "2006-01-02": true, "Jan": true, "1": true} {
		if err := CheckMacros(map[string]any{"day": "[[ScheduledTime." + layout + "]]"}); (err == nil) != valid {
			t.Errorf("%s gives %v", layout, err)
		}
	}
}
