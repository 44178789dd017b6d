// Package shim runs one command or container under a detached supervisor, so
// that the process, its log and its exit code outlive whoever started it.
//
// Everything about a run is in its folder. The supervisor holds a lock on a file
// there for as long as it lives, which, unlike a process ID, cannot be mistaken
// after a reboot. Supervisors outlive upgrades too: the files, the requests on
// the control pipe and the helper arguments may gain fields, but not change.
package shim

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

const (
	recordVersion  = 1
	maxRecordBytes = 16 << 20

	specFile    = "spec.json"
	startFile   = "start.json"
	exitFile    = "exit.json"
	lockFile    = "lock"
	controlFile = "control"
	// claimFile exists from just before the command may have been started.
	claimFile = "claim"
	// complaintsFile takes the supervisor's own standard error.
	complaintsFile = "supervisor.log"
	shadowsDir     = "shadows"
)

// Spec says what to run. Exactly one of Process and Container is set.
type Spec struct {
	Process   *Process   `json:"process,omitempty"`
	Container *Container `json:"container,omitempty"`
	// Grace is the time between SIGTERM and SIGKILL when the supervisor itself is
	// told to end, as at shutdown.
	Grace time.Duration `json:"grace"`
	// Notes is the caller's, and is kept with the run.
	Notes Notes `json:"notes"`
}

// Notes is what the node must remember about a run.
type Notes struct {
	ImageID string `json:"imageID,omitempty"`
	// Streak counts the short runs just before this one.
	Streak int `json:"streak,omitempty"`
	// StopRank orders the runs of a pod: higher ranks are stopped first.
	StopRank int `json:"stopRank,omitempty"`
	// Devices are the UUIDs of its GPUs and slices.
	Devices []string `json:"devices,omitempty"`
}

// Process is a command on the host.
type Process struct {
	// Argv's first element is looked up in Env's PATH.
	Argv []string `json:"argv"`
	// Env is the whole environment, as KEY=VALUE without repeated keys.
	Env []string `json:"env"`
	Dir string   `json:"dir"`
	// Mounts, if any, are made in a private mount namespace.
	Mounts []Mount `json:"mounts,omitempty"`
	// Writable lists host folders in which a missing mount point may be created.
	Writable []string `json:"writable,omitempty"`
	// Mark is set by Start. See markVariable.
	Mark string `json:"mark,omitempty"`
}

// Mount shows the host's Source at Target.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Container is a Docker or Podman container.
type Container struct {
	// Engine is the path of the docker or podman program.
	Engine string `json:"engine"`
	Name   string `json:"name"`
	// CreateArgs follow `create --name NAME`.
	CreateArgs []string `json:"createArgs"`
	// EnvFile is given to `create` as its --env-file.
	EnvFile []byte `json:"envFile,omitempty"`
	// CreateEnv is added to the environment of `create`.
	CreateEnv []string `json:"createEnv,omitempty"`
	// Init runs Podman's `init` before `start`, which tells why a container cannot
	// start where `start` would mix that into its output.
	Init bool `json:"init,omitempty"`
	// MakeWorkdirArgs go before CreateArgs if `init` finds no working directory.
	MakeWorkdirArgs []string `json:"makeWorkdirArgs,omitempty"`
}

// Reasons for an exit other than the command's own choice.
const (
	ReasonStartError = "StartError"
	ReasonOOMKilled  = "OOMKilled"
	ReasonLost       = "ContainerStatusUnknown"
)

// Exit is how a run ended.
type Exit struct {
	// Code is 128 plus the signal's number after death by a signal.
	Code    int32     `json:"code"`
	At      time.Time `json:"at"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	// Cause is that of the first request to stop that gave one.
	Cause string `json:"cause,omitempty"`
}

const (
	codeStartError = 128
	codeKilled     = 137
)

// stopRequest is one line on the control pipe.
type stopRequest struct {
	Grace time.Duration `json:"grace"`
	Cause string        `json:"cause,omitempty"`
}

type envelope[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func writeRecord[T any](dir, name string, value T) error {
	return atomicfile.WriteJSONUnsynced(filepath.Join(dir, name), envelope[T]{recordVersion, value})
}

func readRecord[T any](dir, name string) (T, error) {
	var record envelope[T]
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return record.Value, err
	}
	defer func() { _ = file.Close() }()
	if err := json.NewDecoder(io.LimitReader(file, maxRecordBytes)).Decode(&record); err != nil {
		return record.Value, fmt.Errorf("%s is damaged: %w", file.Name(), err)
	}
	return record.Value, nil
}
