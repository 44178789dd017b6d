package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func mpiJob(version, name, spec string) string {
	return fmt.Sprintf(`{apiVersion: kubeflow.org/%s, kind: MPIJob, metadata: {name: %s}, spec: {mpiReplicaSpecs: {
		Launcher: {template: &pod {spec: {containers: [{name: mpi, image: i}]}}}, Worker: {replicas: 2, template: *pod}}, %s}}`, version, name, spec)
}

func (c *cluster) ready(pods ...string) {
	c.t.Helper()
	for _, pod := range pods {
		c.report(pod, `{phase: Running, conditions: [{type: Ready, status: "True"}]}`)
	}
}

func (s site) mpiJobAs(version, name string) *unstructured.Unstructured {
	s.t.Helper()
	object := parse("{kind: MPIJob, apiVersion: kubeflow.org/" + version + "}")
	check(s.t, s.api.Get(s.t.Context(), client.ObjectKey{Name: name}, object))
	return object
}

func TestBothVersionsOfMPIJobKeepTheirFieldsAndTheirTransport(t *testing.T) {
	c := newCluster(t)
	c.create(mpiJob("v1", "old", "mainContainer: mpi, cleanPodPolicy: All"))
	c.create(mpiJob("v2beta1", "new", "mpiImplementation: MPICH, launcherCreationPolicy: WaitForWorkersReady, runPolicy: {managedBy: kubeflow.org/mpi-operator}"))
	c.awaitNames("Pod", "new-worker-0", "new-worker-1", "old-worker-0", "old-worker-1")

	// A client that knows only the other version writes each.
	c.patch(c.mpiJobAs("v2beta1", "old"), "spec: {runPolicy: {backoffLimit: 1}}")
	c.patch(c.mpiJobAs("v1", "new"), "spec: {runPolicy: {backoffLimit: 1}}")
	expectIn(t, fmt.Sprint(c.mpiJobAs("v1", "old").Object["spec"]), "mainContainer:mpi", "cleanPodPolicy:All")
	expectIn(t, fmt.Sprint(c.mpiJobAs("v2beta1", "new").Object["spec"]), "mpiImplementation:MPICH", "WaitForWorkersReady", "sshAuthMountPath:/root/.ssh", "kubeflow.org/mpi-operator")

	c.ready("new-worker-0", "new-worker-1", "old-worker-0", "old-worker-1")
	expectIn(t, fmt.Sprint(c.awaitPod("old-launcher", anyPod).Spec), "localhost/trainyard:test", "kubexec.sh")
	expectIn(t, fmt.Sprint(c.awaitPod("new-launcher", anyPod).Spec), "/root/.ssh", "HYDRA_HOST_FILE")
	c.awaitNames("Secret", "new-ssh", "old-ssh")
	await(t, "echo old-worker-0:1\necho old-worker-1:1\n", func() string {
		var config corev1.ConfigMap
		check(t, c.api.Get(t.Context(), client.ObjectKey{Name: "old-config"}, &config))
		return config.Data["discover_hosts.sh"]
	})
}

func TestAnEvictedWorkerEndsItsMPIJobAndIsCleanedUpAfter(t *testing.T) {
	c := newCluster(t)
	created := c.create(mpiJob("v2beta1", "t", "runPolicy: {cleanPodPolicy: Running}"))
	c.ready("t-worker-0", "t-worker-1", "t-launcher")
	c.report("t-worker-1", "{phase: Failed, reason: Evicted}")
	c.awaitNames("Pod", "t-worker-1")
	expectIn(t, fmt.Sprint(c.mpiJobAs("v2beta1", "t").Object["status"]), "MPIJobFailed", "Evicted", "completionTime")
	c.patch(created, "spec: {runPolicy: {ttlSecondsAfterFinished: 0}}")
	await(t, "not found", func() string { return fmt.Sprint(c.api.Get(t.Context(), client.ObjectKey{Name: "t"}, created)) })
}

func TestAHostFileIsNotWrittenOverSomebodyElsesConfigMap(t *testing.T) {
	c := newCluster(t)
	theirs := c.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: t-config}}")
	c.create(mpiJob("v1", "t", ""))
	await(t, "configmap t-config exists and is not this job's", func() string { return fmt.Sprint(c.mpiJobAs("v1", "t").Object["status"]) })
	c.awaitNames("Pod")
	check(t, c.api.Delete(t.Context(), theirs))
	c.awaitNames("Pod", "t-worker-0", "t-worker-1")
}
