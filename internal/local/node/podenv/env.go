package podenv

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
)

// MaxBytes limits what $(VAR) references may add to a container's environment
// and command: values that each repeat the one before would fill any memory.
const MaxBytes = 4 << 20

// Variables is an environment.
type Variables map[string]string

// Parse reads KEY=VALUE entries. The last of a key wins.
func Parse(entries []string) Variables {
	variables := Variables{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			variables[name] = value
		}
	}
	return variables
}

// Default sets a variable unless it is set.
func (v Variables) Default(name, value string) {
	if _, set := v[name]; !set {
		v[name] = value
	}
}

// List returns sorted KEY=VALUE entries.
func (v Variables) List() []string {
	entries := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		entries = append(entries, name+"="+v[name])
	}
	return entries
}

// Resolved is a container's own environment, and its command expanded with it.
type Resolved struct {
	Env           Variables
	Command, Args []string
}

// Resolve follows Kubernetes' rules: envFrom first, then env in order, each value
// seeing only those before it. jobPort is called only if the container refers to
// launch.JobPortVariable without defining it.
func (s *Source) Resolve(ctx context.Context, container *corev1.Container, jobPort func() (int32, error)) (Resolved, error) {
	env := Variables{}
	for _, from := range container.EnvFrom {
		var data map[string][]byte
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = s.ConfigMap(ctx, ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data, err = s.Secret(ctx, ref.Name, ref.Optional)
		}
		if err != nil {
			return Resolved{}, fmt.Errorf("envFrom: %w", err)
		}
		for key, value := range data {
			env[from.Prefix+key] = string(value)
		}
	}
	expander := &expander{env: env, jobPort: jobPort}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = expander.expand(variable.Value)
			continue
		}
		value, found, err := s.valueFrom(ctx, variable.ValueFrom, container.Name)
		if err != nil {
			return Resolved{}, fmt.Errorf("env %s: %w", variable.Name, err)
		} else if found {
			env[variable.Name] = value
		}
	}
	resolved := Resolved{Env: env, Command: expander.expandAll(container.Command), Args: expander.expandAll(container.Args)}
	for name, value := range env {
		if strings.ContainsRune(value, 0) {
			return Resolved{}, fmt.Errorf("env %s holds a NUL byte, which no environment can: mount binary data as a volume", name)
		}
	}
	return resolved, expander.err
}

// Expand replaces the $(VAR) references in a path, where none may be left empty.
func (v Variables) Expand(text string) (string, error) {
	expander := &expander{env: v}
	expanded := expansion.Expand(text, func(name string) string {
		if v[name] == "" {
			expander.err = fmt.Errorf("$(%s) has no value: define it in the container's env", name)
		}
		return expander.lookUp(name)
	})
	return expanded, expander.err
}

func (s *Source) valueFrom(ctx context.Context, from *corev1.EnvVarSource, container string) (string, bool, error) {
	key := func(data map[string][]byte, err error, owner, key string, optional *bool) (string, bool, error) {
		if err != nil {
			return "", false, err
		}
		value, found, err := Key(data, owner, key, optional)
		return string(value), found, err
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		data, err := s.ConfigMap(ctx, ref.Name, ref.Optional)
		return key(data, err, "ConfigMap "+ref.Name, ref.Key, ref.Optional)
	}
	if ref := from.SecretKeyRef; ref != nil {
		data, err := s.Secret(ctx, ref.Name, ref.Optional)
		return key(data, err, "Secret "+ref.Name, ref.Key, ref.Optional)
	}
	if from.FieldRef != nil {
		value, err := s.Field(from.FieldRef.FieldPath)
		return value, true, err
	}
	if from.ResourceFieldRef != nil {
		value, err := s.Resource(from.ResourceFieldRef, container)
		return value, true, err
	}
	return "", false, nil
}

type expander struct {
	env     Variables
	jobPort func() (int32, error)
	added   int
	err     error
}

func (e *expander) expand(text string) string { return expansion.Expand(text, e.lookUp) }

func (e *expander) expandAll(texts []string) []string {
	var expanded []string
	for _, text := range texts {
		expanded = append(expanded, e.expand(text))
	}
	return expanded
}

func (e *expander) lookUp(name string) string {
	if _, set := e.env[name]; !set && name == launch.JobPortVariable && e.jobPort != nil {
		port, err := e.jobPort()
		if err != nil {
			e.err = fmt.Errorf("no port for $(%s): %w", name, err)
		}
		e.env[name] = strconv.Itoa(int(port))
	}
	value := expansion.MappingFuncFor(e.env)(name)
	if e.added += len(value); e.added > MaxBytes {
		e.err = fmt.Errorf("$(VAR) references expand to more than %d MiB: pass large values in a file", MaxBytes>>20)
		return ""
	}
	return value
}
