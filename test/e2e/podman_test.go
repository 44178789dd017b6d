//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Sandboxes withhold the right to raise limits, and often run no systemd.
const containersConf = `[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
tmp_dir = "%s/tmp"
`

// The vfs driver leaves no mounts behind and works on any file system.
const storageConf = `[storage]
driver = "vfs"
graphroot = "%[1]s/images"
runroot = "%[1]s/run"
`

const registriesConf = `[[registry]]
location = "%s"
insecure = true
`

// startPodman starts local mode on a Podman with an empty store, and a registry
// that holds the Python image.
func startPodman(t *testing.T) *target {
	s := &session{T: t}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	tag, err := name.NewTag(host + "/python:e2e")
	s.check(err)
	image, err := tarball.ImageFromPath(requireEnv(t, "TRAINYARD_E2E_PYTHON_ARCHIVE"), nil)
	s.check(err)
	s.check(remote.Write(tag, image))

	dir := t.TempDir()
	var env []string
	for variable, contents := range map[string]string{
		"CONTAINERS_CONF":            fmt.Sprintf(containersConf, dir),
		"CONTAINERS_STORAGE_CONF":    fmt.Sprintf(storageConf, dir),
		"CONTAINERS_REGISTRIES_CONF": fmt.Sprintf(registriesConf, host),
	} {
		path := filepath.Join(dir, variable)
		s.check(os.WriteFile(path, []byte(contents), 0o600))
		env = append(env, variable+"="+path)
	}
	local := startLocal(t, "container", env...)
	local.image, local.interrupted = tag.String(), []string{"pytorch"}
	return local
}

func trainScriptInPodman(s *session) {
	s.dir = s.folderOf(files{"where.py": "import os\nprint('in a container:', os.path.exists('/run/.containerenv'))\n"})
	s.wantIn(s.run("where.py").ok(), "in a container: True")
	trainSpirals(s)
}

func pullAndTrainInPodman(s *session) {
	s.command("podman", "image", "exists", s.image).exits(1)

	// Podman puts this file into its containers.
	logs := s.example("pytorch/job.yaml").trainAfter("test -e /run/.containerenv || exit")
	s.wantOneModel(logs, "master-0", "worker-0")
	s.command("podman", "image", "exists", s.image).ok()

	s.trainyard("rm", "fashion-mnist").ok()
	s.await(func() error {
		if left := s.command("podman", "ps", "--all", "--quiet").ok(); left != "" {
			return fmt.Errorf("containers are left:\n%s", left)
		}
		return nil
	})
}
