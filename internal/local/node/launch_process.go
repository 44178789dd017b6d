package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/local/support"
)

// asProcess describes the container as a command on the host.
func (l *launching) asProcess(ctx context.Context, settings launch.Settings) (shim.Spec, error) {
	mounts, err := l.mounts(ctx, func(mount corev1.VolumeMount) bool { return support.IsSharedMemory(mount) || support.IsMovable(mount) })
	if err != nil {
		return shim.Spec{}, err
	}
	moved, err := l.mounts(ctx, func(mount corev1.VolumeMount) bool { return !support.IsMovable(mount) })
	if err != nil {
		return shim.Spec{}, err
	}
	process := &shim.Process{Argv: slices.Concat(l.Command, l.Args), Dir: l.startFolder(settings.Dir, mounts)}
	env := podenv.Parse(settings.Env)
	delete(env, trainyard.CheckpointVariable) // one left in the submitter's shell would have all jobs share a folder
	// The submitter's HOME, not the pod's: this is about whose files are whose.
	home, _ := os.UserHomeDir()
	process.Writable = slices.DeleteFunc([]string{"/tmp", "/var/tmp", os.TempDir(), env["TMPDIR"], home, env["HOME"], settings.Dir},
		func(folder string) bool { return !filepath.IsAbs(folder) })
	for _, mount := range mounts {
		covered := slices.ContainsFunc(mounts, func(other shim.Mount) bool {
			return other.Source != other.Target && within(mount.Target, other.Target)
		})
		if mount.Source != mount.Target || covered {
			process.Mounts = append(process.Mounts, mount)
		} else if !mount.ReadOnly {
			process.Writable = append(process.Writable, mount.Target)
		}
	}

	env["HOSTNAME"], env["PWD"] = hostname(l.pod), process.Dir
	for name, value := range l.Env {
		env[name] = relocate(value, moved)
	}
	for _, mount := range moved {
		if info, err := os.Stat(mount.Source); err == nil && info.IsDir() {
			env["PATH"] = cmp.Or(env["PATH"], "/usr/bin:/bin") + string(filepath.ListSeparator) + mount.Source
		}
	}
	for i, word := range process.Argv {
		process.Argv[i] = relocate(word, moved)
	}
	env.Default("PYTHONUNBUFFERED", "1")
	l.shareCores(env)
	l.showDevices(env)
	l.observeProcess(env)
	process.Env = env.List()
	return shim.Spec{Process: process}, nil
}

func (l *launching) startFolder(submitted string, mounts []shim.Mount) string {
	wanted := l.container.WorkingDir
	if wanted == "" {
		return submitted
	}
	if !filepath.IsAbs(wanted) {
		wanted = filepath.Join(submitted, wanted)
	}
	wanted = filepath.Clean(wanted)
	onHost, deepest := wanted, ""
	for _, mount := range mounts {
		if mount.Target != wanted && within(mount.Target, wanted) {
			return wanted // It is made on the way to the mount point.
		}
		if within(wanted, mount.Target) && len(mount.Target) > len(deepest) {
			onHost, deepest = filepath.Join(mount.Source, strings.TrimPrefix(wanted, mount.Target)), mount.Target
		}
	}
	if info, err := os.Stat(onHost); err == nil && info.IsDir() {
		return wanted
	}
	l.warnOnce(l.pod, fmt.Sprintf("The workingDir %s of container %s does not exist on this machine, so it starts in %s.",
		l.container.WorkingDir, l.container.Name, submitted))
	return submitted
}

// within reports whether a clean path is folder or lies under it.
func within(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}
