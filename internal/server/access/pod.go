package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// boundPod is the pod that a token was issued to.
type boundPod struct {
	name, uid string
	record    store.Record
	// kind and replica are empty unless a job controls the pod.
	kind    schema.GroupVersionKind
	replica string
	// run and holder are set for a pod of a pipeline's step, which keeps its outputs with its run.
	run    store.Job
	holder string
}

// review returns the service account whose token for an audience this is, and its namespace.
func (g *Gate) review(ctx context.Context, token, audience string) (user authenticationv1.UserInfo, namespace string, err error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}}}
	if err := g.api.Create(ctx, review); err != nil {
		return user, "", cannotAsk(err)
	}
	namespace, _, err = serviceaccount.SplitUsername(review.Status.User.Username)
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, audience) || err != nil {
		return user, "", fmt.Errorf("%w: the token has expired or is not for this server; give a service account's token with audience %s", remote.ErrUnauthenticated, audience)
	}
	return review.Status.User, namespace, nil
}

func (g *Gate) identifyPod(ctx context.Context, token string) (caller, error) {
	user, namespace, err := g.review(ctx, token, settings.TokenAudience)
	// A replica that was replaced must hear that, and not that it should log in. This only chooses between two refusals.
	if namespace, name, uid := remote.PodOfToken(token); errors.Is(err, remote.ErrUnauthenticated) && name != "" {
		if _, err := g.livePod(ctx, namespace, name, uid); errors.Is(err, store.ErrSuperseded) {
			return caller{}, err
		}
	}
	if err != nil {
		return caller{}, err
	}
	name, uid := user.Extra[serviceaccount.PodNameKey], user.Extra[serviceaccount.PodUIDKey]
	if len(name) != 1 || len(uid) != 1 {
		return caller{user: user}, nil
	}
	pod, err := g.livePod(ctx, namespace, name[0], uid[0])
	if err != nil {
		return caller{}, err
	}
	bound := &boundPod{name: name[0], uid: uid[0], record: naming.RecordOf(pod)}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind); slices.Contains(framework.JobKinds(), kind) {
			bound.kind, bound.replica = kind, naming.ReplicaName(pod)
		}
	}
	// Whoever may write that annotation may also make a pod that the run owns.
	if parts := strings.Split(pod.Annotations[trainyard.StepOf], "/"); len(parts) == 3 {
		bound.run, bound.holder = store.Job{Namespace: namespace, Name: parts[0], UID: parts[1]}, parts[2]
	}
	return caller{user: user, pod: bound}, nil
}

// livePod asks the API server itself for a pod, and gives store.ErrSuperseded if it has ended or is gone.
func (g *Gate) livePod(ctx context.Context, namespace, name, uid string) (*corev1.Pod, error) {
	var pod corev1.Pod
	if err := g.api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod); client.IgnoreNotFound(err) != nil {
		return nil, cannotAsk(err)
	}
	if string(pod.UID) != uid || job.Ended(&pod) {
		return nil, fmt.Errorf("%w: the token is that of pod %s, which has ended or is gone", store.ErrSuperseded, name)
	}
	return &pod, nil
}

// Current gives store.ErrSuperseded if the pod of a token has ended or is gone.
// A review may be seconds old, here and in the API server, so it looks at the pod itself.
func (g *Gate) Current(ctx context.Context, token string) error {
	who, err := g.identify(ctx, token)
	if err == nil && who.pod != nil {
		_, err = g.livePod(ctx, who.pod.record.Namespace, who.pod.name, who.pod.uid)
	}
	return err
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
	var owner metav1.PartialObjectMetadata
	owner.SetGroupVersionKind(who.pod.kind)
	if err := g.api.Get(ctx, client.ObjectKey{Namespace: record.Namespace, Name: record.Name}, &owner); client.IgnoreNotFound(err) != nil {
		return store.Record{}, cannotAsk(err)
	}
	if string(owner.UID) != record.UID || owner.DeletionTimestamp != nil {
		return store.Record{}, fmt.Errorf("job %s/%s is %w: it was removed", record.Namespace, record.Name, store.ErrNotFound)
	}
	record.CreatedAt = owner.CreationTimestamp.Time
	return record, nil
}
