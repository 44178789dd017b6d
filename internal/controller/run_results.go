package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/step"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// maxValueBytes bounds the values and metadata of all of a run's steps, which are in memory while it runs.
const maxValueBytes = 32 << 20

// harvest ends a step with what its replicas have stored in this attempt. Unless it has succeeded, there may be nothing yet.
func (p *pass) harvest(ctx context.Context, call *pipeline.Call, ready *readyStep, holders []string, succeeded bool) (next pipeline.Step, done bool, _ error) {
	var results []handover.Result
	for i := 0; i < len(holders) && ready.work.Files.Returns(); i++ {
		sets, err := p.Files.Outputs(ctx, p.journal.Run, holders[i])
		if err != nil {
			return call.Step, false, err
		}
		var result handover.Result
		if len(sets) == 1 && sets[0].Attempt == call.Step.Attempt && json.Unmarshal(sets[0].Result, &result) == nil {
			results = append(results, result)
		}
	}
	if len(results) == 0 && !succeeded {
		return call.Step, false, nil
	}
	outputs, err := ready.work.Harvest(call.Task.Component, results...)
	if err != nil {
		return call.Fail(err.Error()), true, nil
	}
	next = p.succeed(call, outputs)
	if next.State == pipeline.Succeeded && next.CacheKey != "" {
		// A process's files may have changed under it. An image may only now have been pulled.
		key, _ := p.keyOf(ctx, call, ready)
		if key == next.CacheKey || key != "" && p.site.Local && !p.site.AsProcess {
			p.giveKey(&next, key)
			p.results[step.ResultKey(next)] = outputs
		} else {
			next.CacheKey, next.Uncached = "", "what it depends on changed while it ran, as when it writes to the folder that it starts in"
		}
	}
	return next, true, nil
}

func (p *pass) succeed(call *pipeline.Call, outputs pipeline.Values) pipeline.Step {
	size := len(pipeline.JSON(outputs))
	if p.valueBytes+size > maxValueBytes {
		return call.End(pipeline.Failed, fmt.Sprintf("the values of the run's steps take more than %d MiB; pass large ones as files or artifacts", maxValueBytes>>20))
	}
	p.valueBytes += size
	return call.Succeed(outputs)
}

// keyOf returns a step's key in the cache, or else why it has none.
func (p *pass) keyOf(ctx context.Context, call *pipeline.Call, ready *readyStep) (key, whyNot string) {
	if ready.work.Pod == nil {
		return "", ""
	}
	identity := p.site.Identify(call, ready.work, ready.training)
	if identity.Unknown != "" {
		return "", identity.Unknown
	}
	var surroundings []any
	for _, kind := range []string{"ConfigMap", "Secret"} {
		// On a cluster the operator may read no Secret, so only its name counts.
		for _, name := range map[string][]string{"ConfigMap": identity.ConfigMaps, "Secret": identity.Secrets}[kind] {
			object := &metav1.PartialObjectMetadata{}
			if object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind)); kind == "ConfigMap" || p.site.Local {
				if err := p.live.Get(ctx, client.ObjectKey{Namespace: p.run.Namespace, Name: name}, object); client.IgnoreNotFound(err) != nil {
					return "", err.Error()
				}
			}
			surroundings = append(surroundings, object.UID, object.ResourceVersion)
		}
	}
	if p.site.Local && call.Task.Cache.Key == "" {
		if p.look == nil {
			p.look = p.Machine.Look(p.run.Annotations[trainyard.Submission])
		}
		digest, err := p.look(ctx, identity)
		if err != nil {
			return "", err.Error()
		}
		surroundings = append(surroundings, digest)
	}
	return identity.Key(surroundings...), ""
}

// giveKey counts a step among those of its key, once.
func (l *liveRun) giveKey(own *pipeline.Step, key string) {
	if own.CacheKey != key {
		own.CacheKey, own.Twins = key, l.twins[key]
		if key != "" {
			l.twins[key]++
		}
	}
}

// lookUp ends a step with an earlier result, if there is one whose files are all still there.
func (p *pass) lookUp(ctx context.Context, call *pipeline.Call, ready *readyStep) (pipeline.Step, bool) {
	ready.lookedUp = true
	key, whyNot := p.keyOf(ctx, call, ready)
	p.giveKey(&call.Step, key)
	call.Step.Uncached = whyNot
	p.journal.Put(call.Step)
	if key == "" || p.run.Spec.NoCache {
		return call.Step, false
	}
	result, err := p.Files.Recall(ctx, p.run.Namespace, step.ResultKey(call.Step))
	if oldest := call.Task.Cache.MaxAge; err == nil && (result.Run == p.journal.Run || oldest != nil && time.Since(result.StoredAt) > *oldest) {
		return call.Step, false
	}
	var outputs pipeline.Values
	if err == nil {
		err = pipeline.Unmarshal(result.Outputs, &outputs)
	}
	if err == nil {
		err = p.adopt(ctx, call.Step, result.Run, outputs)
	}
	if err != nil {
		if !errors.Is(err, store.ErrNotFound) {
			klog.InfoS("Running a step whose cached result cannot be had", "run", p.journal.Run, "step", call.Step.Name, "cause", err)
		}
		return call.Step, false
	}
	call.Step.CachedFrom = result.Run.Name
	return p.succeed(call, outputs), true
}

// adopt gives a step the files of another run's outputs, and makes those name it.
func (p *pass) adopt(ctx context.Context, own pipeline.Step, from store.Job, outputs pipeline.Values) error {
	var holders []string
	for _, artifacts := range outputs.Artifacts {
		for _, artifact := range artifacts {
			for i := 0; artifact.Stored != nil && i < len(artifact.Stored.Holders); i++ {
				holder := artifact.Stored.Holders[i]
				isNew := !slices.Contains(holders, holder)
				if isNew {
					holders = append(holders, holder)
				}
				name := pipeline.ID(own.Name)
				if own.Kind == pipeline.JobStep {
					name += holder[strings.LastIndexByte(holder, '.'):]
				}
				if artifact.Stored.Holders[i] = name; isNew {
					if err := p.Files.Share(ctx, from, holder, p.journal.Run, store.Outputs{Replica: name, Attempt: own.Attempt}); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

// rememberResults fills the cache. What it cannot store only runs again.
func (p *pass) rememberResults(ctx context.Context) {
	for key, outputs := range p.results {
		if err := p.Files.Remember(ctx, key, store.Result{Run: p.journal.Run, StoredAt: time.Now().UTC(), Outputs: json.RawMessage(pipeline.JSON(outputs))}); err != nil {
			klog.InfoS("A step's result could not be cached", "run", p.journal.Run, "cause", err)
		}
	}
	clear(p.results)
}
