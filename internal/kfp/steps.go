package kfp

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/store"
)

func storedAs(r *run) store.Job {
	return store.Job{Namespace: r.Namespace, Name: r.Name, UID: string(r.UID)}
}

// readSteps takes the right that the file store asks for all that a run has kept.
func (x *request) readSteps(r *run) (pipeline.Steps, error) {
	if err := x.may(Right{Verb: "get", Resource: "pods", Subresource: "log", Namespace: r.Namespace}); err != nil {
		return nil, err
	}
	return journal.Read(x.ctx, x.Files, storedAs(r))
}

// stepsToShow does without the steps for a caller who may not read them, and so as not to end a client's wait.
func (x *request) stepsToShow(r *run) (pipeline.Steps, error) {
	steps, err := x.readSteps(r)
	if err != nil && (statusOf(err) == http.StatusForbidden || !r.Finished()) {
		x.warn("the tasks are left out: " + err.Error())
		return nil, nil
	}
	return steps, err
}

// findStep reads the run and the step that the path names.
func (x *request) findStep() (*run, pipeline.Step, error) {
	r, err := getRun(x, x.PathValue("id"))
	if err != nil {
		return nil, pipeline.Step{}, err
	}
	steps, err := x.readSteps(r)
	if err != nil {
		return nil, pipeline.Step{}, err
	}
	name, err := steps.Match(r.Name, x.PathValue("step"))
	if err != nil {
		return nil, pipeline.Step{}, refusal.NotFoundf("%v", err)
	}
	return r, steps[name], nil
}

// readLog answers with what a step's containers have printed, as far as that is stored.
func (x *request) readLog() (any, error) {
	r, step, err := x.findStep()
	if err != nil {
		return nil, err
	}
	holders := []store.Job{storedAs(r)}
	for _, job := range step.Jobs() {
		holders = append(holders, store.Job{Namespace: r.Namespace, Name: job.Name, UID: job.UID})
	}
	body := x.begin("text/plain; charset=utf-8")
	for i, holder := range holders {
		stored, err := follow.ListStored(x.ctx, x.Files, holder)
		for _, log := range stored.Logs {
			prefix := "[" + log.Replica + "] "
			if i == 0 {
				prefix = ""
			}
			if err == nil && (i > 0 || log.Replica == pipeline.ID(step.Name)) {
				err = stored.Replay(x.ctx, log, &logstream.Container{Emit: func(_ time.Time, text []byte) {
					_, _ = body.Write(slices.Concat([]byte(prefix), text, []byte{'\n'})) // a client that is gone ends the context
				}})
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// readArtifact answers as Argo's store would: with a tar.gz, in base64, whose one file or folder is named data.
func (x *request) readArtifact() (any, error) {
	name, isRead := strings.CutSuffix(x.PathValue("artifact"), ":read")
	if !isRead {
		return x.noRoute()
	}
	r, step, err := x.findStep()
	if err != nil {
		return nil, err
	}
	tree, err := x.readOutput(r, step, name)
	if err != nil {
		return nil, err
	}
	body := x.begin("application/json")
	_, err = io.WriteString(body, `{"data":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, body)
	if err := cmp.Or(err, tree.Archive(x.ctx, encoder, "data"), encoder.Close()); err != nil {
		return nil, err
	}
	_, err = io.WriteString(body, "\"}\n")
	return nil, err
}

func (x *request) readOutput(r *run, step pipeline.Step, name string) (*outputs.Tree, error) {
	tree, err := outputs.ReadOutput(x.ctx, outputs.Stored{Files: x.Files, Job: storedAs(r)}, step, name)
	if errors.Is(err, outputs.ErrNoOutput) {
		return nil, refusal.NotFoundf("step %s has no file or value named %.200q; get the run to see its outputs", pipeline.ShortName(step.Name), name)
	}
	return tree, err
}

func parentOf(step pipeline.Step) string {
	return step.Name[:max(strings.LastIndexByte(step.Name, '.'), 0)]
}

func podOf(step pipeline.Step) string {
	if step.Kind != pipeline.PodStep || step.Object == nil {
		return ""
	}
	return step.Object.Name
}
