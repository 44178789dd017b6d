package install

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/deploy"
)

// Helm puts these on all that it makes, and its own name in place of ours in managedByLabel.
const (
	helmRelease   = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
)

// isOurs reports whether install or the chart has made an object.
func isOurs(object *metav1.PartialObjectMetadata) bool {
	by := object.Labels[managedByLabel]
	return by == manager || by == "Helm" && object.Annotations[helmNamespace] == deploy.Namespace
}

// CheckNotHelms refuses an installation that is a release of Helm's, and names Helm's command for the job, and what follows the release in it.
func CheckNotHelms(ctx context.Context, cluster client.Reader, helmCommand, rest string) error {
	var operator appsv1.Deployment
	if err := cluster.Get(ctx, operatorKey, &operator); err != nil {
		return client.IgnoreNotFound(err)
	}
	if release := operator.Annotations[helmRelease]; release != "" {
		return fmt.Errorf("this installation is Helm's release %s, so nothing was changed; use: helm -n %s %s %[1]s%[4]s", release, deploy.Namespace, helmCommand, rest)
	}
	return nil
}
