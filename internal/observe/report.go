// Package observe says what is recorded about a replica while it runs. It links
// nothing of Kubernetes, because the agent must stay small.
package observe

import "time"

const (
	// Format is the version of a stored Report. Fields may be added within it.
	Format = 1
	// MaxReportSize limits a Report as JSON, and MaxProcesses the processes in it.
	MaxReportSize = 512 << 10
	MaxProcesses  = 32

	// FolderVariable names the folder in which each Python process keeps its Process, as NAME.json.
	FolderVariable = "TRAINYARD_OBSERVE_DIR"
	// SwitchVariable, when "0", switches observation off.
	SwitchVariable = "TRAINYARD_OBSERVE"
)

// Report is what has been seen of one run of a replica's main container.
type Report struct {
	Format  int    `json:"format"`
	Replica string `json:"replica"`
	Attempt int    `json:"attempt"`
	// Pod is the pod's UID, where that is known.
	Pod string `json:"pod,omitempty"`
	// Started tells the runs of one attempt apart. At is when the report was made, by the same clock.
	Started time.Time `json:"started"`
	At      time.Time `json:"at"`
	// Processes is empty if no Python with the hook has run.
	Processes []Process `json:"processes,omitempty"`
	Usage
}

// Usage is what the container has used. A part that could not be measured is nil.
type Usage struct {
	CPU          *CPU     `json:"cpu,omitempty"`
	Memory       *Memory  `json:"memory,omitempty"`
	SharedMemory *Memory  `json:"sharedMemory,omitempty"`
	GPUs         []GPU    `json:"gpus,omitempty"`
	History      []Sample `json:"history,omitempty"`
}

// AllFollowed is the number of steps after which the hook rests, and estimates the samples.
const AllFollowed = 100

// CPU holds the counters of the container's control group.
type CPU struct {
	// Limit is in cores, and 0 for none.
	Limit float64 `json:"limit"`
	// Period is the length of the scheduler's periods in seconds, or 0 if it is not known.
	Period float64 `json:"period,omitempty"`
	// Periods counts the scheduler's periods in which the container ran, and Throttled those in which it met its own limit.
	Periods   int64 `json:"periods"`
	Throttled int64 `json:"throttled"`
	// Seconds is the CPU time that it got, and ThrottledSeconds the time for which its threads were held back, summed over the cores, by that limit or its pod's.
	Seconds          float64 `json:"seconds"`
	ThrottledSeconds float64 `json:"throttledSeconds"`
}

// Memory is in bytes.
type Memory struct {
	// Limit is 0 for none.
	Limit int64 `json:"limit"`
	Peak  int64 `json:"peak"`
	// Kills counts the processes that the kernel ended for want of memory.
	Kills int64 `json:"kills,omitempty"`
}

// GPU is one device of the container's.
type GPU struct {
	UUID string `json:"uuid"`
	Name string `json:"name"`
	// Slice says that it is a MIG slice, which reports no utilisation.
	Slice bool `json:"slice,omitempty"`
	// Memory is in bytes.
	Memory Memory `json:"memory"`
	// Busy holds the latest readings, oldest first.
	Busy []Reading `json:"busy,omitempty"`
}

// Reading is a GPU's utilisation at one moment.
type Reading struct {
	At      time.Time `json:"at"`
	Percent int       `json:"percent"`
}
