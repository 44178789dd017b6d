package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/evidence"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/queue"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// A job that ended longer ago than staleAfter was looked at by an earlier leader.
	staleAfter = 10 * time.Minute
	// lastReports is how long after a job's end its slower replicas may still report.
	lastReports = 10 * time.Second
	// renewAfter keeps the event of a lasting finding from expiring, as events do after an hour.
	renewAfter = 30 * time.Minute
	// lookPatience bounds one look at a job, and longestEvent is the most of a message that all clients show.
	lookPatience, longestEvent = 30 * time.Second, 1000
	// However many jobs of a kind are under way, they get looksPerSecond repeated looks in all.
	looksPerSecond = 25
)

// findingsReconciler writes what is wrong with the jobs of one kind as events. It is
// apart from the job's reconciler, which must never wait for a log or the file store.
type findingsReconciler struct {
	kind    schema.GroupVersionKind
	client  client.Client
	live    client.Reader
	sources evidence.Sources
	desk    *admission.Desk
	// looks maps a job's name to its look. It only saves requests.
	looks  sync.Map
	budget *rate.Limiter
}

// look is when a job is next looked at, and what has been said of it.
type look struct {
	uid types.UID
	// version is the job's resourceVersion when it was last found not to be due.
	version string
	// at is when the last whole look began.
	at, due time.Time
	ended   bool
	settled bool
	said    map[string]saying
}

type saying struct {
	message string
	at      time.Time
}

func addFindingsReconciler(mgr manager.Manager, r *findingsReconciler) error {
	r.client, r.live, r.budget = mgr.GetClient(), mgr.GetAPIReader(), rate.NewLimiter(looksPerSecond, looksPerSecond)
	return builder.ControllerManagedBy(mgr).Named(strings.ToLower(r.kind.Kind)+"-findings").For(r.newObject()).Watches(&corev1.Pod{}, ownedBy(r.kind.GroupKind())).
		WithOptions(controller.Options{MaxConcurrentReconciles: 2, RateLimiter: backoff()}).Complete(r)
}

func (r *findingsReconciler) newObject() client.Object {
	if r.kind == framework.PlainJob {
		return &batchv1.Job{}
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(r.kind)
	return object
}

// Reconcile looks at a job at a pace that slows with its age, and at once when it ends.
func (r *findingsReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := r.newObject()
	if err := r.client.Get(ctx, request.NamespacedName, object, client.UnsafeDisableDeepCopy); err != nil || object.GetDeletionTimestamp() != nil {
		r.looks.Delete(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	known, _ := r.looks.Load(request.NamespacedName)
	last, _ := known.(*look)
	if last == nil || last.uid != object.GetUID() {
		last = &look{uid: object.GetUID(), due: object.GetCreationTimestamp().Add(evidence.Pace(0)), said: map[string]saying{}}
		r.looks.Store(request.NamespacedName, last)
	}
	if last.settled {
		return reconcile.Result{}, nil
	}
	if pause := time.Until(last.due); pause > 0 && last.version == object.GetResourceVersion() {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return reconcile.Result{}, err
	}
	w := workload.Workload{Unstructured: &unstructured.Unstructured{Object: content}}
	if r.kind == framework.PlainJob { // a typed object does not name its kind
		w.SetGroupVersionKind(r.kind)
	}
	now := time.Now()
	summary := w.Summarize(nil, now)
	if summary.FinishedAt != nil && summary.State.Final() && now.Sub(summary.FinishedAt.Time) > staleAfter {
		last.settled = true
		return reconcile.Result{}, nil
	}
	if now.Before(last.due) && summary.State.Final() == last.ended {
		last.version = object.GetResourceVersion()
		return reconcile.Result{RequeueAfter: last.due.Sub(now)}, nil
	}
	return r.look(ctx, w, summary, last)
}

func (r *findingsReconciler) look(ctx context.Context, w workload.Workload, summary workload.Summary, last *look) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	if r.onlyWaits(w.GetUID(), summary) {
		return reconcile.Result{}, nil
	}
	began, sources := time.Now(), r.sources
	sources.LastLook = last.at
	pods, err := r.podsOf(ctx, w)
	if err != nil {
		return reconcile.Result{}, err
	}
	summary = w.Summarize(pods, time.Now())
	observed := r.sources.Local || slices.ContainsFunc(pods, job.Observed)
	quiet := summary.State == workload.Running && summary.Reason == "" && !observed &&
		!slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning || job.Restarts(pod) > 0 })
	if quiet && r.kind != framework.PlainJob { // only news of the job or of a pod can change that
		return reconcile.Result{}, nil
	}
	if !quiet {
		for _, finding := range diagnose.Diagnose(sources.Gather(ctx, w, pods)).Findings {
			err = errors.Join(err, r.announce(ctx, w, finding, last))
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	var pause time.Duration
	if summary.State.Final() {
		pause, last.settled = lastReports, last.ended || !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !job.Ended(pod) })
	} else {
		pause = max(evidence.Pace(time.Since(w.GetCreationTimestamp().Time)), r.budget.Reserve().Delay())
	}
	last.at, last.due, last.ended = began, time.Now().Add(pause), summary.State.Final()
	return reconcile.Result{RequeueAfter: pause}, nil
}

// onlyWaits is true of a job that is suspended, that waits its turn as thousands may, or that its own
// reconciler has yet to reach after an outage or a burst. None of those is a fault.
func (r *findingsReconciler) onlyWaits(uid types.UID, summary workload.Summary) bool {
	return summary.State == workload.Suspended || summary.Reason == workload.NoController ||
		summary.State == workload.Queued && slices.Contains([]queue.Reason{queue.NoRoom, queue.MakingRoom, queue.OverQuota}, r.desk.WaitOf(uid))
}

func (r *findingsReconciler) podsOf(ctx context.Context, w workload.Workload) ([]*corev1.Pod, error) {
	var pods corev1.PodList
	var err error
	if r.kind == framework.PlainJob { // its pods are not cached
		err = r.live.List(ctx, &pods, client.InNamespace(w.GetNamespace()), client.MatchingLabelsSelector{Selector: w.PodSelector()})
	} else {
		err = r.client.List(ctx, &pods, client.InNamespace(w.GetNamespace()), client.MatchingFields{ownerIndex: string(w.GetUID())}, client.UnsafeDisableDeepCopy)
	}
	return pointers(pods.Items), err
}

// announce keeps one event for each of a job's findings. Its name follows from both, so a restart repeats none.
func (r *findingsReconciler) announce(ctx context.Context, w workload.Workload, finding diagnose.Finding, last *look) error {
	message := eventMessage(finding)
	if said := last.said[finding.ID]; finding.Severity == diagnose.Info || said.message == message && time.Since(said.at) < renewAfter {
		return nil
	}
	hash, now := fnv.New64a(), metav1.Now()
	_, _ = fmt.Fprint(hash, w.GetUID(), finding.ID)
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: w.GetNamespace(), Name: fmt.Sprintf("%s.%x", w.GetName(), hash.Sum64())},
		InvolvedObject: corev1.ObjectReference{APIVersion: w.GetAPIVersion(), Kind: w.GetKind(), Namespace: w.GetNamespace(), Name: w.GetName(), UID: w.GetUID()},
		Type:           corev1.EventTypeWarning, Reason: eventReason(finding.ID), Message: message,
		Source: corev1.EventSource{Component: "trainyard"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	events := r.sources.Core.Events(w.GetNamespace())
	_, err := events.Create(ctx, event, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		patch, _ := json.Marshal(map[string]any{"message": message, "lastTimestamp": now}) // neither can fail
		_, err = events.Patch(ctx, event.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return err
	}
	last.said[finding.ID] = saying{message, now.Time}
	return nil
}

// eventReason writes an id as reasons are written: data-not-sharded is DataNotSharded.
func eventReason(id string) string {
	words := strings.Split(id, "-")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// eventMessage leaves out the evidence, for which an event has no room.
func eventMessage(finding diagnose.Finding) string {
	text := strings.Join(strings.Fields(fmt.Sprintf("%s: %s Fix: %s", finding.ID, finding.Message, finding.Fix)), " ")
	return wording.Shorten(text, longestEvent)
}
