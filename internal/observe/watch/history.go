package watch

import (
	"math"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// firstSpan is the seconds between samples. It doubles whenever the history is full.
const firstSpan = 1.0

// history keeps a bounded record of a run's use. It changes nothing in place, as reports share what it has made.
type history struct {
	samples []observe.Sample
	span    float64
	// since and cpu are the seconds of the run and of the CPU at the last sample, and peak is the memory since.
	since, cpu float64
	peak       int64
}

func (h *history) note(seconds, cpu float64, memory int64, gpus []observe.GPUSample) {
	h.peak, h.span = max(h.peak, memory), max(h.span, firstSpan)
	if passed := seconds - h.since; passed < h.span*0.9 && (len(h.samples) > 0 || passed < firstSpan/4) || h.peak == 0 && len(gpus) == 0 {
		return
	}
	sample := observe.Sample{Seconds: round(seconds), Cores: round(max(cpu-h.cpu, 0) / (seconds - h.since)), Memory: h.peak, GPUs: gpus}
	h.samples, h.since, h.cpu, h.peak = append(slices.Clip(h.samples), sample), seconds, cpu, 0
	if len(h.samples) < observe.MaxSamples {
		return
	}
	var halved []observe.Sample
	for pair := range slices.Chunk(h.samples, 2) {
		halved = append(halved, joined(pair[0], pair[1]))
	}
	h.samples, h.span = halved, 2*h.span
}

func joined(a, b observe.Sample) observe.Sample {
	b.Cores, b.Memory, b.GPUs = round((a.Cores+b.Cores)/2), max(a.Memory, b.Memory), slices.Clone(b.GPUs)
	for i := range min(len(a.GPUs), len(b.GPUs)) {
		b.GPUs[i] = observe.GPUSample{Percent: round((a.GPUs[i].Percent + b.GPUs[i].Percent) / 2), Memory: max(a.GPUs[i].Memory, b.GPUs[i].Memory)}
	}
	return b
}

func round(value float64) float64 { return math.Round(value*100) / 100 }
