// Package ir reads the PipelineSpec that kfp 2 compiles, with its platform spec for Kubernetes.
package ir

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

const schemaVersion = "2.1.0"

var types = map[string]pipeline.Type{
	"STRING": pipeline.String, "NUMBER_INTEGER": pipeline.Integer, "NUMBER_DOUBLE": pipeline.Double, "BOOLEAN": pipeline.Boolean,
	"LIST": pipeline.List, "STRUCT": pipeline.Struct, "TASK_FINAL_STATUS": pipeline.Struct,
}

type reader struct {
	*pipeline.Problems
	pipelineSpec
	platform   platform
	components map[string]*pipeline.Component
}

// Is reports whether a document is a PipelineSpec, or holds one.
func Is(document map[string]any) bool {
	inner, _ := unwrap(document)
	return document["kind"] == nil && (inner["root"] != nil || inner["pipelineInfo"] != nil)
}

// unwrap takes apart the forms in which kfp's client sends a pipeline with its platform spec.
func unwrap(document map[string]any) (spec, platforms map[string]any) {
	for _, keys := range [][2]string{{"pipeline_spec", "platform_spec"}, {"pipelineSpec", "platformSpec"}} {
		if spec, found := document[keys[0]].(map[string]any); found {
			platforms, _ = document[keys[1]].(map[string]any)
			return spec, platforms
		}
	}
	return document, nil
}

// Read converts a pipeline, whose platform spec may be nil. The result is of use only if it adds no error to the problems.
func Read(document, platforms map[string]any, problems *pipeline.Problems) *pipeline.Pipeline {
	r := &reader{Problems: problems, components: map[string]*pipeline.Component{}}
	inner, carried := unwrap(document)
	if version := pipeline.Text(inner["schemaVersion"]); version != schemaVersion {
		r.Refusef("", "its schemaVersion is %q, and only %s is supported; compile it with kfp 2, or with kfp 1.8's default compiler", version, schemaVersion)
		return nil
	}
	if document["runtimeConfig"] != nil {
		r.Warnf("", "runtimeConfig has no effect; give its parameters with -p")
	}
	if platforms == nil {
		platforms = carried
	}
	// Protobuf has one type of number, so kfp writes 3 as 3.0.
	if !r.Decode("", pipeline.Plain(inner), &r.pipelineSpec) || !r.readPlatforms(pipeline.Plain(platforms).(map[string]any)) {
		return nil
	}
	if r.DefaultPipelineRoot != "" {
		r.Warnf("", "defaultPipelineRoot has no effect, as artifacts are kept in the file store; remove it")
	}
	// A graph may use any component, so all have their ports before any graph is filled.
	names := slices.Sorted(maps.Keys(r.Components))
	for _, name := range names {
		r.components[name] = r.declare(strings.TrimPrefix(name, "comp-"), r.Components[name])
	}
	for _, name := range names {
		if spec := r.Components[name]; spec.DAG != nil {
			r.components[name].Graph = r.graph(r.components[name], spec.DAG)
		}
	}
	p := &pipeline.Pipeline{Name: cmp.Or(r.PipelineInfo.Name, "pipeline"), Description: r.PipelineInfo.Description, Format: pipeline.IR}
	if r.Root.DAG == nil {
		r.Refusef("", "its root has no dag; compile the pipeline again")
		return nil
	}
	p.Root = r.declare(p.Name, r.Root)
	p.Root.Graph = r.graph(p.Root, r.Root.DAG)
	r.configure(p)
	return p
}

func (r *reader) declare(name string, spec componentSpec) *pipeline.Component {
	c := &pipeline.Component{Name: name, Inputs: r.ports(name, spec.InputDefinitions), Outputs: r.ports(name, spec.OutputDefinitions)}
	if spec.DAG != nil {
		return c
	}
	switch executor := r.DeploymentSpec.Executors[spec.ExecutorLabel]; {
	case executor.Importer != nil:
		c.Work = r.importer(c, executor)
	case executor.Container == nil:
		r.Refusef(name, "its executor %q is no container or importer; compile the pipeline again", spec.ExecutorLabel)
	case executor.Container.Image == "argostub/createpvc":
		c.Work = createClaim()
	case executor.Container.Image == "argostub/deletepvc":
		c.Work = deleteClaim()
	default:
		c.Work = r.container(c, spec, executor.Container)
	}
	return c
}

func (r *reader) ports(component string, declared definitions) map[pipeline.Name]pipeline.Port {
	ports := map[pipeline.Name]pipeline.Port{}
	for _, name := range slices.Sorted(maps.Keys(declared.Parameters)) {
		parameter := declared.Parameters[name]
		valueType, known := types[parameter.ParameterType]
		if !known && parameter.ParameterType != "" {
			r.Refusef(component, "%q is of type %s, which is not supported; for a training job, use trainyard component", name, parameter.ParameterType)
		}
		ports[pipeline.Parameter(name)] = pipeline.Port{Type: valueType, Default: parameter.DefaultValue, Optional: parameter.IsOptional, Choices: parameter.Literals}
	}
	for name, artifact := range declared.Artifacts {
		ports[pipeline.File(name)] = pipeline.Port{Schema: cmp.Or(artifact.ArtifactType.SchemaTitle, "system.Artifact"), Optional: artifact.IsOptional}
	}
	return ports
}
