package kfp

import (
	"cmp"
	"net/http"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

// v1Routes are those of kfp 1.8's client.
func v1Routes() routes {
	definitionVerbs := verbs[*definition]{"": func(x *request, d *definition) error { return x.deleteDefinition(d, true) }}
	newest := func(x *request, id string) (*version, error) { return x.findVersion(id, "") }
	template := func(_ *request, v *version) (doc, error) {
		text, err := source.Text(v.Spec.Pipeline)
		return doc{"template": text}, err
	}
	return routes{
		"POST /experiments":        (*request).v1CreateExperiment,
		"GET /experiments":         (*request).v1ListExperiments,
		"GET /experiments/{id}":    show(getExperiment, plain(v1Experiment)),
		"POST /experiments/{id}":   act(getExperiment, experimentVerbs),
		"DELETE /experiments/{id}": act(getExperiment, experimentVerbs),

		"POST /pipelines/upload":         (*request).v1Upload,
		"POST /pipelines/upload_version": (*request).v1UploadVersion,
		"GET /pipelines":                 (*request).v1ListPipelines,
		"GET /pipelines/{id}":            show(getDefinition, (*request).v1PipelineWithVersion),
		"GET /pipelines/{id}/templates":  show(newest, template),
		"DELETE /pipelines/{id}":         act(getDefinition, definitionVerbs),

		"GET /pipeline_versions":                (*request).v1ListVersions,
		"GET /pipeline_versions/{id}":           show(getVersion, plain(v1Version)),
		"GET /pipeline_versions/{id}/templates": show(getVersion, template),
		"DELETE /pipeline_versions/{id}":        act(getVersion, versionVerbs),

		"POST /runs":             (*request).v1CreateRun,
		"GET /runs":              (*request).v1ListRuns,
		"GET /runs/{id}":         show(getRun, (*request).v1RunDetail),
		"POST /runs/{id}":        act(getRun, runVerbs),
		"POST /runs/{id}/{verb}": act(getRun, runVerbs),
		"DELETE /runs/{id}":      act(getRun, runVerbs),

		"POST /jobs":             (*request).v1CreateJob,
		"GET /jobs":              (*request).v1ListJobs,
		"GET /jobs/{id}":         show(getSchedule, plain(v1Job)),
		"POST /jobs/{id}/{verb}": act(getSchedule, scheduleVerbs),
		"DELETE /jobs/{id}":      act(getSchedule, scheduleVerbs),
	}
}

// v1Titled is what every body has.
type v1Titled struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	References  []struct {
		Key struct {
			Type string `json:"type"`
			ID   string `json:"id"`
		} `json:"key"`
		Name         string `json:"name"`
		Relationship string `json:"relationship"`
	} `json:"resource_references"`
}

// reference returns the ID of what the body names of a type.
func (t v1Titled) reference(kind string) string {
	for _, reference := range t.References {
		if reference.Key.Type == kind {
			return reference.Key.ID
		}
	}
	return ""
}

// v1Order is what a run's and a job's bodies share.
type v1Order struct {
	v1Titled
	Spec struct {
		Definition string `json:"pipeline_id"`
		Workflow   string `json:"workflow_manifest"`
		IR         string `json:"pipeline_manifest"`
		Parameters []struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		} `json:"parameters"`
	} `json:"pipeline_spec"`
	ServiceAccount string `json:"service_account"`
}

func (body v1Order) order() order {
	o := order{
		title: body.Name, description: body.Description, namespace: body.reference("NAMESPACE"), experiment: body.reference("EXPERIMENT"),
		text: cmp.Or(body.Spec.Workflow, body.Spec.IR), definition: cmp.Or(body.Spec.Definition, body.reference("PIPELINE")), version: body.reference("PIPELINE_VERSION"),
		parameters: map[string]any{}, serviceAccount: body.ServiceAccount,
	}
	for _, parameter := range body.Spec.Parameters {
		if parameter.Name == "pipeline-root" { // that is how the client sends it
			o.root = parameter.Value
		} else {
			o.parameters[parameter.Name] = parameter.Value
		}
	}
	return o
}

// v1Scope reads whose things a list is of.
func (x *request) v1Scope() (scope, error) {
	switch kind, id := x.query("resource_reference_key.type"), x.query("resource_reference_key.id"); kind {
	case "", "NAMESPACE":
		return scope{namespace: id}, nil
	case "EXPERIMENT":
		return scope{experiment: id}, nil
	case "JOB":
		return scope{schedule: id}, nil
	case "PIPELINE_VERSION":
		return scope{version: id}, nil
	default:
		return scope{}, refusal.Invalidf("there are no lists by %.100q; use NAMESPACE or, for runs and jobs, EXPERIMENT", kind)
	}
}

// v1Namespace is v1Scope for what only a namespace has.
func (x *request) v1Namespace() (string, error) {
	s, err := x.v1Scope()
	if err == nil && s != (scope{namespace: s.namespace}) {
		err = refusal.Invalidf("this list is only by NAMESPACE")
	}
	return s.namespace, err
}

func (x *request) v1CreateExperiment() (any, error) {
	var body v1Titled
	if err := x.receive(&body, v1Experiment(&experiment{})); err != nil {
		return nil, err
	}
	return rendered(v1Experiment)(x.createExperiment(body.reference("NAMESPACE"), v1alpha1.Title{DisplayName: body.Name, Description: body.Description}))
}

func (x *request) v1ListExperiments() (any, error) {
	namespace, err := x.v1Namespace()
	if err != nil {
		return nil, err
	}
	return listed(x, "experiments", "id", v1Experiment)(x.listExperiments(namespace))
}

func (x *request) v1Upload() (any, error) {
	d, v, err := x.upload()
	if err != nil {
		return nil, err
	}
	return v1Pipeline(d, v), nil
}

func (x *request) v1UploadVersion() (any, error) { return rendered(v1Version)(x.uploadVersion()) }

func (x *request) v1PipelineWithVersion(d *definition) (doc, error) {
	v, err := x.findVersion(idOf(d), "")
	if err != nil && statusOf(err) == http.StatusBadRequest { // it has none
		return v1Pipeline(d, nil), nil
	} else if err != nil {
		return nil, err
	}
	return v1Pipeline(d, v), nil
}

func (x *request) v1ListPipelines() (any, error) {
	namespace, err := x.v1Namespace()
	if err == nil {
		namespace, err = x.namespace(namespace)
	}
	if err != nil {
		return nil, err
	}
	versions, err := list[version](x, &v1alpha1.PipelineVersionList{}, namespace, nil)
	if err != nil {
		return nil, err
	}
	newest := map[string]*version{}
	for _, v := range versions {
		if of := v.Labels[trainyard.Pipeline]; newest[of] == nil || catalog.Compare(newest[of], v) < 0 {
			newest[of] = v
		}
	}
	return listed(x, "pipelines", "id", func(d *definition) doc { return v1Pipeline(d, newest[d.Name]) })(x.listDefinitions(namespace))
}

func (x *request) v1ListVersions() (any, error) {
	return listed(x, "versions", "id", v1Version)(x.listVersions(x.query("resource_key.id")))
}

func (x *request) v1CreateRun() (any, error) {
	var body v1Order
	if err := x.receive(&body, v1Run(&run{})); err != nil {
		return nil, err
	}
	return rendered(func(r *run) doc { return v1Detail(r, nil) })(x.createRun(body.order()))
}

func (x *request) v1ListRuns() (any, error) {
	s, err := x.v1Scope()
	if err != nil {
		return nil, err
	}
	return listed(x, "runs", "id", v1Run)(x.listRuns(s))
}

func (x *request) v1CreateJob() (any, error) {
	var body struct {
		v1Order
		timing
		Enabled bool `json:"enabled"`
	}
	if err := x.receive(&body, v1Job(&recurring{})); err != nil {
		return nil, err
	}
	return rendered(v1Job)(x.createSchedule(body.order(), body.timing, body.Enabled))
}

func (x *request) v1ListJobs() (any, error) {
	s, err := x.v1Scope()
	if err != nil {
		return nil, err
	}
	return listed(x, "jobs", "id", v1Job)(x.listSchedules(s))
}
