package step

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/script"
)

// standInImage is what another engine would run the component in, to say that it cannot.
const standInImage = "busybox:1.37"

// Role is what a component does with one of its names.
type Role int

// The roles.
const (
	Parameter Role = iota
	Input
	Output
	Result
)

// Port is an input or an output of a job's component.
type Port struct {
	Role       Role
	Name, Type string
	Default    *string
}

var (
	portName = regexp.MustCompile(`^[a-z][a-z0-9]*([_-][a-z0-9]+)*$`)
	// Both kfps know these types. An Artifact goes with any other kind of artifact.
	valueTypes = []string{"Integer", "Float", "Boolean", "String"}
)

// ParsePort reads NAME[:TYPE][=DEFAULT].
func ParsePort(role Role, text string) (Port, error) {
	port := Port{Role: role}
	text, value, hasDefault := strings.Cut(text, "=")
	if port.Name, port.Type, _ = strings.Cut(text, ":"); !portName.MatchString(port.Name) {
		return port, errors.New("a name has lower-case letters and digits, joined by single underscores or dashes")
	} else if hasDefault && role != Parameter {
		return port, errors.New("only a parameter has a default")
	} else if role == Input || role == Output {
		port.Type = cmp.Or(port.Type, "Artifact")
		if !slices.Contains([]string{"Artifact", "Dataset", "Model"}, port.Type) {
			return port, errors.New("an artifact's type is Artifact, Dataset or Model")
		}
		return port, nil
	}
	fits := func(name string) bool {
		_, err := pipeline.TypeOfV1(name).Convert(value)
		return err == nil && (name != "Integer" || !strings.ContainsAny(value, ".eE"))
	}
	if hasDefault {
		port.Default, port.Type = &value, cmp.Or(port.Type, valueTypes[slices.IndexFunc(valueTypes, fits)])
	}
	if port.Type = cmp.Or(port.Type, "String"); !slices.Contains(valueTypes, port.Type) {
		return port, fmt.Errorf("its type is one of %s", strings.Join(valueTypes, ", "))
	} else if hasDefault && !fits(port.Type) {
		return port, fmt.Errorf("its default is no %s", port.Type)
	}
	return port, nil
}

// NewScript describes a script's job for a recipe, but for its code.
func NewScript(j *script.Job, install bool, maxOutputs int64) (*Script, error) {
	s := &Script{
		File: j.Agent.Script, Start: j.Agent.Start, Command: j.Agent.Command, IsCommand: j.IsCommand, Framework: string(j.Framework), Install: install,
		NeedsMPI4Py: j.NeedsMPI4Py, NamesParameterServer: j.NamesParameterServer, Image: j.Image, Workers: j.Workers, MinWorkers: j.MinWorkers,
		Processes: j.Agent.Processes, Resources: j.Resources, Retries: j.Retries, RetryOn: j.RetryOn, StallSeconds: int64(j.StallTimeout / time.Second),
		MaxOutputs: maxOutputs, Env: j.Env, PullSecrets: j.PullSecrets, Priority: j.Priority, Queue: j.Queue, Preemptible: j.Preemptible,
	}
	if j.GPUs.Count > 0 {
		s.GPUs = j.GPUs.Request().String()
	}
	for _, data := range j.Data {
		if data.Model.Name != "" {
			return nil, fmt.Errorf("--model is for a job by itself; use --input, and give that a dsl.importer of %s%s", pipeline.ModelScheme, data.Model)
		} else if data.Folder != "" {
			return nil, fmt.Errorf("--data %s is a folder of this machine, and a component may run anywhere; use --input, or a volume claim", data.Folder)
		}
		s.Claims = append(s.Claims, data.Claim+":"+data.Mount+map[bool]string{true: ":ro"}[data.ReadOnly])
	}
	for _, secret := range j.Secrets {
		s.Secrets = append(s.Secrets, strings.TrimSuffix(secret.Name+":"+secret.Mount, ":"))
	}
	return s, nil
}

// NewComponent returns the content of a component.yaml that stands for a job.
func NewComponent(name string, recipe Recipe, ports []Port) (component map[string]any, warnings []string, _ error) {
	var mentioned, declared []string
	for _, match := range placeholder.FindAllStringSubmatch(pipeline.JSON(recipe), -1) {
		mentioned = append(mentioned, match[1])
	}
	inputs, outputs, args := []any{}, []any{}, []any{}
	for _, port := range ports {
		// kfp makes a Python name of each.
		if slices.ContainsFunc(declared, func(other string) bool { return pipeline.Label(other, 100) == pipeline.Label(port.Name, 100) }) {
			return nil, nil, fmt.Errorf("the name %s is given twice; give each input and output its own", port.Name)
		} else if declared = append(declared, port.Name); !slices.Contains(mentioned, port.Name) && recipe.Script == nil {
			return nil, nil, fmt.Errorf("the manifest does not use %s; write {{%[1]s}} where its value or path belongs", port.Name)
		} else if !slices.Contains(mentioned, port.Name) {
			recipe.Script.Command = append(recipe.Script.Command, "--"+port.Name+"={{"+port.Name+"}}")
		}
		entry := map[string]any{"name": port.Name, "type": port.Type}
		if port.Default != nil {
			entry["default"] = *port.Default
		}
		if port.Role == Parameter || port.Role == Input {
			inputs = append(inputs, entry)
		} else {
			outputs = append(outputs, entry)
		}
		args = append(args, port.Name, map[string]string{cmp.Or(map[Role]string{Parameter: "inputValue", Input: "inputPath"}[port.Role], "outputPath"): port.Name})
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(mentioned))) {
		if !slices.Contains(declared, name) {
			warnings = append(warnings, fmt.Sprintf("{{%s}} stays as it is, as nothing has that name; declare it with -p, --input, --output or --result.", name))
		}
	}
	return map[string]any{
		"name": name, "description": "A training job, made by trainyard component.", "inputs": inputs, "outputs": outputs,
		"implementation": map[string]any{"container": map[string]any{"image": standInImage, "command": recipe.command(), "args": args}},
	}, warnings, nil
}
