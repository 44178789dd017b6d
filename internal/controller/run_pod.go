package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/queue"
	"github.com/trainyard-ml/trainyard/internal/step"
)

// refusalPause is how soon a step tries again when the API server refuses it for a reason that may pass.
const refusalPause = 3 * time.Second

func (p *pass) advancePod(ctx context.Context, call *pipeline.Call, ready *readyStep) (pipeline.Step, error) {
	name, id := p.site.Name(call.Step), pipeline.ID(call.Step.Name)
	pod := p.pods[name]
	switch {
	case pod == nil && call.Step.Object == nil:
		return p.startPod(ctx, call, ready)
	case pod == nil: // the cache may be behind
		pod = &corev1.Pod{}
		if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.run.Namespace, Name: name}, pod); apierrors.IsNotFound(err) {
			pod = nil
		} else if err != nil {
			return call.Step, err
		}
	case call.Step.Object == nil:
		call.Step.Object = podObject(pod)
	}
	_, committed := p.committed.LoadAndDelete(id)
	if succeeded := pod != nil && step.Succeeded(pod); succeeded || ready.work.Files.Returns() && (committed || pod == nil || job.Ended(pod)) {
		if next, done, err := p.harvest(ctx, call, ready, []string{id}, succeeded); done || err != nil {
			return next, err
		}
	}
	stopping := call.Cancel != "" || p.run.Spec.Suspend
	switch gone := pod == nil || job.Ended(pod) && pod.DeletionTimestamp != nil; {
	case gone && call.Cancel != "":
		return call.End(pipeline.Cancelled, call.Cancel), nil
	case gone && stopping:
		return call.Suspend(), nil
	case pod == nil:
		return call.Lose(fmt.Sprintf("its pod %s was deleted, or lost with its node", name)), nil
	case job.Ended(pod):
	case p.isLost(pod, ready) || p.isMarooned(pod):
		return call.Step, p.deletePod(ctx, pod, client.GracePeriodSeconds(0))
	case stopping && pod.DeletionTimestamp == nil:
		return call.Step, p.deletePod(ctx, pod)
	default:
		_, _ = p.askTurn(ctx, call, ready, pod) // a pod that exists is refused nothing
	}
	return step.Follow(call, pod), nil
}

func podObject(pod *corev1.Pod) *pipeline.Object {
	return &pipeline.Object{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: string(pod.UID)}
}

func (p *pass) isLost(pod *corev1.Pod, ready *readyStep) bool {
	taint := census.Lost(p.Census.Node(pod.Spec.NodeName))
	return taint != nil && !job.Tolerates(&ready.work.Pod.Spec, taint)
}

func (p *pass) isMarooned(pod *corev1.Pod) bool {
	at := job.MaroonedAt(pod)
	if at.After(time.Now()) {
		p.wakeBy(at)
		return false
	}
	return !at.IsZero()
}

func (p *pass) deletePod(ctx context.Context, pod *corev1.Pod, options ...client.DeleteOption) error {
	p.secureLogs(ctx, pod)
	err := p.client.Delete(ctx, pod.DeepCopy(), append(options, client.Preconditions{UID: &pod.UID})...)
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func (p *pass) startPod(ctx context.Context, call *pipeline.Call, ready *readyStep) (pipeline.Step, error) {
	if ready.pod == nil {
		files, err := p.filesOf(ctx, ready.work)
		if err != nil {
			return p.held(call, err), nil
		}
		if ready.pod, err = p.site.Pod(call.Step, ready.work, files); err == nil {
			err = p.fitPod(ctx, ready.pod)
		}
		if err != nil {
			return call.End(pipeline.Failed, err.Error()), nil
		}
	}
	next := call.Step
	turn, err := p.askTurn(ctx, call, ready, nil)
	if err != nil {
		return p.held(call, err), nil
	} else if turn != nil && (!turn.Admitted || len(turn.Withheld) > 0) {
		if turn.Wait != "" {
			next.State, next.Message = pipeline.Queued, turn.Wait
		}
		return next, nil
	}
	pod := ready.pod.DeepCopy()
	if err = p.client.Create(ctx, pod); apierrors.IsAlreadyExists(err) {
		err = p.live.Get(ctx, client.ObjectKeyFromObject(pod), pod)
	}
	if err != nil {
		return p.held(call, err), nil
	}
	next.State, next.Message, next.Object, next.RetryAt = pipeline.Starting, "", podObject(pod), time.Time{}
	return next, nil
}

// held returns the record of a step that the API server or the store has refused.
func (p *pass) held(call *pipeline.Call, refusal error) pipeline.Step {
	if apierrors.IsInvalid(refusal) || apierrors.IsBadRequest(refusal) || apierrors.IsRequestEntityTooLargeError(refusal) {
		return call.End(pipeline.Failed, refusal.Error())
	}
	p.wakeBy(time.Now().Add(refusalPause))
	next := call.Step
	next.State, next.Message = pipeline.Starting, refusal.Error()
	return next
}

// fitPod takes out what this machine lacks if the run says so, and otherwise refuses it, as it would wait for ever.
func (p *pass) fitPod(ctx context.Context, pod *corev1.Pod) error {
	machine := p.machine(ctx, p.client)
	if machine == nil {
		return nil
	}
	misfits, err := fit.Adjust([]fit.Group{{Path: field.NewPath("spec"), Replicas: 1, Spec: &pod.Spec}}, machine)
	if len(misfits) > 0 && !p.run.Spec.Fit {
		return fmt.Errorf("%s %s; run it with --fit to do without, or on a cluster", misfits[0].Path, misfits[0].Cause)
	}
	return err
}

// askTurn hands in a step's ticket. The turn is nil if the queue has no say. made is its pod, if that exists.
func (p *pass) askTurn(ctx context.Context, call *pipeline.Call, ready *readyStep, made *corev1.Pod) (*job.Turn, error) {
	if p.queue.off || job.QueuesElsewhere(nil, ready.work.Pod) {
		return nil, nil
	}
	sample, ticket := ready.pod, admission.Ticket{}
	if made != nil {
		sample = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: made.Namespace, Name: made.Name}, Spec: made.Spec}
		ticket.Standing.AdmittedAt = made.CreationTimestamp.UTC()
	}
	ready.ticket = types.NamespacedName{Namespace: p.run.Namespace, Name: p.run.Name + "/" + pipeline.ID(call.Step.Name)}
	standIn := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: ready.ticket.Namespace, Name: ready.ticket.Name, UID: job.StepTicket(p.run.UID, sample.Name), CreationTimestamp: metav1.NewTime(call.Step.StartedAt),
	}}
	return p.queue.apply(ctx, application{
		owner: standIn, wakes: client.ObjectKeyFromObject(p.run), ticket: ticket,
		samples: func() ([]*corev1.Pod, error) { return []*corev1.Pod{sample}, nil },
		roles: func(shapes []*queue.Shape) []admission.Role {
			shape := *shapes[0]
			shape.Loose = true // one pod is no gang, and the scheduler knows more of its volumes
			return []admission.Role{{Shape: &shape, Seats: []admission.Seat{{Pod: sample.Name}}}}
		},
	})
}

// tidy deletes the pods that have served. Their steps' records have been stored by now, and their logs are.
func (p *pass) tidy(ctx context.Context) error {
	var done []*corev1.Pod
	awaited := map[string]bool{}
	if p.liveRun != nil {
		for name := range p.ready {
			awaited[p.site.Name(p.journal.Steps[name])] = true
		}
	}
	for name, pod := range p.pods {
		if !awaited[name] {
			done = append(done, pod)
		}
	}
	spent, wakeAt := step.Spent(done, time.Now())
	p.wakeBy(wakeAt)
	return inParallel(ctx, spent, func(pod *corev1.Pod) error { return p.deletePod(ctx, pod) })
}
