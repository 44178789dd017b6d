// Package notebook decides what a Notebook is made of, where it stands and when it is idle. It calls no API server.
package notebook

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
)

const (
	// HomePath is where Kubeflow's images, and ours, keep the user's files.
	HomePath = "/home/jovyan"
	// TokenKey is that of the server's token in the notebook's Secret.
	TokenKey = "token"

	defaultPort = 8888
)

// Notebook is one that has a container.
type Notebook struct{ *kubeflowv1.Notebook }

// Empty is the object to read one into. They are read unstructured, as in a typed list one that is unreadable would hide all.
func Empty() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kubeflowv1.NotebookKind)
	return object
}

// From converts an object. Even with an error the result has its metadata, and a container.
func From(object *unstructured.Unstructured) (Notebook, error) {
	n := Notebook{&kubeflowv1.Notebook{}}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, n.Notebook)
	if err == nil && len(n.Spec.Template.Spec.Containers) == 0 {
		err = errors.New("it has no container")
	}
	if err != nil {
		n.Spec.Template.Spec = corev1.PodSpec{Containers: []corev1.Container{{}}}
		return n, fmt.Errorf("its spec cannot be read: %w; correct it with kubectl edit notebook %s", err, object.GetName())
	}
	return n, nil
}

// Object is the reverse of From, without the status.
func (n Notebook) Object() (*unstructured.Unstructured, error) {
	object, err := framework.Encode(n.Notebook)
	object.SetGroupVersionKind(kubeflowv1.NotebookKind)
	return object, err
}

// Server is the container that people connect to.
func (n Notebook) Server() *corev1.Container { return &n.Spec.Template.Spec.Containers[0] }

// Prefix starts the paths of a notebook's pages.
func Prefix(namespace, name string) string { return "/notebook/" + namespace + "/" + name }

// PodName is that of the only pod.
func (n Notebook) PodName() string { return n.Name + "-0" }

// OwnName is that of its Secret, account and the like. Nobody could have made one of that name beforehand.
func (n Notebook) OwnName() string { return fmt.Sprintf("%s-%.8s", n.Name, n.UID) }

// Stopped reports whether it is meant to have no pod.
func (n Notebook) Stopped() bool {
	return metav1.HasAnnotation(n.ObjectMeta, kubeflowv1.NotebookStopped)
}

// IsJupyter is false for servers such as code-server and RStudio, which know nothing of the prefix.
func (n Notebook) IsJupyter() bool { return n.Annotations[kubeflowv1.NotebookRewriteURI] == "" }

// Digest changes when the pod has to be replaced. An upgrade of Trainyard leaves it alone, and so the kernels.
func (n Notebook) Digest() string {
	data, _ := json.Marshal([]any{n.UID, n.Spec, n.IsJupyter(), n.Annotations[trainyard.Submission]}) // no field can fail
	return fmt.Sprintf("%.10x", sha256.Sum256(data))
}

// Current reports whether a pod or a StatefulSet was made from the spec as it stands.
func (n Notebook) Current(made metav1.Object) bool {
	return made.GetAnnotations()[trainyard.NotebookDigest] == n.Digest()
}

// PortOf is where a notebook's pod listens.
func PortOf(spec *corev1.PodSpec) int32 {
	if ports := spec.Containers[0].Ports; len(ports) > 0 {
		return ports[0].ContainerPort
	}
	return defaultPort
}

// Headers are those that its server is to be sent.
func (n Notebook) Headers() (headers map[string]string, _ error) {
	if text := n.Annotations[kubeflowv1.NotebookHeaders]; text != "" && json.Unmarshal([]byte(text), &headers) != nil {
		return nil, fmt.Errorf(`the annotation %s is not a JSON object of texts; write it as {"Name": "value"}`, kubeflowv1.NotebookHeaders)
	}
	return headers, nil
}
