package schedule

import (
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

func FuzzTimesOf(f *testing.F) {
	f.Add("30 2 * * 1-7", uint8(1), int32(0), uint32(1_711_846_000))
	f.Add("@daily", uint8(2), int32(0), uint32(0))
	f.Add("0 */7 1,2 ? * SUN", uint8(3), int32(0), uint32(1_730_000_000))
	f.Add("", uint8(0), int32(90), uint32(1000))
	zones := []string{"", "Europe/Oslo", "America/Santiago", "Australia/Lord_Howe"}
	f.Fuzz(func(t *testing.T, cron string, zone uint8, interval int32, now uint32) {
		var s v1alpha1.PipelineSchedule
		s.Spec.Cron, s.Spec.TimeZone, s.Spec.IntervalSeconds = cron, zones[int(zone)%len(zones)], interval
		s.CreationTimestamp.Time = time.Unix(0, 0)
		if times, err := TimesOf(&s); err == nil {
			after := time.Unix(int64(now), 0)
			if due := times(after); !due.IsZero() && !due.After(after) {
				t.Errorf("after %v comes %v", after, due)
			}
		}
	})
}
