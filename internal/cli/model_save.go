package cli

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/collect"
	"github.com/trainyard-ml/trainyard/internal/lineage"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// A model notes at most mostMetrics, and cuts each argument at longestArgument bytes.
const mostMetrics, longestArgument = 200, 2000

func (a *app) saveModel(ctx context.Context, from, name string, paths []string, checkpoint bool, output format) error {
	ref, err := a.modelRef(name)
	if err != nil {
		return err
	} else if strings.Contains(name, ":") {
		return usagef("a version never changes, and each save makes the next; give only the name, %s", ref.Name)
	}
	found, part, err := a.findBest(ctx, from)
	if err != nil {
		return err
	}
	job := found.latest()
	tree, err := a.readTree(ctx, found, part, checkpoint)
	if err != nil {
		return err
	}
	if part != nil {
		tree.KeepMade(part.within())
	}
	if len(tree.Files) == 0 {
		return fmt.Errorf("%s has no files to save; a model is made of what trainyard outputs lists, or with --checkpoint of the checkpoint folder", job.Name)
	} else if err := tree.Keep(paths); err != nil {
		return fmt.Errorf("%s has %s, and %w", job.Name, listSome(tree.TopLevel()), err)
	}
	if w := found.live; w != nil && w.State() != workload.Succeeded && (part == nil || part.step().State != pipeline.Succeeded) {
		a.sayf("warning: %s is %s, so this may not be a finished model, and its files may be older than its metrics.", w, w.State())
	}
	about, err := a.aboutModel(ctx, found, part)
	if err != nil {
		return err
	}
	ref.Namespace = job.Namespace
	spareMemory()
	model, err := tree.Save(ctx, a.target.Files(), store.Draft{Model: store.Model{ModelRef: ref, ID: rand.Text(), About: []byte(pipeline.JSON(about))}, From: job, Checkpoint: checkpoint})
	if err != nil {
		return err
	}
	named := workload.Named(ref.Namespace, model.String())
	if a.sayf("Saved %s of %s.\n  Show:     %s\n  Download: %s", describeTree(tree), job.Name, a.suggest("model show", named), a.suggest("model get", named)); output.json {
		return a.printJSON(lineage.Of(model))
	}
	a.printf("%s\n", model.ModelRef)
	return nil
}

func (a *app) aboutModel(ctx context.Context, found remains, part *selection) (lineage.About, error) {
	about := lineage.About{Metrics: map[string]json.RawMessage{}, Lineage: lineage.Lineage{Run: found.latest().Name, Kind: found.kind, UID: found.latest().UID, Parameters: map[string]string{}}}
	from := &about.Lineage
	var parameters []workload.Argument
	if w := a.described(ctx, found); w == nil {
		a.sayf("warning: %s was deleted, so its command and its code are not known any more.", from.Run)
	} else if from.Arguments, from.Image = w.Command(), w.Image(); w.Origin() != nil {
		from.Origin = *w.Origin()
		from.Command = workload.Masked(from.Command)
	}
	if a.target.IsLocal() && found.live != nil {
		if settings, _ := a.target.Home.Launches().Settings(found.live.GetAnnotations()[trainyard.Submission]); settings.Runtime == launch.Process {
			from.Image = "" // it was never used
		}
	}
	if part != nil {
		from.Run, parameters = part.reference(part.step()), workload.Given(part.steps[""].Inputs.Parameters)
		if found.live != nil {
			text, _ := source.Text(found.live.Run().Spec.Pipeline) // it has run
			from.Code = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
		}
		from.Inputs = importsOf(part.steps)
	}
	if trial := a.trialOf(ctx, found); trial != nil {
		from.Experiment, about.Objective, parameters = trial.Labels[katibv1.ExperimentLabel], trial.Spec.Objective.ObjectiveMetricName, append(parameters, workload.Assigned(trial)...)
	}
	for _, parameter := range parameters {
		from.Parameters[parameter.Name] = wording.Shorten(parameter.Value, longestArgument)
	}
	for _, words := range [][]string{from.Arguments, from.Command} {
		for i := range words {
			words[i] = wording.Shorten(words[i], longestArgument)
		}
	}
	all, err := a.readMetrics(ctx, found, part, "", collect.Query{})
	slices.SortStableFunc(all, func(a, b metrics.Series) int { return about.Rank(a.Name) - about.Rank(b.Name) })
	for _, series := range all[:min(len(all), mostMetrics)] {
		about.Metrics[series.Name] = metrics.JSONNumber(series.Summarize().Last)
	}
	return about, err
}

// importsOf lists what came into a run from outside.
func importsOf(steps pipeline.Steps) (inputs []string) {
	for _, step := range steps.Sorted("") {
		for _, artifacts := range step.Outputs.Artifacts {
			for i := 0; i < len(artifacts) && step.Kind == pipeline.ImporterStep; i++ {
				if artifact := artifacts[i]; artifact.Model != "" && artifact.Stored != nil {
					inputs = append(inputs, artifact.Model+"@"+artifact.Stored.Digest)
				} else {
					inputs = append(inputs, artifact.URI)
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(inputs)))
}
