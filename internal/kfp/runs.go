package kfp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/schedule"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/step"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const longestDescription = 16 << 10

type (
	run       = v1alpha1.PipelineRun
	recurring = v1alpha1.PipelineSchedule
)

var getSchedule = get[recurring]

var runVerbs = verbs[*run]{
	"":          func(x *request, r *run) error { return x.delete(r) },
	"archive":   func(x *request, r *run) error { return x.setArchived(r, true) },
	"unarchive": func(x *request, r *run) error { return x.setArchived(r, false) },
	"terminate": (*request).terminate,
	"retry":     (*request).retry,
}

var scheduleVerbs = verbs[*recurring]{
	"":        (*request).deleteSchedule,
	"enable":  func(x *request, s *recurring) error { return x.setEnabled(s, true) },
	"disable": func(x *request, s *recurring) error { return x.setEnabled(s, false) },
}

// getRun also takes the UID that a step is told, within the caller's namespace.
func getRun(x *request, id string) (*run, error) {
	if !strings.Contains(id, ".") {
		runs, err := x.listRuns(scope{})
		if err != nil {
			return nil, err
		} else if i := slices.IndexFunc(runs, func(r *run) bool { return string(r.UID) == id }); i >= 0 {
			id = idOf(runs[i])
		}
	}
	return get[run](x, id)
}

func (x *request) listRuns(s scope) ([]*run, error) {
	return listIn[run](x, &v1alpha1.PipelineRunList{}, s)
}

func (x *request) listSchedules(s scope) ([]*recurring, error) {
	return listIn[recurring](x, &v1alpha1.PipelineScheduleList{}, s)
}

// order is what a run or a schedule is asked to do, in either dialect.
type order struct {
	title, description    string
	namespace, experiment string
	// Its pipeline is a text, or else an upload. A schedule that follows one takes its newest version each time.
	text, definition, version string
	follows                   bool
	parameters                map[string]any
	root, serviceAccount      string
}

// prepare returns what the order runs, and the metadata of its object, which is of some kind.
func (x *request) prepare(o order, kind client.Object) (object metav1.ObjectMeta, template v1alpha1.RunTemplate, err error) {
	named, isID := parseID(o.experiment)
	if !isID { // experimentFor says so
		named.Namespace = ""
	}
	namespace, err := x.namespace(cmp.Or(o.namespace, named.Namespace))
	if err == nil { // parsing is too much work to do for just anybody
		err = x.mayUse("create", kind, client.ObjectKey{Namespace: namespace})
	}
	if err != nil {
		return object, template, err
	}
	labels := map[string]string{}
	if labels[trainyard.Pipeline], labels[trainyard.Version], err = x.resolve(&o); err != nil {
		return object, template, err
	}
	template = v1alpha1.RunTemplate{ServiceAccountName: o.serviceAccount}
	p, packed, err := x.parse(o.text)
	if template.Pipeline = packed; err != nil {
		return object, template, err
	} else if err := cmp.Or(source.SetArguments(&template, o.parameters), x.vet(p, o)); err != nil {
		return object, template, refusal.Invalidf("%v", err)
	}
	e, err := x.experimentFor(o.experiment, o.namespace)
	if err != nil {
		return object, template, err
	} else if from, _ := parseID(cmp.Or(o.version, o.definition)); from.Namespace != e.Namespace { // labels name only what is beside them
		if clear(labels); o.follows {
			return object, template, refusal.Invalidf("a recurring run can follow only a pipeline of its own namespace; name a version")
		}
	}
	labels[trainyard.Experiment] = e.Name
	stem := p.Name
	if _, recurs := kind.(*recurring); recurs { // one pipeline may have several, which only their titles tell apart
		stem = pipeline.Label(o.title, len(o.title))
	}
	if object = newMeta(e.Namespace, script.NewName(stem+".py"), labels); o.description != "" {
		metav1.SetMetaDataAnnotation(&object, trainyard.Description, o.description)
	}
	return object, template, nil
}

// resolve fills in the text of an order for an upload, and returns the names of its pipeline and, unless it follows that, its version.
func (x *request) resolve(o *order) (definition, version string, err error) {
	uploaded := o.definition != "" || o.version != ""
	if o.follows = o.follows && o.text == "" && o.version == ""; o.text == "" && !uploaded {
		return "", "", refusal.Invalidf("there is no pipeline to run; give its spec, or the ID of one that was uploaded")
	} else if !uploaded {
		return "", "", nil
	}
	v, err := x.findVersion(o.definition, o.version)
	if err != nil {
		return "", "", err
	}
	// A copy of an earlier run has both.
	if o.text != "" && pipeline.JSON(v2Spec(v1alpha1.PipelineSource{Text: o.text})) != pipeline.JSON(v2Spec(v.Spec.Pipeline)) {
		return "", "", refusal.Invalidf("the spec is not that of the version %s; give only one of the two", idOf(v))
	} else if o.text, err = source.Text(v.Spec.Pipeline); err != nil {
		return "", "", err
	} else if o.follows {
		return v.Labels[trainyard.Pipeline], "", nil
	}
	return v.Labels[trainyard.Pipeline], v.Name, nil
}

func (x *request) vet(p *pipeline.Pipeline, o order) error {
	var problems pipeline.Problems
	if o.root != "" {
		problems.Refusef("", "pipeline_root is not supported, as artifacts are kept in the file store; leave it out")
	}
	if len(o.description) > longestDescription {
		problems.Refusef("", "the description has more than %d KiB; shorten it", longestDescription>>10)
	}
	for _, sample := range step.Samples(p, false) {
		if err := sample.Startable(false); err != nil {
			problems.Refusef(sample.Component, "%v", err)
		}
	}
	if problems.Err() == nil && x.Vet != nil {
		return x.Vet(x.ctx, o.text)
	}
	return problems.Err()
}

func (x *request) createRun(o order) (*run, error) {
	object, template, err := x.prepare(o, &run{})
	if err != nil {
		return nil, err
	} else if _, _, err := source.Load(template); err != nil {
		return nil, refusal.Invalidf("%v", err)
	}
	r := &run{ObjectMeta: object, Spec: v1alpha1.PipelineRunSpec{RunTemplate: template, DisplayName: o.title}}
	return r, x.create(r, o.title)
}

func (x *request) terminate(r *run) error {
	if r.Finished() {
		return refusal.Invalidf("the run %s has ended already", idOf(r))
	}
	return x.patch(r, nil, map[string]any{"terminate": true, "suspend": false})
}

func (x *request) retry(r *run) error {
	if r.State() != v1alpha1.RunFailed {
		return refusal.Invalidf("only a failed run can be retried, and %s is %s", idOf(r), r.State())
	} else if err := x.mayUse("patch", r, client.ObjectKeyFromObject(r)); err != nil {
		return err
	}
	return workload.Retry(x.ctx, x.API, r, r.Spec.Resumes)
}

// timing is the part of a recurring run that both dialects write alike.
type timing struct {
	MaxConcurrency count `json:"max_concurrency"`
	NoCatchup      bool  `json:"no_catchup"`
	Trigger        struct {
		Cron *struct {
			span
			Cron string `json:"cron"`
		} `json:"cron_schedule"`
		Periodic *struct {
			span
			Interval count `json:"interval_second"`
		} `json:"periodic_schedule"`
	} `json:"trigger"`
}

type span struct {
	Start *moment `json:"start_time"`
	End   *moment `json:"end_time"`
}

// moment is a time in a request.
type moment metav1.Time

// UnmarshalJSON implements json.Unmarshaler.
func (m *moment) UnmarshalJSON(data []byte) error {
	if (*metav1.Time)(m).UnmarshalJSON(data) != nil {
		return fmt.Errorf("start_time and end_time need a zone, as in 2030-01-31T08:00:00Z, and one is %.60s", data)
	}
	return nil
}

func (x *request) createSchedule(o order, t timing, enabled bool) (*recurring, error) {
	s := &recurring{Spec: v1alpha1.PipelineScheduleSpec{DisplayName: o.title, MaxConcurrency: int32(t.MaxConcurrency), CatchUp: !t.NoCatchup, Suspend: !enabled}}
	if cron := t.Trigger.Cron; cron != nil {
		if s.Spec.Cron, s.Spec.StartAt, s.Spec.EndAt = cron.Cron, (*metav1.Time)(cron.Start), (*metav1.Time)(cron.End); len(strings.Fields(cron.Cron)) == 5 {
			return nil, refusal.Invalidf("the cron expression %q has five fields, and Kubeflow's have six; put the seconds first, as in \"0 %[1]s\"", cron.Cron)
		}
	}
	if periodic := t.Trigger.Periodic; periodic != nil {
		s.Spec.IntervalSeconds, s.Spec.StartAt, s.Spec.EndAt = int32(periodic.Interval), (*metav1.Time)(periodic.Start), (*metav1.Time)(periodic.End)
	}
	var err error
	if s.ObjectMeta, s.Spec.Run, err = x.prepare(o, s); err != nil {
		return nil, err
	} else if err := schedule.Check(s, time.Now()); err != nil {
		return nil, refusal.Invalidf("%v", err)
	}
	return s, x.create(s, o.title)
}

func (x *request) setEnabled(s *recurring, enabled bool) error {
	return x.patch(s, nil, map[string]any{"suspend": !enabled})
}

func (x *request) deleteSchedule(s *recurring) error {
	if policy := x.query("propagation_policy"); policy == "FOREGROUND" || policy == "BACKGROUND" {
		return refusal.Invalidf("a recurring run's runs outlive it; leave out propagation_policy, and delete those one by one")
	}
	return x.delete(s)
}

// timingDoc is what both dialects show of a schedule's times.
func timingDoc(s *recurring) doc {
	kind, trigger := "cron_schedule", doc{"cron": s.Spec.Cron, "start_time": timeOf(s.Spec.StartAt), "end_time": timeOf(s.Spec.EndAt)}
	if s.Spec.Cron == "" {
		kind, trigger["interval_second"] = "periodic_schedule", pipeline.Text(s.Spec.IntervalSeconds)
	}
	return doc{"trigger": doc{kind: trigger}, "max_concurrency": pipeline.Text(max(s.Spec.MaxConcurrency, 1)), "no_catchup": !s.Spec.CatchUp}
}
