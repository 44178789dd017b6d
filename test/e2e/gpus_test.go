//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

const fakeSMI = `#!/bin/sh
[ "$1" = -L ] || exit 2
echo 'GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-00000000-0000-4000-8000-000000000000)'
for i in 0 1 2 3; do echo "  MIG 1g.10gb     Device  $i: (UUID: MIG-00000000-0000-5000-8000-00000000000$i)"; done
`

// startLocalWithSlices starts local mode on a machine that seems to have four MIG slices.
func startLocalWithSlices(t *testing.T, env ...string) *target {
	s := &session{T: t}
	dir := s.folderOf(files{"nvidia-smi": fakeSMI})
	s.check(os.Chmod(filepath.Join(dir, "nvidia-smi"), 0o755))
	return startLocal(t, "process", append(env, "PATH="+dir+":"+os.Getenv("PATH"))...)
}

func placeThreeSliceWorkers(s *session) {
	if s.isCluster {
		for _, node := range []string{"1", "2"} {
			s.command(s.testcluster, "advertise", node, "nvidia.com/mig-1g.10gb=2").ok()
		}
	}
	s.wantIn(s.run("--gpus", "mig-7g.80gb", "--no-code", "--", "true").exits(1).stderr, " x mig-1g.10gb", "--gpus mig-1g.10gb")
	s.run("-d", "--name", "sliced", "--workers", "3", "--gpus", "mig-1g.10gb", "--no-code", "--", "sh", "-c", `echo "sees $CUDA_VISIBLE_DEVICES."; exec sleep 600`).ok()
	var held map[string]string
	awaitHeld := func(want int) {
		s.await(func() error {
			held = s.heldSlices()
			if len(held) != want {
				return fmt.Errorf("want %d pods with a slice, got %v", want, held)
			}
			return nil
		})
	}
	awaitHeld(3)
	s.wantIn(s.trainyard("gpus").ok(), s.namespace+"/sliced", "sliced-master-0", "sliced-worker-0", "sliced-worker-1", "free")
	s.await(func() error {
		logs, seen := s.trainyard("logs", "sliced").stdout, map[string]bool{}
		for pod, uuid := range s.heldSlices() {
			seen[uuid] = true
			if err := contains(logs, fmt.Sprintf("[%s] sees %s.", pod[len("sliced-"):], uuid)); err != nil {
				return err
			}
		}
		if !s.isCluster && (len(seen) != 3 || seen[""]) {
			return fmt.Errorf("want three UUIDs, got %v", seen)
		}
		return nil
	})
	s.trainyard("rm", "sliced").ok()
	awaitHeld(0)
}

// heldSlices returns the UUID, if it is known, of the slice of each pod of the job "sliced".
func (s *session) heldSlices() map[string]string {
	var listed struct {
		Nodes []struct {
			Devices []struct {
				UUID, Profile string
				Holder        struct{ Job, Pod string }
			}
		}
	}
	s.trainyard("gpus", "-o", "json").decode(&listed)
	held := map[string]string{}
	for _, node := range listed.Nodes {
		for _, device := range node.Devices {
			if device.Holder.Job == "sliced" && device.Profile == "1g.10gb" {
				held[device.Holder.Pod] = device.UUID
			}
		}
	}
	return held
}
