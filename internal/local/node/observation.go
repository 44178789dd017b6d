package node

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/observe/watch"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// briefRun is how long a run lasts before it is worth a search for its processes.
const briefRun = 400 * time.Millisecond

func kindOf(owner *metav1.OwnerReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
}

// observable reports whether a container with some environment is one that trains, and may be observed.
func (l *launching) observable(env podenv.Variables) bool {
	owner := metav1.GetControllerOfNoCopy(l.pod)
	return owner != nil && slices.Contains(framework.JobKinds(), kindOf(owner)) && l.container.Name == naming.MainContainer(l.pod) &&
		!job.ObservationOff(l.pod) && !l.unobserved && env[observe.SwitchVariable] != "0"
}

// prepareObservation makes the run's folder, whose presence has it watched. A run goes ahead without.
func (l *launching) prepareObservation() (folder string, ok bool) {
	folder = l.dir.observed(l.container.Name, l.number)
	// Writable by all, because the image may run as any user. Its parent is private.
	err := errors.Join(l.node.installHook(), os.MkdirAll(folder, 0o700), os.Chmod(folder, 0o777))
	if err != nil {
		slog.Warn("cannot observe a pod", "pod", l.key, "error", err)
	}
	return folder, err == nil
}

// nameHook leaves PYTHONPATH to the agent, if there is one, whose probes and installers must not meet the hook.
func (l *launching) nameHook(env podenv.Variables, hook, folder string) {
	if env[observe.FolderVariable] = folder; job.RunsAgent(l.container) {
		env[observe.HookVariable] = hook
	} else {
		env[observe.PathVariable] = observe.HookFirst(hook, env[observe.PathVariable])
	}
}

func (l *launching) observeProcess(env podenv.Variables) {
	// A submitter that is itself observed must not have this pod's processes taken for its own.
	for _, name := range []string{observe.FolderVariable, observe.HookVariable, observe.AgentVariable} {
		delete(env, name)
	}
	if !l.observable(env) || strings.Contains(l.node.Hook, ":") { // PYTHONPATH cannot name such a folder
		return
	}
	if folder, ok := l.prepareObservation(); ok {
		l.nameHook(env, l.node.Hook, folder)
	}
}

func (l *launching) observeContainer(ctx context.Context, found engine.Engine, request *engine.Request) {
	if !l.observable(l.Env) {
		return
	}
	if _, set := l.Env[observe.PathVariable]; !set && !job.RunsAgent(l.container) {
		own, err := found.ImageVariable(ctx, request.ImageID, observe.PathVariable)
		if err != nil {
			slog.Warn("cannot observe a pod whose image's PYTHONPATH is not known", "pod", l.key, "error", err)
			return
		}
		l.Env[observe.PathVariable] = own
	}
	if folder, ok := l.prepareObservation(); ok {
		hook, processes := path.Join(observe.Root, observe.HookFolder), path.Join(observe.Root, observe.ProcessesFolder)
		l.nameHook(l.Env, hook, processes)
		request.Env = l.Env.List()
		request.Mounts = append(request.Mounts, shim.Mount{Source: l.node.Hook, Target: hook, ReadOnly: true}, shim.Mount{Source: folder, Target: processes})
	}
}

// watchRun keeps the reports of the current run coming, and stores its last before its end is told.
func (w *worker) watchRun(ctx context.Context, c *container, pod *corev1.Pod) {
	if !c.watched && c.Current != nil && !c.Current.StartedAt.IsZero() {
		c.watched = true
		status := containerStatus(pod, c.spec.Name)
		if told := status.State.Terminated != nil && status.RestartCount == c.Current.Number; !told { // else an earlier node saw to it
			c.watcher = w.startWatcher(ctx, c, pod)
		}
	}
	if c.watcher != nil && c.Current.Exit != nil {
		c.watcher.Stop()
		c.watcher = nil
	}
}

// startWatcher returns nil for a run that is not observed.
func (w *worker) startWatcher(ctx context.Context, c *container, pod *corev1.Pod) *watch.Watcher {
	folder := w.dir.observed(c.spec.Name, c.Current.Number)
	if _, err := os.Stat(folder); err != nil {
		return nil
	}
	state, err := w.dir.run(c.spec.Name, c.Current.Number).State()
	if err != nil {
		return nil
	}
	var meter watch.Meter
	if meter.Devices = state.Spec.Notes.Devices; len(meter.Devices) > 0 {
		meter.SMI = w.node.Devices.Find()
	}
	// A process shares its control group and /dev/shm with the rest of the machine.
	if process := state.Spec.Process; process != nil && state.Exit == nil {
		began := time.Now()
		meter.Processes = func() []int {
			if time.Since(began) < briefRun {
				return nil
			}
			return process.Members()
		}
	}
	if container := state.Spec.Container; container != nil && state.Exit == nil {
		meter.Container = func() (watch.ControlGroup, string) {
			id, pid := container.Identify()
			// Where the engine has a machine of its own, that number is some other process here.
			if group := watch.GroupOf(strconv.Itoa(pid), id); id != "" && len(group) > 0 {
				return group, path.Join("/proc", strconv.Itoa(pid), "root/dev/shm")
			}
			return nil, ""
		}
	}
	return watch.Start(ctx, watch.Config{
		Folder: folder, Meter: meter,
		Run: observe.Report{Replica: naming.ReplicaName(pod), Attempt: job.AttemptOf(pod), Pod: string(pod.UID), Started: c.Current.StartedAt},
		Put: func(ctx context.Context, report observe.Report) error { return w.node.putReport(ctx, pod, report) },
	})
}

// putReport registers a job that nobody has yet, unless that would undo its removal.
func (n *node) putReport(ctx context.Context, pod *corev1.Pod, report observe.Report) error {
	record := naming.RecordOf(pod)
	err := n.Files.PutReport(ctx, record.Job, report)
	if !errors.Is(err, store.ErrNotFound) || len(report.Processes) == 0 {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(kindOf(metav1.GetControllerOfNoCopy(pod)))
	data, getErr := n.Client.Discovery().RESTClient().Get().
		AbsPath("/apis", resource.Group, resource.Version, "namespaces", pod.Namespace, resource.Resource, record.Name).SetHeader("Accept", "application/json").DoRaw(ctx)
	var owner metav1.PartialObjectMetadata
	if getErr != nil || json.Unmarshal(data, &owner) != nil || string(owner.UID) != record.UID || owner.DeletionTimestamp != nil {
		return err
	}
	record.CreatedAt = owner.CreationTimestamp.Time
	if _, err := n.Files.Register(ctx, record); err != nil {
		return err
	}
	return n.Files.PutReport(ctx, record.Job, report)
}
