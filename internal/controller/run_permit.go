package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
)

// permit keeps a run from lending the operator's rights. For all that isOwnAffair leaves, its service account needs the right too, as under Argo.
// A refusal is an invalidError; any other may pass.
func (p *pass) permit(ctx context.Context, object *unstructured.Unstructured, action string) error {
	kind := object.GroupVersionKind()
	mapping, err := p.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	switch {
	case meta.IsNoMatchError(err):
		return invalidError{fmt.Errorf("%w; install what serves that kind", err)}
	case err != nil:
		return err
	case mapping.Scope.Name() != meta.RESTScopeNameNamespace:
		return invalidError{fmt.Errorf("a %s is in no namespace, and a step acts only in its run's; make it beforehand", kind.Kind)}
	case p.site.Local:
		return nil
	}
	if own, err := p.isOwnAffair(ctx, object, action); own || err != nil {
		return err
	}
	account, verbs := cmp.Or(p.site.ServiceAccount, "default"), []string{action, "get"}
	if action == "apply" {
		verbs = []string{"create", "patch", "get"}
	}
	for _, verb := range verbs {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: serviceaccount.MakeUsername(p.run.Namespace, account), Groups: serviceaccount.MakeGroupNames(p.run.Namespace),
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: p.run.Namespace, Verb: verb, Group: kind.Group, Resource: mapping.Resource.Resource, Name: object.GetName()},
		}}
		if err := p.client.Create(ctx, review); apierrors.IsForbidden(err) {
			return invalidError{err}
		} else if err != nil {
			return err
		} else if !review.Status.Allowed {
			return invalidError{fmt.Errorf("the service account %s may not %s %s; give it that right, or name another account", account, verb, mapping.Resource.GroupResource())}
		}
	}
	return nil
}

// isOwnAffair reports whether an action gives a run no more than the pods that it may have anyway:
// it makes a job, a claim, a ConfigMap or a plain Secret, or is on a job or a claim that the run has made.
func (p *pass) isOwnAffair(ctx context.Context, object *unstructured.Unstructured, action string) (bool, error) {
	isCore := func(kinds ...string) bool {
		return object.GetAPIVersion() == "v1" && slices.Contains(kinds, object.GetKind())
	}
	isJobOrClaim := framework.IsJob(object) || isCore("PersistentVolumeClaim")
	if action == "create" {
		return isJobOrClaim || isCore("ConfigMap", "Secret") && object.Object["type"] != string(corev1.SecretTypeServiceAccountToken), nil
	} else if !isJobOrClaim {
		return false, nil
	}
	existing := object.DeepCopy()
	err := p.live.Get(ctx, client.ObjectKeyFromObject(object), existing)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return apierrors.IsNotFound(err), nil
	}
	return err == nil && existing.GetLabels()[trainyard.Run] == string(p.run.UID), err
}
