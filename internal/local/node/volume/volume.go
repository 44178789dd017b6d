// Package volume turns a container's volume mounts into paths on the host.
package volume

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

// SharedMemory is where a pod expects shared memory.
const SharedMemory = "/dev/shm"

// Supported reports whether a volume of this kind can be had on one machine.
func Supported(volume *corev1.Volume) bool {
	return volume.HostPath != nil || volume.PersistentVolumeClaim != nil || IsEmptyDir(volume) || projectionOf(volume) != nil
}

// IsEmptyDir reports whether a volume is an emptyDir, as one of no kind is.
func IsEmptyDir(volume *corev1.Volume) bool {
	return volume.EmptyDir != nil || volume.VolumeSource == corev1.VolumeSource{}
}

// Find returns the pod's volume of that name, or nil.
func Find(spec *corev1.PodSpec, name string) *corev1.Volume {
	index := slices.IndexFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == name })
	if index < 0 {
		return nil
	}
	return &spec.Volumes[index]
}

// Target returns a mount's path, absolute and clean.
func Target(mount corev1.VolumeMount) string { return filepath.Join("/", mount.MountPath) }

// Prepare makes the volume behind a mount ready, in dir unless it has a place on
// the host. Several containers of a pod may prepare the same volume at once.
func Prepare(ctx context.Context, source *podenv.Source, dir string, mount corev1.VolumeMount, env podenv.Variables) (shim.Mount, error) {
	volume := Find(&source.Pod.Spec, mount.Name)
	if volume == nil {
		return shim.Mount{}, fmt.Errorf("the pod has no volume %q: add it under volumes", mount.Name)
	}
	root, readOnly, err := locate(ctx, source, filepath.Join(dir, volume.Name), volume)
	subPath := mount.SubPath
	if err == nil && mount.SubPathExpr != "" {
		subPath, err = env.Expand(mount.SubPathExpr)
	}
	if err == nil && subPath != "" {
		root, err = descend(root, subPath)
	}
	if err != nil {
		return shim.Mount{}, fmt.Errorf("volume %q: %w", volume.Name, err)
	}
	return shim.Mount{Source: root, Target: Target(mount), ReadOnly: readOnly || mount.ReadOnly}, nil
}

func locate(ctx context.Context, source *podenv.Source, own string, volume *corev1.Volume) (path string, readOnly bool, err error) {
	if projection := projectionOf(volume); projection != nil {
		return own, true, project(ctx, source, own, projection)
	}
	switch {
	case volume.HostPath != nil:
		path, err = checkHostPath(volume.HostPath)
		return path, false, err
	case volume.PersistentVolumeClaim != nil:
		path, err = followClaim(ctx, source, volume.PersistentVolumeClaim.ClaimName)
		return path, volume.PersistentVolumeClaim.ReadOnly, err
	case IsEmptyDir(volume):
		// Open to all, because an image may run as any user. The parent is private.
		return own, false, errors.Join(os.MkdirAll(own, 0o700), os.Chmod(own, 0o777))
	}
	return "", false, errors.New("its kind is not available on one machine")
}

func followClaim(ctx context.Context, source *podenv.Source, name string) (string, error) {
	api := source.Client.CoreV1()
	claim, err := api.PersistentVolumeClaims(source.Pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("%w: the pod starts once the claim exists", err)
	}
	if claim.Spec.VolumeName == "" {
		return "", fmt.Errorf("claim %q is not bound to a volume yet", name)
	}
	bound, err := api.PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	switch {
	case err != nil:
		return "", err
	case bound.Spec.HostPath != nil:
		return checkHostPath(bound.Spec.HostPath)
	case bound.Spec.Local != nil:
		return checkHostPath(&corev1.HostPathVolumeSource{Path: bound.Spec.Local.Path, Type: new(corev1.HostPathDirectory)})
	}
	return "", fmt.Errorf("PersistentVolume %q is not on this machine: use a hostPath or local one", bound.Name)
}

var hostPathKinds = map[corev1.HostPathType]os.FileMode{
	corev1.HostPathDirectoryOrCreate: os.ModeDir,
	corev1.HostPathDirectory:         os.ModeDir,
	corev1.HostPathFileOrCreate:      0,
	corev1.HostPathFile:              0,
	corev1.HostPathSocket:            os.ModeSocket,
	corev1.HostPathCharDev:           os.ModeDevice | os.ModeCharDevice,
	corev1.HostPathBlockDev:          os.ModeDevice,
}

func checkHostPath(source *corev1.HostPathVolumeSource) (string, error) {
	path, kind := filepath.Clean(source.Path), corev1.HostPathUnset
	if source.Type != nil {
		kind = *source.Type
	}
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("hostPath %s is relative: give the full path", source.Path)
	}
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		switch kind {
		case corev1.HostPathUnset, corev1.HostPathDirectoryOrCreate:
			err = os.MkdirAll(path, 0o755)
		case corev1.HostPathFileOrCreate:
			var file *os.File
			if file, err = os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o644); err == nil {
				err = file.Close()
			}
		}
		if err == nil {
			return path, nil
		}
	}
	if err != nil {
		return "", fmt.Errorf("%w: create %s on this machine, or correct the hostPath", err, path)
	}
	if want, checked := hostPathKinds[kind]; checked && info.Mode().Type() != want {
		return "", fmt.Errorf("hostPath %s is not of type %s: correct the path or the type", path, kind)
	}
	return path, nil
}

// descend returns a path inside a volume, making a folder if nothing is there.
func descend(volume, subPath string) (string, error) {
	if !filepath.IsLocal(subPath) {
		return "", fmt.Errorf("subPath %q leads out of the volume", subPath)
	}
	root, err := os.OpenRoot(volume)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	if _, err = root.Stat(subPath); errors.Is(err, os.ErrNotExist) {
		var top os.FileInfo
		if top, err = root.Stat("."); err == nil {
			err = errors.Join(root.MkdirAll(subPath, 0o755), root.Chmod(subPath, top.Mode().Perm()))
		}
	}
	if err != nil {
		return "", fmt.Errorf("subPath %q: %w", subPath, err)
	}
	return filepath.Join(volume, subPath), nil
}
