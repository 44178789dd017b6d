package kfp

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

// idOf is NAMESPACE.NAME, so that no request needs a search of all namespaces.
func idOf(object metav1.Object) string { return object.GetNamespace() + "." + object.GetName() }

// ownerID is the ID of what one of an object's labels names, if it has that.
func ownerID(object metav1.Object, label string) string {
	if name := object.GetLabels()[label]; name != "" {
		return object.GetNamespace() + "." + name
	}
	return ""
}

func parseID(id string) (key client.ObjectKey, valid bool) {
	key.Namespace, key.Name, _ = strings.Cut(id, ".")
	return key, len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) == 0
}

func kindOf(object runtime.Object) string {
	return strings.TrimSuffix(reflect.TypeOf(object).Elem().Name(), "List")
}

// nouns are what the client calls the kinds.
var nouns = map[string]string{
	"PipelineRun": "run", "PipelineSchedule": "recurring run", "PipelineExperiment": "experiment", "PipelineDefinition": "pipeline", "PipelineVersion": "pipeline version",
}

func (x *request) namespace(named string) (string, error) {
	namespace := cmp.Or(strings.TrimSpace(named), x.Namespace)
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", refusal.Invalidf("%.100q cannot be a namespace; give one of the cluster's, or none for %s", named, x.Namespace)
	}
	return namespace, nil
}

func (x *request) may(right Right) error {
	if x.May == nil {
		return nil
	}
	return x.May(x.ctx, right)
}

func (x *request) mayUse(verb string, object runtime.Object, key client.ObjectKey) error {
	return x.may(Right{Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: strings.ToLower(kindOf(object)) + "s", Namespace: key.Namespace, Name: key.Name})
}

// get reads the object that has an ID.
func get[T any, P interface {
	*T
	client.Object
}](x *request, id string) (P, error) {
	object := P(new(T))
	missing := refusal.NotFoundf("there is no %s with the ID %.300q; list them to find it", nouns[kindOf(object)], id)
	key, valid := parseID(id)
	if !valid {
		return nil, missing
	} else if err := x.mayUse("get", object, key); err != nil {
		return nil, err
	}
	err := x.API.Get(x.ctx, key, object)
	if apierrors.IsNotFound(err) || object.GetDeletionTimestamp() != nil {
		return nil, missing
	}
	return object, err
}

// list reads a namespace's objects that have some labels, without their pipelines' texts.
func list[T any](x *request, page client.ObjectList, namespace string, labels client.MatchingLabels) (all []*T, _ error) {
	if err := x.mayUse("list", page, client.ObjectKey{Namespace: namespace}); err != nil {
		return nil, err
	}
	err := catalog.EachPage(x.ctx, x.API, page, func(objects []client.Object) {
		for _, object := range objects {
			all = append(all, any(lighten(object)).(*T))
		}
	}, client.InNamespace(namespace), labels)
	return all, err
}

func lighten(object client.Object) client.Object {
	object.SetManagedFields(nil)
	switch object := object.(type) {
	case *v1alpha1.PipelineRun:
		object.Spec.Pipeline = v1alpha1.PipelineSource{}
	case *v1alpha1.PipelineSchedule:
		object.Spec.Run.Pipeline = v1alpha1.PipelineSource{}
	case *v1alpha1.PipelineVersion:
		object.Spec.Pipeline = v1alpha1.PipelineSource{}
	}
	return object
}

// newMeta leaves out the labels that have no value.
func newMeta(namespace, name string, labels map[string]string) metav1.ObjectMeta {
	object := metav1.ObjectMeta{Namespace: namespace, Name: name}
	for label, value := range labels {
		if value != "" {
			metav1.SetMetaDataLabel(&object, label, value)
		}
	}
	catalog.Stamp(&object, time.Now())
	return object
}

func (x *request) create(object client.Object, title string) error {
	noun := nouns[kindOf(object)]
	if strings.TrimSpace(title) == "" {
		return refusal.Invalidf("the %s has no name; give it one", noun)
	} else if err := x.mayUse("create", object, client.ObjectKey{Namespace: object.GetNamespace()}); err != nil {
		return err
	}
	err := x.API.Create(x.ctx, object)
	if apierrors.IsAlreadyExists(err) {
		return refusal.New(http.StatusConflict, fmt.Sprintf("the %s %.200q already exists, with the ID %s; choose another name", noun, title, idOf(object)))
	}
	return err
}

// patch merges some fields into an object, and not into a namesake.
func (x *request) patch(object client.Object, annotations, spec map[string]any) error {
	if err := x.mayUse("patch", object, client.ObjectKeyFromObject(object)); err != nil {
		return err
	}
	change := doc{"metadata": doc{"uid": object.GetUID(), "annotations": annotations}, "spec": spec}
	return x.API.Patch(x.ctx, object, client.RawPatch(types.MergePatchType, []byte(pipeline.JSON(change))))
}

func (x *request) delete(object client.Object) error {
	if err := x.mayUse("delete", object, client.ObjectKeyFromObject(object)); err != nil {
		return err
	}
	return client.IgnoreNotFound(x.API.Delete(x.ctx, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func isArchived(object metav1.Object) bool {
	return object.GetAnnotations()[trainyard.Archived] == "true"
}

func storageState(object metav1.Object) string {
	if isArchived(object) {
		return "ARCHIVED"
	}
	return "AVAILABLE"
}

func (x *request) setArchived(object client.Object, archived bool) error {
	var value any // null takes the annotation away
	if archived {
		value = "true"
	}
	return x.patch(object, map[string]any{trainyard.Archived: value}, nil)
}

// show answers with the object whose ID is in the path.
func show[P any](find func(*request, string) (P, error), render func(*request, P) (doc, error)) func(*request) (any, error) {
	return func(x *request) (any, error) {
		object, err := find(x, x.PathValue("id"))
		if err != nil {
			return nil, err
		}
		return render(x, object)
	}
}

// plain makes a way to show an object of one that needs nothing more.
func plain[P any](render func(P) doc) func(*request, P) (doc, error) {
	return func(_ *request, object P) (doc, error) { return render(object), nil }
}

// rendered returns a function that answers with an object, unless it came with an error.
func rendered[P any](render func(P) doc) func(P, error) (any, error) {
	return func(object P, err error) (any, error) {
		if err != nil {
			return nil, err
		}
		return render(object), nil
	}
}

// verbs are what can be done to an object. A DELETE has the empty one.
type verbs[P any] map[string]func(*request, P) error

// act does what ID:VERB or ID/VERB in the path says.
func act[P any](find func(*request, string) (P, error), known verbs[P]) func(*request) (any, error) {
	return func(x *request) (any, error) {
		id, verb, _ := strings.Cut(x.PathValue("id"), ":")
		if verb = cmp.Or(x.PathValue("verb"), verb); known[verb] == nil || (verb == "") != (x.Method == http.MethodDelete) {
			return x.noRoute()
		}
		object, err := find(x, id)
		if err == nil {
			err = known[verb](x, object)
		}
		return doc{}, err
	}
}
