// Package logkeeper copies the logs of jobs' pods to the file store as they are
// written, so that they outlive pods and nodes. It needs nothing inside a pod.
package logkeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// securePatience is how long a pod's deletion may wait for its log.
	securePatience = 3 * time.Second
	// A container that ended longer ago than settledAfter was copied by an earlier
	// leader. Reading all of those at each start would swamp the nodes.
	settledAfter = time.Hour
)

// Keeper follows the pods that the manager caches, and those labelled trainyard.KeepLogs.
type Keeper struct {
	manager manager.Manager
	client  kubernetes.Interface
	files   *store.Store
	// ExactNodes is logstream.Container.Exact for all pods. Set it before the manager starts.
	ExactNodes bool

	mu sync.Mutex
	// ctx is that of the copies. It is nil until this process leads.
	ctx  context.Context
	pods map[types.UID]*keptPod
}

type keptPod struct {
	// current is nil once the pod is gone.
	current *corev1.Pod
	changed chan struct{}
	// opened has a channel for each container that is copied, which closes once its log cannot be missed.
	opened map[string]chan struct{}
}

// Add has a manager keep logs while it leads.
func Add(mgr manager.Manager, files *store.Store) (*Keeper, error) {
	client, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	keeper := &Keeper{manager: mgr, client: client, files: files, pods: map[types.UID]*keptPod{}}
	return keeper, mgr.Add(keeper)
}

// Start implements manager.Runnable.
func (k *Keeper) Start(ctx context.Context) error {
	k.mu.Lock()
	k.ctx = ctx
	k.mu.Unlock()
	own, err := k.manager.GetCache().GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return err
	}
	labelled := coreinformers.NewFilteredPodInformer(k.client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.LabelSelector = trainyard.KeepLogs + "=true"
	})
	handler := cache.ResourceEventHandlerFuncs{AddFunc: k.note, DeleteFunc: k.forget, UpdateFunc: func(old, current any) {
		if old.(*corev1.Pod).UID != current.(*corev1.Pod).UID {
			k.forget(old)
		}
		k.note(current)
	}}
	_, ownErr := own.AddEventHandler(handler)
	_, labelledErr := labelled.AddEventHandler(handler)
	if err := errors.Join(ownErr, labelledErr); err != nil {
		return err
	}
	labelled.RunWithContext(ctx)
	return nil
}

func (k *Keeper) note(object any) {
	pod := object.(*corev1.Pod)
	if metav1.GetControllerOfNoCopy(pod) == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	kept := k.pods[pod.UID]
	if kept == nil {
		kept = &keptPod{changed: make(chan struct{}), opened: map[string]chan struct{}{}}
		k.pods[pod.UID] = kept
	}
	kept.update(pod)
	for _, status := range job.ContainerStatuses(pod) {
		if exit := status.State.Terminated; exit == nil || time.Since(exit.FinishedAt.Time) < settledAfter {
			k.begin(kept, status)
		}
	}
}

func (k *Keeper) forget(object any) {
	if unknown, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = unknown.Obj
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	uid := object.(*corev1.Pod).UID
	if kept := k.pods[uid]; kept != nil {
		kept.update(nil)
		delete(k.pods, uid)
	}
}

func (p *keptPod) update(pod *corev1.Pod) {
	close(p.changed)
	p.current, p.changed = pod, make(chan struct{})
}

// begin starts to copy a container's log, once. The caller holds the lock.
func (k *Keeper) begin(kept *keptPod, status corev1.ContainerStatus) {
	if kept.opened[status.Name] != nil || !logstream.Begun(status) {
		return
	}
	opened := make(chan struct{})
	kept.opened[status.Name] = opened
	c := &copier{
		files: k.files, record: naming.RecordOf(kept.current), log: naming.LogOf(kept.current, status.Name),
		reader: logstream.Container{Pods: k.client.CoreV1(), Name: status.Name, Exact: k.ExactNodes, Opened: sync.OnceFunc(func() { close(opened) })},
	}
	go c.run(k.ctx, func() (*corev1.Pod, <-chan struct{}) {
		k.mu.Lock()
		defer k.mu.Unlock()
		return kept.current, kept.changed
	})
}

// Secure returns once deleting the pods would lose none of their logs. It gives
// up soon, as a dead node or a store that is down must not hold up a job.
func (k *Keeper) Secure(ctx context.Context, pods ...*corev1.Pod) {
	ctx, cancel := context.WithTimeout(ctx, securePatience)
	defer cancel()
	for _, pod := range pods {
		for _, status := range job.ContainerStatuses(pod) {
			for logstream.Begun(status) && ctx.Err() == nil && !k.isOpen(pod.UID, status) {
				time.Sleep(5 * time.Millisecond)
			}
		}
	}
}

func (k *Keeper) isOpen(uid types.UID, status corev1.ContainerStatus) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	kept := k.pods[uid]
	if kept == nil {
		return false
	}
	k.begin(kept, status)
	select {
	case <-kept.opened[status.Name]:
		return true
	default:
		return false
	}
}
