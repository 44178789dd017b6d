package target

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// Report reads the named report into result. The caller must be able to view
// the namespace, which if empty is the target's own.
func (t *Target) Report(ctx context.Context, namespace, name string, result any) error {
	server, isRemote := t.files.(*remote.Client)
	if !isRemote {
		// The API server's proxy refuses loopback, but the node accepts the same certificate.
		machine, err := t.Clientset.CoreV1().Nodes().Get(ctx, home.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		server = &remote.Client{
			HTTP: t.http, URL: fmt.Sprintf("https://127.0.0.1:%d", machine.Status.DaemonEndpoints.KubeletEndpoint.Port),
			Token: func(context.Context, bool) (string, error) { return "", nil },
		}
	}
	return server.Report(ctx, cmp.Or(namespace, t.Namespace), name, result)
}
