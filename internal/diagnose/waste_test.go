package diagnose

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

func TestThrottlingThatCostsTime(t *testing.T) {
	cpu := func(periods, throttled int64, used, held float64) Facts {
		return jobOf(using(alive(), observe.Usage{CPU: &observe.CPU{Limit: 2, Periods: periods, Throttled: throttled, Seconds: used, ThrottledSeconds: held}}, observe.Process{Threads: 16}))
	}
	exactly := func(cpu observe.CPU) Facts { return jobOf(using(alive(), observe.Usage{CPU: &cpu}, observe.Process{})) }
	judge(t, map[string]verdict{
		"for moments on many cores":        says(exactly(observe.CPU{Limit: 32, Periods: 600, Throttled: 20, Seconds: 1632, ThrottledSeconds: 64}), ""),
		"all along on many cores":          says(exactly(observe.CPU{Limit: 32, Periods: 600, Throttled: 590, Seconds: 1920, ThrottledSeconds: 1900}), "cpu-throttled"),
		"in short periods":                 says(exactly(observe.CPU{Limit: 1, Period: 0.01, Periods: 6000, Throttled: 20, Seconds: 60, ThrottledSeconds: 60}), "cpu-throttled", "100% of its limit"),
		"while importing in short periods": says(exactly(observe.CPU{Limit: 1, Period: 0.01, Periods: 500, Throttled: 500, Seconds: 5, ThrottledSeconds: 15}), ""),
		"many threads":                     says(cpu(600, 540, 108, 300), "cpu-throttled", "limit of 2", "90%", "OMP_NUM_THREADS=2"),
		"in bursts":                        says(cpu(600, 360, 75, 200), "cpu-throttled"),
		"by its pod's equal limit":         says(cpu(600, 20, 121, 300), "cpu-throttled", "100% of its limit"),
		"just fills its limit":             says(cpu(600, 540, 119, 2), ""),
		"now and then":                     says(cpu(600, 60, 40, 30), ""),
		"only while importing":             says(cpu(50, 50, 10, 30), ""),
	})
}

func TestIdleGPUs(t *testing.T) {
	device := func(percent int, span time.Duration) observe.GPU {
		gpu := observe.GPU{Name: "NVIDIA L4", UUID: "GPU-1"}
		for i := range 10 {
			gpu.Busy = append(gpu.Busy, observe.Reading{At: noon.Add(span / 9 * time.Duration(i)), Percent: percent})
		}
		return gpu
	}
	trains := func(on string, dataWait float64, gpus ...observe.GPU) Facts {
		start := float64(noon.Unix())
		return jobOf(using(alive(), observe.Usage{GPUs: gpus}, observe.Process{At: start + 600, Device: on, Progress: []observe.Point{{At: start, Steps: 1}, {At: start + 200, Steps: 99, DataWait: dataWait}}}))
	}
	const long = 2 * time.Minute
	onSlice := trains("cuda", 0, observe.GPU{Slice: true})
	judge(t, map[string]verdict{
		"the model on the CPU":   says(trains("cpu", 0, device(0, time.Second)), "gpu-idle", "trains on the CPU"),
		"starved of data":        says(trains("cuda", 160, device(4, long)), "gpu-idle", "4% busy", "batches 80%", "num_workers"),
		"one of two":             says(trains("cuda", 0, device(95, long), device(0, long)), "gpu-idle", "1 of its 2 GPUs", "LOCAL_RANK"),
		"busy":                   says(trains("cuda", 0, device(60, long)), ""),
		"an offloaded optimizer": says(trains("cpu", 0, device(60, long)), ""),
		"too soon to say":        says(trains("cuda", 0, device(4, 20*time.Second)), ""),
		"still preparing":        says(jobOf(using(alive(), observe.Usage{GPUs: []observe.GPU{device(0, long)}})), ""),
		"a slice":                says(onSlice, ""),
	})
	if !slices.ContainsFunc(Diagnose(&onSlice).Unknown, func(open Unknown) bool { return open.IDs[0] == "gpu-idle" }) {
		t.Error("a slice's utilisation passes for known")
	}
}

func TestALossInTheLog(t *testing.T) {
	prints := func(line string, last ...string) Facts {
		return jobOf(exited(0, 1, strings.Repeat(line+"\n", 3)+strings.Join(last, "\n")))
	}
	judge(t, map[string]verdict{
		"Keras":         says(prints("5/5 - 0s - loss: nan - accuracy: 0.1"), "loss-not-finite"),
		"a dictionary":  says(prints("{'train_loss': inf}"), "loss-not-finite"),
		"recovered":     says(prints("loss=nan", "loss=0.3"), ""),
		"the best, yet": says(prints("best_loss=inf val_loss: nan"), ""),
		"a word":        says(prints("loss info follows"), ""),
	})
}

func TestTheSameCodeOnFewerWorkers(t *testing.T) {
	took := func(onFive, onOne int) Facts {
		return Facts{Took: Timing{"five", 5, time.Duration(onFive) * time.Second}, Relatives: []Timing{{"one", 1, time.Duration(onOne) * time.Second}}}
	}
	judge(t, map[string]verdict{
		"slower":     says(took(619, 228), "faster-with-fewer-workers", "five ran for 10m19s on 5 workers", "one ran for 3m48s on 1 worker."),
		"faster":     says(took(100, 228), ""),
		"by chance":  says(took(240, 228), ""),
		"by no time": says(took(4, 2), ""),
	})
}

func TestAFailureWithoutEvidenceIsUnknown(t *testing.T) {
	if open := Diagnose(&Facts{Job: Job{Kind: "Job", Ended: true}}).Unknown; len(open) != 1 || open[0].IDs[0] != "first-failure" {
		t.Errorf("got %+v", open)
	}
}

func TestWhatWasNotSeenIsSaid(t *testing.T) {
	facts := jobOf(exited(0, 1, ""), exited(0, 1, ""))
	facts.Unobserved = "the reason."
	open := Diagnose(&facts).Unknown
	if len(open) != 1 || !slices.Contains(open[0].IDs, "data-not-sharded") || open[0].Reason != "worker-0 and worker-1 were not observed: the reason." {
		t.Errorf("got %+v", open)
	}
}
