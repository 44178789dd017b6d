package controller

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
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

// serves reports whether a kind is one of Kinds, and so is cached.
func (s Setup) serves(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(s.Kinds, func(served *framework.Kind) bool { return served.GroupVersionKind == kind })
}

// ownJobs has a reconciler woken by the jobs that it makes, of any kind.
func (s Setup) ownJobs(b *builder.Builder) *builder.Builder {
	for _, kind := range s.Kinds {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(kind.GroupVersionKind)
		b = b.Owns(object)
	}
	return b.Owns(&batchv1.Job{})
}
