package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/collect"
	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/web"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// referenceTo gives a name as the commands take it.
func referenceTo(ref web.Ref) string { return strings.TrimPrefix(ref.Kind.Kind+"/"+ref.Name, "/") }

// findRef is findPart in one request where the kind is known, as pages ask again and again.
func (a *app) findRef(ctx context.Context, ref web.Ref) (found remains, _ *selection, err error) {
	object := &unstructured.Unstructured{}
	if object.SetGroupVersionKind(ref.Kind); ref.Kind.Empty() {
		found, err = a.findRemains(ctx, ref.Name)
	} else if err = a.target.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, object); err == nil {
		found = remainsOf(workload.Workload{Unstructured: object})
	} else if apierrors.IsNotFound(err) {
		absent := fmt.Errorf("%w %q in namespace %s; it may have been deleted", workload.ErrNoJob, ref.Name, ref.Namespace)
		found, err = a.findDeleted(ctx, referenceTo(ref), absent)
	}
	if err != nil {
		return found, nil, err
	}
	return a.partOf(ctx, found, ref.Step)
}

func subjectOf(found remains) web.Subject {
	return web.Subject{Job: found.latest(), Kind: found.kind, Live: found.live}
}

func (d dashboardCommands) FindJob(ctx context.Context, ref web.Ref) (web.Subject, error) {
	a, _ := d.app(ctx, ref.Namespace)
	found, run, err := a.findRef(ctx, ref)
	if err != nil {
		return web.Subject{}, err
	}
	subject := subjectOf(found)
	if run != nil && ref.Step != "" {
		subject.Replicas = map[string]bool{}
		for _, step := range run.within() {
			subject.Replicas[pipeline.ID(step.Name)] = true
			for _, named := range step.Jobs() {
				inner := subjectOf(a.jobOf(ctx, run.latest(), named))
				inner.Step = step.Name
				subject.Inner = append(subject.Inner, inner)
			}
		}
	}
	return subject, nil
}

func (d dashboardCommands) ExplainJob(ctx context.Context, ref web.Ref) (findings []web.Finding, unknown []diagnose.Unknown, _ error) {
	a, _ := d.app(ctx, ref.Namespace)
	found, run, err := a.findRef(ctx, ref)
	var search *search
	if err == nil {
		search, err = a.searchOf(ctx, found)
	}
	var explained []stepExplanation
	switch {
	case err != nil:
	case run != nil:
		explained = a.explainSteps(ctx, run, true)
	case search != nil:
		var result searchExplanation
		result, _, err = a.explainSearch(ctx, search)
		explained = []stepExplanation{{pipeline.Step{Name: result.Trial}, result.Diagnosis}}
	default:
		var result explanation
		result, _, err = a.explain(ctx, found, true)
		explained = []stepExplanation{{Diagnosis: result.Diagnosis}}
	}
	for _, each := range explained {
		for _, finding := range each.Findings {
			findings = append(findings, web.Finding{Finding: finding, Step: each.step.Name})
		}
		unknown = append(unknown, each.Unknown...)
	}
	return findings, unknown, errors.Join(err, ctx.Err())
}

func (d dashboardCommands) StopJob(ctx context.Context, ref web.Ref) ([]string, error) {
	a, said := d.app(ctx, ref.Namespace)
	jobs, err := a.findAll(ctx, []string{referenceTo(ref)})
	if err == nil {
		err = a.stop(ctx, jobs)
	}
	return said.warnings(), err
}

func (d dashboardCommands) ResumeJob(ctx context.Context, ref web.Ref) ([]string, error) {
	a, said := d.app(ctx, ref.Namespace)
	err := a.resume(ctx, []string{referenceTo(ref)}, 0)
	return said.warnings(), err
}

func (d dashboardCommands) RemoveJob(ctx context.Context, ref web.Ref) ([]string, error) {
	a, said := d.app(ctx, ref.Namespace)
	err := a.remove(ctx, []string{referenceTo(ref)})
	return said.warnings(), err
}

func (d dashboardCommands) RepeatJob(ctx context.Context, ref web.Ref) (workload.Workload, []string, error) {
	a, said := d.app(ctx, ref.Namespace)
	a.args = []string{"run", "--again", ref.Name}
	jobs, err := a.start(ctx, withDefaults(&runOptions{again: referenceTo(ref)}))
	if errors.Is(err, errReported) {
		err = errors.New(said.String())
	}
	if err != nil {
		return workload.Workload{}, nil, formError{err}
	}
	return jobs[0], said.warnings(), nil
}

func (d dashboardCommands) MeasureJob(ctx context.Context, ref web.Ref, replica string) (web.Measures, error) {
	a, said := d.app(ctx, ref.Namespace)
	found, run, err := a.findRef(ctx, ref)
	if err != nil {
		return web.Measures{}, err
	}
	series, err := a.readMetrics(ctx, found, run, replica, collect.Query{Usage: true})
	return web.Measures{Series: series, Arguments: a.argumentsOf(ctx, found, run), Warnings: said.warnings()}, err
}

func (d dashboardCommands) OutputsOfJob(ctx context.Context, ref web.Ref) (*outputs.Tree, bool, error) {
	a, _ := d.app(ctx, ref.Namespace)
	found, run, err := a.findRef(ctx, ref)
	if err != nil {
		return nil, false, err
	}
	grows := a.mayGrow(ctx, found, run) // before the tree, so that the last one read is whole
	tree, err := a.readTree(ctx, found, run, false)
	return tree, grows, err
}
