package step

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// keyVersion is raised whenever the same key could come to mean another result.
const keyVersion = 1

// ownVolumes are those whose content the pod's spec decides, or that start empty.
var ownVolumes = []string{"name", "emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI"}

// Identity is what decides a step's result, as far as the step itself says.
type Identity struct {
	parts []any
	// Unknown, if set, says why the step always runs, such as what could change its result unseen.
	Unknown string
	// Images, ConfigMaps and Secrets are named by it, and their content counts too.
	Images, ConfigMaps, Secrets []string
	// Words are its arguments, values and variables, in any of which a process may find a path.
	Words []string
}

// Identify describes a call's work, and its job if it is one.
func (s Site) Identify(call *pipeline.Call, work *pipeline.Work, training *Training) Identity {
	switch cache := call.Task.Cache; {
	case !cache.Enabled || cache.MaxAge != nil && *cache.MaxAge == 0:
		return Identity{Unknown: "the pipeline switches its caching off"}
	case call.InHandler:
		return Identity{Unknown: "it is an exit handler, or part of one"}
	case call.Step.AfterFailure:
		return Identity{Unknown: "it follows a failure"}
	}
	component := call.Task.Component
	var outputs []any
	for _, name := range pipeline.SortedNames(component.Outputs) {
		outputs = append(outputs, name, component.Outputs[name])
	}
	if key := call.Task.Cache.Key; key != "" {
		return Identity{parts: []any{component.Name, key, outputs}}
	}
	// An input counts by its content, whichever step of whichever run made it.
	files := work.Files
	files.Inputs = slices.Clone(files.Inputs)
	for i, input := range files.Inputs {
		if input.Stored != nil {
			files.Inputs[i].Stored = &handover.Stored{Digest: input.Stored.Digest}
		}
	}
	pod := s.template(work)
	id := Identity{parts: []any{pod, files, outputs, work.Outputs, s.AsProcess, s.Index}, Words: slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)}
	id.Words = append(id.Words, pipeline.Strings(call.Inputs.Parameters)...)
	for _, variable := range pod.Spec.Containers[0].Env {
		id.Words = append(id.Words, variable.Value)
	}
	if training != nil {
		pod.Spec.Containers[0].Image = ""
		id.inspect(training.Manifest.Object, s, training.ofScript)
		if id.parts = append(id.parts, training.Manifest.Object); training.Manifest.GroupVersionKind() == framework.TrainJob.GroupVersionKind {
			id.Unknown = "it is a TrainJob, whose runtime may have changed"
		}
	}
	var fields any
	_ = pipeline.Unmarshal([]byte(pipeline.JSON(pod)), &fields) // it has just been written
	id.inspect(fields, s, false)
	if work.External != "" {
		id.Unknown = fmt.Sprintf("it reads %s, which may have changed", work.External)
	} else if s.AsProcess && strings.Contains(pipeline.JSON(id.Words), "/"+string(s.Run.UID)+"/") {
		id.Unknown = "it uses the workspace, whose files may have changed"
	}
	return id
}

// inspect looks through a pod or a job of any kind.
func (id *Identity) inspect(value any, site Site, ofScript bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			id.inspect(item, site, ofScript)
		}
	case map[string]any:
		if image, _ := value["image"].(string); image != "" && !site.AsProcess {
			if id.Images = append(id.Images, image); mayMove(image, pipeline.Text(value["imagePullPolicy"])) {
				id.Unknown = fmt.Sprintf("its image %s is pulled every time, and may have changed; give it a fixed tag or a digest", image)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			id.note(key, value[key], site, ofScript)
			id.inspect(value[key], site, ofScript)
		}
	}
}

func (id *Identity) note(key string, value any, site Site, ofScript bool) {
	object, _ := value.(map[string]any)
	name := cmp.Or(pipeline.Text(object["secretName"]), pipeline.Text(object["name"]))
	switch volumes, _ := value.([]any); {
	case name != "" && slices.Contains([]string{"configMap", "configMapRef", "configMapKeyRef"}, key):
		id.ConfigMaps = append(id.ConfigMaps, name)
	case name != "" && slices.Contains([]string{"secret", "secretRef", "secretKeyRef"}, key):
		id.Secrets = append(id.Secrets, name)
	case key == "volumes":
		for _, item := range volumes {
			volume, _ := item.(map[string]any)
			// On one machine, a script's job has its agent, its code and its folders as host paths.
			own := ofScript && site.Local && volume["hostPath"] != nil && strings.HasPrefix(pipeline.Text(volume["name"]), "trainyard")
			for field := range volume {
				if !own && !slices.Contains(ownVolumes, field) {
					id.Unknown = fmt.Sprintf("it mounts the volume %s, whose files may have changed", volume["name"])
				}
			}
		}
	}
}

// mayMove reports whether a node asks the registry anew for an image that no digest pins.
func mayMove(image, policy string) bool {
	parsed, err := reference.ParseNormalizedNamed(image)
	if _, pinned := parsed.(reference.Digested); err != nil || pinned {
		return false
	}
	return policy == "Always" || policy == "" && reference.TagNameOnly(parsed).(reference.Tagged).Tag() == "latest"
}

// Key is the step's in the cache, given what is known of the things that it names.
func (id Identity) Key(surroundings ...any) string {
	return pipeline.Hash(keyVersion, id.parts, surroundings)
}

// ResultKey is where the result of a step that has a CacheKey is kept.
func ResultKey(own pipeline.Step) string { return pipeline.Hash(own.CacheKey, own.Twins) }
