package framework

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// autoscale gives an elastic job that has metrics its autoscaler, while it is under way.
func autoscale(j *job.Job, elastic *kubeflowv1.ElasticPolicy) {
	j.Transient = append(j.Transient, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: j.ChildMeta(j.Name)})
	if len(elastic.Metrics) == 0 {
		return
	}
	least, most := elasticBounds(j, elastic)
	j.Attachments = append(j.Attachments, func(job.Network, []job.Replica) ([]job.Attachment, error) {
		return []job.Attachment{{Optional: true, Object: &autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: j.ChildMeta(j.Name),
			Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: j.APIVersion, Kind: j.Kind, Name: j.Name},
				MinReplicas:    &least, MaxReplicas: most, Metrics: elastic.Metrics,
			},
		}}}, nil
	})
}
