package diagnose

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// defaultSharedMemory is what a container has unless a volume is mounted there.
const defaultSharedMemory = 64 << 20

var (
	sharedMemoryFull = regexp.MustCompile(`(?i)insufficient shared memory|out of shared memory|unable to (write to|mmap \d+ bytes from) file </torch_.*No space|unable to allocate shared memory|` +
		`(creating|attaching to) shared memory segment|failed to extend /dev/shm|/dev/shm.*No space left|No space left.*/dev/shm`)
	// A loader whose worker has died says only that.
	loaderDied = regexp.MustCompile(`DataLoader (worker .* exited unexpectedly|timed out)`)
)

func sharedMemory(f *Facts, first *failure) *Finding {
	volume, limit, full := sharedMemoryVolume(first.Replica), int64(0), false
	switch {
	case volume != nil && volume.EmptyDir != nil && volume.EmptyDir.SizeLimit != nil:
		limit = volume.EmptyDir.SizeLimit.Value()
	case volume == nil && first.Pod != nil && !f.Job.Local && !first.Pod.Spec.HostIPC:
		limit = defaultSharedMemory
	}
	if report := first.Report; report != nil && report.SharedMemory != nil && report.SharedMemory.Limit > 0 {
		limit, full = report.SharedMemory.Limit, report.SharedMemory.Peak >= report.SharedMemory.Limit/10*9
	}
	evidence := first.lastWords()
	switch {
	case first.says(sharedMemoryFull) != nil, first.says(loaderDied) != nil && sharedMemoryFull.MatchString(first.closing()), full && first.status == exitBusError:
	case volume != nil && first.evicted() && strings.Contains(first.Pod.Status.Message, fmt.Sprintf("volume %q", volume.Name)):
		evidence = quote(first.Pod.Status.Message)
	default:
		return nil
	}
	return fullSharedMemory(f, first.who(), volume, limit, evidence)
}

func fullSharedMemory(f *Facts, who string, volume *corev1.Volume, limit int64, evidence string) *Finding {
	finding := &Finding{ID: "shared-memory", Message: who + " ran out of shared memory", Evidence: evidence}
	if limit > 0 {
		finding.Message += ": its /dev/shm holds " + size(limit)
	}
	finding.Message += "."
	switch {
	case volume != nil && volume.EmptyDir != nil && volume.EmptyDir.SizeLimit != nil:
		finding.Fix = fmt.Sprintf("Remove the sizeLimit of volume %s, or raise it to %s or more", volume.Name, doubled(max(limit, 512<<20)))
	case f.Job.Local:
		finding.Fix = "Free or enlarge this machine's /dev/shm"
	case volume == nil && !f.Job.Script:
		finding.Fix = "Mount a volume with `emptyDir: {medium: Memory}` at /dev/shm"
	default:
		finding.Fix = "Raise " + f.either("--memory", "resources.limits.memory") + ", which /dev/shm is part of"
	}
	finding.Fix += "; or lower the DataLoader's num_workers, prefetch_factor or batch size."
	return finding
}

// sharedMemoryVolume is the one at the main container's /dev/shm, or nil.
func sharedMemoryVolume(r *Replica) *corev1.Volume {
	for _, mount := range r.main().VolumeMounts {
		for i, volume := range r.Pod.Spec.Volumes {
			if volume.Name == mount.Name && path.Clean(mount.MountPath) == "/dev/shm" {
				return &r.Pod.Spec.Volumes[i]
			}
		}
	}
	return nil
}
