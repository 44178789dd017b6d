package submit

import (
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/step"
)

// Sample is what one of a pipeline's components would do with made-up inputs.
type Sample struct {
	Component string
	*pipeline.Work
}

// SampleSteps returns one for each component that runs pods, and whose inputs can be made up.
func SampleSteps(p *pipeline.Pipeline, asProcess bool) (samples []Sample) {
	for _, component := range p.Components() {
		if component.Graph != nil {
			continue
		}
		if work, err := pipeline.Sample(component, asProcess); err == nil && work.Pod != nil {
			samples = append(samples, Sample{component.Name, work})
		}
	}
	return samples
}

// AsksForGPUs may also be true of a job that does not.
func (s Sample) AsksForGPUs() bool {
	return gpu.IsAsked(&s.Pod.Spec) || step.IsTraining(s.Work) && strings.Contains(strings.Join(s.Pod.Spec.Containers[0].Command, " "), "gpu")
}

// CheckSteps reports what a target cannot do of a pipeline's steps. The machine is nil for a cluster.
func CheckSteps(file *manifest.File, machine *fit.Machine, runtime launch.Runtime) {
	for _, sample := range SampleSteps(file.Pipeline, runtime == launch.Process) {
		report := func(id string, warning bool, format string, args ...any) {
			// What a parameter decides is not known yet.
			if text := fmt.Sprintf(format, args...); !strings.Contains(text, "="+pipeline.SampleText) && !strings.Contains(text, `"`+pipeline.SampleText+`"`) {
				file.ReportOnPipeline(id, pipeline.Problem{Task: sample.Component, Text: text, Warning: warning})
			}
		}
		spec := &sample.Pod.Spec
		if err := sample.startable(machine != nil, runtime); err != nil {
			report("unsupported", false, "%v", err)
		}
		if machine == nil {
			continue
		}
		refused, ignored := node.Unsupported(spec, runtime)
		for i, problem := range append(refused, ignored...) {
			if !strings.HasSuffix(problem.Field, "containers[0].command") {
				report("unsupported", i >= len(refused), "%s is not supported here: %s", problem.Field, problem.Detail)
			}
		}
		misfits, _ := fit.Adjust([]fit.Group{{Path: field.NewPath("spec"), Replicas: 1, Spec: spec}}, machine) // one pod is not too many
		for _, misfit := range misfits {
			if what := strings.TrimPrefix(strings.TrimPrefix(misfit.Path.String(), "spec."), "containers[0]."); file.Run.Spec.Fit {
				report("dropped", true, "%s %s, so --fit drops it", what, misfit.Cause)
			} else {
				report("does-not-fit", false, "%s %s; add --fit to run without it, or --context to run on a cluster", what, misfit.Cause)
			}
		}
	}
}

func (s Sample) startable(local bool, runtime launch.Runtime) error {
	main := s.Pod.Spec.Containers[0]
	switch {
	case len(main.Command) == 0 && s.NeedsAgent():
		return pipeline.ErrNoCommand
	case len(main.Command) == 0 && runtime == launch.Process:
		return errors.New("it leaves its command to its image, which a process does not have; write that out as its command")
	case local && runtime != launch.Process && s.NeedsAgent() && goruntime.GOOS != "linux":
		return errors.New("it passes values or files, which a container can do only on Linux or a cluster; add --runtime process or --context")
	case step.IsTraining(s.Work):
		_, err := step.ReadTraining(s.Work, func(*script.Job) (script.Site, error) { return script.Cluster{}, nil })
		return err
	}
	return nil
}
