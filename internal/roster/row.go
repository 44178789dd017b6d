package roster

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// maxText bounds each of a row's texts.
const maxText = 200

// Row is what a list shows of a run of any kind.
type Row struct {
	Name      string         `json:"name"`
	Namespace string         `json:"namespace"`
	Kind      string         `json:"kind"`
	State     workload.State `json:"state"`
	Reason    string         `json:"reason,omitempty"`
	Message   string         `json:"message,omitempty"`
	Script    string         `json:"script,omitempty"`
	// Title is what Kubeflow's client called a pipeline's run.
	Title      string       `json:"title,omitempty"`
	Attempt    int          `json:"attempt"`
	CreatedAt  metav1.Time  `json:"createdAt"`
	StartedAt  *metav1.Time `json:"startedAt"`
	FinishedAt *metav1.Time `json:"finishedAt"`
	// Running and Pods count those of a job that has not ended.
	Running     int                   `json:"running"`
	Pods        int                   `json:"pods"`
	StepCounts  *v1alpha1.StepCounts  `json:"stepCounts,omitempty"`
	TrialCounts *workload.TrialCounts `json:"trialCounts,omitempty"`
	// Experiment names the search that it is a trial of.
	Experiment string `json:"experiment,omitempty"`

	searched string
}

// RowOf sums a run up.
func RowOf(w workload.Workload, pods []*corev1.Pod, now time.Time) *Row {
	s := w.Summarize(pods, now)
	row := &Row{
		Name: s.Name, Namespace: s.Namespace, Kind: s.Kind, State: s.State, Reason: s.Reason, Message: short(s.Message), Attempt: s.Attempt,
		CreatedAt: s.CreatedAt, StartedAt: copyOf(s.StartedAt), FinishedAt: copyOf(s.FinishedAt),
		StepCounts: copyOf(s.StepCounts), TrialCounts: copyOf(s.TrialCounts), Experiment: s.Experiment,
	}
	if s.Origin != nil {
		row.Script = short(s.Origin.Script)
	}
	title, _, _ := unstructured.NestedString(w.Object, "spec", "displayName")
	row.Title = short(title)
	if !s.State.Final() {
		row.Running, row.Pods = s.Running(), len(s.Replicas)
	}
	row.searched = strings.ToLower(strings.Join([]string{row.Name, row.Namespace, row.Kind, row.Reason, row.Script, row.Title, row.Experiment}, " "))
	return row
}

// copyOf and short keep a row from holding on to the whole object that its parts point into.
func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

func short(text string) string { return strings.Clone(wording.Shorten(text, maxText)) }

// Filter chooses rows. The zero value leaves out only the trials that are not under way, as ls does.
type Filter struct {
	// Words must all be in the name, namespace, kind, reason, script, title or search, in any case. With any, all trials count.
	Words     string
	Kind      string
	State     workload.State
	AllTrials bool
}

// Selection is what a filter has chosen.
type Selection struct {
	// Rows are newest first.
	Rows []*Row
	// States counts the rows that each state would choose, and Kinds lists those of all rows.
	States map[workload.State]int
	Kinds  []string
	// Trials is how many were left out for being trials.
	Trials int
}

// Apply filters rows.
func (f Filter) Apply(rows []*Row) Selection {
	words, chosen := strings.Fields(strings.ToLower(f.Words)), Selection{Rows: []*Row{}, States: map[workload.State]int{}, Kinds: []string{}}
	for _, row := range rows {
		if !slices.Contains(chosen.Kinds, row.Kind) {
			chosen.Kinds = append(chosen.Kinds, row.Kind)
		}
		switch {
		case f.Kind != "" && row.Kind != f.Kind || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(row.searched, word) }):
		case row.Experiment != "" && (row.State.Final() || row.State == workload.Suspended) && !f.AllTrials && len(words) == 0:
			chosen.Trials++
		default:
			if chosen.States[row.State]++; f.State == "" || row.State == f.State {
				chosen.Rows = append(chosen.Rows, row)
			}
		}
	}
	slices.Sort(chosen.Kinds)
	slices.SortFunc(chosen.Rows, func(a, b *Row) int {
		if order := b.CreatedAt.Compare(a.CreatedAt.Time); order != 0 {
			return order
		}
		return cmp.Compare(a.searched, b.searched)
	})
	return chosen
}
