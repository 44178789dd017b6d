package integration

import (
	"fmt"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAnElasticJobHasItsAutoscalerWhileItIsUnderWay(t *testing.T) {
	c := newCluster(t)
	elastic := c.create(`{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: t}, spec: {
		elasticPolicy: {minReplicas: 1, maxReplicas: 3, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]},
		pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: pytorch, image: i}]}}}}}}`)
	autoscaler := func() string {
		var found autoscalingv2.HorizontalPodAutoscaler
		if err := c.api.Get(t.Context(), client.ObjectKey{Name: "t"}, &found); err != nil {
			return err.Error()
		}
		return fmt.Sprint(found.Spec.ScaleTargetRef, *found.Spec.MinReplicas, found.Spec.MaxReplicas, *found.Spec.Metrics[0].Resource.Target.AverageUtilization)
	}
	await(t, "{PyTorchJob t kubeflow.org/v1} 1 3 80", autoscaler)
	c.patch(elastic, "spec: {elasticPolicy: {maxReplicas: 5}}")
	await(t, "1 5 80", autoscaler)
	c.patch(elastic, "spec: {runPolicy: {suspend: true}}")
	await(t, "not found", autoscaler)
	c.awaitNames("Pod")
	c.patch(elastic, "spec: {runPolicy: {suspend: false}}")
	await(t, "1 5 80", autoscaler)
	c.exit("t-worker-0", 0)
	await(t, "not found", autoscaler)
}
