// Package lineage is what a saved model says of itself: where it came from, and how good it is.
package lineage

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// About is stored with a model, so its JSON form is a promise twice over.
type About struct {
	// Metrics holds each one's last value, which is null if it is not finite. Objective names the one that a search went by.
	Metrics   map[string]json.RawMessage `json:"metrics"`
	Objective string                     `json:"objective,omitempty"`
	Lineage   Lineage                    `json:"lineage"`
}

// Lineage is what made a model.
type Lineage struct {
	Run        string            `json:"run"`
	Kind       string            `json:"kind"`
	UID        string            `json:"uid"`
	Experiment string            `json:"experiment,omitempty"`
	Arguments  []string          `json:"arguments,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Image      string            `json:"image,omitempty"`
	trainyard.Origin
}

// Rank is lowest for the metrics that people look for first.
func (m About) Rank(name string) int {
	own := metrics.Echoes(name) == 0
	return slices.Index([]bool{m.Objective != "" && name == m.Objective, own && metrics.Answers(name, m.Objective), own && strings.Contains(name, "acc"), own && strings.Contains(name, "loss"), own, true}, true)
}

// Headline words the first few metrics.
func (m About) Headline() string {
	names := slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(m.Metrics))), func(a, b string) int { return m.Rank(a) - m.Rank(b) })
	var words []string
	for _, name := range names[:min(len(names), 3)] {
		var value *float64
		if json.Unmarshal(m.Metrics[name], &value) == nil && value != nil {
			words = append(words, name+"="+metrics.Brief(*value))
		}
	}
	return strings.Join(words, " ")
}

// Details is a version as the commands and the dashboard show it. Its JSON form is a promise.
type Details struct {
	store.ModelRef
	SavedAt time.Time    `json:"savedAt"`
	Digest  store.Digest `json:"digest"`
	Size    int64        `json:"size"`
	About
	Damaged bool         `json:"damaged,omitempty"`
	Files   []store.File `json:"files,omitempty"`
}

// Of reads what a version says of itself.
func Of(model store.Model) Details {
	details := Details{ModelRef: model.ModelRef, SavedAt: model.SavedAt, Digest: model.Digest, Size: model.Size, Damaged: model.Damaged, Files: model.Files}
	_ = json.Unmarshal(model.About, &details.About) // what another program saved may say nothing
	return details
}
