package controller

import (
	"context"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// readyJob does for a job that a step or a trial makes what run does for a manifest's. With drop, it takes out what this machine lacks.
func (s Setup) readyJob(ctx context.Context, cache client.Reader, object *unstructured.Unstructured, submission string, drop bool) error {
	workload.Enqueue(object)
	err := workload.KeepLogs(object)
	if machine := s.machine(ctx, cache); machine != nil && err == nil {
		err = s.Machine.FitJob(object, machine, drop)
	}
	if submission != "" && err == nil {
		err = workload.Stamp(object, submission)
	}
	return err
}

// machine is nil on a cluster, and while the node is not known.
func (s Setup) machine(ctx context.Context, cache client.Reader) *fit.Machine {
	if s.Machine == nil {
		return nil
	}
	nodes := s.Census.Nodes()
	if len(nodes) != 1 {
		return nil
	}
	var classes schedulingv1.PriorityClassList
	_ = cache.List(ctx, &classes)
	return fit.NewMachine(nodes[0], classes.Items)
}
