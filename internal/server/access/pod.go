package access

import (
	"context"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/logkeeper"
	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// boundPod is the pod that a token was issued to.
type boundPod struct {
	record store.Record
	// kind and replica are empty unless a job controls the pod.
	kind    schema.GroupVersionKind
	replica string
}

func (g *Gate) identifyPod(ctx context.Context, token string) (caller, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{settings.TokenAudience}}}
	if err := g.api.Create(ctx, review); err != nil {
		return caller{}, cannotAsk(err)
	}
	user := review.Status.User
	namespace, _, err := serviceaccount.SplitUsername(user.Username)
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, settings.TokenAudience) || err != nil {
		return caller{}, fmt.Errorf("%w: the token has expired or is not for this server; give a service account's token with audience %s", remote.ErrUnauthenticated, settings.TokenAudience)
	}
	name, uid := user.Extra[serviceaccount.PodNameKey], user.Extra[serviceaccount.PodUIDKey]
	if len(name) != 1 || len(uid) != 1 {
		return caller{user: user}, nil
	}
	var pod corev1.Pod
	if err := g.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name[0]}, &pod); client.IgnoreNotFound(err) != nil {
		return caller{}, cannotAsk(err)
	}
	if string(pod.UID) != uid[0] {
		return caller{}, fmt.Errorf("%w: the token is that of pod %s, which is gone", remote.ErrUnauthenticated, name[0])
	}
	bound := &boundPod{record: logkeeper.RecordOf(&pod)}
	if owner := metav1.GetControllerOfNoCopy(&pod); owner != nil {
		if kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind); slices.Contains(framework.JobKinds(), kind) {
			bound.kind, bound.replica = kind, workload.ReplicaName(&pod)
		}
	}
	return caller{user: user, pod: bound}, nil
}

// JobOf describes the job of a pod's token. It gives store.ErrNotFound once that
// is deleted, so that a pod's last save cannot undo the removal of its job.
func (g *Gate) JobOf(ctx context.Context, token string) (store.Record, error) {
	who, err := g.identify(ctx, token)
	if err != nil {
		return store.Record{}, err
	}
	if who.pod == nil || who.pod.replica == "" {
		return store.Record{}, fmt.Errorf("%w: %s is not a job's pod", store.ErrDenied, who.user.Username)
	}
	record := who.pod.record
	var job metav1.PartialObjectMetadata
	job.SetGroupVersionKind(who.pod.kind)
	if err := g.api.Get(ctx, client.ObjectKey{Namespace: record.Namespace, Name: record.Name}, &job); client.IgnoreNotFound(err) != nil {
		return store.Record{}, cannotAsk(err)
	}
	if string(job.UID) != record.UID || job.DeletionTimestamp != nil {
		return store.Record{}, fmt.Errorf("job %s/%s is %w: it was removed", record.Namespace, record.Name, store.ErrNotFound)
	}
	record.CreatedAt = job.CreationTimestamp.Time
	return record, nil
}
