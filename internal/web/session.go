package web

import (
	"cmp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/version"
)

// maxNamespaces is the most that are offered. With more, a person types theirs.
const maxNamespaces = 500

func sessionRoutes(s *server) {
	s.api("GET /session", (*request).describeSession)
	s.api("GET /namespaces", (*request).listNamespaces)
}

// describeSession asks nothing of the target, so that the page opens while that is down.
func (x *request) describeSession() (any, error) {
	return map[string]any{
		"target": x.Target.Name, "local": x.Target.IsLocal(), "flags": x.Flags, "version": version.String(),
		"namespace": x.Namespace, "ownNamespace": cmp.Or(x.Namespace, x.Target.Namespace), "usualNamespace": x.Target.Namespace,
	}, nil
}

// listNamespaces answers null to a person who may not list them.
func (x *request) listNamespaces() (any, error) {
	list, err := x.Target.Clientset.CoreV1().Namespaces().List(x.ctx, metav1.ListOptions{Limit: maxNamespaces})
	if apierrors.IsForbidden(err) || err == nil && list.Continue != "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	names := []string{}
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, nil
}
