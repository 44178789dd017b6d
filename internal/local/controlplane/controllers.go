package controlplane

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/events"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	jobcontroller "k8s.io/kubernetes/pkg/controller/job"
	"k8s.io/kubernetes/pkg/controller/namespace"
	"k8s.io/kubernetes/pkg/controller/resourcequota"
	"k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/controller/statefulset"
	"k8s.io/kubernetes/pkg/controller/ttlafterfinished"
	"k8s.io/kubernetes/pkg/controller/volume/pvcprotection"
	quotainstall "k8s.io/kubernetes/pkg/quota/v1/install"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

const (
	workers = 4
	// rediscovery is how soon a new CRD's objects are collected and counted.
	rediscovery = 30 * time.Second
	resync      = 5 * time.Minute
)

// StartScheduler starts Kubernetes' scheduler.
func (c *ControlPlane) StartScheduler(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	factory := scheduler.NewInformerFactory(client, 0, nil)
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()})
	if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
		return err
	}
	sched, err := scheduler.New(ctx, client, factory, nil, profile.NewRecorderFactory(broadcaster), scheduler.WithKubeConfig(c.Config))
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	go func() {
		factory.WaitForCacheSync(ctx.Done())
		if sched.WaitForHandlersSync(ctx) == nil {
			sched.Run(ctx)
		}
	}()
	return nil
}

// StartControllers starts those of Kubernetes' controllers that jobs and notebooks depend on.
func (c *ControlPlane) StartControllers(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	typed := informers.NewSharedInformerFactory(client, 0)
	all := informerfactory.NewInformerFactory(typed, metadatainformer.NewSharedInformerFactory(metadataClient, 0))
	core, jobs, logger := typed.Core().V1(), typed.Batch().V1().Jobs(), klog.FromContext(ctx)
	started := make(chan struct{})
	discover := client.Discovery().ServerPreferredNamespacedResources

	plainJobs, err := jobcontroller.NewController(ctx, client, core.Pods(), jobs, nil, nil)
	if err != nil {
		return err
	}
	accounts, err := serviceaccount.NewServiceAccountsController(logger, core.ServiceAccounts(), core.Namespaces(), client, serviceaccount.DefaultServiceAccountsControllerOptions())
	if err != nil {
		return err
	}
	claimGuard, err := pvcprotection.NewPVCProtectionController(logger, core.PersistentVolumeClaims(), core.Pods(), client)
	if err != nil {
		return err
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client.Discovery()))
	collector, err := garbagecollector.NewGarbageCollector(ctx, client, metadataClient, mapper, garbagecollector.DefaultIgnoredResources(), all, started)
	if err != nil {
		return err
	}
	quotaConfig, err := quotainstall.NewQuotaConfigurationForControllers(generic.ListerFuncForResourceFunc(typed.ForResource), typed)
	if err != nil {
		return err
	}
	quotas, err := resourcequota.NewController(ctx, &resourcequota.ControllerOptions{
		QuotaClient: client.CoreV1(), ResourceQuotaInformer: core.ResourceQuotas(), InformerFactory: all, InformersStarted: started,
		ResyncPeriod: controller.StaticResyncPeriodFunc(resync), ReplenishmentResyncPeriod: controller.NoResyncPeriodFunc,
		DiscoveryFunc: discover, IgnoredResourcesFunc: quotaConfig.IgnoredResources,
		Registry: generic.NewRegistry(quotaConfig.Evaluators()), UpdateFilter: quotainstall.DefaultUpdateFilter(),
	})
	if err != nil {
		return err
	}
	namespaces := namespace.NewNamespaceController(ctx, client, metadataClient, discover, core.Namespaces(), resync, corev1.FinalizerKubernetes)
	// Only notebooks' StatefulSets are run.
	ofNotebooks := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTweakListOptions(func(options *metav1.ListOptions) {
		options.LabelSelector = kubeflowv1.NotebookNameLabel
	}))
	sets := statefulset.NewStatefulSetController(ctx, core.Pods(), ofNotebooks.Apps().V1().StatefulSets(), core.PersistentVolumeClaims(), typed.Apps().V1().ControllerRevisions(), client)
	expiry := ttlafterfinished.New(ctx, jobs, client)

	all.Start(ctx.Done())
	ofNotebooks.Start(ctx.Done())
	close(started)
	for _, run := range []func(context.Context, int){plainJobs.Run, accounts.Run, claimGuard.Run, quotas.Run, namespaces.Run, expiry.Run, sets.Run} {
		go run(ctx, workers)
	}
	go quotas.Sync(ctx, discover, rediscovery)
	go collector.Run(ctx, workers, rediscovery)
	go collector.Sync(ctx, client.Discovery(), rediscovery)
	return nil
}
