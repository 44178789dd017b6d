//go:build e2e

package python

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// wheel builds a package with one module, which knows its version, and one command.
func wheel(name, version string, requires ...string) (file string, content []byte) {
	metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\nProvides-Extra: more\n", name, version)
	for _, r := range requires {
		metadata += "Requires-Dist: " + r + "\n"
	}
	info := name + "-" + version + ".dist-info/"
	files := [][2]string{
		{name + ".py", fmt.Sprintf("import sys\nversion = %q\ndef main(): print(__import__(sys.argv[1]).version)\n", version)},
		{info + "METADATA", metadata},
		{info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
		{info + "entry_points.txt", fmt.Sprintf("[console_scripts]\n%srun = %[1]s:main\n", name)},
	}
	record := info + "RECORD,,\n"
	for _, f := range files {
		record += f[0] + ",,\n"
	}
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, f := range append(files, [2]string{info + "RECORD", record}) {
		writer, _ := archive.Create(f[0])
		_, _ = writer.Write([]byte(f[1]))
	}
	_ = archive.Close()
	return name + "-" + version + "-py3-none-any.whl", buffer.Bytes()
}

// machine is a user's virtual environment that has torch 1.0+cpu, and an index behind a password.
type machine struct {
	*testing.T
	base, home, cache, index string
	env                      []string
	wheels                   map[string][]byte

	mutex     sync.Mutex
	downloads []string
	onRequest func()
}

// withEachInstaller needs a python3 with pip and ensurepip, and uv, on PATH.
func withEachInstaller(t *testing.T, test func(*machine)) {
	for _, tool := range []string{"pip", "uv"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			test(newMachine(t, tool))
		})
	}
}

func newMachine(t *testing.T, tool string) *machine {
	m := &machine{T: t, home: tree{"bin/.keep": ""}.create(t), wheels: map[string][]byte{}}
	m.base, m.cache = filepath.Join(m.home, "venv"), filepath.Join(m.home, "cache")
	for _, w := range [][]string{
		{"torch", "1.0", "cuda"}, {"torch", "2.0", "cuda"}, {"cuda", "1.0"}, {"small", "1.0"}, {"small", "2.0"}, {"latest", "1.0", "torch>=2"},
		{"vision", "1.0", "torch==1.0"}, {"vision", "2.0", "torch==2.0"}, {"lightning", "1.0", "torch"},
	} {
		file, content := wheel(w[0], w[1], w[2:]...)
		m.wheels[file] = content
	}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.index = "http://me:secret@" + server.Listener.Addr().String() + "/simple"
	// The proxy keeps an installer that ignores our index from reaching any other.
	m.env = []string{"PATH=" + m.home + "/bin", "HOME=" + m.home, "VIRTUAL_ENV=" + m.base, "PIP_INDEX_URL=" + m.index, "HTTPS_PROXY=" + server.URL, "UV_HTTP_RETRIES=0", "PIP_RETRIES=1"}

	check(t, exec.Command("python3", "-m", "venv", "--without-pip", m.base).Run())
	site, err := (&layer{dir: m.base}).siteFolder()
	check(t, err)
	// Like conda's, this torch does without a package that it names.
	_, content := wheel("torch", "1.0+cpu", "cuda", "small; extra == 'more'")
	files, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	check(t, err)
	check(t, os.CopyFS(site, files))
	switch tool {
	case "pip":
		pip, err := exec.Command("python3", "-c", "import pip; print(pip.__path__[0], end='')").Output()
		check(t, err)
		check(t, os.Symlink(string(pip), site+"/pip"))
	case "uv":
		uv, err := exec.LookPath("uv")
		check(t, err)
		check(t, os.Symlink(uv, m.home+"/bin/uv"))
	}
	return m
}

func (m *machine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.onRequest != nil {
		m.onRequest()
	}
	name := path.Base(r.URL.Path)
	if _, password, _ := r.BasicAuth(); password != "secret" {
		w.WriteHeader(http.StatusUnauthorized)
	} else if content, isWheel := m.wheels[name]; isWheel {
		if r.Method == http.MethodGet {
			m.downloads = append(m.downloads, name)
		}
		_, _ = w.Write(content)
	} else {
		w.Header().Set("Content-Type", "text/html")
		var links string
		for file := range m.wheels {
			if strings.HasPrefix(file, name+"-") {
				links += fmt.Sprintf("<a href=%q>%[1]s</a>\n", file)
			}
		}
		if links == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = fmt.Fprint(w, "<!DOCTYPE html>", links)
	}
}

func (m *machine) downloaded(name string) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.ContainsFunc(m.downloads, func(file string) bool { return strings.HasPrefix(file, name+"-") })
}

func (m *machine) request(files tree) Request {
	r := files.request(m.T)
	r.Env, r.Cache, r.Progress = m.env, m.cache, &strings.Builder{}
	return r
}

// prepare wants a Python that finds the given versions, such as "small=2.0".
func (m *machine) prepare(r Request, versions ...string) *Environment {
	m.Helper()
	environment, err := Prepare(m.Context(), r)
	if err != nil || strings.Contains(fmt.Sprint(r.Progress), "secret") {
		m.Fatalf("%v\n%s", err, r.Progress)
	}
	for _, version := range versions {
		name, want, _ := strings.Cut(version, "=")
		if got := m.output(environment.Python, "-c", fmt.Sprintf("import %s as m; print(m.version)", name)); got != want {
			m.Errorf("%s is %s, want %s\n%s", name, got, want, r.Progress)
		}
	}
	return environment
}

func (m *machine) output(program string, args ...string) string {
	command := exec.Command(program, args...)
	command.Env = append(slices.Clone(m.env), "PYTHONDONTWRITEBYTECODE=1")
	output, _ := command.CombinedOutput()
	return strings.TrimSpace(string(output))
}
