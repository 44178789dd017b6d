package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// search is an Experiment and its trials, in order.
type search struct {
	workload.Workload
	trials []*katibv1.Trial
}

// searchOf returns nil for what is none.
func (a *app) searchOf(ctx context.Context, found remains) (*search, error) {
	if found.live == nil || !found.live.IsExperiment() {
		return nil, nil
	}
	trials, err := found.live.Trials(ctx, a.target.Client)
	return &search{*found.live, trials}, err
}

// choose finds a trial by its number, or the best.
func (s *search) choose(which string) (*katibv1.Trial, error) {
	if which == "best" {
		if best := tune.Best(s.trials); best != nil {
			return best, nil
		}
		return nil, fmt.Errorf("no trial of %s has ended with a value, so none is the best; name one, as in %s", s.GetName(), tune.TrialName(s.GetName(), 1))
	}
	number, _ := strconv.Atoi(which)
	if i := slices.IndexFunc(s.trials, func(trial *katibv1.Trial) bool {
		return trial.Name == which || trial.Name == tune.TrialName(s.GetName(), number)
	}); i >= 0 {
		return s.trials[i], nil
	}
	return nil, fmt.Errorf("%s has no trial %q; give best, or a number up to %d", s.GetName(), which, len(s.trials))
}

// jobOfTrial returns a trial's job or run, whose object may be gone.
func (a *app) jobOfTrial(ctx context.Context, trial *katibv1.Trial) (remains, error) {
	w := workload.OfTrial(trial)
	if w.GetUID() == "" {
		return remains{}, fmt.Errorf("%s has had no job. %s", trial.Name, describeState("It is", string(workload.TrialState(trial)), trial.Status.Present().Message))
	}
	return a.jobOf(ctx, w.Record().Job, pipeline.Object{APIVersion: w.GetAPIVersion(), Kind: w.GetKind(), Name: w.GetName(), UID: string(w.GetUID())}), nil
}

// findTrial is findPart for SEARCH/TRIAL.
func (a *app) findTrial(ctx context.Context, s *search, which string) (found remains, _ *selection, _ error) {
	which, step := cutStep(which)
	trial, err := s.choose(which)
	if err == nil {
		found, err = a.jobOfTrial(ctx, trial)
	}
	if err != nil {
		return found, nil, err
	}
	return a.partOf(ctx, found, step)
}

// findBest is findPart for the commands to which a search stands for its best trial.
func (a *app) findBest(ctx context.Context, name string) (remains, *selection, error) {
	found, run, err := a.findPart(ctx, name)
	if err != nil {
		return found, nil, err
	}
	s, err := a.searchOf(ctx, found)
	if s == nil || err != nil {
		return found, run, err
	}
	if found, run, err = a.findTrial(ctx, s, "best"); err != nil {
		return found, nil, err
	}
	news := "The best trial is " + found.latest().Name
	if !s.State().Final() {
		news = "The best trial so far is " + found.latest().Name
	}
	if found.live == nil && tune.Best(s.trials).Spec.RetainRun {
		news += ", whose job was removed"
	}
	a.say(news + ".")
	return found, run, nil
}

// trialOf returns nil for a job that is no trial, or if the user may not read that.
func (a *app) trialOf(ctx context.Context, found remains) *katibv1.Trial {
	job, trial := found.latest(), &katibv1.Trial{}
	if found.live != nil && !found.live.IsTrial() || a.target.Client.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: job.Name}, trial) != nil {
		return nil
	} else if trial.Status.JobUID != job.UID && (found.live == nil || !metav1.IsControlledBy(found.live, trial)) {
		return nil
	}
	return trial
}

// logsOfSearch prints each trial's in turn.
func (a *app) logsOfSearch(ctx context.Context, s *search, logs *follow.Logs, streaming bool) error {
	if streaming && !s.State().Final() {
		return usagef("-f follows one trial, such as %s; to follow the search, use: %s", tune.TrialName(s.GetName(), max(len(s.trials), 1)), a.suggest("wait", s.Workload))
	}
	for _, trial := range s.trials {
		found, err := a.jobOfTrial(ctx, trial)
		if err != nil {
			a.say(err.Error())
			continue
		}
		own := *logs
		own.Emit = func(line follow.Line) { logs.Emit(scoped(trial.Name+"/", line)) }
		_, run, err := a.partOf(ctx, found, "")
		if err == nil {
			err = a.logsOf(ctx, found, run, &own, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
