package framework

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

func setEnv(container *corev1.Container, value any, names ...string) {
	for _, name := range names {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: fmt.Sprint(value)})
	}
}

// suggestEnv sets the variables that the container's author has not.
func suggestEnv(container *corev1.Container, value any, names ...string) {
	setEnv(container, value, slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == name })
	})...)
}
