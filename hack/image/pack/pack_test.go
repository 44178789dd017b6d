package pack

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// buildProgram returns an empty Go program named "operator".
func buildProgram(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600))
	build := exec.Command("go", "build", "-o", "operator", "main.go")
	build.Dir = dir
	build.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "operator")
}

func assembled(t *testing.T, program string) v1.Image {
	t.Helper()
	image, err := Assemble([]string{program})
	check(t, err)
	return image
}

func saved(t *testing.T, program string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image.tar")
	check(t, Save(assembled(t, program), "localhost/trainyard:dev", path))
	return path
}

func TestImageRunsTheProgramWithoutRoot(t *testing.T) {
	image, err := tarball.ImageFromPath(saved(t, buildProgram(t)), nil)
	check(t, err)

	file, err := image.ConfigFile()
	check(t, err)
	if got, want := file.Platform().String(), "linux/"+runtime.GOARCH; got != want {
		t.Errorf("platform = %s, want %s", got, want)
	}
	if file.Config.User != "65532:65532" || !slices.Equal(file.Config.Entrypoint, []string{"/operator"}) {
		t.Errorf("runs %v as %q, want /operator as 65532:65532", file.Config.Entrypoint, file.Config.User)
	}
	contents := mutate.Extract(image)
	defer contents.Close()
	header, err := tar.NewReader(contents).Next()
	check(t, err)
	if header.Name != "operator" || header.Mode != 0o755 {
		t.Errorf("holds %s with mode %o, want operator with mode 755", header.Name, header.Mode)
	}
}

func TestSameProgramGivesSameArchive(t *testing.T) {
	program := buildProgram(t)
	first, err := os.ReadFile(saved(t, program))
	check(t, err)
	check(t, os.Chtimes(program, time.Time{}, time.Now().Add(time.Hour)))
	second, err := os.ReadFile(saved(t, program))
	check(t, err)
	if !bytes.Equal(first, second) {
		t.Error("the archives differ")
	}
}

func startRegistry(t *testing.T) (address string) {
	t.Setenv("HOME", t.TempDir()) // keeps the developer's credential helpers out of it
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEachArchitectureGetsItsOwnImageFromOneName(t *testing.T) {
	images, base := map[string]v1.Image{}, assembled(t, buildProgram(t))
	for _, architecture := range []string{"amd64", "arm64"} {
		config, err := base.ConfigFile()
		check(t, err)
		config = config.DeepCopy()
		config.Architecture = architecture
		images[architecture], err = mutate.ConfigFile(base, config)
		check(t, err)
	}
	pinned, err := Push(startRegistry(t)+"/trainyard:v1", images["amd64"], images["arm64"])
	check(t, err)
	reference, err := name.NewDigest(pinned)
	check(t, err)
	for architecture := range images {
		pulled, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		check(t, err)
		if config, err := pulled.ConfigFile(); err != nil || config.Architecture != architecture {
			t.Errorf("%s gets %+v, %v", architecture, config, err)
		}
	}
}

func TestPushedImageCanBePulledByDigest(t *testing.T) {
	pinned, err := Push(startRegistry(t)+"/trainyard:v1", assembled(t, buildProgram(t)))
	check(t, err)
	reference, err := name.NewDigest(pinned)
	check(t, err)
	if _, err := remote.Image(reference); err != nil {
		t.Errorf("pulling %s: %v", pinned, err)
	}
}

func TestAnArchiveIsPushedAsTheImageThatItWasSavedFrom(t *testing.T) {
	program, destination := buildProgram(t), startRegistry(t)+"/trainyard:v1"
	images, err := Load(saved(t, program))
	check(t, err)
	got, err := Push(destination, images...)
	check(t, err)
	if want, err := Push(destination, assembled(t, program)); err != nil || got != want {
		t.Errorf("the archive is pushed as %s, and the image as %s (%v)", got, want, err)
	}
}

func TestProgramThatMayNeedLibcIsRefused(t *testing.T) {
	program := buildProgram(t)
	contents, err := os.ReadFile(program)
	check(t, err)
	// Editing the recorded setting spares the test a C compiler.
	contents = bytes.ReplaceAll(contents, []byte("CGO_ENABLED=0"), []byte("CGO_ENABLED=1"))
	check(t, os.WriteFile(program, contents, 0o600))

	if _, err := Assemble([]string{program}); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=0") {
		t.Errorf("error = %v, want one that names CGO_ENABLED=0", err)
	}
}
