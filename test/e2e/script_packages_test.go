//go:build e2e

package e2e

import (
	"archive/zip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing/fstest"
)

// needsGreeter is a project that declares a package which only our index has.
var needsGreeter = files{
	"requirements.txt": "trainyard-e2e-greeter==1.0\n",
	"train.py": `import os, sys, greeter
print(greeter.greeting)
print(f"uid={os.getuid()} python={sys.base_prefix}")
`,
}

const greeterWheel = "trainyard_e2e_greeter-1.0-py3-none-any.whl"

var greeterFiles = fstest.MapFS{
	"greeter.py": {Data: []byte(`greeting = "hello from the index"`)},
	"trainyard_e2e_greeter-1.0.dist-info/METADATA": {Data: []byte("Metadata-Version: 2.1\nName: trainyard-e2e-greeter\nVersion: 1.0\n")},
	"trainyard_e2e_greeter-1.0.dist-info/WHEEL":    {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")},
	"trainyard_e2e_greeter-1.0.dist-info/RECORD":   {Data: []byte("greeter.py,,\n")},
}

// serveIndex serves the greeter on an address of this machine, and counts the requests.
func (s *session) serveIndex(host string) (url string, requests *atomic.Int32) {
	s.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/simple/trainyard-e2e-greeter/", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, `<!DOCTYPE html><a href="/`+greeterWheel+`">`+greeterWheel+`</a>`)
	})
	mux.HandleFunc("/"+greeterWheel, func(w http.ResponseWriter, _ *http.Request) {
		wheel := zip.NewWriter(w)
		_ = wheel.AddFS(greeterFiles) // the installer notices a broken wheel
		_ = wheel.Close()
	})
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	s.check(err)
	requests = new(atomic.Int32)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		mux.ServeHTTP(w, r)
	})}}
	server.Start()
	s.Cleanup(server.Close)
	return server.URL + "/simple", requests
}

func installMissingPackageOnce(s *session) {
	index, requests := s.serveIndex("127.0.0.1")
	s.dir, s.exported = s.folderOf(needsGreeter), []string{"PIP_INDEX_URL=" + index}
	first := s.run("train.py", "--workers", "2")
	s.wantFromBoth(first.ok(), "hello from the index")
	s.wantIn(first.stderr, "Installing", "trainyard-e2e-greeter")
	s.wantIn(s.command("python3", "-c", "import greeter").exits(1).stderr, "No module named 'greeter'")

	requests.Store(0)
	second := s.run("train.py", "--workers", "2")
	s.wantFromBoth(second.ok(), "hello from the index")
	if requests.Load() > 0 || strings.Contains(second.stderr, "Installing") {
		s.Errorf("the second run installed again, with %d requests to the index:\n%s", requests.Load(), second)
	}
}

// ownAddress is where the test cluster's pods reach this process, which runs beside its registry.
func (s *session) ownAddress() string {
	s.Helper()
	host, _, err := net.SplitHostPort(requireEnv(s.T, "TESTCLUSTER_REGISTRY"))
	s.check(err)
	return host
}

// installIntoImagesOwnPython names neither an image nor an index: the installation gives both.
func installIntoImagesOwnPython(s *session) {
	index, _ := s.serveIndex(s.ownAddress())
	s.install(s.T, "--package-index", index, "--default-image", "none="+requireEnv(s.T, "TRAINYARD_E2E_DEBIAN_IMAGE"))
	s.dir = s.folderOf(needsGreeter)
	logs := s.trainyard("run", "train.py", "--workers", "2").ok()
	s.wantFromBoth(logs, "hello from the index")
	s.wantFromBoth(logs, "uid=1000 python=/usr")
}

func buildPushAndRun(s *session) {
	s.dir = s.folderOf(files{"train.py": "import settings\nprint(settings.edition, __file__)\n", "settings.py": "edition = 'baked in'"})
	repository := fmt.Sprintf("%s/%s/train", requireEnv(s.T, "TESTCLUSTER_REGISTRY"), s.namespace)
	base := requireEnv(s.T, "TRAINYARD_E2E_DEBIAN_IMAGE")
	image := strings.TrimSpace(s.trainyard("build", "train.py", "--base", base, "--push", repository+":v1", "--insecure-registry").ok())
	s.wantIn(image, repository, "@sha256:")

	// Now only the image has the code.
	s.check(os.RemoveAll(s.dir))
	s.dir = s.TempDir()
	logs := s.trainyard("run", "--image", image, "--no-code", "--workers", "2", "--", "python3", "train.py").ok()
	s.wantFromBoth(logs, "baked in /workspace/train.py")
}
