package install

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

func decode[T any](t *testing.T, text string) (value T) {
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhetherAClaimWouldBind(t *testing.T) {
	const isDefault = `annotations: {storageclass.kubernetes.io/is-default-class: "true"}`
	const manual = "{metadata: {name: manual, " + isDefault + "}, provisioner: kubernetes.io/no-provisioner}"
	volume := func(class, size, phase string) string {
		return fmt.Sprintf("{spec: {storageClassName: %q, capacity: {storage: %s}, accessModes: [ReadWriteOnce]}, status: {phase: %s}}", class, size, phase)
	}
	for _, test := range []struct{ class, classes, volumes, want string }{
		{"", "", "", "no default StorageClass and no free volume of 20Gi (it has no classes at all); give --storage-class"},
		{"", "{metadata: {name: fast}, provisioner: p}", "", "its classes are fast"},
		{"fast", "{metadata: {name: fast}, provisioner: p}", "", "<nil>"},
		{"fsat", "{metadata: {name: fast, " + isDefault + "}, provisioner: p}", "", "no StorageClass fsat"},
		{"", "{metadata: {name: fast, " + isDefault + "}, provisioner: p}", "", "<nil>"},
		{"", "", volume("", "20Gi", "Available"), "<nil>"},
		{"only-a-name", "", volume("only-a-name", "20Gi", "Available"), "<nil>"},
		{"", manual, volume("manual", "1Ti", "Available"), "<nil>"},
		{"", manual, volume("manual", "1Gi", "Available") + "," + volume("manual", "1Ti", "Bound") + "," + volume("", "1Ti", "Available"), "makes no volumes"},
	} {
		err := provisionable(Options{StorageClass: test.class}, decode[[]storagev1.StorageClass](t, "["+test.classes+"]"), decode[[]corev1.PersistentVolume](t, "["+test.volumes+"]"))
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v gave %v", test, err)
		}
	}
}

func TestWhetherAGivenClaimFits(t *testing.T) {
	for spec, want := range map[string]string{
		"accessModes: [ReadWriteMany]":                    "<nil>",
		"accessModes: [ReadWriteOnce]":                    "not ReadWriteMany",
		"accessModes: [ReadOnlyMany]":                     "read-only",
		"accessModes: [ReadWriteMany], volumeMode: Block": "block device",
	} {
		if err := claimFits(decode[*corev1.PersistentVolumeClaim](t, "spec: {"+spec+"}"), Options{Replicas: 2}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", spec, err)
		}
	}
}

func TestAClaimKeepsWhatIsNotAskedAnew(t *testing.T) {
	claim := decode[*corev1.PersistentVolumeClaim](t, "spec: {storageClassName: fast, resources: {requests: {storage: 50}}}")
	for asked, want := range map[int64]int64{0: 50, 20: 50, 80: 80} {
		options := Options{StorageSize: asked}
		if options.adopt(claim, Options{StorageSize: 20}); options.StorageClass != "fast" || options.StorageSize != want {
			t.Errorf("asking for %d gave %+v", asked, options)
		}
	}
}

// installedOnAClaim is a cluster that has only the stored options of this release.
type installedOnAClaim struct{ client.Client }

func (installedOnAClaim) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.(*corev1.ConfigMap).Data = map[string]string{"options.json": `{"image":"old","storageClaim":"mine"}`}
	return nil
}

func TestAnotherStoreTakesConsent(t *testing.T) {
	err := Install(t.Context(), installedOnAClaim{}, Options{S3: bucket}, nil)
	if got := fmt.Sprint(err); !strings.Contains(got, "the files are in the claim mine") || !strings.Contains(got, "--switch-store") {
		t.Errorf("got %v", err)
	}
	if err := checkStorage(t.Context(), installedOnAClaim{}, &Options{S3: bucket, SwitchStore: true}); err != nil {
		t.Error(err)
	}
}
