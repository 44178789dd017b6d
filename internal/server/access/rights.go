package access

import (
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Action is what a request does, as a refusal words it.
type Action string

// The actions.
const (
	Read         Action = "read jobs' files"
	ReadArchive  Action = "read code"
	ReadOutputs  Action = "read outputs"
	Submit       Action = "store code"
	Remove       Action = "remove a job's files"
	WriteOutputs Action = "write these outputs"
	ReadModel    Action = "read models"
	SaveModel    Action = "save models"
	RemoveModel  Action = "remove models"
)

// podFiles is a resource that exists only in RBAC rules: what a pod may do for its own job.
const podFiles = "podfiles"

// Request is what somebody asks of the store.
type Request struct {
	Action Action
	// Job has only a Namespace if the request is not about one job.
	Job store.Job
	// Replica is empty for a request about all of them.
	Replica string
	// Kind is that of the job to remove, once it is known.
	Kind string
}

type right = authorizationv1.ResourceAttributes

// rightsFor lists the rights of which any one allows a request. pod is nil for a person.
func rightsFor(request Request, pod *boundPod) []right {
	namespace := request.Job.Namespace
	asPod := func(verb string, itsOwn bool) []right {
		if !itsOwn {
			return nil
		}
		return []right{{Namespace: namespace, Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: podFiles}}
	}
	ownJob := pod != nil && pod.replica != "" && request.Job == pod.record.Job
	ownRun := pod != nil && pod.holder != "" && request.Job == pod.run
	readLogs := right{Namespace: namespace, Verb: "get", Resource: "pods", Subresource: "log"}
	switch request.Action {
	case Read:
		return []right{readLogs}
	case ReadArchive, ReadModel:
		return append(asPod("get", pod != nil && pod.record.Namespace == namespace), readLogs)
	case ReadOutputs:
		return append(asPod("get", ownJob || ownRun), readLogs)
	case WriteOutputs:
		return asPod("update", ownJob && request.Replica == pod.replica || ownRun && request.Replica == pod.holder)
	case Submit, SaveModel:
		return onJobs(right{Namespace: namespace, Verb: "create"}, "")
	case Remove, RemoveModel:
		return onJobs(right{Namespace: namespace, Verb: "delete", Name: request.Job.Name}, request.Kind)
	}
	return nil
}

// onJobs applies a right to the named kind of job, or to each if none has that name.
func onJobs(template right, kind string) []right {
	kinds := framework.WorkKinds()
	if i := slices.IndexFunc(kinds, func(known schema.GroupVersionKind) bool { return known.Kind == kind }); i >= 0 {
		kinds = kinds[i : i+1]
	}
	var rights []right
	for _, kind := range kinds {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		template.Group, template.Resource = resource.Group, resource.Resource
		rights = append(rights, template)
	}
	return rights
}

// describe words rights as kubectl auth can-i takes them.
func describe(rights []right) string {
	var words []string
	for _, r := range rights {
		resource := schema.GroupResource{Group: r.Group, Resource: r.Resource}.String()
		words = append(words, strings.TrimSuffix(r.Verb+" "+resource+"/"+r.Subresource, "/"))
	}
	return strings.Join(words, ", or ")
}
