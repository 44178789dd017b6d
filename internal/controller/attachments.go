package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/job"
)

// attachedMemory maps a job's name to the digest of its attachments as they were
// last written. It only saves requests, and spares us a cache of every ConfigMap and Secret.
type attachedMemory = sync.Map

// attach brings a job's attachments to what it needs. It returns what keeps pods
// from being made, and what merely deserves to be reported.
func (r *jobReconciler) attach(ctx context.Context, owner client.Object, j *job.Job, plan *job.Plan) (needed, optional *job.Obstacle) {
	if len(j.Attachments)+len(j.Transient) == 0 || len(j.Errors) > 0 {
		return nil, nil
	}
	var wanted []job.Attachment
	if plan.UnderWay {
		var err error
		if wanted, err = j.Attach(r.network, plan.Running); err != nil {
			return obstacle("FailedCreatePod", err), nil
		}
	}
	key, digest := client.ObjectKeyFromObject(owner), digestOf(j.UID, wanted)
	// A pod that is starting would wait for ever for one that somebody has deleted.
	starting := len(plan.CreatePods) > 0 || plan.UnderWay && len(plan.Running) == 0
	if last, _ := r.attached.Load(key); last == digest && !starting {
		return nil, nil
	}
	r.attached.Delete(key)
	for _, attachment := range wanted {
		met := obstacle("FailedCreate"+kindOf(attachment.Object), r.ensure(ctx, owner, attachment, len(plan.Running) > 0))
		if met != nil && !attachment.Optional {
			return met, nil
		}
		optional = cmp.Or(optional, met)
	}
	for _, object := range j.Transient {
		if !slices.ContainsFunc(wanted, func(a job.Attachment) bool {
			return kindOf(a.Object) == kindOf(object) && a.Object.GetName() == object.GetName()
		}) {
			optional = cmp.Or(optional, obstacle("FailedDelete"+kindOf(object), r.detach(ctx, owner, object)))
		}
	}
	if optional == nil {
		r.attached.Store(key, digest)
	}
	return nil, optional
}

func digestOf(owner types.UID, attachments []job.Attachment) [sha256.Size]byte {
	content := []any{owner}
	for _, attachment := range attachments {
		content = append(content, attachment.Object)
	}
	data, _ := json.Marshal(content) // the API's types have no field that can fail
	return sha256.Sum256(data)
}

func (r *jobReconciler) ensure(ctx context.Context, owner client.Object, attachment job.Attachment, inUse bool) error {
	object := attachment.Object
	if attachment.Generate != nil {
		return r.createUnseen(ctx, attachment, inUse)
	}
	existing, err := r.metadataOf(ctx, object)
	if apierrors.IsNotFound(err) {
		if err = r.createOne(ctx, owner, object); object.GetUID() != "" {
			announceMade(r.events, owner, object)
		}
		return err
	} else if err != nil || attachment.Kept {
		return err
	}
	if err := r.checkOwner(owner, kindOf(object), existing); err != nil || attachment.Once {
		return err
	}
	// Merging keeps the keys that an earlier controller's pods still mount.
	object.SetUID(existing.UID)
	object.SetOwnerReferences(nil)
	return r.client.Patch(ctx, object, client.Merge)
}

// createUnseen makes a Secret unless there is one. The operator may read none, so it cannot tell whose that is.
func (r *jobReconciler) createUnseen(ctx context.Context, attachment job.Attachment, inUse bool) error {
	if err := attachment.Generate(); err != nil {
		return err
	}
	err := r.client.Create(ctx, attachment.Object)
	if inUse && apierrors.IsForbidden(err) { // a full quota speaks before the name is looked at
		return nil
	}
	return client.IgnoreAlreadyExists(err)
}

func (r *jobReconciler) detach(ctx context.Context, owner, object client.Object) error {
	existing, err := r.metadataOf(ctx, object)
	if err != nil || !metav1.IsControlledBy(existing, owner) {
		return client.IgnoreNotFound(err)
	}
	object.SetUID(existing.UID)
	return r.deleteOne(ctx, owner, object)
}

func (r *jobReconciler) metadataOf(ctx context.Context, object client.Object) (*metav1.PartialObjectMetadata, error) {
	kind, err := r.client.GroupVersionKindFor(object)
	if err != nil {
		return nil, err
	}
	existing := &metav1.PartialObjectMetadata{}
	existing.SetGroupVersionKind(kind)
	return existing, r.live.Get(ctx, client.ObjectKeyFromObject(object), existing)
}
