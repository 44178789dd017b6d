// Package podenv works out a container's environment and command, and the values
// that the downward API, ConfigMaps and Secrets give to a pod.
package podenv

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// Address is the IP address of the node and of every pod.
const Address = "127.0.0.1"

// Source looks up values for one attempt to start a container. It reads each
// object once, and is not safe for concurrent use.
type Source struct {
	Client kubernetes.Interface
	Pod    *corev1.Pod
	// Allocatable stands in for a limit that a container does not set.
	Allocatable corev1.ResourceList

	objects map[string]map[string][]byte
}

// ConfigMap returns a ConfigMap's data, or nil if it is optional and absent.
func (s *Source) ConfigMap(ctx context.Context, name string, optional *bool) (map[string][]byte, error) {
	return s.object("ConfigMap", name, optional, func(data map[string][]byte) error {
		object, err := s.Client.CoreV1().ConfigMaps(s.Pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			maps.Copy(data, object.BinaryData)
			for key, value := range object.Data {
				data[key] = []byte(value)
			}
		}
		return err
	})
}

// Secret returns a Secret's data, or nil if it is optional and absent.
func (s *Source) Secret(ctx context.Context, name string, optional *bool) (map[string][]byte, error) {
	return s.object("Secret", name, optional, func(data map[string][]byte) error {
		object, err := s.Client.CoreV1().Secrets(s.Pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			maps.Copy(data, object.Data)
		}
		return err
	})
}

func (s *Source) object(kind, name string, optional *bool, read func(map[string][]byte) error) (map[string][]byte, error) {
	if data, known := s.objects[kind+"/"+name]; known {
		return data, nil
	}
	data := map[string][]byte{}
	switch err := read(data); {
	case apierrors.IsNotFound(err) && ptr.Deref(optional, false):
		return nil, nil
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s %q not found in namespace %s: create it, or mark the reference optional", kind, name, s.Pod.Namespace)
	case err != nil:
		return nil, fmt.Errorf("cannot read %s %q: %w", kind, name, err)
	}
	if s.objects == nil {
		s.objects = map[string]map[string][]byte{}
	}
	s.objects[kind+"/"+name] = data
	return data, nil
}

// Key returns one key of the data of the object that owner names. A key that is
// absent is an error unless it is optional.
func Key(data map[string][]byte, owner, key string, optional *bool) (value []byte, found bool, err error) {
	if value, found = data[key]; !found && !ptr.Deref(optional, false) {
		err = fmt.Errorf("%s has no key %q, only %q: add the key or correct the reference", owner, key, slices.Sorted(maps.Keys(data)))
	}
	return value, found, err
}

// Field returns the value of a downward API fieldPath.
func (s *Source) Field(path string) (string, error) {
	pod := s.Pod
	for prefix, values := range map[string]map[string]string{"metadata.labels": pod.Labels, "metadata.annotations": pod.Annotations} {
		if key, subscripted := strings.CutPrefix(path, prefix+"['"); subscripted {
			return values[strings.TrimSuffix(key, "']")], nil
		}
		if path == prefix {
			var lines []string
			for _, key := range slices.Sorted(maps.Keys(values)) {
				lines = append(lines, key+"="+strconv.Quote(values[key]))
			}
			return strings.Join(lines, "\n"), nil
		}
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "spec.nodeName":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs":
		return Address, nil
	}
	return "", fmt.Errorf("fieldPath %q is not known on this machine", path)
}

// Resource returns a request or limit, rounded up to a whole number of divisors.
// It is that of the named container unless the selector names another.
func (s *Source) Resource(selector *corev1.ResourceFieldSelector, container string) (string, error) {
	if selector.ContainerName != "" {
		container = selector.ContainerName
	}
	containers := slices.Concat(s.Pod.Spec.InitContainers, s.Pod.Spec.Containers)
	index := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == container })
	if index < 0 {
		return "", fmt.Errorf("resourceFieldRef names container %q, which the pod does not have", container)
	}
	kind, text, _ := strings.Cut(selector.Resource, ".")
	name, resources := corev1.ResourceName(text), containers[index].Resources
	quantity := resources.Requests[name]
	if kind == "limits" {
		if quantity = resources.Limits[name]; quantity.IsZero() {
			quantity = s.Allocatable[name]
		}
	}
	amount, divisor, unit := quantity.Value(), selector.Divisor.Value(), int64(1)
	if name == corev1.ResourceCPU {
		amount, divisor, unit = quantity.MilliValue(), selector.Divisor.MilliValue(), 1000
	}
	if divisor <= 0 {
		divisor = unit
	}
	return strconv.FormatInt((amount+divisor-1)/divisor, 10), nil
}
