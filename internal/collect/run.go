package collect

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// Run reads the metrics of a pipeline's steps within one, or of all for "". Each is behind its step's name, unless that is the one.
// The last step's come first, as those are what a run is for.
func (s Sources) Run(ctx context.Context, run store.Job, pods []*corev1.Pod, within string, q Query) (result Result, _ error) {
	steps, err := journal.Read(ctx, s.Files, run)
	if err != nil {
		return result, err
	}
	found, err := s.list(ctx, run, pods, Query{Names: lastParts(q.Names), Patterns: q.Patterns, Limit: q.Limit, Replica: "any"})
	for _, step := range slices.Backward(steps.Sorted(within)) {
		if err != nil || q.Enough != nil && q.Enough(result.Series) {
			break
		} else if step.IsGroup() {
			continue
		}
		var own Result
		if own, err = found.step(ctx, step, q); step.Name == within {
			result.join("", own)
		} else {
			result.join(step.Name+"/", own)
		}
	}
	return result, err
}

// lastParts adds the names without the step that they may start with.
func lastParts(names []string) []string {
	for _, name := range names {
		if _, rest, found := strings.Cut(name, "/"); found {
			names = append(slices.Clip(names), rest)
		}
	}
	return names
}

func (s subject) step(ctx context.Context, step pipeline.Step, q Query) (Result, error) {
	if step.CachedFrom != "" {
		if ran, original, found := s.original(ctx, step); found {
			return ran.step(ctx, original, q)
		}
	}
	result, err := s.read(ctx, pipeline.ID(step.Name), func(reader *metrics.Reader) ([]string, error) { return s.readResults(ctx, reader, step) })
	if jobs := step.Jobs(); len(jobs) > 0 && err == nil {
		var printed Result
		printed, err = s.stepJob(ctx, jobs[len(jobs)-1], Query{Names: s.Names, Patterns: q.Patterns, Limit: q.Limit, Usage: q.Usage, LeadOnly: q.LeadOnly})
		result.join("", printed)
	}
	return result, err
}

// original finds the step whose result another took from the cache, as only that has a log.
func (s subject) original(ctx context.Context, cached pipeline.Step) (subject, pipeline.Step, bool) {
	namesakes, _ := s.Files.Jobs(ctx, s.job.Namespace, cached.CachedFrom) // without it, the results alone are read
	for _, run := range slices.Backward(namesakes) {
		steps, _ := journal.Read(ctx, s.Files, run.Job)
		for _, step := range steps {
			if step.CacheKey == cached.CacheKey && step.Twins == cached.Twins && step.CachedFrom == "" && step.State == pipeline.Succeeded {
				ran, err := s.list(ctx, run.Job, nil, s.Query)
				return ran, step, err == nil
			}
		}
	}
	return s, cached, false
}

func (s subject) stepJob(ctx context.Context, named pipeline.Object, q Query) (Result, error) {
	pods, err := workload.PodsOf(ctx, s.Pods.Pods(s.job.Namespace), named.Kind, named.Name, named.UID)
	if err != nil {
		return Result{}, err
	}
	return s.Job(ctx, store.Job{Namespace: s.job.Namespace, Name: named.Name, UID: named.UID}, pods, q)
}

// readResults takes a step's numbers: those that it returned, those of its metrics artifacts, and its event files.
func (s subject) readResults(ctx context.Context, reader *metrics.Reader, step pipeline.Step) (warnings []string, _ error) {
	take := func(values map[string]any) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if value, err := strconv.ParseFloat(strings.TrimSpace(pipeline.Text(values[name])), 64); err == nil {
				reader.Result(name, value)
			}
		}
	}
	take(step.Outputs.Parameters)
	for _, name := range slices.Sorted(maps.Keys(step.Outputs.Artifacts)) {
		for _, artifact := range step.Outputs.Artifacts[name] {
			if strings.HasSuffix(artifact.Schema, "Metrics") {
				take(artifact.Metadata)
			}
		}
	}
	stored := outputs.Stored{Files: s.Files, Job: s.job}
	if outputs.HasKFPMetrics(step) {
		all, err := outputs.ReadKFPMetrics(ctx, stored, step)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("%s cannot be read: %v", metrics.KFPArtifact, err))
		}
		for _, metric := range all {
			take(map[string]any{metric.Name: metric.Value})
		}
	}
	tree, err := outputs.ReadSteps(ctx, stored, []pipeline.Step{step}, step.Name)
	if err != nil {
		return nil, err
	}
	more, err := readFiles(reader, tree.Listing(), func(file store.File) (io.ReadCloser, error) { return tree.Open(ctx, file.Path) })
	return append(warnings, more...), err
}
