package watch

import (
	"slices"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

func TestADaysHistoryIsShortAndKeepsItsPeak(t *testing.T) {
	var h history
	for half := 1; half <= 2*24*3600; half++ {
		h.note(float64(half)/2, float64(half)*0.75, map[bool]int64{false: 100, true: 900}[half == 12_345], []observe.GPUSample{{Percent: 50}})
	}
	peaks := slices.DeleteFunc(slices.Clone(h.samples), func(s observe.Sample) bool { return s.Memory == 100 })
	if count := len(h.samples); count > observe.MaxSamples || count < observe.MaxSamples/2 || len(peaks) != 1 || peaks[0].Cores != 1.5 || peaks[0].GPUs[0].Percent != 50 || h.samples[count-1].Seconds < 23*3600 {
		t.Errorf("%d samples, with the peaks %v", count, peaks)
	}
}
