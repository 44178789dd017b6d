package web

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
)

func scheduleRoutes(s *server) {
	s.api("GET /schedules", (*request).listSchedules)
	s.api("GET /schedules/{namespace}/{name}", func(x *request) (any, error) {
		schedule := &v1alpha1.PipelineSchedule{}
		err := x.readObject("schedule", x.PathValue("name"), schedule)
		return scheduleRowOf(schedule), err
	})
	s.api("POST /schedules/{namespace}/{name}/pause", func(x *request) (any, error) { return nil, x.pauseSchedule(true) })
	s.api("POST /schedules/{namespace}/{name}/resume", func(x *request) (any, error) { return nil, x.pauseSchedule(false) })
	s.api("DELETE /schedules/{namespace}/{name}", func(x *request) (any, error) { return x.deleteObject("schedule", &v1alpha1.PipelineSchedule{}) })
}

type scheduleRow struct {
	titled
	Pipeline   string                          `json:"pipeline,omitempty"`
	Version    string                          `json:"version,omitempty"`
	Parameters []shownValue                    `json:"parameters"`
	Spec       v1alpha1.PipelineScheduleSpec   `json:"spec"`
	Status     v1alpha1.PipelineScheduleStatus `json:"status"`
}

func scheduleRowOf(s *v1alpha1.PipelineSchedule) scheduleRow {
	row := scheduleRow{
		titledOf(s, v1alpha1.Title{DisplayName: s.Spec.DisplayName, Description: s.Annotations[trainyard.Description]}),
		s.Labels[trainyard.Pipeline], s.Labels[trainyard.Version], showValues(pipeline.Values{Parameters: source.Arguments(s.Spec.Run)}), s.Spec, s.Status,
	}
	row.Spec.Run = v1alpha1.RunTemplate{}
	return row
}

func (x *request) listSchedules() (any, error) {
	labels, err := x.labelsInQuery(trainyard.Pipeline, trainyard.Experiment)
	if err != nil {
		return nil, err
	}
	return listRows(x, &v1alpha1.PipelineScheduleList{}, labels, scheduleRowOf)
}

func (x *request) pauseSchedule(paused bool) error {
	schedule := &v1alpha1.PipelineSchedule{}
	if err := x.readObject("schedule", x.PathValue("name"), schedule); err != nil {
		return err
	}
	return x.Target.Client.Patch(x.ctx, schedule, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"suspend":%t}}`, paused)))
}
