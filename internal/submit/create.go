package submit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// commitTimeout bounds the writes, which Ctrl-C does not cut short.
	commitTimeout = time.Minute
	claimTimeout  = 5 * time.Second
)

// Submission is a file's objects on their way to a target.
type Submission struct {
	Target  *target.Target
	Objects []*unstructured.Unstructured
	// Replace deletes jobs whose names are wanted, in place of refusing.
	Replace  bool
	Progress func(string)
	// Ready is called once the server has accepted every object, and before anything is changed.
	Ready func(context.Context) error
	// Replaced holds the jobs that Create has deleted.
	Replaced []workload.Workload

	created []*unstructured.Unstructured
}

// Create has the server try every object before it creates any, and removes
// what it made if a later one fails after all. Other objects than jobs are
// updated if they exist. It returns the jobs.
func (s *Submission) Create(ctx context.Context) ([]workload.Workload, error) {
	var predecessors []workload.Workload
	for _, object := range s.Objects {
		namesakes, err := s.rehearse(ctx, object)
		if err != nil {
			return nil, err
		}
		predecessors = append(predecessors, namesakes...)
	}
	if err := s.Ready(ctx); err != nil {
		return nil, err
	}
	for _, old := range predecessors {
		s.Progress(fmt.Sprintf("Removing the earlier %s.", old))
		if err := old.Delete(ctx, s.Target.Client); err != nil {
			return nil, err
		}
		if err := old.AwaitGone(ctx, s.Target.Client); err != nil {
			return nil, err
		}
		s.Replaced = append(s.Replaced, old)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	jobs, err := s.commit(ctx)
	if err != nil {
		for _, object := range slices.Backward(s.created) {
			err = errors.Join(err, client.IgnoreNotFound(s.Target.Client.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground))))
		}
	}
	return jobs, err
}

// rehearse checks that an object could be written, and returns the jobs in its way.
func (s *Submission) rehearse(ctx context.Context, object *unstructured.Unstructured) ([]workload.Workload, error) {
	api := s.Target.Client
	err := api.Create(ctx, object.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
	switch {
	case apierrors.IsNotFound(err) && s.makesNamespace(object.GetNamespace()):
		return nil, nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s has no namespace %s; create it, or choose another with -n", s.Target.Name, object.GetNamespace())
	case apierrors.IsAlreadyExists(err) && !framework.IsWork(object):
		return nil, s.rehearseUpdate(ctx, object)
	case err != nil && !apierrors.IsAlreadyExists(err):
		return nil, refusal(object, err)
	case !framework.IsWork(object):
		return nil, nil
	}
	// Jobs of two kinds with one name would fight over their pods' names.
	namesakes, err := workload.List(ctx, api, object.GetNamespace(), object.GetName())
	if err == nil && len(namesakes) > 0 && !s.Replace {
		err = fmt.Errorf("%s exists already (%s); add --replace to delete it, its logs and its outputs first, or --name to run beside it",
			namesakes[0], namesakes[0].State())
	}
	return namesakes, err
}

func (s *Submission) rehearseUpdate(ctx context.Context, object *unstructured.Unstructured) error {
	if name := object.GetLabels()[ranksLabel]; name != "" {
		existing := object.DeepCopy()
		if err := s.Target.Client.Get(ctx, client.ObjectKeyFromObject(object), existing); err != nil {
			return client.IgnoreNotFound(err)
		}
		if owner := metav1.GetControllerOf(existing); owner != nil && owner.Name == name {
			return nil // it is that of a namesake of another kind, and goes with that job
		}
		if existing.GetLabels()[ranksLabel] != name {
			return fmt.Errorf("the Service %s exists already; use --name, or set subdomain in the pod's spec to a headless Service that selects the job's pods", name)
		}
	}
	return refusal(object, s.apply(ctx, object.DeepCopy(), client.DryRunAll))
}

func (s *Submission) makesNamespace(name string) bool {
	return s.Target.IsLocal() || slices.ContainsFunc(s.Objects, func(object *unstructured.Unstructured) bool {
		return object.GetKind() == "Namespace" && object.GetName() == name
	})
}

func (s *Submission) commit(ctx context.Context) ([]workload.Workload, error) {
	var jobs []workload.Workload
	for _, object := range s.Objects {
		if !framework.IsWork(object) {
			if err := s.write(ctx, object); err != nil {
				return nil, refusal(object, err)
			}
			continue
		}
		if len(jobs) == 0 {
			s.awaitClaims(ctx)
		}
		if err := s.Target.Client.Create(ctx, object); err != nil {
			return nil, refusal(object, err)
		}
		s.created, jobs = append(s.created, object), append(jobs, workload.Workload{Unstructured: object})
		if err := s.adoptService(ctx, object); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// write applies an object that is no job. Applying from the first time on is what
// lets a later version of the file remove a field.
func (s *Submission) write(ctx context.Context, object *unstructured.Unstructured) error {
	existing := object.DeepCopy()
	err := s.Target.Client.Get(ctx, client.ObjectKeyFromObject(object), existing)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	isNew := err != nil
	// An earlier job's Service may be about to be collected as garbage.
	if !isNew && object.GetLabels()[ranksLabel] != "" {
		if err := s.Target.Client.Delete(ctx, existing); client.IgnoreNotFound(err) != nil {
			return err
		}
		isNew = true
	}
	if err = s.apply(ctx, object); err == nil && isNew {
		s.created = append(s.created, object)
	}
	return err
}

// awaitClaims lets local claims bind, so that no pod is first reported as
// unschedulable. One that does not bind is left for the job's status to explain.
func (s *Submission) awaitClaims(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, claimTimeout, true, func(ctx context.Context) (bool, error) {
		return !s.Target.IsLocal() || !slices.ContainsFunc(s.Objects, func(object *unstructured.Unstructured) bool {
			var claim corev1.PersistentVolumeClaim
			return object.GetKind() == "PersistentVolumeClaim" &&
				s.Target.Client.Get(ctx, client.ObjectKeyFromObject(object), &claim) == nil && claim.Status.Phase != corev1.ClaimBound
		}), nil
	})
}

// adoptService has an Indexed Job's Service go when the job does. It had to come
// first, or the ranks could look a name up before it exists.
func (s *Submission) adoptService(ctx context.Context, owner *unstructured.Unstructured) error {
	for _, service := range s.Objects {
		if service.GetLabels()[ranksLabel] == owner.GetName() && service.GetNamespace() == owner.GetNamespace() {
			before := service.DeepCopy()
			service.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}})
			return s.Target.Client.Patch(ctx, service, client.MergeFrom(before))
		}
	}
	return nil
}

func (s *Submission) apply(ctx context.Context, object *unstructured.Unstructured, options ...client.ApplyOption) error {
	return s.Target.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), append(options, client.ForceOwnership)...)
}

func refusal(object *unstructured.Unstructured, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s was refused: %w", object.GetKind(), object.GetName(), err)
}
