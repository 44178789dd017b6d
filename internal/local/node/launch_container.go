package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/local/node/volume"
	"github.com/trainyard-ml/trainyard/internal/local/support"
)

// engineMemory is how long the answer to "which engine works" is believed.
const engineMemory = 5 * time.Second

// engineCache lets the pods of a job share one search for an engine.
type engineCache struct {
	mutex  sync.Mutex
	at     time.Time
	engine engine.Engine
	err    error
}

func (c *engineCache) detect(ctx context.Context) (engine.Engine, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.at) > engineMemory {
		if c.engine, c.err = engine.Detect(ctx); ctx.Err() == nil {
			c.at = time.Now()
		}
	}
	return c.engine, c.err
}

// asContainer describes the container to Docker or Podman.
func (l *launching) asContainer(ctx context.Context, runtime launch.Runtime) (shim.Spec, error) {
	found, err := l.node.engines.detect(ctx)
	if err != nil && runtime == launch.Auto {
		return shim.Spec{}, fmt.Errorf("%w: install or start Docker or Podman, or consent to running the command on this machine, "+
			"outside its image, with `trainyard up --runtime process`", err)
	} else if err != nil {
		return shim.Spec{}, fmt.Errorf("%w: install or start Docker or Podman, or submit again with --runtime process", err)
	}
	l.shareCores(l.Env)
	l.showDevices(l.Env)
	request := engine.Request{
		Name:    fmt.Sprintf("trainyard-%s-%s-%d", l.pod.UID, l.container.Name, l.number),
		Command: l.Command, Args: l.Args, Env: l.Env.List(),
		Hostname: hostname(l.pod),
		GPUs:     l.devices,
		// Gloo and others look up their own host name.
		Hosts:             []string{hostname(l.pod) + ":" + podenv.Address},
		MemoryBytes:       l.container.Resources.Limits.Memory().Value(),
		SharedMemoryBytes: l.node.capacity.Memory().Value(),
	}
	if len(l.devices) > 0 && smi.UnderWSL() { // Windows passes all or none, so only CUDA's variable chooses
		request.GPUs = []string{engine.AllGPUs}
	}
	if l.container.WorkingDir != "" {
		request.WorkingDir = filepath.Join("/", l.container.WorkingDir)
	}
	for _, alias := range l.pod.Spec.HostAliases {
		for _, name := range alias.Hostnames {
			request.Hosts = append(request.Hosts, name+":"+alias.IP)
		}
	}
	l.applySecurity(&request)
	if err := l.applyMounts(ctx, &request); err != nil {
		return shim.Spec{}, err
	}
	if request.ImageID, err = l.image(ctx, found); err != nil {
		return shim.Spec{}, err
	}
	l.observeContainer(ctx, found, &request)
	container, err := found.Describe(request)
	return shim.Spec{Container: container, Notes: shim.Notes{ImageID: request.ImageID}}, err
}

func (l *launching) applyMounts(ctx context.Context, request *engine.Request) error {
	var err error
	request.Mounts, err = l.mounts(ctx, func(mount corev1.VolumeMount) bool {
		source := volume.Find(&l.pod.Spec, mount.Name)
		if !support.IsSharedMemory(mount) || source == nil || source.EmptyDir == nil {
			return false
		}
		if limit := source.EmptyDir.SizeLimit; limit != nil && !limit.IsZero() {
			request.SharedMemoryBytes = limit.Value()
		}
		return true // The engine's own /dev/shm is in memory, which a folder is not.
	})
	if err != nil {
		return err
	}
	mounted := func(target string) bool {
		return slices.ContainsFunc(request.Mounts, func(mount shim.Mount) bool { return mount.Target == target })
	}
	if mounted(volume.SharedMemory) {
		request.SharedMemoryBytes = 0
	}
	target := filepath.Join("/", cmp.Or(l.container.TerminationMessagePath, corev1.TerminationMessagePathDefault))
	if mounted(target) {
		return nil
	}
	// Writable by all, because the image may run as any user. Its folder is private.
	message := l.dir.message(l.container.Name, l.number)
	request.Mounts = append(request.Mounts, shim.Mount{Source: message, Target: target})
	return errors.Join(os.MkdirAll(filepath.Dir(message), 0o700), os.WriteFile(message, nil, 0o600), os.Chmod(message, 0o666))
}

func (l *launching) applySecurity(request *engine.Request) {
	pod := cmp.Or(l.pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(l.container.SecurityContext, &corev1.SecurityContext{})
	if user := cmp.Or(own.RunAsUser, pod.RunAsUser); user != nil {
		request.User = strconv.FormatInt(*user, 10)
		if group := cmp.Or(own.RunAsGroup, pod.RunAsGroup); group != nil {
			request.User += ":" + strconv.FormatInt(*group, 10)
		}
	}
	request.Groups = slices.Clone(pod.SupplementalGroups)
	if pod.FSGroup != nil {
		request.Groups = append(request.Groups, *pod.FSGroup)
	}
	request.ReadOnlyRoot = ptr.Deref(own.ReadOnlyRootFilesystem, false)
	if own.Capabilities != nil {
		for _, capability := range own.Capabilities.Add {
			request.AddCapabilities = append(request.AddCapabilities, string(capability))
		}
		for _, capability := range own.Capabilities.Drop {
			request.DropCapabilities = append(request.DropCapabilities, string(capability))
		}
	}
}

// image returns the ID of the container's image, pulling it as its policy says.
func (l *launching) image(ctx context.Context, found engine.Engine) (string, error) {
	name, policy := l.container.Image, l.container.ImagePullPolicy
	if policy != corev1.PullAlways {
		if id := found.ImageID(ctx, name); id != "" {
			return id, nil
		}
	}
	if policy == corev1.PullNever {
		return "", &startError{lifecycle.ReasonNeverPull,
			fmt.Errorf("%s does not have image %q and imagePullPolicy is Never: build or pull it, or change the policy", found.Name, name)}
	}
	l.event(l.pod, l.container, corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Pulling image %q", name))
	id, err := found.Pull(ctx, name)
	if err != nil {
		fix := fmt.Sprintf("check its name, and `%s login` if it is private", found.Name)
		if policy == corev1.PullAlways && found.ImageID(ctx, name) != "" {
			fix = "to use the copy on this machine, set imagePullPolicy to IfNotPresent"
		}
		return "", &startError{lifecycle.ReasonPullError, fmt.Errorf("cannot pull image %q (%s): %w", name, fix, err)}
	}
	l.event(l.pod, l.container, corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Pulled image %q", name))
	return id, nil
}
