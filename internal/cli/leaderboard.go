package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// boardRows is how many trials a leaderboard shows.
	boardRows = 10
	// boardPause is the least time between two looks at the trials.
	boardPause = 500 * time.Millisecond
)

func briefOrDash(value float64) string {
	if math.IsNaN(value) {
		return "-"
	}
	return metrics.Brief(value)
}

// boardOf needs at least one trial.
func boardOf(ranked []*katibv1.Trial, notes bool) [][]string {
	const longestValue, longestNote = 40, 120
	names := tune.MetricNames(ranked[0].Spec.Objective)
	head := append([]string{"TRIAL", "STATE"}, names...)
	for _, assignment := range ranked[0].Spec.ParameterAssignments {
		head = append(head, assignment.Name)
	}
	rows := [][]string{append(head, "TIME")}
	for _, t := range ranked {
		row := []string{t.Name, string(workload.TrialState(t))}
		for _, name := range names {
			row = append(row, briefOrDash(tune.Value(t.Spec.Objective, t.Status.Observation, name)))
		}
		for _, assignment := range t.Spec.ParameterAssignments {
			row = append(row, wording.Shorten(cmp.Or(assignment.Value, `""`), longestValue))
		}
		end := time.Now()
		if t.Status.CompletionTime != nil {
			end = t.Status.CompletionTime.Time
		}
		if row = append(row, duration.HumanDuration(max(end.Sub(t.CreationTimestamp.Time), 0))); notes {
			row = append(row, wording.Shorten(t.Status.Present().Message, longestNote))
		}
		rows = append(rows, row)
	}
	return rows
}

func describeAssignments(trial *katibv1.Trial) string {
	var words []string
	for _, assignment := range trial.Spec.ParameterAssignments {
		words = append(words, assignment.Name+"="+shellQuote(assignment.Value))
	}
	return strings.Join(words, " ")
}

func describeTrial(trial *katibv1.Trial) string {
	return fmt.Sprintf("%s, %s %s with %s", trial.Name, trial.Spec.Objective.ObjectiveMetricName, metrics.Format(tune.Score(trial)), describeAssignments(trial))
}

// repeatCommand is the run that tune has noted in a trial, or else one that copies its job.
func (a *app) repeatCommand(s *search, trial *katibv1.Trial) string {
	w := workload.OfTrial(trial)
	if origin := w.Origin(); origin != nil && s.Origin() != nil && !slices.Equal(origin.Command, s.Origin().Command) {
		return shellJoin(origin.Command)
	}
	return a.suggest("run --again", w)
}

// board tells of trials as they end. On a terminal it keeps the leaders below that.
type board struct {
	*app
	told map[string]bool
	// quoted says that the end of a failed trial's log has been shown.
	quoted bool
}

// tellTrials goes on until it is stopped, and then looks once more.
func (a *app) tellTrials(ctx context.Context, w workload.Workload) (stop func()) {
	b, stopped, done := &board{app: a, told: map[string]bool{}}, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for pause, last := boardPause, false; !last; {
			select {
			case <-stopped:
				last = true
			case <-time.After(pause):
			}
			began := time.Now()
			if trials, err := w.Trials(ctx, a.target.Client); err == nil { // the watch of the search reports an outage
				b.show(ctx, trials, !last)
			}
			pause = max(boardPause, 20*time.Since(began))
		}
		a.pin(nil)
	}()
	return func() { close(stopped); <-done }
}

func (b *board) show(ctx context.Context, trials []*katibv1.Trial, live bool) {
	best := tune.Best(trials)
	for _, t := range trials {
		present := t.Status.Present()
		if !t.Status.Ended() || b.told[t.Name] {
			continue
		}
		switch b.told[t.Name] = true; {
		case present.Type != katibv1.Succeeded:
			b.sayf("%s with %s %s: %s", t.Name, describeAssignments(t), map[katibv1.ConditionType]string{
				katibv1.Failed: "failed", katibv1.MetricsUnavailable: "gave no value", katibv1.EarlyStopped: "was stopped early", katibv1.Killed: "was stopped",
			}[present.Type], present.Message)
			if present.Type == katibv1.Failed && !b.quoted {
				b.quote(ctx, t)
			}
		case t == best:
			b.sayf("%s, the best so far", describeTrial(t))
		default:
			b.say(describeTrial(t))
		}
	}
	if file, _ := b.stderr.(*os.File); live && len(trials) > 0 && isTerminal(b.stderr) && os.Getenv("TERM") != "dumb" {
		columns, rows, _ := term.GetSize(int(file.Fd()))
		b.pin(fitLines(leaders(trials), columns, rows))
	}
}

// quote shows how a trial's log ends, which is where a script says that it lacks a flag.
func (b *board) quote(ctx context.Context, trial *katibv1.Trial) {
	const mostLines = 8
	found, err := b.jobOfTrial(ctx, trial)
	if err != nil || workload.OfTrial(trial).IsRun() {
		return
	}
	var mu sync.Mutex
	var lines []string
	_ = b.logsOf(ctx, found, nil, &follow.Logs{Tail: new(int64(mostLines)), Emit: func(line follow.Line) { // it only adds a hint
		mu.Lock()
		defer mu.Unlock()
		lines = append(lines, fmt.Sprintf("  [%s] %s", line.Replica, wording.Shorten(string(line.Text), 300)))
	}}, false)
	if b.quoted = len(lines) > 0; b.quoted {
		b.say(strings.Join(lines[max(len(lines)-mostLines, 0):], "\n"))
	}
}

// leaders words the best trials, and those under way.
func leaders(trials []*katibv1.Trial) string {
	ranked := tune.Rank(trials)
	active := slices.DeleteFunc(slices.Clone(ranked), func(t *katibv1.Trial) bool { return t.Status.Ended() })
	ended := slices.DeleteFunc(ranked, func(t *katibv1.Trial) bool { return !t.Status.Ended() })
	shown := slices.Concat(ended[:min(len(ended), boardRows/2)], active[:min(len(active), boardRows)])
	return fmt.Sprintf("\n%s%d ended, %d under way", formatTable(boardOf(shown, false)), len(ended), len(active))
}

// fitLines cuts lines to a screen, as one that wrapped or scrolled away could not be erased.
func fitLines(text string, columns, rows int) []string {
	lines := strings.Split(text, "\n")
	lines = lines[:min(len(lines), max(cmp.Or(rows, 24)-2, 0))]
	for i, line := range lines {
		width := 0
		for at, letter := range line {
			if width++; letter >= 0x1100 { // it may take two cells
				width++
			}
			if width >= cmp.Or(columns, 80) {
				lines[i] = line[:at]
				break
			}
		}
	}
	return lines
}

// concludeSearch prints the leaderboard, the best trial and what can be done with it.
func (a *app) concludeSearch(ctx context.Context, w workload.Workload) error {
	err := a.target.Client.Get(ctx, client.ObjectKeyFromObject(w), w.Unstructured)
	s, listErr := a.searchOf(ctx, remainsOf(w))
	if err = errors.Join(err, listErr); err != nil || len(s.trials) == 0 {
		return err
	}
	ranked, best := tune.Rank(s.trials), tune.Best(s.trials)
	if err := a.printTable(boardOf(ranked[:min(len(ranked), boardRows)], false)); err != nil || best == nil {
		a.sayf("  Why:     %s\n  Logs:    %s\n  Remove:  %s", a.suggest("why", w), a.suggest("logs", workload.OfTrial(ranked[0])), a.suggest("rm", w))
		return err
	}
	a.printf("\nBest: %s\nRepeat it with: %s\n", describeTrial(best), a.repeatCommand(s, best))
	a.sayf("  Trials:  %s\n  Curves:  %s\n  Save:    %s\n  Remove:  %s", a.suggest("get", w), a.suggest("metrics", w), a.suggest("model save", w, "NAME"), a.suggest("rm", w))
	return nil
}
