package kfp

import (
	"cmp"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

// v2Routes are those of kfp 2's client.
func v2Routes() routes {
	definitionVerbs := verbs[*definition]{"": func(x *request, d *definition) error {
		return x.deleteDefinition(d, strings.EqualFold(x.query("cascade"), "true"))
	}}
	ownVersion := func(x *request, id string) (*version, error) { return x.findVersion(x.PathValue("pipeline"), id) }
	return routes{
		"POST /experiments":        (*request).v2CreateExperiment,
		"GET /experiments":         (*request).v2ListExperiments,
		"GET /experiments/{id}":    show(getExperiment, plain(v2Experiment)),
		"POST /experiments/{id}":   act(getExperiment, experimentVerbs),
		"DELETE /experiments/{id}": act(getExperiment, experimentVerbs),

		"POST /pipelines":                (*request).v2CreatePipeline,
		"POST /pipelines/upload":         (*request).v2Upload,
		"POST /pipelines/upload_version": (*request).v2UploadVersion,
		"GET /pipelines":                 (*request).v2ListPipelines,
		"GET /pipelines/{id}":            show(getDefinition, plain(v2Pipeline)),
		"DELETE /pipelines/{id}":         act(getDefinition, definitionVerbs),
		// No pattern tells /pipelines/names/{name} from /pipelines/{id}/versions.
		"GET /pipelines/{first}/{second}":            (*request).v2BelowPipelines,
		"POST /pipelines/{pipeline}/versions":        (*request).v2CreateVersion,
		"GET /pipelines/{pipeline}/versions/{id}":    show(ownVersion, plain(v2Version)),
		"DELETE /pipelines/{pipeline}/versions/{id}": act(ownVersion, versionVerbs),

		"POST /runs":        (*request).v2CreateRun,
		"GET /runs":         (*request).v2ListRuns,
		"GET /runs/{id}":    show(getRun, (*request).v2RunWithTasks),
		"POST /runs/{id}":   act(getRun, runVerbs),
		"DELETE /runs/{id}": act(getRun, runVerbs),

		"POST /recurringruns":        (*request).v2CreateRecurring,
		"GET /recurringruns":         (*request).v2ListRecurring,
		"GET /recurringruns/{id}":    show(getSchedule, plain(v2Recurring)),
		"POST /recurringruns/{id}":   act(getSchedule, scheduleVerbs),
		"DELETE /recurringruns/{id}": act(getSchedule, scheduleVerbs),
	}
}

// v2Titled is what every body has.
type v2Titled struct {
	DisplayName string `json:"display_name"`
	Description string `json:"description"`
	Namespace   string `json:"namespace"`
}

// v2Order is what a run's and a recurring run's bodies share.
type v2Order struct {
	v2Titled
	Experiment string         `json:"experiment_id"`
	Spec       map[string]any `json:"pipeline_spec"`
	Version    string         `json:"pipeline_version_id"`
	Reference  struct {
		Definition string `json:"pipeline_id"`
		Version    string `json:"pipeline_version_id"`
	} `json:"pipeline_version_reference"`
	Runtime struct {
		Parameters map[string]any `json:"parameters"`
		Root       string         `json:"pipeline_root"`
	} `json:"runtime_config"`
	ServiceAccount string `json:"service_account"`
}

func (x *request) v2Order(body v2Order) order {
	return order{
		title: body.DisplayName, description: body.Description,
		namespace: cmp.Or(body.Namespace, x.query("namespace")), experiment: cmp.Or(body.Experiment, x.query("experiment_id")),
		text: v2Text(body.Spec), definition: body.Reference.Definition, version: cmp.Or(body.Reference.Version, body.Version),
		parameters: body.Runtime.Parameters, root: body.Runtime.Root, serviceAccount: body.ServiceAccount,
	}
}

func v2Text(spec map[string]any) string {
	if len(spec) == 0 {
		return ""
	}
	return pipeline.JSON(spec)
}

func (x *request) v2CreateExperiment() (any, error) {
	var body v2Titled
	if err := x.receive(&body, v2Experiment(&experiment{})); err != nil {
		return nil, err
	}
	return rendered(v2Experiment)(x.createExperiment(body.Namespace, v1alpha1.Title{DisplayName: body.DisplayName, Description: body.Description}))
}

func (x *request) v2ListExperiments() (any, error) {
	return listed(x, "experiments", "experiment_id", v2Experiment)(x.listExperiments(x.query("namespace")))
}

func (x *request) v2CreatePipeline() (any, error) {
	var body struct {
		v2Titled
		Name string `json:"name"`
	}
	if err := x.receive(&body, v2Pipeline(&definition{})); err != nil {
		return nil, err
	}
	return rendered(v2Pipeline)(x.createDefinition(body.Namespace, newTitle(body.Name, body.DisplayName, body.Description)))
}

func (x *request) v2CreateVersion() (any, error) {
	var body struct {
		Name        string         `json:"name"`
		DisplayName string         `json:"display_name"`
		Description string         `json:"description"`
		Spec        map[string]any `json:"pipeline_spec"`
	}
	if key, valid := parseID(x.PathValue("pipeline")); valid { // parsing is too much work to do for just anybody
		if err := x.mayUse("create", &version{}, client.ObjectKey{Namespace: key.Namespace}); err != nil {
			return nil, err
		}
	}
	if err := x.receive(&body, v2Version(&version{})); err != nil {
		return nil, err
	}
	d, err := getDefinition(x, x.PathValue("pipeline"))
	if err != nil {
		return nil, err
	}
	_, packed, err := x.parse(v2Text(body.Spec))
	if err != nil {
		return nil, err
	}
	return rendered(v2Version)(x.createVersion(d, newTitle(body.Name, body.DisplayName, body.Description), packed))
}

func (x *request) v2Upload() (any, error) {
	d, _, err := x.upload()
	return rendered(v2Pipeline)(d, err)
}

func (x *request) v2UploadVersion() (any, error) { return rendered(v2Version)(x.uploadVersion()) }

func (x *request) v2ListPipelines() (any, error) {
	return listed(x, "pipelines", "pipeline_id", v2Pipeline)(x.listDefinitions(x.query("namespace")))
}

func (x *request) v2BelowPipelines() (any, error) {
	switch first, second := x.PathValue("first"), x.PathValue("second"); {
	case first == "names":
		namespace, err := x.namespace(x.query("namespace"))
		if err != nil {
			return nil, err
		}
		return rendered(v2Pipeline)(getDefinition(x, namespace+"."+catalog.Name(second)))
	case second == "versions":
		return listed(x, "pipeline_versions", "pipeline_version_id", v2Version)(x.listVersions(first))
	}
	return x.noRoute()
}

func (x *request) v2Scope() scope {
	return scope{namespace: x.query("namespace"), experiment: x.query("experiment_id")}
}

func (x *request) v2CreateRun() (any, error) {
	var body v2Order
	if err := x.receive(&body, v2Run(&run{})); err != nil {
		return nil, err
	}
	return rendered(v2Run)(x.createRun(x.v2Order(body)))
}

func (x *request) v2ListRuns() (any, error) {
	return listed(x, "runs", "run_id", v2Run)(x.listRuns(x.v2Scope()))
}

func (x *request) v2CreateRecurring() (any, error) {
	var body struct {
		v2Order
		timing
		Mode string `json:"mode"`
	}
	if err := x.receive(&body, v2Recurring(&recurring{})); err != nil {
		return nil, err
	} else if body.Mode != "ENABLE" && body.Mode != "DISABLE" {
		return nil, refusal.Invalidf("a recurring run's mode must be ENABLE or DISABLE")
	}
	o := x.v2Order(body.v2Order)
	o.follows = true
	return rendered(v2Recurring)(x.createSchedule(o, body.timing, body.Mode == "ENABLE"))
}

func (x *request) v2ListRecurring() (any, error) {
	return listed(x, "recurringRuns", "recurring_run_id", v2Recurring)(x.listSchedules(x.v2Scope()))
}
