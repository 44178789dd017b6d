package controlplane

import (
	"context"
	"encoding/json"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const crdPrefix = "/registry/apiextensions.k8s.io/customresourcedefinitions/"

func seedAll(ctx context.Context, etcd *etcdserver.EtcdServer, load func() ([]*unstructured.Unstructured, error)) error {
	if load == nil {
		return nil
	}
	crds, err := load()
	for i := 0; i < len(crds) && err == nil; i++ {
		err = seed(ctx, etcd, crds[i])
	}
	return err
}

// seed stores a CRD that is absent as one that has long been established. Made
// through the API, each would take half a second, and the server would then
// delay the first objects of its kind by two more, for the sake of peers that it does not have.
func seed(ctx context.Context, etcd *etcdserver.EtcdServer, crd *unstructured.Unstructured) error {
	key := []byte(crdPrefix + crd.GetName())
	if found, err := etcd.Range(ctx, &etcdserverpb.RangeRequest{Key: key, CountOnly: true}); err != nil || found.Count > 0 {
		return err
	}
	var typed apiextensionsv1.CustomResourceDefinition
	data, err := crd.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(data, &typed)
	}
	if err != nil {
		return err
	}
	apiextensionsv1.SetDefaults_CustomResourceDefinition(&typed) // which also fills in the stored versions
	earlier := metav1.NewTime(time.Now().Add(-time.Minute))
	typed.UID, typed.Generation, typed.CreationTimestamp = uuid.NewUUID(), 1, earlier
	typed.Status.AcceptedNames = typed.Spec.Names
	// These are the API server's own words; with others it would write the status again.
	typed.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{
		{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue, LastTransitionTime: earlier, Reason: "NoConflicts", Message: "no conflicts found"},
		{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue, LastTransitionTime: earlier, Reason: "InitialNamesAccepted", Message: "the initial names have been accepted"},
	}
	// The API server reads either, but JSON ten times more slowly, and at every start.
	if data, err = runtime.Encode(protobuf.NewSerializer(nil, nil), &typed); err == nil {
		_, err = etcd.Put(ctx, &etcdserverpb.PutRequest{Key: key, Value: data})
	}
	return err
}
