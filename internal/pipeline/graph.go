// Package pipeline is the graph that every pipeline format converts to, and the
// decisions about a run of it. It talks to no API: facts and a time go in, a plan comes out.
package pipeline

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Format is the kind of file that a pipeline came from.
type Format string

// The formats.
const (
	IR          Format = "v2"
	Workflow    Format = "argo"
	ComponentV1 Format = "component"
)

// Pipeline is a graph of tasks, with the settings of its runs.
type Pipeline struct {
	Name, Description string
	Format            Format
	// Root is a graph.
	Root *Component
	// OnExit, if set, runs once Root has ended in any way.
	OnExit *Task
	// Parallelism is the most steps under way at once, and Deadline how long a run may take. 0 is no limit.
	Parallelism int
	Deadline    time.Duration
	// KeepSucceeded and KeepFailed, if set, are how long a run stays once it has ended.
	KeepSucceeded, KeepFailed *time.Duration
	ServiceAccount            string
	// Workspace, if set, is a volume that each run gets.
	Workspace *corev1.PersistentVolumeClaimSpec
}

// Component is what a task runs: a Graph, or else some Work.
type Component struct {
	Name            string
	Inputs, Outputs map[Name]Port
	Graph           *Graph
	// Work gives a *Work. It reads the inputs and the variables.
	Work Expr
	// Retry is for the tasks that have none of their own.
	Retry *Retry
}

// Name is that of an input or an output. A parameter and an artifact may share their Text.
type Name struct {
	Text     string
	Artifact bool
}

// Parameter names a parameter.
func Parameter(text string) Name { return Name{Text: text} }

// File names an artifact.
func File(text string) Name { return Name{Text: text, Artifact: true} }

// Port describes an input or an output.
type Port struct {
	// Type is a parameter's, and Schema an artifact's.
	Type   Type
	Schema string
	// Spells, if set, is the type that a v1 parameter's text must be of, unless it is empty.
	Spells Type
	// Optional ones may be absent. Default, if not nil, is then used.
	Optional bool
	Default  any
	// Choices, if there are any, are all that it may be.
	Choices []any
	// Line says that one final newline is cut from an output's file.
	Line bool
}

// Graph is tasks that depend on each other.
type Graph struct {
	// Tasks are in an order that they can run in, once the pipeline is validated.
	Tasks   []*Task
	Outputs map[Name]Expr
	// Parallelism is the most steps under way in it at once, unless it is 0.
	Parallelism int
}

// Task is one use of a component.
type Task struct {
	Name, Title string
	Component   *Component
	Arguments   map[Name]Expr
	// After names the tasks that must end first. Validation adds those whose outputs it reads.
	After []string
	// Always runs it even if those fail. A Handler also runs if they were cancelled after they had begun.
	Always, Handler bool
	// When, if set, gives a bool. In a loop, it is asked for each item.
	When Expr
	// Items, if set, gives a list, and the component runs for each, Limit at a time unless that is 0.
	Items Expr
	Limit int
	Retry *Retry
	Cache Cache
}

// Retry says when a failed step runs again.
type Retry struct {
	Limit int
	// The delay starts at Delay, and is multiplied by Factor up to MaxDelay, if that is set.
	Delay, MaxDelay time.Duration
	Factor          float64
	// Within, if set, is how long after the first start the last may be.
	Within time.Duration
	// OnlyLost leaves out the failures of the command itself.
	OnlyLost bool
}

// Cache says whether an earlier result may stand for a step's.
type Cache struct {
	Enabled bool
	// Key, if set, replaces all else that identifies the step.
	Key string
	// MaxAge, if set, is how old the result may be.
	MaxAge *time.Duration
}
