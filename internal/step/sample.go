package step

import (
	"strings"

	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/script"
)

// Sample is what one of a pipeline's components would do with made-up inputs.
type Sample struct {
	Component string
	*pipeline.Work
}

// Samples returns one for each component that runs pods, and whose inputs can be made up.
func Samples(p *pipeline.Pipeline, asProcess bool) (samples []Sample) {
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
	return gpu.IsAsked(&s.Pod.Spec) || IsTraining(s.Work) && strings.Contains(strings.Join(s.Pod.Spec.Containers[0].Command, " "), "gpu")
}

// Startable returns what would keep the step from starting, whatever its inputs are.
func (s Sample) Startable(asProcess bool) error {
	if err := checkCommand(s.Work, asProcess); err != nil || !IsTraining(s.Work) {
		return err
	}
	_, err := ReadTraining(s.Work, func(*script.Job) (script.Site, error) { return script.Cluster{}, nil })
	if err != nil && IsMadeUp(err.Error()) {
		return nil
	}
	return err
}

// IsMadeUp reports whether a complaint is about a made-up input, and so says nothing of a real run.
func IsMadeUp(complaint string) bool {
	return strings.Contains(complaint, "="+pipeline.SampleText) || strings.Contains(complaint, `"`+pipeline.SampleText+`"`)
}
