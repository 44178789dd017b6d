// Package launch carries what the node must know about a pod and the API must
// not: the folder and environment it was submitted from, which may hold secrets.
package launch

import (
	"fmt"
	"slices"
	"strings"
)

// Runtime says how a pod's containers run.
type Runtime string

// The runtimes.
const (
	// Auto is a container if Docker or Podman works. It never means the host.
	Auto Runtime = ""
	// Container runs each container in its image.
	Container Runtime = "container"
	// Process runs each container's command on the host. Choosing it is consent.
	Process Runtime = "process"
)

// ParseRuntime reads the value of --runtime or TRAINYARD_RUNTIME.
func ParseRuntime(text string) (Runtime, error) {
	switch runtime := Runtime(text); runtime {
	case Auto, Container, Process:
		return runtime, nil
	case "auto":
		return Auto, nil
	}
	return Auto, fmt.Errorf("unknown runtime %q: use process, container or auto", text)
}

// JobPortVariable is a variable that the node gives to a pod that refers to it
// as $(TRAINYARD_JOB_PORT): a free port, the same for all pods of one job.
const JobPortVariable = "TRAINYARD_JOB_PORT"

// Settings say how to start a pod.
type Settings struct {
	Runtime Runtime `json:"runtime,omitempty"`
	// Dir is where a process starts.
	Dir string `json:"dir"`
	// Env, as KEY=VALUE, is what a process inherits below the pod's own variables.
	// A container inherits none of it.
	Env []string `json:"env"`
}

var inherited = []string{"PATH", "HOME", "USER", "TMPDIR", "TZ", "LANG", "LANGUAGE", "VIRTUAL_ENV", "CONDA_PREFIX", "TRAINYARD_OBSERVE"}

// Allowlisted returns the part of environ that pods from kubectl or an SDK get.
func Allowlisted(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(inherited, name) && !strings.HasPrefix(name, "LC_")
	})
}
