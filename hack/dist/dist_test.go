package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/trainyard-ml/trainyard/internal/install"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheSameFilesGiveTheSameArchive(t *testing.T) {
	source := filepath.Join(t.TempDir(), "file")
	pack := func(mode os.FileMode, reorder func([]entry)) []byte {
		check(t, os.RemoveAll(source))
		check(t, os.WriteFile(source, []byte("text"), mode))
		entries := []entry{must(readEntry("a", source)), {name: "b", link: "a"}}
		reorder(entries)
		file := filepath.Join(t.TempDir(), "out")
		check(t, writeTarball(file, "top", time.Unix(1e9, 0), entries))
		return must(os.ReadFile(file))
	}
	first := pack(0o644, func([]entry) {})
	if !bytes.Equal(first, pack(0o600, slices.Reverse)) {
		t.Error("the umask or the order shows in the archive")
	}
	if bytes.Equal(first, pack(0o700, slices.Reverse)) {
		t.Error("a program is not executable in the archive")
	}
}

func TestChecksumsCoverThisReleaseAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "trainyard-agent"), nil, 0o600))
	for _, version := range []string{"v1.0.0", "v2.0.0"} {
		r := release{version: version, image: "example.invalid/trainyard:1", dir: dir}
		check(t, errors.Join(r.clear(), r.writeChart(), r.writeChecksums()))
	}
	want := fmt.Sprintf("%x  trainyard-2.0.0.tgz\n", sha256.Sum256(must(os.ReadFile(filepath.Join(dir, "trainyard-2.0.0.tgz")))))
	if got := string(must(os.ReadFile(filepath.Join(dir, checksumsFile)))); got != want || len(must(os.ReadDir(dir))) != 3 {
		t.Errorf("got %q beside %v, want %q", got, must(os.ReadDir(dir)), want)
	}
}

func TestEveryVersionSuitsHelm(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.3": "1.2.3", "v1.2.3-rc.1": "1.2.3-rc.1", "v1.2.3-4-gabc-dirty": "1.2.3-4-gabc-dirty", "0123456": "0.0.0-g0123456", "v1.02": "0.0.0-gv1-02",
	} {
		if got := (release{version: version}).chartVersion(); got != want {
			t.Errorf("%s gives %s, want %s", version, got, want)
		}
	}
}

func TestMistakesAreRefusedBeforeAnythingIsBuilt(t *testing.T) {
	good := release{version: "v1.0.0", image: "example.invalid/trainyard:1"}
	check(t, good.validate(allPlatforms, true))
	for want, err := range map[string]error{
		"choose from":       good.validate([]string{"windows/amd64"}, false),
		"no image to push":  good.validate([]string{"darwin/arm64"}, true),
		"VERSION=v1.2.3":    release{version: "../x", image: good.image}.validate(allPlatforms, false),
		"name of an image:": release{version: good.version, image: "A B"}.validate(allPlatforms, false),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Without --server-side, kubectl keeps a copy of each object in an annotation.
func TestPlainKubectlApplyCanTakeEveryObject(t *testing.T) {
	for _, object := range must(install.Manifest(install.Options{Image: "example.invalid/trainyard:1"})) {
		if size := len(must(object.MarshalJSON())); size > validation.TotalAnnotationSizeLimitB-1024 {
			t.Errorf("%s takes %d bytes", object.GetName(), size)
		}
		if group := object.GroupVersionKind().Group; strings.HasSuffix(group, "kubeflow.org") || group == "trainyard.dev" {
			t.Errorf("%s is of a kind that a new cluster does not serve", object.GetName())
		}
	}
}
