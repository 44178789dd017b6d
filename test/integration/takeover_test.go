package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/install"
)

// foreignCRD is another installation's, with one version and any fields.
func foreignCRD(group, version, kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
		names: {kind: %[3]s, plural: %[4]s}, versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, version, kind, strings.ToLower(kind)+"s")
}

func TestTakingOverFromTheMPIOperatorAndTrainer(t *testing.T) {
	t.Parallel()
	config := startControlPlane(filepath.Join(must(os.MkdirTemp(scratch, "")), "c")).Config
	ctx, api, s := t.Context(), must(client.New(config, client.Options{})), site{t, newClient(config, "default")}
	s.create(foreignCRD("kubeflow.org", "v2beta1", "MPIJob"))
	s.create(foreignCRD("trainer.kubeflow.org", "v1alpha1", "TrainingRuntime"))
	s.create(foreignCRD("trainer.kubeflow.org", "v1alpha1", "TrainJob"))
	queued := parse("{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: queued}, spec: {suspend: true, runtimeRef: {name: r, kind: TrainingRuntime}}}")
	stored := parse(mpiJob("v2beta1", "stored", "mpiImplementation: Intel"))
	runtime := parse("{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainingRuntime, metadata: {name: r, finalizers: [trainer.kubeflow.org/resource-in-use]}, spec: {mlPolicy: {flux: {}}}}")
	for _, object := range []client.Object{stored, runtime, queued} {
		await(t, "<nil>", func() string { return fmt.Sprint(s.api.Create(ctx, object)) })
	}
	s.create(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: stored-launcher,
		ownerReferences: [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, name: stored, uid: %s, controller: true}]},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`, stored.GetUID()))

	rivals := must(install.FindRivals(ctx, api))
	if held := rivals.Kinds(); len(held) != 2 || held[0] != framework.MPI || held[1] != framework.TrainJob {
		t.Fatalf("the rivals are %+v", rivals)
	}
	_, err := install.PlanTakeOver(ctx, api, rivals)
	expectIn(t, fmt.Sprint(err), "cannot be adopted: MPIJob default/stored", "Nothing was changed")

	s.patch(stored, "spec: {runPolicy: {suspend: true}}")
	plan := must(install.PlanTakeOver(ctx, api, rivals))
	expectIn(t, strings.Join(plan.Steps(""), "\n"), "mpijobs.kubeflow.org", "resource-in-use from TrainingRuntime default/r", "MPIJob default/stored",
		"TrainJob default/queued will fail", "flux")
	check(t, plan.Apply(ctx, api, func(string) {}))
	if left := must(install.FindRivals(ctx, api)).Kinds(); len(left) > 0 {
		t.Errorf("%v are still held", left)
	}
	await(t, "v2beta1 Intel", func() string {
		adopted := parse("{apiVersion: kubeflow.org/v1, kind: MPIJob}")
		if err := s.api.Get(ctx, client.ObjectKey{Name: "stored"}, adopted); err != nil {
			return err.Error()
		}
		return fmt.Sprint(framework.MPI.Convert(adopted).Variant, " ", adopted.Object["spec"].(map[string]any)["mpiImplementation"])
	})
	check(t, s.api.Delete(ctx, runtime))
	expectIn(t, fmt.Sprint(s.api.Get(ctx, client.ObjectKeyFromObject(runtime), runtime)), "not found")
}
