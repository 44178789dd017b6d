package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// selection is a pipeline's run, or the part of it that RUN/STEP names.
type selection struct {
	remains
	steps pipeline.Steps
	// name is empty for the whole run.
	name string
}

func (s selection) step() pipeline.Step { return s.steps[s.name] }

func (s selection) within() []pipeline.Step { return s.steps.Sorted(s.name) }

func (s selection) reference(step pipeline.Step) string {
	return strings.TrimSuffix(s.latest().Name+"/"+step.Name, "/")
}

// cutStep takes the step off a reference, whose first part may be a kind instead.
func cutStep(reference string) (job, step string) {
	first, rest, _ := strings.Cut(reference, "/")
	if slices.ContainsFunc(framework.WorkKinds(), func(kind schema.GroupVersionKind) bool {
		return strings.EqualFold(strings.TrimSuffix(first, "s"), kind.Kind)
	}) && rest != "" {
		name, step, _ := strings.Cut(rest, "/")
		return first + "/" + name, step
	}
	return first, rest
}

// findPart is findRemains for the commands that also take a step. The selection is nil for a job.
func (a *app) findPart(ctx context.Context, reference string) (remains, *selection, error) {
	name, step := cutStep(reference)
	found, err := a.findRemains(ctx, name)
	switch {
	case errors.Is(err, workload.ErrNoJob) && step != "":
		found, err = a.findRemains(ctx, reference) // the files of a deleted job, of a kind that this release does not know
		return found, nil, err
	case err != nil:
		return found, nil, err
	case found.live != nil && found.live.IsExperiment() && step != "":
		search, err := a.searchOf(ctx, found)
		if err != nil {
			return found, nil, err
		}
		return a.findTrial(ctx, search, step)
	}
	return a.partOf(ctx, found, step)
}

func (a *app) partOf(ctx context.Context, found remains, step string) (remains, *selection, error) {
	switch {
	case found.kind != v1alpha1.PipelineRunKind.Kind && step != "":
		return found, nil, fmt.Errorf("%s is a %s, and only a pipeline's run has steps; leave out /%s", found.latest().Name, found.kind, step)
	case found.kind != v1alpha1.PipelineRunKind.Kind:
		return found, nil, nil
	}
	s, err := a.selectIn(ctx, found, step)
	return found, s, err
}

func (a *app) selectIn(ctx context.Context, run remains, step string) (s *selection, err error) {
	s = &selection{remains: run}
	if s.steps, err = journal.Read(ctx, a.target.Files(), run.latest()); err == nil && step != "" {
		s.name, err = s.steps.Match(run.latest().Name, step)
	}
	return s, err
}

// jobOf returns one of a step's jobs, whose object may be gone.
func (a *app) jobOf(ctx context.Context, run store.Job, named pipeline.Object) remains {
	found := remains{kind: named.Kind, stored: []store.Job{{Namespace: run.Namespace, Name: named.Name, UID: named.UID}}}
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(named.APIVersion)
	object.SetKind(named.Kind)
	if a.target.Client.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: named.Name}, object) == nil && string(object.GetUID()) == named.UID {
		found.live = &workload.Workload{Unstructured: object}
	}
	return found
}

// describeValues words inputs or outputs, one to a row.
func describeValues(label string, values pipeline.Values) (rows [][]string) {
	const longest = 200
	for _, name := range slices.Sorted(maps.Keys(values.Parameters)) {
		rows = append(rows, []string{label, name + " = " + wording.Shorten(pipeline.JSON(values.Parameters[name]), longest)})
	}
	for _, name := range slices.Sorted(maps.Keys(values.Artifacts)) {
		if _, isValueToo := values.Parameters[name]; !isValueToo {
			rows = append(rows, []string{label, name + ": " + wording.Shorten(describeArtifacts(values.Artifacts[name]), longest)})
		}
	}
	return rows
}

func describeArtifacts(artifacts []pipeline.Artifact) string {
	if len(artifacts) != 1 {
		return fmt.Sprintf("%d artifacts", len(artifacts))
	}
	artifact := artifacts[0]
	parts := []string{cmp.Or(strings.TrimPrefix(artifact.Schema, "system."), "file"), artifact.URI}
	if artifact.Stored != nil {
		parts[1] = humanBytes(artifact.Stored.Size)
		if artifact.Schema == "" && artifact.Stored.IsFolder {
			parts[0] = "folder"
		}
	}
	if len(artifact.Metadata) > 0 {
		parts = append(parts, pipeline.JSON(artifact.Metadata))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
