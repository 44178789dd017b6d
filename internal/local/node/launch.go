package node

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/local/node/volume"
	"github.com/trainyard-ml/trainyard/internal/local/support"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const threadsVariable = "OMP_NUM_THREADS"

// startError gives a failed start a waiting reason other than a configuration error.
type startError struct {
	reason string
	error
}

// mountError is a configuration error in a volume.
type mountError struct{ error }

// launching is one attempt to start a container, in either runtime.
type launching struct {
	*worker
	podenv.Resolved
	pod       *corev1.Pod
	container *corev1.Container
	number    int32
	source    *podenv.Source
	replicas  int
	devices   []string
	// unobserved says that its plain Job, or whoever submitted it, has switched observation off.
	unobserved bool
}

// launch starts a run, or says why it cannot yet. It runs outside the worker's loop.
func (w *worker) launch(ctx context.Context, pod *corev1.Pod, container *corev1.Container, start lifecycle.Start) error {
	settings := w.settings.Load()
	if settings == nil {
		fresh, err := w.node.Launch(pod)
		if err != nil {
			return err
		}
		settings = &fresh
	}
	refused, ignored := support.Review(&pod.Spec, settings.Runtime)
	if len(refused) > 0 {
		return errors.New(describeFields(refused...))
	}
	l := &launching{worker: w, pod: pod, container: container, number: start.Number,
		source: &podenv.Source{Client: w.node.Client, Pod: pod, Allocatable: w.node.capacity}}
	spec, err := l.describe(ctx, *settings)
	if err != nil {
		return err
	}
	spec.Grace, spec.Notes.Streak, spec.Notes.StopRank = lifecycle.Grace(pod), start.Streak, stopRank(pod, container.Name)
	spec.Notes.Devices = l.devices
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.dir.run(container.Name, start.Number).Start(ctx, w.node.Executable, spec); err != nil {
		return &startError{lifecycle.ReasonCreateError, err}
	}
	w.settings.Store(settings)
	for _, entry := range ignored {
		w.warnOnce(pod, describeFields(entry))
	}
	return nil
}

func (l *launching) describe(ctx context.Context, settings launch.Settings) (shim.Spec, error) {
	owner := l.pod.UID
	if controller := metav1.GetControllerOf(l.pod); controller != nil {
		owner = controller.UID
	}
	var err error
	if l.Resolved, err = l.source.Resolve(ctx, l.container, func() (int32, error) { return l.node.JobPort(owner) }); err != nil {
		return shim.Spec{}, err
	}
	l.unobserved = slices.Contains(settings.Env, observe.SwitchVariable+"=0")
	if l.replicas, err = l.readOwner(ctx); err != nil {
		return shim.Spec{}, err
	}
	if err := l.borrowDevices(ctx); err != nil {
		return shim.Spec{}, err
	}
	if settings.Runtime == launch.Process {
		return l.asProcess(ctx, settings)
	}
	return l.asContainer(ctx, settings.Runtime)
}

// mounts prepares the container's volume mounts, but for those that skip names.
func (l *launching) mounts(ctx context.Context, skip func(corev1.VolumeMount) bool) ([]shim.Mount, error) {
	var mounts []shim.Mount
	for _, wanted := range l.container.VolumeMounts {
		if skip(wanted) {
			continue
		}
		mount, err := volume.Prepare(ctx, l.source, l.dir.volumes(), wanted, l.Env)
		if err != nil {
			return nil, mountError{err}
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

// readOwner returns the number of replicas, and notes a plain Job's refusal to be observed.
func (l *launching) readOwner(ctx context.Context) (int, error) {
	if count, err := strconv.Atoi(l.pod.Annotations[trainyard.Replicas]); err == nil {
		return count, nil
	}
	owner := metav1.GetControllerOf(l.pod)
	if owner == nil || owner.Kind != "Job" || owner.APIVersion != "batch/v1" {
		return 1, nil
	}
	job, err := l.node.Client.BatchV1().Jobs(l.pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 1, nil
	} else if err != nil {
		return 0, fmt.Errorf("cannot read the pod's Job: %w", err)
	}
	l.unobserved = l.unobserved || job.Annotations[trainyard.Observe] == "false"
	return int(ptr.Deref(job.Spec.Parallelism, 1)), nil
}

// shareCores keeps the replicas of a job from each starting a thread per core.
func (l *launching) shareCores(env podenv.Variables) {
	if l.replicas > 1 {
		env.Default(threadsVariable, strconv.Itoa(max(1, runtime.NumCPU()/l.replicas)))
	}
}

func hostname(pod *corev1.Pod) string {
	if pod.Spec.HostnameOverride != nil {
		return *pod.Spec.HostnameOverride
	}
	if pod.Spec.Hostname != "" {
		return pod.Spec.Hostname
	}
	return strings.TrimRight(pod.Name[:min(len(pod.Name), validation.DNS1123LabelMaxLength)], "-.")
}

// stopRank is highest for all but sidecars, which follow in reverse order.
func stopRank(pod *corev1.Pod, container string) int {
	index := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container && job.IsSidecar(&c) })
	if index < 0 {
		return len(pod.Spec.InitContainers)
	}
	return index
}

func describeFields(entries ...*field.Error) string {
	var lines []string
	for _, entry := range entries {
		lines = append(lines, "spec."+entry.Field+": "+entry.Detail)
	}
	return strings.Join(lines, "; ")
}
