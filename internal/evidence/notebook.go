package evidence

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

// refusalLasts is how long a StatefulSet may wait before it tries a refused pod again.
const refusalLasts = 20 * time.Minute

// GatherNotebook collects the facts about a notebook that is starting. Its pod may be nil. What cannot be read is left out.
func (s Sources) GatherNotebook(ctx context.Context, n notebook.Notebook, pod *corev1.Pod) *diagnose.Facts {
	facts := &diagnose.Facts{Now: time.Now(), Job: diagnose.Job{Kind: n.Kind, Name: n.Name, Namespace: n.Namespace, Local: s.Local, Script: true, Starting: true}}
	warnings := func(about string) []corev1.Event {
		list, err := s.Core.Events(n.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning," + about, Limit: mostEvents})
		if err != nil {
			return nil
		}
		return list.Items
	}
	if pod == nil {
		since := facts.Now.Add(-refusalLasts)
		for _, event := range warnings("reason=FailedCreate,involvedObject.kind=StatefulSet,involvedObject.name=" + n.Name) {
			if event.LastTimestamp.After(since) && !event.LastTimestamp.Before(&n.CreationTimestamp) {
				since, facts.Job.Message = event.LastTimestamp.Time, event.Message
			}
		}
		return facts
	}
	facts.Replicas = []diagnose.Replica{{Name: "the notebook", Role: "server", Pod: pod, Container: pod.Spec.Containers[0].Name}}
	if obstacle := job.ObstacleOf(pod); obstacle != nil && obstacle.Reason == corev1.PodReasonUnschedulable {
		facts.Room, _ = s.Room(ctx, pod.Namespace, pod.Namespace+"."+pod.Name)
	} else {
		facts.Events = warnings("involvedObject.uid=" + string(pod.UID))
	}
	return facts
}
