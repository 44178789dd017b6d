package web

import (
	"slices"

	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

func gpuRoutes(s *server) {
	s.api("GET /gpus", func(x *request) (any, error) {
		var holdings gpu.Holdings
		err := x.Target.Report(x.ctx, x.namespace(), gpu.HoldingsReport, &holdings)
		return holdings, err
	})
	s.api("GET /queue", (*request).showQueue)
}

func (x *request) showQueue() (any, error) {
	type row struct {
		queue.Listing
		Asks string `json:"asks"`
		Wait string `json:"wait"`
	}
	var report queue.Report
	if err := x.Target.Report(x.ctx, x.namespace(), queue.ReportName, &report); err != nil {
		return nil, err
	}
	rows := []row{}
	for _, job := range slices.Concat(report.Admitted, report.Waiting) {
		rows = append(rows, row{job, job.DescribeNeeds(), job.DescribeWait()})
	}
	return map[string]any{"enabled": report.Enabled, "jobs": rows, "omitted": report.Omitted}, nil
}
