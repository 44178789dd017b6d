// Command dist builds the files of a release, which docs/install.md lists.
// Run it at the root of a clone, with "make dist".
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trainyard-ml/trainyard/hack/image/pack"
	"github.com/trainyard-ml/trainyard/internal/install"
)

var allPlatforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

var safeInNames = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+-]*$`)

type release struct {
	version, image, dir string
	// time is the commit's, which every packed file gets, so that a second build gives the same bytes.
	time time.Time
}

func main() {
	var r release
	flag.StringVar(&r.dir, "o", "dist/release", "the `folder` to write, in which an earlier release's files are removed")
	flag.StringVar(&r.version, "version", "", "the release's `version`")
	flag.StringVar(&r.image, "image", "", "the `reference` of the image, which the YAML and the chart name")
	push := flag.Bool("push", false, "push the image there, with the credentials of docker login or podman login")
	flag.Parse()
	log.SetFlags(0)
	platforms := flag.Args()
	if len(platforms) == 0 {
		platforms = allPlatforms
	} else if slices.Equal(platforms, []string{"none"}) { // the YAML and the chart alone
		platforms = nil
	}
	if err := r.validate(platforms, *push); err != nil {
		log.Fatal(err)
	}
	if err := r.build(platforms, *push); err != nil {
		log.Fatal(err)
	}
}

func (r release) validate(platforms []string, push bool) error {
	for _, platform := range platforms {
		if !slices.Contains(allPlatforms, platform) {
			return fmt.Errorf("%q is not a platform; choose from %s, or none", platform, strings.Join(allPlatforms, " "))
		}
	}
	if push && !slices.ContainsFunc(platforms, isLinux) {
		return errors.New("there is no image to push without a Linux platform; add one to PLATFORMS")
	}
	if !safeInNames.MatchString(r.version) {
		return fmt.Errorf("%q cannot be a version; build in a git clone, or give one such as VERSION=v1.2.3", r.version)
	}
	return install.Options{Image: r.image}.Validate()
}

func isLinux(platform string) bool { return strings.HasPrefix(platform, "linux/") }

func (r release) build(platforms []string, push bool) error {
	committed, err := output(exec.Command("git", "log", "-1", "--format=%ct"))
	if err != nil {
		return fmt.Errorf("a release is built in a git clone: %w", err)
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(committed), 10, 64)
	if err != nil {
		return err
	}
	r.time = time.Unix(seconds, 0)
	if err := r.clear(); err != nil {
		return err
	}
	var images []v1.Image
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(platforms))) {
		log.Println("Building for", platform)
		image, err := r.buildFor(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if image != nil {
			images = append(images, image)
		}
	}
	if err := errors.Join(r.writeYAML(), r.writeChart()); err != nil {
		return err
	}
	if push {
		pinned, err := pack.Push(r.image, images...)
		if err != nil {
			return fmt.Errorf("pushing to %s: %w", r.image, err)
		}
		log.Println("Pushed", pinned)
	}
	return r.writeChecksums()
}

const checksumsFile = "SHA256SUMS"

var releaseFile = regexp.MustCompile(`^(trainyard[-_].*\.(tar|gz|tgz|yaml)|` + checksumsFile + `)$`)

// files lists the release's own, as the folder may be anybody's.
func (r release) files() (files []string, err error) {
	entries, err := os.ReadDir(r.dir)
	for _, entry := range entries {
		if releaseFile.MatchString(entry.Name()) {
			files = append(files, filepath.Join(r.dir, entry.Name()))
		}
	}
	return files, err
}

func (r release) clear() error {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	files, err := r.files()
	for _, file := range files {
		err = errors.Join(err, os.Remove(file))
	}
	return err
}

// writeChecksums comes last, so that only a whole release has them.
func (r release) writeChecksums() error {
	files, err := r.files()
	if err != nil {
		return err
	}
	var sums []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), filepath.Base(file))
		log.Printf("Wrote %s (%.1f MB)", file, float64(len(data))/1e6)
	}
	return os.WriteFile(filepath.Join(r.dir, checksumsFile), sums, 0o644)
}

func output(command *exec.Cmd) (string, error) {
	command.Stderr = os.Stderr
	data, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w", strings.Join(command.Args[:2], " "), err)
	}
	return string(data), err
}
