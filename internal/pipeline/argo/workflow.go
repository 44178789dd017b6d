// Package argo reads the Argo Workflow that kfp 1.8 compiles.
package argo

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

const kfpPrefix = "pipelines.kubeflow.org/"

type workflow struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Metadata   map[string]any `json:"metadata"`
	Status     any            `json:"status"`
	Spec       struct {
		Entrypoint            string           `json:"entrypoint"`
		Templates             []map[string]any `json:"templates"`
		Arguments             ports            `json:"arguments"`
		ServiceAccountName    string           `json:"serviceAccountName"`
		OnExit                string           `json:"onExit"`
		Parallelism           int              `json:"parallelism"`
		ActiveDeadlineSeconds int32            `json:"activeDeadlineSeconds"`
		TTLAfterFinished      *int32           `json:"ttlSecondsAfterFinished"`
		TTLStrategy           struct {
			AfterCompletion *int32 `json:"secondsAfterCompletion"`
			AfterSuccess    *int32 `json:"secondsAfterSuccess"`
			AfterFailure    *int32 `json:"secondsAfterFailure"`
		} `json:"ttlStrategy"`
		PodMetadata         metadata `json:"podMetadata"`
		PodPriorityClass    any      `json:"podPriorityClassName"`
		PodDisruptionBudget any      `json:"podDisruptionBudget"`
		PodGC               any      `json:"podGC"`
		podFields
		ImagePullSecrets any `json:"imagePullSecrets"`
		DNSConfig        any `json:"dnsConfig"`
		DNSPolicy        any `json:"dnsPolicy"`
	} `json:"spec"`
}

// podFields are those of a pod that both a workflow and a template may set.
type podFields struct {
	Volumes         []map[string]any `json:"volumes"`
	NodeSelector    any              `json:"nodeSelector"`
	Tolerations     any              `json:"tolerations"`
	Affinity        any              `json:"affinity"`
	SchedulerName   any              `json:"schedulerName"`
	SecurityContext any              `json:"securityContext"`
	HostAliases     any              `json:"hostAliases"`
}

type metadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type template struct {
	Name        string         `json:"name"`
	Metadata    metadata       `json:"metadata"`
	Inputs      ports          `json:"inputs"`
	Outputs     ports          `json:"outputs"`
	DAG         *dag           `json:"dag"`
	Container   map[string]any `json:"container"`
	Resource    *resource      `json:"resource"`
	Parallelism int            `json:"parallelism"`

	RetryStrategy         *retryStrategy   `json:"retryStrategy"`
	ActiveDeadlineSeconds any              `json:"activeDeadlineSeconds"`
	InitContainers        []map[string]any `json:"initContainers"`
	Sidecars              []map[string]any `json:"sidecars"`
	PodSpecPatch          string           `json:"podSpecPatch"`
	PriorityClassName     any              `json:"priorityClassName"`
	ServiceAccountName    any              `json:"serviceAccountName"`
	podFields
}

type ports struct {
	Parameters []parameter `json:"parameters"`
	Artifacts  []artifact  `json:"artifacts"`
}

type parameter struct {
	Name      string `json:"name"`
	Value     any    `json:"value"`
	Default   any    `json:"default"`
	ValueFrom struct {
		Path      string `json:"path"`
		Parameter string `json:"parameter"`
		JSONPath  string `json:"jsonPath"`
		Default   any    `json:"default"`
	} `json:"valueFrom"`
}

type artifact struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	From     string `json:"from"`
	Optional bool   `json:"optional"`
	Raw      *struct {
		Data string `json:"data"`
	} `json:"raw"`
}

// reader converts one workflow.
type reader struct {
	*pipeline.Problems
	workflow
	templates  map[string]*template
	components map[string]*pipeline.Component
	// embedded measures the YAML within the workflow's strings.
	embedded treesize.Meter
}

// Is reports whether a document is a workflow.
func Is(document map[string]any) bool {
	version, _ := document["apiVersion"].(string)
	return document["kind"] == "Workflow" && strings.HasPrefix(version, "argoproj.io/")
}

// Read converts a workflow. The result is of use only if it adds no error to the problems.
func Read(document map[string]any, problems *pipeline.Problems) *pipeline.Pipeline {
	r := &reader{Problems: problems, templates: map[string]*template{}, components: map[string]*pipeline.Component{}}
	if !r.Decode("", document, &r.workflow) {
		return nil
	}
	annotations, _ := r.Metadata["annotations"].(map[string]any)
	if annotations[kfpPrefix+"v2_pipeline"] != nil {
		r.Refusef("", "this was compiled in kfp 1.8's V2_COMPATIBLE mode, which is not supported; compile it in the default mode, or with kfp 2")
		return nil
	}
	r.readTemplates()
	spec := &r.Spec
	name := cmp.Or(pipeline.Text(r.Metadata["name"]), strings.TrimSuffix(pipeline.Text(r.Metadata["generateName"]), "-"), spec.Entrypoint)
	keep := cmp.Or(spec.TTLStrategy.AfterCompletion, spec.TTLAfterFinished)
	p := &pipeline.Pipeline{
		Name: name, Format: pipeline.Workflow, Parallelism: spec.Parallelism, ServiceAccount: spec.ServiceAccountName,
		Deadline:      time.Duration(spec.ActiveDeadlineSeconds) * time.Second,
		KeepSucceeded: pipeline.Seconds(cmp.Or(spec.TTLStrategy.AfterSuccess, keep)), KeepFailed: pipeline.Seconds(cmp.Or(spec.TTLStrategy.AfterFailure, keep)),
	}
	if p.Root = r.root(p, pipeline.Text(annotations[kfpPrefix+"pipeline_spec"])); p.Root == nil {
		return nil
	}
	if spec.OnExit != "" {
		p.OnExit = r.taskOnParameters(pipeline.ExitName, spec.OnExit, p.Root)
	}
	if spec.PodDisruptionBudget != nil {
		r.Warnf("", "podDisruptionBudget has no effect, as a step whose pod is evicted starts again; remove it")
	}
	if spec.PodGC != nil {
		r.Warnf("", "podGC has no effect, as pods that succeed are always removed and their logs kept; remove it")
	}
	return p
}

func (r *reader) readTemplates() {
	for _, fields := range r.Spec.Templates {
		name, t := pipeline.Text(fields["name"]), &template{}
		if r.templates[name] != nil {
			r.Refusef(name, "two templates have this name; rename one")
		} else if r.Decode(name, fields, t) {
			r.templates[name], r.components[name] = t, &pipeline.Component{Name: name}
		}
	}
	for _, t := range r.templates {
		r.replaceKubectl(t)
	}
	// A graph may use any template, itself too, so all have their ports before any is filled.
	for name, t := range r.templates {
		r.components[name].Inputs, r.components[name].Outputs = t.Inputs.declare(), t.Outputs.declare()
	}
	for _, name := range slices.Sorted(maps.Keys(r.templates)) {
		switch t, component := r.templates[name], r.components[name]; {
		case t.DAG != nil && t.Container == nil && t.Resource == nil:
			component.Graph = r.graph(t)
		case t.Container != nil && t.DAG == nil && t.Resource == nil:
			component.Work = r.container(t)
		case t.Resource != nil && t.DAG == nil && t.Container == nil:
			component.Work = r.resource(t)
		default:
			r.Refusef(name, "a template needs one of dag, container and resource; compile the pipeline with kfp 1.8, which writes no other")
		}
		r.components[name].Retry = r.retry(r.templates[name])
	}
}

func (p ports) declare() map[pipeline.Name]pipeline.Port {
	declared := map[pipeline.Name]pipeline.Port{}
	for _, each := range p.Parameters {
		port := pipeline.Port{Type: pipeline.String, Line: true}
		for _, value := range []any{each.ValueFrom.Default, each.Default, each.Value} {
			if value != nil {
				port.Default = pipeline.Text(value)
			}
		}
		declared[pipeline.Parameter(each.Name)] = port
	}
	for _, each := range p.Artifacts {
		declared[pipeline.File(each.Name)] = pipeline.Port{Optional: each.optional() || each.Raw != nil}
	}
	return declared
}

// optional is also true of the two files that only feed Kubeflow's pages.
func (a artifact) optional() bool {
	return a.Optional || a.Name == "mlpipeline-metrics" || a.Name == "mlpipeline-ui-metadata"
}

// root makes the graph whose inputs are the workflow's parameters.
func (r *reader) root(p *pipeline.Pipeline, described string) *pipeline.Component {
	if r.Spec.Entrypoint == "" && len(r.Spec.Templates) == 1 {
		r.Spec.Entrypoint, _ = r.Spec.Templates[0]["name"].(string)
	}
	entry := r.components[r.Spec.Entrypoint]
	if entry == nil {
		r.Refusef("", "the entrypoint %q is no template; name one of the workflow's", r.Spec.Entrypoint)
		return nil
	}
	root := &pipeline.Component{Name: entry.Name, Inputs: maps.Clone(entry.Inputs), Outputs: entry.Outputs, Graph: entry.Graph}
	for name, port := range r.Spec.Arguments.declare() {
		root.Inputs[name] = port
	}
	var python struct {
		Description string
		Inputs      []struct {
			Name     string
			Type     any
			Optional bool
		}
	}
	_ = json.Unmarshal([]byte(described), &python) // it only adds to what the workflow says
	for _, input := range python.Inputs {
		if port, found := root.Inputs[pipeline.Parameter(input.Name)]; found {
			if port.Spells = pipeline.TypeOfV1(input.Type); input.Optional && port.Default == nil {
				port.Default = ""
			}
			if _, err := port.Accept(nil); err != nil {
				port.Spells = pipeline.AnyType // kfp 1.8 lets a default contradict its type
			}
			root.Inputs[pipeline.Parameter(input.Name)] = port
		}
	}
	if p.Description = python.Description; root.Graph == nil {
		root.Outputs, root.Graph = nil, &pipeline.Graph{Tasks: []*pipeline.Task{r.taskOnParameters(entry.Name, entry.Name, root)}}
	}
	return root
}

// taskOnParameters runs a template with those of the workflow's parameters that it takes.
func (r *reader) taskOnParameters(name, templateName string, root *pipeline.Component) *pipeline.Task {
	task := r.task(dagTask{Name: name, Template: templateName})
	if task.Component != nil {
		for input := range task.Component.Inputs {
			if _, found := root.Inputs[input]; found {
				task.Arguments[input] = pipeline.Input(input)
			}
		}
	}
	return task
}
