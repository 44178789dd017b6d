package controller

import (
	"context"
	"errors"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// stingyAPI allows nothing, if it answers.
type stingyAPI struct {
	client.Client
	reviewErr, getErr error
}

func (stingyAPI) RESTMapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ConfigMap"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
	return mapper
}

func (s stingyAPI) Create(context.Context, client.Object, ...client.CreateOption) error {
	return s.reviewErr
}

func (s stingyAPI) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return s.getErr
}

func TestOnlyARefusalFailsAStepThatAsksForARight(t *testing.T) {
	outage := apierrors.NewServiceUnavailable("restarting")
	forbidden := apierrors.NewForbidden(authorizationv1.Resource("any"), "", errors.New("no"))
	for name, c := range map[string]struct {
		kind  string
		api   stingyAPI
		fails bool
	}{
		"not allowed":               {"ConfigMap", stingyAPI{}, true},
		"no such kind":              {"Unheard", stingyAPI{}, true},
		"in no namespace":           {"Node", stingyAPI{}, true},
		"the operator may not ask":  {"ConfigMap", stingyAPI{reviewErr: forbidden}, true},
		"the operator may not read": {"PersistentVolumeClaim", stingyAPI{getErr: forbidden}, true},
		"no answer to the review":   {"ConfigMap", stingyAPI{reviewErr: outage}, false},
		"no answer on whose it is":  {"PersistentVolumeClaim", stingyAPI{getErr: outage}, false},
	} {
		p := &pass{runReconciler: &runReconciler{client: c.api, live: c.api}, liveRun: &liveRun{}, run: &v1alpha1.PipelineRun{}}
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": c.kind, "metadata": map[string]any{"name": "a"}}}
		_, err := p.act(t.Context(), &pipeline.Call{}, &readyStep{work: &pipeline.Work{Resource: &pipeline.Resource{Action: "get", Object: object}}})
		if _, fails := errors.AsType[invalidError](err); err == nil || fails != c.fails {
			t.Errorf("%s: got %v, which fails the step: %t", name, err, fails)
		}
	}
}
