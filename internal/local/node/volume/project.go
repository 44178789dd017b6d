package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
)

// projectionOf expresses a volume made from API objects as a projected one, the
// most general of those kinds. It returns nil for any other volume.
func projectionOf(volume *corev1.Volume) *corev1.ProjectedVolumeSource {
	single := func(mode *int32, source corev1.VolumeProjection) *corev1.ProjectedVolumeSource {
		return &corev1.ProjectedVolumeSource{DefaultMode: mode, Sources: []corev1.VolumeProjection{source}}
	}
	if v := volume.ConfigMap; v != nil {
		return single(v.DefaultMode, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: v.LocalObjectReference, Items: v.Items, Optional: v.Optional}})
	}
	if v := volume.Secret; v != nil {
		return single(v.DefaultMode, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: v.SecretName}, Items: v.Items, Optional: v.Optional}})
	}
	if v := volume.DownwardAPI; v != nil {
		return single(v.DefaultMode, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.Items}})
	}
	return volume.Projected
}

type file struct {
	path string
	data []byte
	mode *int32
}

// project fills dir, once for the life of the pod. It appears whole or not at all.
func project(ctx context.Context, source *podenv.Source, dir string, projection *corev1.ProjectedVolumeSource) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	var files []file
	for _, part := range projection.Sources {
		more, err := filesOf(ctx, source, part)
		if err != nil {
			return err
		}
		files = append(files, more...)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".partial-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	for _, file := range files {
		mode := cmp.Or(file.mode, projection.DefaultMode, new(corev1.ProjectedVolumeSourceDefaultMode))
		if err := file.write(draft, os.FileMode(*mode).Perm()); err != nil {
			return err
		}
	}
	if err := errors.Join(os.Chmod(draft, 0o755), os.Rename(draft, dir)); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil // Another container of the pod was faster.
}

// write sets each mode explicitly, so that the umask has no say.
func (f file) write(dir string, mode os.FileMode) error {
	if !filepath.IsLocal(f.path) {
		return fmt.Errorf("path %q leads out of the volume", f.path)
	}
	path := filepath.Join(dir, f.path)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	for folder := filepath.Dir(path); err == nil && len(folder) > len(dir); folder = filepath.Dir(folder) {
		err = os.Chmod(folder, 0o755)
	}
	if err != nil {
		return err
	}
	_ = os.Remove(path) // A later source replaces an earlier one's file.
	return errors.Join(os.WriteFile(path, f.data, 0o600), os.Chmod(path, mode))
}

func filesOf(ctx context.Context, source *podenv.Source, part corev1.VolumeProjection) ([]file, error) {
	if ref := part.ConfigMap; ref != nil {
		data, err := source.ConfigMap(ctx, ref.Name, ref.Optional)
		if err != nil {
			return nil, err
		}
		return pick(data, "ConfigMap "+ref.Name, ref.Items, ref.Optional)
	}
	if ref := part.Secret; ref != nil {
		data, err := source.Secret(ctx, ref.Name, ref.Optional)
		if err != nil {
			return nil, err
		}
		return pick(data, "Secret "+ref.Name, ref.Items, ref.Optional)
	}
	if part.DownwardAPI == nil {
		return nil, nil
	}
	var files []file
	for _, item := range part.DownwardAPI.Items {
		var value string
		var err error
		if item.FieldRef != nil {
			value, err = source.Field(item.FieldRef.FieldPath)
		} else if item.ResourceFieldRef != nil {
			value, err = source.Resource(item.ResourceFieldRef, "")
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file{item.Path, []byte(value), item.Mode})
	}
	return files, nil
}

// pick returns the listed keys as files, or every key if none is listed.
func pick(data map[string][]byte, owner string, items []corev1.KeyToPath, optional *bool) ([]file, error) {
	var files []file
	if len(items) == 0 {
		for key, value := range data {
			files = append(files, file{path: key, data: value})
		}
	}
	for _, item := range items {
		value, found, err := podenv.Key(data, owner, item.Key, optional)
		if err != nil {
			return nil, err
		} else if found {
			files = append(files, file{item.Path, value, item.Mode})
		}
	}
	return files, nil
}
