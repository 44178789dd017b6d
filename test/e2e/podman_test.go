//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"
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
	server := httptest.NewServer(withRefusals(registry.New(registry.Logger(log.New(io.Discard, "", 0)))))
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

// withRefusals has a registry refuse the repositories "private" and "popular".
func withRefusals(rest http.Handler) http.Handler {
	mux := http.NewServeMux()
	refuse := func(repository string, status int, code string) {
		mux.HandleFunc("/v2/"+repository+"/", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "0")
			http.Error(w, fmt.Sprintf(`{"errors": [{"code": %q, "message": "no"}]}`, code), status)
		})
	}
	refuse("private", http.StatusForbidden, "DENIED")
	refuse("popular", http.StatusTooManyRequests, "TOOMANYREQUESTS")
	mux.Handle("/", rest)
	return mux
}

func namePullFaults(s *session) {
	host, _, _ := strings.Cut(s.image, "/")
	foreign, err := name.NewTag(host + "/foreign:1")
	s.check(err)
	s.check(remote.WriteIndex(foreign, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: empty.Image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}},
	})))
	causes := map[string]string{"python": "no such name or tag", "private": "denied access", "popular": "limits how often", "foreign": "not built for the node's platform"}
	for repository := range causes {
		job := s.testdata("failing.yaml").editPods(func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Image = host + "/" + repository + ":1" })
		s.trainyard("run", "-d", "--name", repository, job.file()).ok()
	}
	for repository, cause := range causes {
		s.awaitFinding(repository, "image-pull", cause)
		s.trainyard("rm", repository).ok()
	}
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
