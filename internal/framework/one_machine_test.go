package framework_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func TestWhatFrameworksNeedOnOneMachine(t *testing.T) {
	const (
		elastic = "kind: PyTorchJob, spec: {elasticPolicy: {}, pytorchReplicaSpecs: {Worker: {replicas: 2, template: {spec: {containers: [{name: pytorch, image: i}]}}}}}"
		paddle  = "kind: PaddleJob, spec: {paddleReplicaSpecs: {Worker: {replicas: 2, template: {spec: {containers: [{name: paddle, image: i, args: [ARG]}]}}}}}"
		mxnet   = "kind: MXJob, spec: {mxReplicaSpecs: {Scheduler: &r {template: {spec: {containers: [{name: mxnet, image: i}]}}}, Worker: *r}}"
	)
	loopback := job.Loopback{Port: func(types.UID, string) (int32, error) { return 7, nil }}
	for _, test := range []struct {
		job            string
		worker         int
		network        job.Network
		want, unwanted string
	}{
		{elastic, 0, loopback, "PET_LOCAL_ADDR=127.0.0.1 PET_RDZV_CONF=is_host=true", ""},
		{elastic, 1, loopback, "PET_LOCAL_ADDR=127.1.0.2 PET_RDZV_CONF=is_host=false", ""},
		{strings.Replace(elastic, "{}", "{rdzvHost: 127.0.0.1, rdzvBackend: etcd}", 1), 1, loopback, "", "PET_LOCAL_ADDR is_host"},
		{paddle, 1, loopback, "PADDLE_RANK=1 PADDLE_LOG_DIR=log/t-worker-1", ""},
		{strings.Replace(paddle, "ARG", "--log_dir=mine", 1), 1, loopback, "PADDLE_RANK=1", "PADDLE_LOG_DIR"},
		{paddle, 1, cluster, "PADDLE_MASTER=t-worker-0:36543", "PADDLE_RANK PADDLE_LOG_DIR"},
		{mxnet, 0, loopback, "DMLC_NODE_HOST=127.0.0.1", "DMLC_USE_KUBERNETES"},
		{mxnet, 0, cluster, "DMLC_USE_KUBERNETES=1", "DMLC_NODE_HOST"},
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: kubeflow.org/v1, metadata: {name: t, namespace: ns}, "+test.job+"}"), object); err != nil {
			t.Fatal(err)
		}
		j := framework.KindOf(object.GroupVersionKind()).Convert(object)
		got := environment(newPod(t, j, "Worker", test.worker, test.network).Spec.Containers[0])
		for _, part := range strings.Fields(test.want + " " + test.unwanted) {
			if wanted := strings.Contains(test.want, part); strings.Contains(got, part) != wanted {
				t.Errorf("%s: %s is wanted: %v; got %s", test.job, part, wanted, got)
			}
		}
	}
}
