// Package chaos plans the faults of a chaos run and judges its journal. It touches nothing:
// the run itself is in test/e2e.
package chaos

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// What says what an event is, and so which of its fields are set.
type What string

// What the workload tells. An execution is one start of its script.
const (
	Start What = "start" // Execution, Run, Unit, Rank, Attempt, Pod, Devices
	Read  What = "read"  // Execution, Name (checkpoint or input), Stamp, Sum
	Step  What = "step"  // Execution, Stamp; told before it is logged
	Write What = "write" // Execution, Stamp; told before a checkpoint or an output is written
	Done  What = "done"  // Execution
	Clash What = "clash" // Execution, Name (a port that it was given, and that was taken)
)

// What the run tells.
const (
	Submit   What = "submit"   // Run, whose name is its kind and a number
	Accepted What = "accepted" // Run
	Refused  What = "refused"  // Run, Problem
	Owed     What = "owed"     // Run, Unit, Rank, Name (its output, if any): work that the run must do if it is accepted
	Finished What = "finished" // Unit, which Trainyard shows as succeeded
	Outcome  What = "outcome"  // Run, Name (its state in the end)
	Result   What = "result"   // Unit, Rank, Stamp, Sum: a downloaded output
	Logged   What = "logged"   // Unit, Name (the text of its logs)
	Aim      What = "aim"      // Fault, Name (its kind), Pod (whose processes it may end, or AnyPod); told before it strikes
	Struck   What = "struck"   // Fault, Name
	Gone     What = "gone"     // Fault, whose pod the API no longer has
	Healed   What = "healed"   // Fault
	Stored   What = "stored"   // Name (a replica's list in the store), Attempt, Stamp: what was seen committed
	File     What = "file"     // Name, Problem
	Held     What = "held"     // Name (where), Count, Limit: devices that pods ask for at one moment
	Resource What = "resource" // Name (KIND/NAME), Problem (if it is still there): a process, port, object or file that the runs had
)

// AnyPod is the aim of a fault that may end any pod's processes until it is healed.
const AnyPod = "*"

// Event is a line of the journal. All writers append to one file, so its order is that of time.
type Event struct {
	What      What   `json:"what"`
	At        string `json:"at,omitempty"`
	Execution string `json:"execution,omitempty"`
	Run       string `json:"run,omitempty"`
	// Unit is a job, a trial or a step.
	Unit    string `json:"unit,omitempty"`
	Rank    int    `json:"rank,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	Pod     string `json:"pod,omitempty"`
	Devices string `json:"devices,omitempty"`
	Stamp   Stamp  `json:"stamp,omitempty"`
	Sum     string `json:"sum,omitempty"`
	Fault   int    `json:"fault,omitempty"`
	Name    string `json:"name,omitempty"`
	Problem string `json:"problem,omitempty"`
	Count   int    `json:"count,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

// Parse reads a journal.
func Parse(journal []byte) (events []Event, _ error) {
	for line := range bytes.Lines(journal) {
		var event Event
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("line %d of the journal, %q: %w", len(events)+1, line, err)
		}
		events = append(events, event)
	}
	return events, nil
}

// Stamp names one write, as EXECUTION:STEP. It is the first line of what was written.
type Stamp string

// StampOf returns that of a file.
func StampOf(content []byte) Stamp {
	first, _, _ := bytes.Cut(content[:min(len(content), 64)], []byte("\n"))
	return Stamp(first)
}

func (s Stamp) split() (execution string, step int) {
	execution, number, _ := strings.Cut(string(s), ":")
	step, _ = strconv.Atoi(number)
	return execution, step
}

// content is what the workload writes under a stamp.
func (s Stamp) content() []byte {
	text := []byte(s + "\n")
	for n := range 5000 {
		text = append(strconv.AppendInt(text, int64(n+1), 10), '\n')
	}
	return append(text, s+"\n"...)
}

// Sum is a file's SHA-256.
func Sum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
