package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ml/trainyard/hack/image/pack"
)

const stampVariable = "github.com/trainyard-ml/trainyard/internal/version.stamp"

// buildFor writes a platform's archive. For Linux it also writes the image, and returns that.
func (r release) buildFor(platform string) (v1.Image, error) {
	suffix := r.version + "_" + strings.ReplaceAll(platform, "/", "_")
	// The folder stays, which lets Go skip linking what has not changed.
	built := filepath.Join("dist", "build", platform)
	packages := []string{"./cmd/trainyard"}
	if isLinux(platform) {
		packages = append(packages, "./cmd/trainyard-operator", "./cmd/trainyard-agent")
	}
	flags := []string{"build", "-ldflags", "-s -w -X " + stampVariable + "=" + r.version, "-o", built + "/"}
	if _, err := output(goFor(platform, append(flags, packages...)...)); err != nil {
		return nil, err
	}
	notices, err := noticesOf(platform, packages)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(built, noticesFile), notices, 0o644); err != nil {
		return nil, err
	}
	if err := r.writeArchive("trainyard_"+suffix, built); err != nil || !isLinux(platform) {
		return nil, err
	}
	image, err := pack.Assemble([]string{filepath.Join(built, "trainyard-operator"), filepath.Join(built, "trainyard-agent")}, "LICENSE", filepath.Join(built, noticesFile))
	if err != nil {
		return nil, err
	}
	return image, pack.Save(image, r.image, filepath.Join(r.dir, "trainyard-image_"+suffix+".tar"))
}

func goFor(platform string, args ...string) *exec.Cmd {
	system, architecture, _ := strings.Cut(platform, "/")
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	return command
}

// writeArchive lays the files out as a built clone does, so that the README's commands work in both.
func (r release) writeArchive(name, built string) error {
	tracked, err := output(exec.Command("git", "ls-files", "-z", "LICENSE", "README.md", "SECURITY.md", "CONTRIBUTING.md", "docs", "examples"))
	if err != nil {
		return err
	}
	entries := []entry{{name: "bin/kubectl-trainyard", link: "trainyard"}, {name: "bin/kubectl_complete-trainyard", link: "trainyard"}}
	sources := map[string]string{"bin/trainyard": filepath.Join(built, "trainyard"), noticesFile: filepath.Join(built, noticesFile)}
	for file := range strings.SplitSeq(strings.TrimSuffix(tracked, "\x00"), "\x00") {
		sources[file] = file
	}
	for inArchive, source := range sources {
		read, err := readEntry(inArchive, source)
		if err != nil {
			return err
		}
		entries = append(entries, read)
	}
	return writeTarball(filepath.Join(r.dir, name+".tar.gz"), name, r.time, entries)
}
