package surroundings

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/project"
)

const (
	// A file larger than maxHashed counts by its size and time. A folder of over maxFiles is not read.
	maxHashed, maxFiles = 4 << 20, 20_000
	// A file that is newer than settled may change again within the same tick of its clock.
	settled = 2 * time.Second
)

// folders is the code that processes can reach.
type folders struct {
	digest string
	// definitions holds the digests of the files that define pipelines, by their names. A step's own
	// part of those is in its command, so editing one step leaves the others cached.
	definitions map[string]string
}

func (f *folders) add(folder, home string, memory *fileMemory) error {
	listing, err := project.Scan(folder, project.Options{Skip: []string{home}})
	if err != nil || listing.Files > maxFiles {
		return fmt.Errorf("its folder %s cannot be read, or has too many files to tell whether one has changed", folder)
	}
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, f.digest)
	for _, name := range listing.Paths() {
		if file := memory.read(filepath.Join(folder, name)); file.isDefinition {
			f.definitions[filepath.Base(name)] += file.digest
		} else {
			_, _ = fmt.Fprintf(hash, "%q %s\n", name, file.digest)
		}
	}
	var linked []string
	for _, left := range listing.Left {
		if left.Reason == project.Linked {
			if linked, err = describeBelow(linked, filepath.Join(folder, left.Path)); err != nil {
				return err
			}
		}
	}
	_, _ = fmt.Fprintf(hash, "%q\n", linked)
	f.digest = fmt.Sprintf("%x", hash.Sum(nil))
	return nil
}

// definitionsIn returns the digests of those that some words run or import.
func (f folders) definitionsIn(words []string) (digests []string) {
	for _, name := range slices.Sorted(maps.Keys(f.definitions)) {
		module := strings.TrimSuffix(name, ".py")
		if slices.ContainsFunc(words, func(word string) bool {
			return word == module || strings.Contains(word, name) || strings.Contains(word, "import "+module) || strings.Contains(word, module+" import ")
		}) {
			digests = append(digests, f.definitions[name])
		}
	}
	return digests
}

// fileMemory spares reading a file again while its size and time stay.
type fileMemory struct {
	mutex sync.Mutex
	known map[string]knownFile
}

type knownFile struct {
	stamp, digest string
	isDefinition  bool
}

func (m *fileMemory) read(path string) knownFile {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return knownFile{}
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	file := knownFile{stamp: fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode())}
	if m.known[path].stamp == file.stamp {
		return m.known[path]
	}
	if file.digest = file.stamp; info.Size() > maxHashed {
		return file
	}
	if data, err := os.ReadFile(path); err == nil {
		file.digest, file.isDefinition = fmt.Sprintf("%x %s", sha256.Sum256(data), info.Mode()), source.Defines(path, data)
	}
	if m.known == nil || len(m.known) > 2*maxFiles {
		m.known = map[string]knownFile{}
	}
	if time.Since(info.ModTime()) > settled {
		m.known[path] = file
	}
	return file
}
