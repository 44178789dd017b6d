package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// idlePercent is the mean utilisation under which a GPU is idle, over idleSpan of training and fewestReadings.
	idlePercent    = 10
	idleSpan       = time.Minute
	fewestReadings = 5
	// Where no steps are seen, a run may still be preparing its data for this long.
	preparation = 5 * time.Minute
	// stepsOnCPU is enough to tell training from a trial of the model.
	stepsOnCPU = 20
)

func gpuIdle(f *Facts) (result Diagnosis) {
	for i := range f.Replicas {
		r := &f.Replicas[i]
		if r.Report != nil && len(r.Report.GPUs) == 0 && r.Pod != nil && gpu.IsAsked(&r.Pod.Spec) {
			result = unknown("gpu-idle", "The GPUs of "+r.title()+" could not be read with nvidia-smi.")
		}
		if r.Report == nil || len(r.Report.GPUs) == 0 {
			continue
		}
		training := slices.DeleteFunc(slices.Clone(r.Report.Processes), func(p observe.Process) bool { return len(p.Progress) == 0 })
		if finding := trainsOnCPU(f, r, training); finding != nil {
			return found(*finding)
		}
		if finding := underused(f, r, training); finding != nil {
			return found(*finding)
		}
		if r.Report.GPUs[0].Slice {
			result = unknown("gpu-idle", "A MIG slice does not report how busy it is.")
		}
	}
	return result
}

func lastPoint(p observe.Process) observe.Point { return p.Progress[len(p.Progress)-1] }

func trainsOnCPU(f *Facts, r *Replica, training []observe.Process) *Finding {
	// An optimizer may keep its copy of the weights on the CPU while the GPU does the work.
	used := func(device observe.GPU) bool {
		return device.Memory.Peak > 256<<20 || slices.ContainsFunc(device.Busy, func(reading observe.Reading) bool { return reading.Percent > 0 })
	}
	if len(training) == 0 || slices.ContainsFunc(r.Report.GPUs, used) ||
		slices.ContainsFunc(training, func(p observe.Process) bool { return p.Device != "cpu" || lastPoint(p).Steps < stepsOnCPU }) {
		return nil
	}
	return &Finding{
		ID: "gpu-idle", Severity: Warning, Message: fmt.Sprintf("%s holds %s and trains on the CPU.", r.title(), plural(len(r.Report.GPUs), "GPU")),
		Evidence: fmt.Sprintf("Its model is on the CPU after %d steps, and its %s has not been seen at work.", lastPoint(training[0]).Steps, quote(r.Report.GPUs[0].Name)),
		Fix: "Move the model and each batch with .to(\"cuda\"), and check that the framework is a build for CUDA; or leave the GPU to others, by dropping " +
			f.either("--gpus.", "it from resources."),
	}
}

func underused(f *Facts, r *Replica, training []observe.Process) *Finding {
	from, until := r.Report.Started.Add(preparation), r.Report.At
	if len(training) > 0 { // a hang or a long last save is no matter of utilisation
		from, until = time.Unix(int64(training[0].Progress[0].At), 0), time.Unix(int64(lastPoint(training[0]).At)+1, 0)
	}
	var evidence []string
	for _, device := range r.Report.GPUs {
		readings := slices.DeleteFunc(slices.Clone(device.Busy), func(reading observe.Reading) bool { return reading.At.Before(from) || reading.At.After(until) })
		if len(readings) < fewestReadings {
			continue
		}
		sum, span := 0, readings[len(readings)-1].At.Sub(readings[0].At)
		for _, reading := range readings {
			sum += reading.Percent
		}
		if mean := sum / len(readings); mean < idlePercent && span >= idleSpan {
			evidence = append(evidence, quote(fmt.Sprintf("%s (%s) was %d%% busy, on average over %s.", device.Name, device.UUID, mean, seconds(span.Seconds()))))
		}
	}
	if len(evidence) == 0 {
		return nil
	}
	all := len(r.Report.GPUs)
	finding := &Finding{
		ID: "gpu-idle", Severity: Warning, Message: fmt.Sprintf("%s leaves %d of its %s nearly idle.", r.title(), len(evidence), plural(all, "GPU")), Evidence: lines(evidence...),
		Fix: "Use a larger batch, avoid .item() and other waits in every step, or ask for a slice or a smaller GPU.",
	}
	if len(evidence) < all {
		finding.Fix = "Start one process for each GPU, each on the device of its LOCAL_RANK, or ask for fewer with " + f.either("--gpus.", "resources.limits.")
	} else if len(training) > 0 {
		first, last := training[0].Progress[0], lastPoint(training[0])
		if share := (last.DataWait - first.DataWait) / (last.At - first.At); share > 0.3 {
			finding.Evidence += fmt.Sprintf("\nIt waited for batches %.0f%% of the time.", 100*share)
			finding.Fix = "Raise the DataLoader's num_workers, with CPUs for them (" + f.either("--cpus", "resources.requests.cpu") + "), and keep the data on a fast disk."
		}
	}
	return finding
}
