package web

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	jobRoute = "/jobs/{namespace}/{name}"
	// maxReplicas is the most that a page is sent.
	maxReplicas = 500
)

// Ref names a run of any kind, even a deleted one that has left files. Kind may be empty, and Step is for a pipeline's.
type Ref struct {
	Namespace, Name string
	Kind            schema.GroupVersionKind
	Step            string
}

// Subject is what a Ref stands for.
type Subject struct {
	store.Job
	Kind string
	// Live is nil once the object is gone.
	Live *workload.Workload
	// Replicas, for a pipeline's run, are those of its own logs that the step has. Inner are that step's jobs.
	Replicas map[string]bool
	Inner    []Subject
	// Step names the one that an inner job is of.
	Step string
}

// Finding says which step it is about, if any.
type Finding struct {
	diagnose.Finding
	Step string `json:"step,omitempty"`
}

// JobCommands find and control runs. Those that change one return the warnings that they gave.
type JobCommands interface {
	FindJob(context.Context, Ref) (Subject, error)
	ExplainJob(context.Context, Ref) ([]Finding, []diagnose.Unknown, error)
	StopJob(context.Context, Ref) ([]string, error)
	ResumeJob(context.Context, Ref) ([]string, error)
	RemoveJob(context.Context, Ref) ([]string, error)
	RepeatJob(context.Context, Ref) (workload.Workload, []string, error)
}

func jobRoutes(s *server) {
	s.api("GET "+jobRoute, withRef((*request).describeJob))
	s.api("GET "+jobRoute+"/findings", withRef((*request).explainJob))
	s.api("GET "+jobRoute+"/manifest", withRef((*request).showManifest))
	s.api("POST "+jobRoute+"/stop", changing(Commands.StopJob))
	s.api("POST "+jobRoute+"/resume", changing(Commands.ResumeJob))
	s.api("DELETE "+jobRoute, changing(Commands.RemoveJob))
	s.api("POST "+jobRoute+"/again", withRef((*request).repeatJob))
}

// withRef reads the path's namespace and name, and the query's kind and step.
func withRef[T any](answer func(*request, Ref) (T, error)) func(*request) (T, error) {
	return func(x *request) (none T, _ error) {
		ref := Ref{Namespace: x.namespace(), Name: x.PathValue("name"), Step: x.query("step")}
		kinds := framework.WorkKinds()
		if i := slices.IndexFunc(kinds, func(kind schema.GroupVersionKind) bool { return kind.Kind == x.query("kind") }); i >= 0 {
			ref.Kind = kinds[i]
		} else if x.query("kind") != "" {
			return none, refusal.Invalidf("%.80q is no kind of run; open it from the list of runs", x.query("kind"))
		}
		if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
			return none, refusal.Invalidf("%.80q cannot be the name of a run; open it from the list of runs", ref.Name)
		}
		return answer(x, ref)
	}
}

// changing lets a change end although its page has been left, or a deleted job would keep its files.
func changing(change func(Commands, context.Context, Ref) ([]string, error)) func(*request) (any, error) {
	return withRef(func(x *request, ref Ref) (any, error) {
		ctx, cancel := x.detached()
		defer cancel()
		warnings, err := change(x.Commands, ctx, ref)
		return map[string]any{"warnings": warnings}, err
	})
}

func (x *request) detached() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(x.ctx), 10*time.Minute)
}

func (x *request) repeatJob(ref Ref) (any, error) {
	ctx, cancel := x.detached()
	defer cancel()
	w, warnings, err := x.Commands.RepeatJob(ctx, ref)
	if err != nil {
		return nil, err
	}
	return map[string]any{"namespace": w.GetNamespace(), "name": w.GetName(), "kind": w.GetKind(), "warnings": warnings}, nil
}

// podsOf gives none to a person who may not list them.
func (x *request) podsOf(subject Subject) ([]*corev1.Pod, error) {
	if subject.Live == nil {
		return nil, nil
	}
	pods, err := subject.Live.Pods(x.ctx, x.Target.Client)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return pods, err
}

func (x *request) describeJob(ref Ref) (any, error) {
	subject, err := x.Commands.FindJob(x.ctx, ref)
	if err != nil {
		return nil, err
	} else if subject.Live == nil {
		return map[string]any{"deleted": true, "summary": workload.Summary{Name: subject.Name, Namespace: subject.Namespace, Kind: subject.Kind, State: "Deleted", Replicas: []workload.Replica{}}}, nil
	}
	pods, err := x.podsOf(subject)
	if err != nil {
		return nil, err
	}
	summary := maskedSummary(*subject.Live, pods, time.Now())
	summary.Replicas = summary.Replicas[:min(len(pods), maxReplicas)]
	return map[string]any{"summary": summary, "pods": len(pods), "image": subject.Live.Image(), "command": subject.Live.Command()}, nil
}

// maskedSummary is a summary for a page, which others may see on the screen.
func maskedSummary(w workload.Workload, pods []*corev1.Pod, now time.Time) workload.Summary {
	summary := w.Summarize(pods, now)
	if summary.Origin != nil {
		summary.Origin.Command = workload.Masked(summary.Origin.Command)
	}
	return summary
}

func (x *request) explainJob(ref Ref) (any, error) {
	findings, unknown, err := x.Commands.ExplainJob(x.ctx, ref)
	return map[string]any{"findings": append([]Finding{}, findings...), "unknown": append([]diagnose.Unknown{}, unknown...)}, err
}

// showManifest gives a step's job, if it is one, and otherwise the run's own.
func (x *request) showManifest(ref Ref) (any, error) {
	subject, err := x.Commands.FindJob(x.ctx, ref)
	if err != nil {
		return nil, err
	} else if ref.Step != "" && len(subject.Inner) > 0 {
		subject = subject.Inner[len(subject.Inner)-1]
	}
	if subject.Live == nil {
		return map[string]string{}, nil
	}
	subject.Live.SetManagedFields(nil)
	text, err := yaml.Marshal(subject.Live.Object)
	return map[string]string{"yaml": string(text)}, err
}
