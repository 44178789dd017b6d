// Package handover is what a pipeline's controller and the agent in a step's pod
// tell each other. Pods and stored outputs hold it, so a field keeps its meaning in later releases.
package handover

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	// Folder is a step's own. For a process, the agent puts a real path in its place.
	Folder = "/trainyard-step"
	// Verb is the agent's command for a step.
	Verb = "step"
	// SpecVariable holds the Spec as JSON or, if it is large, its digest on SpecShelf.
	SpecVariable = "TRAINYARD_STEP_FILES"
	// TokenVariable holds the token for the file store, on one machine.
	TokenVariable = "TRAINYARD_STEP_TOKEN"
	// SpecShelf is the replica whose content the large Specs are. No step has that name.
	SpecShelf = "step..specs"
	// EmptyMarker is the one file of a folder that has none.
	EmptyMarker = ".trainyard-empty"
	// MaxValue is the most bytes in an output parameter.
	MaxValue = 1 << 20
	// MaxResult is the most bytes in all of a step's.
	MaxResult = 4 << 20
)

// Spec says what to bring before a step's command runs, and what to keep after it.
type Spec struct {
	Inputs  []Input  `json:"inputs,omitempty"`
	Outputs []Output `json:"outputs,omitempty"`
	// Values are the files of output parameters.
	Values []Output `json:"values,omitempty"`
	// Report is the file in which kfp's executor may give values, metadata and other paths.
	Report string `json:"report,omitempty"`
	// Requirements are the lines of a requirements.txt, and Runtime the version of kfp that the command needs.
	Requirements []string `json:"requirements,omitempty"`
	Runtime      string   `json:"runtime,omitempty"`
}

// Returns reports whether the step has anything to keep.
func (s Spec) Returns() bool { return len(s.Outputs)+len(s.Values) > 0 }

// Input is a file or a folder to make, from one of Text, Stored and URI.
type Input struct {
	Path   string  `json:"path"`
	Text   *string `json:"text,omitempty"`
	Stored *Stored `json:"stored,omitempty"`
	URI    string  `json:"uri,omitempty"`
}

// Output is a file or a folder to keep.
type Output struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Optional, for a value, passes over a file that is no short text.
	Optional bool `json:"optional,omitempty"`
}

// Stored is an artifact in its run's part of the file store.
type Stored struct {
	// Holders are the replicas whose outputs have it, under Path. Where two have one file, the first counts.
	Holders  []string `json:"holders"`
	Path     string   `json:"path"`
	IsFolder bool     `json:"isFolder,omitempty"`
	// Beside holds the endings of the files and folders that were written at the path with more after it, as in model.path + ".pt".
	Beside []string `json:"beside,omitempty"`
	// Digest covers its files' names and content.
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// Result is what a step's command left, once it has succeeded.
type Result struct {
	// Texts are the contents of the Values' files, and Values what the report gave instead.
	Texts     map[string]string          `json:"texts,omitempty"`
	Values    map[string]json.RawMessage `json:"values,omitempty"`
	Artifacts map[string]Artifact        `json:"artifacts,omitempty"`
}

// Artifact is one of a Result's. It may have only metadata.
type Artifact struct {
	Stored   *Stored         `json:"stored,omitempty"`
	URI      string          `json:"uri,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

var unsafe = regexp.MustCompile(`[^-_.0-9a-zA-Z]+|^\.+$`)

// Slug makes a file's name of an input's or output's, as Kubeflow does.
func Slug(name string) string { return unsafe.ReplaceAllString(name, "_") }

// BucketPath is where kfp's SDK expects the files of a URI, if that is a bucket's.
func BucketPath(uri string) (string, bool) {
	scheme, rest, _ := strings.Cut(uri, "://")
	root, found := map[string]string{"gs": "/gcs", "s3": "/s3", "minio": "/minio"}[scheme]
	return root + path.Join("/", rest), found
}

// Has reports whether a path among its holders' outputs is one of its files.
func (s Stored) Has(file string) bool {
	rest, found := strings.CutPrefix(file, s.Path)
	ending, _, _ := strings.Cut(rest, "/")
	return found && (ending == "" || slices.Contains(s.Beside, ending))
}
