package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// The names and labels are Kubeflow's, so that dashboards keep working.
var (
	jobsDeleted = jobCounter("deleted", "Jobs that were deleted.")
	jobsEntered = map[kubeflowv1.JobConditionType]*prometheus.CounterVec{
		kubeflowv1.JobCreated:    jobCounter("created", "Jobs that were created."),
		kubeflowv1.JobSucceeded:  jobCounter("successful", "Jobs that succeeded."),
		kubeflowv1.JobFailed:     jobCounter("failed", "Jobs that failed."),
		kubeflowv1.JobRestarting: jobCounter("restarted", "Times that a job's failed pods were replaced."),
	}
)

func jobCounter(what, help string) *prometheus.CounterVec {
	return promauto.With(metrics.Registry).NewCounterVec(
		prometheus.CounterOpts{Name: "training_operator_jobs_" + what + "_total", Help: help},
		[]string{"job_namespace", "framework"},
	)
}
