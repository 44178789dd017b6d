// Package controller holds the reconcilers. They gather facts, ask the logic
// packages what to do, and do it.
package controller

import (
	"context"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/collect"
	"github.com/trainyard-ml/trainyard/internal/evidence"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/logkeeper"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/step"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// ownerIndex finds cached pods and Services by the UID of their job.
const ownerIndex = "controllerUID"

// Setup says what a manager serves, and where.
type Setup struct {
	Kinds   []*framework.Kind
	Network job.Network
	// Files keeps the logs and the state of pipelines' runs. Without it, none is run.
	Files *store.Store
	// Census and Desk are made if they are nil. Either way the manager runs them.
	Census *census.Census
	Desk   *admission.Desk
	// Usage, if set, says what the nodes really use.
	Usage admission.Usage
	// NoQueue admits every job as it comes. NoPlaceholders shows waiting jobs to no autoscaler.
	NoQueue, NoPlaceholders bool
	// GangScheduler, if set, gets a PodGroup for every job, and stands in for the queue.
	GangScheduler string
	// NoTuning leaves Experiments to Katib.
	NoTuning bool
	// Notebooks is nil if those are left to another controller.
	Notebooks *Notebooks
	// Machine is set in local mode.
	Machine Machine
}

// NewManager returns a manager with a job reconciler for each kind.
// It caches no pod or Service but those of jobs; of other pods it keeps totals.
func NewManager(ctx context.Context, config *rest.Config, options manager.Options, setup Setup) (manager.Manager, error) {
	network, files := setup.Network, setup.Files
	setup.NoQueue = setup.NoQueue || setup.GangScheduler != ""
	operators := []string{step.Operator}
	for _, kind := range setup.Kinds {
		operators = append(operators, kind.Operators()...)
	}
	own, err := labels.NewRequirement(kubeflowv1.OperatorNameLabel, selection.In, operators)
	if err != nil {
		return nil, err
	}
	ownOnly := cache.ByObject{Label: labels.NewSelector().Add(*own)}
	pods, services := &corev1.Pod{}, &corev1.Service{}
	options.Cache.ByObject = map[client.Object]cache.ByObject{
		pods: ownOnly, services: ownOnly, &batchv1.Job{}: {Label: labels.SelectorFromValidatedSet(labels.Set{trainyard.Queue: "true"})},
	}
	options.Cache.DefaultTransform = cache.TransformStripManagedFields()
	// Jobs are cached unstructured: in a typed list, one unreadable job would hide all.
	options.Client.Cache = &client.CacheOptions{Unstructured: true}
	if options.Scheme, err = newScheme(); err != nil {
		return nil, err
	}
	options.Client.FieldOwner = "trainyard-controller"

	config = rest.CopyConfig(config)
	config.QPS = -1 // parallelWrites bounds the load, and the API server shares out the rest
	config.WarningHandler = rest.NoWarnings{}
	mgr, err := manager.New(config, options)
	if err != nil {
		return nil, err
	}
	for _, object := range []client.Object{pods, services} {
		if err := mgr.GetFieldIndexer().IndexField(ctx, object, ownerIndex, controllerUID); err != nil {
			return nil, err
		}
	}
	if setup.Census == nil {
		if setup.Census, err = census.New(config); err != nil {
			return nil, err
		}
	}
	if err := mgr.Add(setup.Census); err != nil {
		return nil, err
	}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	events := newRecorder(ctx, core, options.Scheme)
	secureLogs := func(context.Context, ...*corev1.Pod) {}
	if files != nil {
		keeper, err := logkeeper.Add(mgr, files)
		if err != nil {
			return nil, err
		}
		_, keeper.ExactNodes = network.(job.Loopback)
		secureLogs = keeper.Secure
	}
	if setup.Desk == nil {
		setup.Desk = admission.NewDesk(setup.Census)
	}
	queuerOf := func(kind string) *queuer {
		return &queuer{kind: kind, desk: setup.Desk, off: setup.NoQueue, measurer: measurer{client: mgr.GetClient(), live: mgr.GetAPIReader()}}
	}
	if err := errors.Join(
		addDesk(mgr, setup),
		addFindings(mgr, setup, core),
		addPlainReconciler(mgr, &plainReconciler{events: events, census: setup.Census, queue: queuerOf(framework.PlainJob.Kind), logs: listener{pods: core}}),
	); err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	for _, kind := range setup.Kinds {
		r := &jobReconciler{kind: kind, network: network, events: events, census: setup.Census, queue: queuerOf(kind.Kind), logs: listener{pods: core}, secureLogs: secureLogs}
		r.groups = &podGroups{scheduler: setup.GangScheduler, api: untyped, kind: kind}
		if err := addJobReconciler(ctx, mgr, r); err != nil {
			return nil, fmt.Errorf("serving %s: %w", kind.Kind, err)
		}
	}
	if setup.Notebooks != nil {
		if err := addNotebookReconciler(mgr, &notebookReconciler{Notebooks: *setup.Notebooks, network: network, events: events}); err != nil {
			return nil, err
		}
	}
	if files == nil {
		return mgr, nil
	}
	if err := addScheduleReconciler(mgr); err != nil {
		return nil, err
	}
	if !setup.NoTuning {
		trials := &trialReconciler{Setup: setup, sources: collect.Sources{Files: files, Pods: core}, secureLogs: secureLogs}
		if err := errors.Join(addExperimentReconciler(ctx, mgr, events), addTrialReconciler(mgr, trials)); err != nil {
			return nil, err
		}
	}
	return mgr, addRunReconciler(ctx, mgr, &runReconciler{
		Setup: setup, events: events, queue: queuerOf(v1alpha1.PipelineRunKind.Kind), secureLogs: secureLogs,
	})
}

func newScheme() (*runtime.Scheme, error) {
	types := runtime.NewScheme()
	return types, errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types), katibv1.AddToScheme(types))
}

func addFindings(mgr manager.Manager, setup Setup, core typedcorev1.CoreV1Interface) error {
	surveyor := &admission.Surveyor{Desk: setup.Desk, Core: core, Usage: setup.Usage}
	sources := evidence.Sources{Core: core, Room: func(ctx context.Context, namespace, subject string) (*placement.Room, error) {
		return surveyor.Survey(ctx, subject, func(other string) bool { return other == namespace }) // its events are the namespace's to read
	}}
	if _, sources.Local = setup.Network.(job.Loopback); setup.Files != nil {
		sources.Files = setup.Files
	}
	err := addFindingsReconciler(mgr, &findingsReconciler{kind: framework.PlainJob, sources: sources, desk: setup.Desk})
	for _, kind := range setup.Kinds {
		err = errors.Join(err, addFindingsReconciler(mgr, &findingsReconciler{kind: kind.GroupVersionKind, sources: sources, desk: setup.Desk}))
	}
	return err
}

func controllerUID(object client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// newRecorder writes core events, as Kubeflow's SDKs drop those without a firstTimestamp.
func newRecorder(ctx context.Context, core typedcorev1.EventsGetter, types *runtime.Scheme) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// With one allowance for all reasons, a large job's pods would use up that of its ending.
		SpamKeyFunc: func(event *corev1.Event) string { return string(event.InvolvedObject.UID) + event.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return broadcaster.NewRecorder(types, corev1.EventSource{Component: "trainyard"})
}
