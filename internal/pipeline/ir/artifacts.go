package ir

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

const (
	outputFolder = handover.Folder + "/outputs"
	// reportFile lies beside the artifacts, as dsl.get_uri starts from its folder.
	reportFile = outputFolder + "/output_metadata.json"
)

var artifactFields = []string{"", "path", "uri", "metadata"}

func valueFile(name string) string { return path.Join(handover.Folder, "values", handover.Slug(name)) }

// placed is an artifact as one step is told of it.
type placed struct {
	pipeline.Artifact
	uri, path string
	// fetched says that its files are brought to the path.
	fetched bool
}

func (s step) output(name string) placed {
	file := path.Join(outputFolder, handover.Slug(name))
	return placed{Artifact: pipeline.Artifact{Name: name, Schema: s.component.Outputs[pipeline.File(name)].Schema}, uri: file, path: file}
}

func (s step) inputs(name string, scope pipeline.Scope) (all []placed) {
	for i, artifact := range pipeline.Artifacts(scope(pipeline.Ref{Name: pipeline.File(name)})) {
		own := path.Join(handover.Folder, "inputs", handover.Slug(name), strconv.Itoa(i), handover.Slug(cmp.Or(artifact.Stored, &handover.Stored{Path: artifact.Name}).Path))
		p := placed{Artifact: artifact, uri: own, path: own, fetched: true}
		switch usual, inBucket := handover.BucketPath(artifact.URI); {
		case artifact.Stored != nil || artifact.URI == "":
		case !inBucket:
			p.uri, p.path, p.fetched = artifact.URI, strings.TrimPrefix(artifact.URI, "file://"), false
			if p.path != p.uri {
				p.uri = p.path // the SDK takes any other URI for its own path
			}
		case !s.needsFiles[name] || !pipeline.IsProcess(scope):
			p.uri, p.path, p.fetched = artifact.URI, usual, s.needsFiles[name]
		}
		all = append(all, p)
	}
	return all
}

func (p placed) describe() map[string]any {
	metadata := p.Metadata
	if metadata == nil {
		metadata = map[string]any{}
	}
	return map[string]any{"name": p.Name, "type": map[string]any{"schemaTitle": p.Schema}, "uri": p.uri, "metadata": metadata}
}

func describeAll(artifacts []placed) []any {
	described := []any{}
	for _, artifact := range artifacts {
		described = append(described, artifact.describe())
	}
	return described
}

// pick gives the part of some artifacts that a placeholder names.
func pick(artifacts []placed, ref placeholderRef) any {
	switch {
	case ref.field == "":
		return describeAll(artifacts)
	case len(artifacts) == 0:
		return nil
	case ref.field == "path":
		return artifacts[0].path
	case ref.field == "uri":
		return artifacts[0].uri
	case ref.key != "":
		return artifacts[0].Metadata[ref.key]
	}
	return artifacts[0].describe()["metadata"]
}

// files starts a step's work with what is brought to it and kept of it.
func (s step) files(scope pipeline.Scope) *pipeline.Work {
	work := &pipeline.Work{}
	for _, name := range slices.Sorted(maps.Keys(s.spec.InputDefinitions.Artifacts)) {
		for _, input := range s.inputs(name, scope) {
			if input.fetched {
				work.Bring(input.Artifact, input.path)
			} else {
				work.External = input.URI
			}
		}
	}
	for _, name := range pipeline.SortedNames(s.component.Outputs) {
		work.Files.Report = reportFile
		if name.Artifact {
			work.Files.Outputs = append(work.Files.Outputs, handover.Output{Name: name.Text, Path: s.output(name.Text).path})
		} else {
			work.Files.Values = append(work.Files.Values, handover.Output{Name: name.Text, Path: valueFile(name.Text)})
		}
	}
	return work
}

func (s step) executorInput(scope pipeline.Scope) string {
	var values []string
	for _, name := range slices.Sorted(maps.Keys(s.spec.InputDefinitions.Parameters)) {
		if value := scope(pipeline.Ref{Name: pipeline.Parameter(name)}); value != nil {
			values = append(values, pipeline.JSON(name)+":"+forPython(value, s.component.Inputs[pipeline.Parameter(name)].Type))
		}
	}
	inputs, files, outputs := map[string]any{}, map[string]any{}, map[string]any{}
	for name := range s.spec.InputDefinitions.Artifacts {
		if scope(pipeline.Ref{Name: pipeline.File(name)}) != nil {
			inputs[name] = map[string]any{"artifacts": describeAll(s.inputs(name, scope))}
		}
	}
	for name := range s.component.Outputs {
		if name.Artifact {
			outputs[name.Text] = map[string]any{"artifacts": describeAll([]placed{s.output(name.Text)})}
		} else {
			files[name.Text] = map[string]any{"outputFile": valueFile(name.Text)}
		}
	}
	return fmt.Sprintf(`{"inputs":{"artifacts":%s,"parameterValues":{%s}},"outputs":%s}`,
		pipeline.JSON(inputs), strings.Join(values, ","), pipeline.JSON(map[string]any{"parameters": files, "artifacts": outputs, "outputFile": reportFile}))
}

// forPython writes a value as Python's JSON has it. The executor converts nothing, and a float must arrive as one.
func forPython(value any, of pipeline.Type) string {
	text := pipeline.JSON(value)
	if _, is := pipeline.NotFinite(value); is && of == pipeline.Double {
		return pipeline.Text(value)
	} else if of == pipeline.Double && !strings.ContainsAny(text, `.e"`) {
		return text + ".0"
	}
	return text
}

func (r *reader) importer(c *pipeline.Component, executor executor) pipeline.Expr {
	source, s := executor.Importer, step{reader: r, component: c, needsFiles: map[string]bool{}}
	if source.DownloadToWorkspace {
		r.Warnf(c.Name, "download_to_workspace has no effect, as each step that reads the artifact fetches it; use its path, not the workspace's")
	}
	parse := func(text string, _ []string) pipeline.Expr { return interpolate(text, false, s.resolve) }
	uri := pipeline.Tree(source.ArtifactURI.Constant, parse)
	if name := source.ArtifactURI.RuntimeParameter; name != "" {
		uri = pipeline.Input(pipeline.Parameter(name))
	} else if _, found := c.Inputs[pipeline.Parameter("uri")]; found { // an f-string is resolved there
		uri = pipeline.Input(pipeline.Parameter("uri"))
	}
	return pipeline.Apply(func(values []any) (any, error) {
		work := &pipeline.Work{}
		metadata, _ := values[1].(map[string]any)
		for name := range c.Outputs {
			work.Outputs.Set(name, []pipeline.Artifact{{Name: name.Text, Schema: source.TypeSchema.SchemaTitle, URI: pipeline.Text(values[0]), Metadata: metadata}})
		}
		return work, nil
	}, uri.Required("its URI"), pipeline.Tree(source.Metadata, parse))
}
