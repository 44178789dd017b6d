// Package node is the Kubernetes node of local mode. It runs the pods bound to it
// as host processes or as Docker or Podman containers; see docs/local-pods.md.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/devices"
	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
	"github.com/trainyard-ml/trainyard/internal/observe/hook"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Config is what a node needs. Every field is required.
type Config struct {
	// Name is the Node object's name.
	Name string
	// Dir is a private folder for the pods' state. One node uses it at a time.
	Dir    string
	Client kubernetes.Interface
	// Executable is the stable path of a program that calls shim.Intercept first.
	Executable string
	// TLS secures the log server, and must require a client certificate.
	TLS *tls.Config
	// Launch says how to start a pod. It is asked again until a container has started.
	Launch func(*corev1.Pod) (launch.Settings, error)
	// JobPort returns the value of launch.JobPortVariable for the pods of one
	// controller, or for a pod that has none.
	JobPort func(owner types.UID) (int32, error)
	// Devices is run by the node.
	Devices *devices.Pool
	// Reports makes the named report for a command.
	Reports func(ctx context.Context, name string) (any, error)
	// Files takes what is observed of jobs' pods, and Hook is a folder for the hook that observes them.
	Files *store.Store
	Hook  string
}

type node struct {
	Config
	capacity corev1.ResourceList
	events   record.EventRecorder
	pods     cache.Store
	engines  engineCache
	running  sync.WaitGroup
	// installHook fills Hook when it is first needed.
	installHook func() error

	mutex   sync.Mutex
	workers map[types.UID]*worker
}

// Run registers the node and runs its pods until ctx ends. The pods then keep
// running, and the next Run on the same folder picks them up.
func Run(ctx context.Context, cfg Config) error {
	if cfg.TLS == nil {
		return errors.New("the node needs a TLS configuration")
	}
	n := &node{Config: cfg, workers: map[types.UID]*worker{}}
	n.installHook = sync.OnceValue(func() error { return hook.Install(n.Hook) })
	var err error
	if n.Dir, err = filepath.Abs(n.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(n.Dir, 0o700); err != nil {
		return err
	}
	if n.capacity, err = measure(n.Dir); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(podenv.Address, "0"))
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := n.register(ctx, listener.Addr().(*net.TCPAddr).Port); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot register node %s: %w", n.Name, err)
	}

	broadcaster := record.NewBroadcaster()
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: n.Client.CoreV1().Events("")})
	n.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "trainyard-node", Host: n.Name})

	ctx, cancel := context.WithCancel(ctx)
	defer n.running.Wait()
	defer cancel()
	n.running.Go(func() { n.Devices.Run(ctx) })
	if err := n.watchPods(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	return n.serveLogs(ctx, listener)
}

// watchPods returns once every pod, in the API or only on disk, has a worker.
func (n *node) watchPods(ctx context.Context) error {
	// Read first, so that a new pod finds any predecessor that was left running.
	dirs, err := podDirs(n.Dir)
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		n.workers[dir.uid()] = newWorker(n, dir, dir.read())
		n.Devices.Recall(dir.uid(), dir.devices())
	}
	informer := coreinformers.NewFilteredPodInformer(n.Client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", n.Name).String()
	})
	n.pods = informer.GetStore()
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { n.podSeen(ctx, object.(*corev1.Pod)) },
		UpdateFunc: func(before, after any) {
			// A watch that was interrupted shows a replacement as an update.
			if old := before.(*corev1.Pod); old.UID != after.(*corev1.Pod).UID {
				n.podGone(old)
			}
			n.podSeen(ctx, after.(*corev1.Pod))
		},
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			if pod, ok := object.(*corev1.Pod); ok {
				n.podGone(pod)
			}
		},
	})
	if err != nil {
		return err
	}
	n.running.Go(func() { informer.RunWithContext(ctx) })
	select {
	case <-ctx.Done():
		return nil
	case <-handler.HasSyncedChecker().Done():
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, w := range n.workers {
		if w.latest.Load() == nil {
			w.markGone()
			n.employ(ctx, w)
		}
		w.wake() // it may have waited for a pod that was only yet to be listed
	}
	return nil
}

func (n *node) podSeen(ctx context.Context, pod *corev1.Pod) {
	if pod.Spec.NodeName != n.Name {
		return
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	w := n.workers[pod.UID]
	if w == nil {
		record := podRecord{Namespace: pod.Namespace, Name: pod.Name}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			record.Owner = owner.UID
		}
		w = newWorker(n, podDirOf(n.Dir, pod.UID), record)
		n.workers[pod.UID] = w
	}
	if w.latest.Swap(pod) == nil {
		n.employ(ctx, w)
	}
	w.wake()
}

func (n *node) podGone(pod *corev1.Pod) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if w := n.workers[pod.UID]; w != nil {
		w.markGone()
	}
}

// employ runs a worker, and afterwards wakes the pods that were waiting for it.
func (n *node) employ(ctx context.Context, w *worker) {
	n.running.Go(func() {
		if !w.run(ctx) {
			return
		}
		n.mutex.Lock()
		defer n.mutex.Unlock()
		delete(n.workers, w.dir.uid())
		for _, other := range n.workers {
			if other.follows(w) {
				other.wake()
			}
		}
	})
}

// hasPredecessor reports whether a pod that a worker's must wait for may have processes.
func (n *node) hasPredecessor(w *worker) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, other := range n.workers {
		if other != w && w.follows(other) {
			return true
		}
	}
	return false
}
