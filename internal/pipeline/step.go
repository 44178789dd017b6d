package pipeline

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

// State is where a step stands.
type State string

// The states. A step that is Waiting has not been reached, or has been set back by a resume.
const (
	Waiting    State = ""
	Queued     State = "Queued"
	Starting   State = "Starting"
	Running    State = "Running"
	Restarting State = "Restarting"
	Suspended  State = "Suspended"
	Succeeded  State = "Succeeded"
	Failed     State = "Failed"
	// Skipped is for a condition that did not hold, and Cancelled for a failure elsewhere.
	Skipped   State = "Skipped"
	Cancelled State = "Cancelled"
)

// Final reports whether only a resume changes the state.
func (s State) Final() bool { return s.Good() || s == Failed || s == Cancelled }

// Good reports whether the tasks that depend on it may run.
func (s State) Good() bool { return s == Succeeded || s == Skipped }

// Kind is what a step does.
type Kind string

// The kinds.
const (
	GraphStep    Kind = "graph"
	LoopStep     Kind = "loop"
	PodStep      Kind = "pod"
	JobStep      Kind = "job"
	ResourceStep Kind = "resource"
	ImporterStep Kind = "importer"
)

// Step is the record of one task, or of one turn of a loop, in a run. Its JSON form is stored, and is a promise.
type Step struct {
	// Name joins with dots those of the graphs and loops around it, the turns' numbers, and its own. The run's own is empty.
	Name  string `json:"name"`
	Title string `json:"title,omitempty"`
	Kind  Kind   `json:"kind,omitempty"`
	State State  `json:"state"`
	// Message says why it waits, failed or did not run. Culprit is the step that failed a graph or a loop.
	Message string `json:"message,omitempty"`
	Culprit string `json:"culprit,omitempty"`
	// Order counts the steps as they are reached, and Turns is a loop's length.
	Order int `json:"order"`
	Turns int `json:"turns,omitempty"`

	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Attempt counts from 0, and never goes back. Failures and Losses are those since the last resume.
	Attempt  int       `json:"attempt"`
	Failures int       `json:"failures,omitempty"`
	Losses   int       `json:"losses,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	// Deadline, if set, is when this attempt has taken too long.
	Deadline time.Time `json:"deadline,omitzero"`
	// Object is the pod, job or resource of this attempt, once it exists. Earlier holds the jobs of the others.
	Object  *Object  `json:"object,omitempty"`
	Earlier []Object `json:"earlier,omitempty"`

	// Inputs are for display, with long values cut.
	Inputs  Values `json:"inputs,omitzero"`
	Outputs Values `json:"outputs,omitzero"`
	// CachedFrom names the run whose result it took. Otherwise it has a CacheKey, or Uncached says why not.
	CachedFrom string `json:"cachedFrom,omitempty"`
	CacheKey   string `json:"cacheKey,omitempty"`
	Uncached   string `json:"uncached,omitempty"`
	// Twins counts the run's earlier steps with the same CacheKey. They were meant to run again, so each has a result of its own.
	Twins int `json:"twins,omitempty"`
	// AfterFailure says that it ran because of, or despite, a failure, so that a resume runs it again.
	AfterFailure bool `json:"afterFailure,omitempty"`

	// Only the run's own record has these: the digest of its parameters, how often it was resumed, and why its steps are being cancelled.
	Arguments string `json:"arguments,omitempty"`
	Resumes   int    `json:"resumes,omitempty"`
	Halt      string `json:"halt,omitempty"`
}

// Object names something in the API, in the run's namespace.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Task is the last part of its name.
func (s Step) Task() string { return s.Name[strings.LastIndexByte(s.Name, '.')+1:] }

// IsGroup reports whether the step only holds others.
func (s Step) IsGroup() bool { return s.Kind == GraphStep || s.Kind == LoopStep }

// Active reports whether it is under way, and does work of its own.
func (s Step) Active() bool { return !s.IsGroup() && s.State != Waiting && !s.State.Final() }

// Within reports whether it is the step of a name, or inside it.
func (s Step) Within(name string) bool {
	return name == "" || strings.HasPrefix(s.Name, name) && (len(s.Name) == len(name) || s.Name[len(name)] == '.')
}

// Jobs lists the jobs of all its attempts, oldest first.
func (s Step) Jobs() []Object {
	if s.Kind != JobStep || s.Object == nil {
		return s.Earlier
	}
	return append(slices.Clip(s.Earlier), *s.Object)
}

// again returns the record for a step's next attempt.
func (s Step) again(state State, message string) Step {
	s.Earlier, s.Object, s.Deadline = s.Jobs(), nil, time.Time{}
	s.State, s.Message, s.Attempt = state, message, s.Attempt+1
	return s
}

const maxID = 50

var (
	plainID    = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

// ID is a step's name as the file store has it, which takes only short ones.
func ID(name string) string {
	if len(name) <= maxID && plainID.MatchString(name) {
		return name
	}
	return Label(name[max(len(name)-maxID+9, 0):], maxID-9) + "-" + Hash(name)[:8]
}

// Label makes a part of an object's name from any text.
func Label(text string, longest int) string {
	text = strings.TrimLeft(notInLabel.ReplaceAllString(strings.ToLower(text), "-"), "-")
	if text = strings.TrimRight(text[:min(len(text), longest)], "-"); text == "" {
		return "x"
	}
	return text
}

// Hash is the SHA-256 of some values as JSON.
func Hash(values ...any) string {
	sum := sha256.Sum256([]byte(JSON(values)))
	return hex.EncodeToString(sum[:])
}

// Steps holds a run's records by name.
type Steps map[string]Step

// Sorted lists the steps that have been reached within one, in that order, without the run's own.
func (s Steps) Sorted(within string) []Step {
	sorted := []Step{}
	for _, step := range s {
		if step.Name != "" && step.State != Waiting && step.Within(within) {
			sorted = append(sorted, step)
		}
	}
	slices.SortFunc(sorted, func(a, b Step) int { return a.Order - b.Order })
	return sorted
}

// Count sums the steps up.
func (s Steps) Count() (counts v1alpha1.StepCounts) {
	for _, step := range s {
		switch {
		case step.IsGroup() || step.State == Waiting:
		case step.Active():
			counts.Active++
		case step.State == Failed:
			counts.Failed++
		case step.State != Succeeded:
			counts.Skipped++
		case step.CachedFrom != "":
			counts.Cached++
			fallthrough
		default:
			counts.Succeeded++
		}
	}
	return counts
}

// ShortName keeps the end of a long name.
func ShortName(name string) string {
	const longest = 120
	if len(name) > longest {
		return "…" + name[len(name)-longest:]
	}
	return name
}
