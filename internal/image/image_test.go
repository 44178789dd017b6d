package image

import (
	"archive/tar"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/trainyard-ml/trainyard/internal/project"
)

var asWriter = remote.WithAuth(&authn.Basic{Username: "writer", Password: "secret"})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// guarded is a registry that lets reader pull, and writer push too.
func guarded() http.Handler {
	inner := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case password != "secret":
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case user != "writer" && r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.WriteHeader(http.StatusForbidden)
		default:
			inner.ServeHTTP(w, r)
		}
	})
}

// serveBases returns a registry with base:multi, for two platforms, and base:arm.
func serveBases(t *testing.T) string {
	server := httptest.NewServer(guarded())
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	var index v1.ImageIndex = empty.Index
	var base v1.Image
	for _, architecture := range []string{"amd64", "arm64"} {
		base = mutate.MediaType(must(random.Image(64, 2)), types.OCIManifestSchema1)
		file := must(base.ConfigFile())
		file.OS, file.Architecture = "linux", architecture
		file.Config = v1.Config{User: "app", Entrypoint: []string{"bash"}, Env: []string{"A=1"}, Labels: map[string]string{"vendor": "x", RevisionLabel: "base"}}
		base = must(mutate.ConfigFile(base, file))
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: base, Descriptor: v1.Descriptor{Platform: file.Platform()}})
	}
	if err := errors.Join(remote.WriteIndex(must(name.NewTag(host+"/base:multi")), index, asWriter), remote.Write(must(name.NewTag(host+"/base:arm")), base, asWriter)); err != nil {
		t.Fatal(err)
	}
	return host
}

// logInAs writes credentials where the variable of Docker or Podman says.
func logInAs(t *testing.T, variable, user string, hosts ...string) {
	dir := t.TempDir()
	for _, name := range []string{"HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"} {
		t.Setenv(name, filepath.Join(dir, "none"))
	}
	var entries []string
	for _, host := range hosts {
		entries = append(entries, fmt.Sprintf(`%q: {"auth": %q}`, host, base64.StdEncoding.EncodeToString([]byte(user+":secret"))))
	}
	file := filepath.Join(dir, "config.json")
	must(0, os.WriteFile(file, []byte(`{"auths": {`+strings.Join(entries, ",")+`}}`), 0o600))
	t.Setenv(variable, map[string]string{"DOCKER_CONFIG": dir, "REGISTRY_AUTH_FILE": file}[variable])
}

func sample(t *testing.T) Content {
	root := t.TempDir()
	must(0, errors.Join(os.Mkdir(root+"/모델", 0o700), os.WriteFile(root+"/train.py", []byte("print()"), 0o600), os.Symlink("train.py", root+"/link")))
	return Content{
		Code: must(must(project.Scan(root, project.Options{})).Pack()), Command: []string{"python3", "train.py"}, Commit: "abc", Dirty: true,
		Env: func(env []string) []string { return append(env, "B=2") },
	}
}

func TestBuildAddsOneReproducibleLayer(t *testing.T) {
	from, to := serveBases(t), serveBases(t)
	logInAs(t, "DOCKER_CONFIG", "writer", from, to)
	content, route := sample(t), must(NewRoute(from+"/base:multi", to+"/team/train:v1", "linux/arm64", false))
	pushed := must(Build(t.Context(), route, content))
	logInAs(t, "REGISTRY_AUTH_FILE", "writer", from, to)
	if again := must(Build(t.Context(), route, sample(t))); again != pushed || !strings.HasPrefix(pushed, to+"/team/train:v1@sha256:") {
		t.Errorf("pushed %s, and then %s", pushed, again)
	}

	built := must(remote.Image(must(name.ParseReference(pushed)), asWriter))
	must(0, validate.Image(built))
	file, layers := must(built.ConfigFile()), must(built.Layers())
	want := v1.Config{
		User: "app", WorkingDir: "/workspace", Cmd: content.Command, Env: []string{"A=1", "B=2"},
		Labels: map[string]string{"vendor": "x", RevisionLabel: "abc", DirtyLabel: "true", CodeLabel: string(content.Code.Digest)},
	}
	if diff := cmp.Diff(want, file.Config); diff != "" || file.Architecture != "arm64" || len(layers) != 3 || must(layers[2].MediaType()) != types.OCILayer {
		t.Fatalf("%s with %d layers: %s", file.Architecture, len(layers), diff)
	}
	var entries []string
	reader := tar.NewReader(must(layers[2].Uncompressed()))
	for header, err := reader.Next(); err == nil; header, err = reader.Next() {
		entries = append(entries, fmt.Sprintf("%s %o %s%s", header.Name, header.Mode, header.Linkname, must(io.ReadAll(reader))))
	}
	if diff := cmp.Diff([]string{"workspace/ 777 ", "workspace/link 777 train.py", "workspace/train.py 666 print()", "workspace/모델/ 777 "}, entries); diff != "" {
		t.Error(diff)
	}
}

func TestFailuresGiveCauseAndFix(t *testing.T) {
	host, closed, selfSigned := serveBases(t), httptest.NewServer(nil), httptest.NewUnstartedServer(guarded())
	closed.Close()
	selfSigned.Config.ErrorLog = log.New(io.Discard, "", 0)
	selfSigned.StartTLS()
	defer selfSigned.Close()
	gone, untrusted := closed.Listener.Addr().String(), selfSigned.Listener.Addr().String()
	for _, c := range []struct{ user, base, push, platform, want string }{
		{"writer", host + "/base:typo", host, "", "has no such image; check its name and tag"},
		{"", host + "/base:arm", host, "", "does not exist or is private; check its name, or run `docker login " + host},
		{"reader", host + "/base:arm", host, "", "denied access; run `docker login " + host},
		{"writer", gone + "/base", host, "", gone + " cannot be reached (connect: connection refused)"},
		{"writer", host + "/base:arm", gone, "", "cannot push " + gone + "/train: " + gone + " cannot be reached"},
		{"writer", host + "/base:multi", host, "linux/s390x", "only for linux/amd64, linux/arm64; choose one of those with --platform"},
		{"writer", host + "/base:arm", host, "linux/amd64", "not made for linux/amd64, only for linux/arm64"},
		{"writer", host + "/base:arm", untrusted, "", "is not trusted; set SSL_CERT_FILE"},
	} {
		if logInAs(t, "DOCKER_CONFIG", c.user, host); c.user == "" {
			logInAs(t, "DOCKER_CONFIG", "")
		}
		_, err := Build(t.Context(), must(NewRoute(c.base, c.push+"/train", c.platform, false)), sample(t))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	logInAs(t, "DOCKER_CONFIG", "writer", host, untrusted)
	if _, err := Build(t.Context(), must(NewRoute(host+"/base:arm", untrusted+"/train", "", true)), sample(t)); err != nil {
		t.Errorf("an insecure registry: %v", err)
	}
}

func TestWrongNamesAreRefused(t *testing.T) {
	for flag, c := range map[string][3]string{"--base": {"", "team/train", ""}, "--push": {"python", "Team/Train", ""}, "--platform": {"python", "team/train", "arm64"}} {
		if _, err := NewRoute(c[0], c[1], c[2], false); err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
