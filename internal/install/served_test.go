package install

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// lateServer leaves one kind out of its first answer.
type lateServer struct {
	discovery.ServerResourcesInterface
	lists []*metav1.APIResourceList
	asked int
}

func (s *lateServer) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	if s.asked++; s.asked == 1 {
		return nil, s.lists[1:], nil
	}
	return nil, s.lists, nil
}

func TestTheWaitEndsWithTheLastKind(t *testing.T) {
	objects, err := Objects(Options{})
	if err != nil {
		t.Fatal(err)
	}
	server := &lateServer{}
	for _, object := range objects {
		if kind := schema.ParseGroupResource(object.GetName()); object.GetKind() == "CustomResourceDefinition" {
			server.lists = append(server.lists, &metav1.APIResourceList{GroupVersion: kind.Group + "/v1", APIResources: []metav1.APIResource{{Name: kind.Resource}}})
		}
	}
	if err := AwaitServed(t.Context(), server); err != nil || server.asked != 2 {
		t.Errorf("got %v after %d questions, want 2", err, server.asked)
	}
}
