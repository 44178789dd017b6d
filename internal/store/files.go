// Package store keeps the bytes of jobs: their code, logs, outputs and checkpoints. It links
// nothing of Kubernetes, because the agent must stay small.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"
	"time"
)

// The errors that callers tell apart. Each comes wrapped in its cause and fix.
var (
	ErrNotFound = errors.New("not in the file store")
	ErrDenied   = errors.New("access denied")
	ErrFull     = errors.New("the file store is full")
	// ErrChecksum says that bytes do not have the digest they were given under.
	ErrChecksum = errors.New("checksum mismatch")
	// ErrUnavailable says that trying again later may work.
	ErrUnavailable = errors.New("the file store cannot be reached")
	// ErrNewer says that the store has a format that this release does not know.
	ErrNewer error = newerError{}
	// ErrUnsupported says that the server is from a release before what was asked of it.
	ErrUnsupported = errors.New("the installation is too old")
)

// newerError counts as an outage, so that pods keep their files until the operator has been upgraded.
type newerError struct{}

func (newerError) Error() string { return "the file store was written by a newer Trainyard" }
func (newerError) Unwrap() error { return ErrUnavailable }

// Digest is "sha256:" and 64 hexadecimal digits.
type Digest string

// Blob is bytes that are known by their digest.
type Blob struct {
	Digest Digest `json:"digest"`
	Size   int64  `json:"size"`
}

// Job names the owner of files. They outlive it, so the UID tells namesakes apart.
type Job struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Path spells a job as NAMESPACE/NAME/UID.
func (j Job) Path() string { return path.Join(j.Namespace, j.Name, j.UID) }

// ParseJob reads a Path.
func ParseJob(text string) (job Job, ok bool) {
	parts := strings.Split(text, "/")
	if len(parts) != 3 {
		return Job{}, false
	}
	return Job{Namespace: parts[0], Name: parts[1], UID: parts[2]}, true
}

// Record is what is known of a job once its object is gone.
type Record struct {
	Job
	Kind      string    `json:"kind"`
	CreatedAt time.Time `json:"createdAt"`
	// Archives are those that the job starts from. They stay as long as a record names them.
	Archives []Digest `json:"archives,omitempty"`
	// Experiment names the search that it is a trial of.
	Experiment string `json:"experiment,omitempty"`
}

// Usage is a record with the size of the job's logs and outputs.
type Usage struct {
	Record
	Bytes     int64     `json:"bytes"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// File is one output of a replica.
type File struct {
	// Path is relative, clean and separated by slashes.
	Path string `json:"path"`
	Blob
	Executable bool      `json:"executable,omitempty"`
	ModifiedAt time.Time `json:"modifiedAt"`
	// Link, in a checkpoint, says that it is a symbolic link, and its content the target.
	Link bool `json:"link,omitempty"`
}

// MaxFiles is the most files in one replica's outputs.
const MaxFiles = 100_000

// Outputs is all that one replica has saved, at one moment.
type Outputs struct {
	Replica string `json:"replica"`
	Attempt int    `json:"attempt"`
	Files   []File `json:"files"`
	// Omitted says, for people, what was left out and why.
	Omitted string `json:"omitted,omitempty"`
	// Result, from a pipeline's step, holds its values and says which of the files are which artifact.
	Result json.RawMessage `json:"result,omitempty"`
}

// Log names what one run of one container printed.
type Log struct {
	Attempt int    `json:"attempt"`
	Replica string `json:"replica"`
	// Pod is the pod's UID.
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// Main says that this is the container that trains.
	Main bool `json:"main"`
	// Run tells several logs of one container apart. The log keeper puts all its restarts in run 0.
	Run int `json:"run"`
	// PodCreated, in Unix seconds, orders pods that have one attempt and replica.
	PodCreated int64 `json:"podCreated"`
}

// Files is the store as commands and pods use it, on this machine or through the
// server. Whatever is put is checked against its digest and appears whole or not
// at all. A reader of a blob ends with ErrChecksum if the bytes are not the right ones.
type Files interface {
	// An archive is a tar of a project or a data folder, shared within a namespace.
	HasArchive(ctx context.Context, namespace string, digest Digest) (bool, error)
	PutArchive(ctx context.Context, namespace string, blob Blob, content io.ReaderAt) error
	OpenArchive(ctx context.Context, namespace string, digest Digest) (io.ReadCloser, error)

	// Register stores a job's record unless there is one, and returns those of its
	// archives that the store lacks.
	Register(ctx context.Context, record Record) (missing []Digest, err error)
	// Jobs lists a namespace's jobs, oldest first. A name selects those that have it.
	Jobs(ctx context.Context, namespace, name string) ([]Usage, error)
	// Remove deletes a job's files, and those of its archives that no other record names.
	Remove(ctx context.Context, job Job) error

	// PutOutput stores one file's content, which counts only once CommitOutputs names it.
	PutOutput(ctx context.Context, job Job, replica string, blob Blob, content io.ReaderAt) error
	// CommitOutputs replaces a replica's outputs, and frees the content that they no longer name.
	CommitOutputs(ctx context.Context, job Job, outputs Outputs) error
	// Outputs returns those of one replica, or of all if it is empty.
	Outputs(ctx context.Context, job Job, replica string) ([]Outputs, error)
	OpenOutput(ctx context.Context, job Job, replica string, digest Digest) (io.ReadCloser, error)

	Checkpoints
	Observations
	Steps
	Models

	// Logs lists a job's logs, in no particular order.
	Logs(ctx context.Context, job Job) ([]Log, error)
	// OpenLog reads a log. Each line starts with its RFC 3339 time and a space.
	OpenLog(ctx context.Context, job Job, log Log) (io.ReadCloser, error)
	// LogChunks lists the numbers of a log's chunks in order. Those of a dropped middle are missing.
	LogChunks(ctx context.Context, job Job, log Log) ([]int, error)
	// OpenLogChunk reads at most MaxLogChunk bytes of whole lines. A chunk only ever grows.
	OpenLogChunk(ctx context.Context, job Job, log Log, number int) (io.ReadCloser, error)
}
