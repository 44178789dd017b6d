package step

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

const (
	// A pod stays for keptFor after its step is done with it, so that those who follow its log can finish.
	keptFor = 30 * time.Second
	// keptFailures is how many failed pods stay until their run is removed, as evidence.
	keptFailures = 20
)

func mainExit(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pipeline.MainContainer {
			return status.State.Terminated
		}
	}
	return nil
}

// Succeeded reports whether a pod's command has. One that was stopped may exit with 0 before it is done.
func Succeeded(pod *corev1.Pod) bool {
	exit := mainExit(pod)
	// A sidecar may take the whole grace period to go. Only the pod's end tells whether a deadline stopped it.
	onlySidecarsLeft := pod.Status.Phase == corev1.PodRunning && exit != nil && exit.ExitCode == 0 && pod.Spec.ActiveDeadlineSeconds == nil
	undisturbed := !disrupted(pod) && (pod.DeletionTimestamp == nil || exit != nil && exit.FinishedAt.Before(deletedAt(pod)))
	return (pod.Status.Phase == corev1.PodSucceeded || onlySidecarsLeft) && undisturbed
}

func deletedAt(pod *corev1.Pod) *metav1.Time {
	at := pod.DeletionTimestamp.DeepCopy()
	if grace := pod.DeletionGracePeriodSeconds; grace != nil {
		at.Time = at.Add(-time.Duration(*grace) * time.Second)
	}
	return at
}

func disrupted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
}

// Follow returns a step's next record, for a pod that has not succeeded.
func Follow(call *pipeline.Call, pod *corev1.Pod) pipeline.Step {
	reason, exit := pod.Status.Reason, mainExit(pod)
	switch next := call.Step; {
	case !job.Ended(pod):
		if next.State, next.Message = pipeline.Running, ""; pod.Status.Phase != corev1.PodRunning {
			if next.State = pipeline.Starting; job.ObstacleOf(pod) != nil {
				next.Message = job.ObstacleOf(pod).Message
			}
		}
		return next
	case reason == "DeadlineExceeded" && pod.Spec.ActiveDeadlineSeconds != nil:
		return call.Fail(fmt.Sprintf("it ran past its timeout of %s", time.Duration(*pod.Spec.ActiveDeadlineSeconds)*time.Second))
	case pod.DeletionTimestamp != nil:
		return call.Lose(fmt.Sprintf("its pod %s was deleted", pod.Name))
	case disrupted(pod) || strings.HasPrefix(reason, "OutOf") || exit != nil && exit.Reason == "ContainerStatusUnknown":
		return call.Lose(job.Failure(pod))
	case exit != nil && exit.ExitCode != 0 && reason == "":
		return call.Fail("it " + job.Exit(exit))
	}
	return call.Fail(job.Failure(pod))
}

// Spent picks the pods to delete from those that no step is waiting for, and says when the next is due.
func Spent(pods []*corev1.Pod, now time.Time) (spent []*corev1.Pod, wakeAt time.Time) {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
	failures := 0
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodFailed {
			if failures++; failures <= keptFailures {
				continue
			}
		}
		due := pod.CreationTimestamp.Add(keptFor)
		if exit := mainExit(pod); exit != nil && !exit.FinishedAt.IsZero() {
			due = exit.FinishedAt.Add(keptFor)
		}
		switch {
		case !job.Ended(pod) || pod.DeletionTimestamp != nil:
		case !now.Before(due):
			spent = append(spent, pod)
		case wakeAt.IsZero() || due.Before(wakeAt):
			wakeAt = due
		}
	}
	return spent, wakeAt
}
