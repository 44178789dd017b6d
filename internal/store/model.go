package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxAbout is the most bytes that are said about a model.
const maxAbout = 256 << 10

// ModelRef names a version of a model, or its latest if Version is 0.
type ModelRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Version   int    `json:"version"`
}

// ParseModelRef reads NAME or NAME:VERSION.
func ParseModelRef(namespace, text string) (ModelRef, error) {
	name, version, given := strings.Cut(text, ":")
	ref := ModelRef{Namespace: namespace, Name: name}
	if given && version != "latest" {
		if ref.Version, _ = strconv.Atoi(strings.TrimPrefix(version, "v")); ref.Version < 1 {
			return ref, fmt.Errorf("%.100q is no version of a model; give a number from 1, or latest", version)
		}
	}
	return ref, validateModelName(name)
}

// validateModelName admits one case only, as two would be one folder on a Mac.
func validateModelName(name string) error {
	if validateName("", strings.ReplaceAll(name, "_", "-"), 63) != nil || name != strings.ToLower(name) {
		return fmt.Errorf("%.100q cannot be the name of a model; give at most 63 lower-case letters, digits, dashes, dots and underscores, starting with a letter or digit", name)
	}
	return nil
}

func (r ModelRef) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d", r.Name, r.Version), ":0")
}

// Validate refuses what the store cannot keep a model under.
func (r ModelRef) Validate() error {
	if err := validateModelName(r.Name); err != nil || r.Version < 0 {
		return fmt.Errorf("%w: %w", ErrInvalid, cmp.Or(err, fmt.Errorf("%d is no version", r.Version)))
	}
	return ValidateNamespace(r.Namespace)
}

// Model is one version, which never changes.
type Model struct {
	ModelRef
	// ID is its draft's own.
	ID      string    `json:"id"`
	SavedAt time.Time `json:"savedAt"`
	// Digest is the SHA-256 of a line for each file, in the order of their paths: its digest's digits, two spaces and its path.
	Digest Digest `json:"digest"`
	Size   int64  `json:"size"`
	Files  []File `json:"files,omitempty"`
	// About holds its metrics and lineage.
	About json.RawMessage `json:"about,omitempty"`
	// Damaged, in a list, says that its record cannot be read.
	Damaged bool `json:"damaged,omitempty"`
}

func (m *Model) seal() {
	sum := sha256.New()
	m.Size = 0
	for _, file := range slices.SortedFunc(slices.Values(m.Files), func(a, b File) int { return cmp.Compare(a.Path, b.Path) }) {
		_, _ = fmt.Fprintf(sum, "%s  %s\n", file.Digest.digits(), file.Path)
		m.Size += file.Size
	}
	m.Digest = digestOf(sum)
}

// Validate refuses a model whose files could not all be written below one folder, or are not those of its digest.
func (m Model) Validate() error {
	sealed := m
	if sealed.seal(); sealed.Digest != m.Digest {
		return fmt.Errorf("%w: the list of the files of model %s is not the one that was saved", ErrChecksum, m.ModelRef)
	} else if len(m.About) > maxAbout || m.About != nil && !json.Valid(m.About) {
		return fmt.Errorf("%w: a model's metrics and lineage must be JSON of at most %d KiB", ErrInvalid, maxAbout>>10)
	}
	return cmp.Or(m.ModelRef.Validate(), validateName("draft's ID", m.ID, 48), Outputs{Replica: "model", Files: m.Files}.Validate())
}

// ModelFolder is one version's part of a Dir, which is all that a container on one machine is shown.
type ModelFolder string

// ModelFolder returns a version's.
func (d Dir) ModelFolder(ref ModelRef) ModelFolder { return ModelFolder(d.path(ref.key(""))) }

// Read returns its record.
func (f ModelFolder) Read() (model Model, _ error) {
	data, err := os.ReadFile(filepath.Join(string(f), modelRecord))
	if err != nil {
		return model, fmt.Errorf("the model is %w any more; trainyard model ls lists those that are", ErrNotFound)
	}
	err = json.Unmarshal(data, &model)
	return model, cmp.Or(err, model.Validate())
}

// Open gives one of its files.
func (f ModelFolder) Open(file File) (io.ReadCloser, error) {
	content, err := os.Open(filepath.Join(string(f), file.Digest.digits()))
	if err != nil {
		return nil, err
	}
	return Verify(content, file.Digest), nil
}
