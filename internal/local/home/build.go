package home

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	release "github.com/trainyard-ml/trainyard/internal/version"
)

// identifyingBytes cover the Go build ID, which the linker puts near the start.
const identifyingBytes = 64 << 10

// build identifies an executable.
type build struct {
	Version  string    `json:"version"`
	Digest   string    `json:"digest"`
	Modified time.Time `json:"modified"`
}

// supersedes reports whether b should replace a running other. Releases are
// compared by number, and anything else by the age of its file.
func (b build) supersedes(other build) bool {
	if b.Digest == other.Digest {
		return false
	}
	mine, err := version.ParseSemantic(b.Version)
	theirs, otherErr := version.ParseSemantic(other.Version)
	if err == nil && otherErr == nil && !releaseOf(mine).EqualTo(releaseOf(theirs)) {
		return releaseOf(mine).GreaterThan(releaseOf(theirs))
	}
	return b.Modified.After(other.Modified)
}

// releaseOf drops what follows the three numbers, such as git's count of commits.
func releaseOf(v *version.Version) *version.Version {
	return version.MajorMinor(v.Major(), v.Minor()).WithPatch(v.Patch())
}

func identify(path string) (build, error) {
	file, err := os.Open(path)
	if err != nil {
		return build{}, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return build{}, err
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, identifyingBytes); err != nil && !errors.Is(err, io.EOF) {
		return build{}, err
	}
	return build{Version: release.String(), Digest: fmt.Sprintf("%x-%d", hash.Sum(nil)[:12], info.Size()), Modified: info.ModTime()}, nil
}

// Executable is the home's own copy of the program. The background process
// starts pods through it long after "go run" or an upgrade removed the original.
func (h Home) Executable() string { return h.Path("bin", "trainyard") }

func (h Home) keepExecutable(path string, own build) error {
	if kept, err := identify(h.Executable()); err == nil && kept.Digest == own.Digest {
		return nil
	}
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	// A hard link would be quicker, but would make "cp" onto the original fail while we run.
	return atomicfile.Copy(h.Executable(), source, 0o755) // a container that mounts it may run as anyone
}
