package source

import (
	"errors"

	"github.com/distribution/reference"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// check tries each step with made-up inputs, so that a fault which no input could mend is found before a run.
func check(p *pipeline.Pipeline, problems *pipeline.Problems) {
	for _, component := range p.Components() {
		if component.Graph != nil {
			continue
		}
		work, err := pipeline.Sample(component, false)
		if err != nil && (len(component.Work.Reads) == 0 && len(component.Inputs) == 0 || errors.Is(err, pipeline.ErrUnknownField)) {
			problems.Refusef(component.Name, "%v", err)
		}
		if err != nil || work.Pod == nil {
			continue
		}
		main := work.Pod.Spec.Containers[0]
		if _, err := reference.ParseNormalizedNamed(main.Image); err != nil && (main.Image != "" || len(component.Inputs) == 0) {
			problems.Refusef(component.Name, "%q cannot be an image: %v; give its name, such as python:3.11", main.Image, err)
		}
		if len(main.Command) == 0 && work.NeedsAgent() {
			problems.Warnf(component.Name, "%v", pipeline.ErrNoCommand)
		}
	}
}
