//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// files maps paths in a folder to their contents.
type files map[string]string

func (s *session) folderOf(contents files) string {
	s.Helper()
	folder := s.TempDir()
	s.write(folder, contents)
	return folder
}

func (s *session) write(folder string, contents files) {
	s.Helper()
	for path, content := range contents {
		path = filepath.Join(folder, path)
		s.check(os.MkdirAll(filepath.Dir(path), 0o750))
		s.check(os.WriteFile(path, []byte(content), 0o600))
	}
}

// run is "trainyard run" for a script or a command. Where pods are containers, it
// adds the target's image and the Python that this needs mounted.
func (s *session) run(args ...string) result {
	s.Helper()
	return s.trainyard(slices.Concat([]string{"run"}, s.imageFlags(), args)...)
}

func (s *session) imageFlags() (flags []string) {
	s.Helper()
	if s.image != "" {
		// Test nodes share a few cores, which each pod would take for its own.
		flags = append(flags, "--image", s.image, "--env", "OMP_NUM_THREADS=1")
		if path := s.hostPath(); path != "" {
			flags = append(flags, "--data", s.dataSourceOf(path)+":"+path+":ro", "--env", "PATH="+path+"/bin:/bin")
		}
	}
	return flags
}

// runPlain is run for what needs no framework. On the test cluster that takes the
// image with Debian's Python, which starts sooner and whose user is not root.
func (s *session) runPlain(args ...string) result {
	s.Helper()
	if s.testcluster == "" {
		return s.run(args...)
	}
	return s.trainyard(append([]string{"run", "--image", requireEnv(s.T, "TRAINYARD_E2E_DEBIAN_IMAGE")}, args...)...)
}

const hostPathVolume = `apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadOnlyMany]
  hostPath: {path: %[2]q, type: Directory}
`

const hostPathClaim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: python}
spec:
  volumeName: %[1]s
  storageClassName: ""
  accessModes: [ReadOnlyMany]
  resources: {requests: {storage: 1Gi}}
`

// dataSourceOf names a folder of the nodes for --data. On a cluster that takes a
// claim, as a folder would be uploaded.
func (s *session) dataSourceOf(path string) string {
	s.Helper()
	if !s.isCluster {
		return path
	}
	if admin := s.admin(); admin.kubectl("get", "pvc", "python", "--ignore-not-found").ok() == "" {
		admin.create(fmt.Sprintf(hostPathVolume, s.namespace, path))
		s.Cleanup(func() { admin.kubectl("delete", "pv", admin.namespace, "--wait=false").ok() })
		// A claim that comes before its volume is ready waits up to 15 s for another try.
		admin.kubectl("wait", "pv/"+s.namespace, "--for", "jsonpath={.status.phase}=Available", "--timeout", "2m").ok()
		admin.create(fmt.Sprintf(hostPathClaim, s.namespace))
		admin.kubectl("wait", "pvc/python", "--for", "jsonpath={.status.phase}=Bound", "--timeout", "2m").ok()
	}
	return "claim/python"
}
