package evidence

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// GatherNotebook collects the facts about a notebook's pod that has not started. What cannot be read is left out.
func (s Sources) GatherNotebook(ctx context.Context, pod *corev1.Pod) *diagnose.Facts {
	g := &gathering{Sources: s, Facts: &diagnose.Facts{
		Now: time.Now(), Job: diagnose.Job{Namespace: pod.Namespace, Local: s.Local, Script: true, Starting: true},
		Replicas: []diagnose.Replica{{Name: "the notebook", Role: "server", Pod: pod, Container: pod.Spec.Containers[0].Name}},
	}}
	g.job.Namespace = pod.Namespace
	if obstacle := job.ObstacleOf(pod); obstacle != nil && obstacle.Reason == corev1.PodReasonUnschedulable {
		g.Facts.Room, _ = s.Room(ctx, pod.Namespace, pod.Namespace+"."+pod.Name)
	} else {
		g.readEvents(ctx, pod.UID)
	}
	return g.Facts
}
