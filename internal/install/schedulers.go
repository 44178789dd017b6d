package install

import (
	"context"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/gang"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// kueueConfig is the name of Kueue's ConfigMap, in whichever namespace.
const kueueConfig = "kueue-manager-config"

var listsTrainJob = regexp.MustCompile(`(?m)^[^#\n]*trainer\.kubeflow\.org/trainjob`)

func lacks(cluster client.Client, kind schema.GroupKind) bool {
	_, err := cluster.RESTMapper().RESTMapping(kind)
	return meta.IsNoMatchError(err)
}

// checkGangScheduler keeps a slip from stopping every job on the cluster.
func checkGangScheduler(cluster client.Client, name string) error {
	if kind := gang.KindFor(name); name != "" && lacks(cluster, kind.GroupKind()) {
		return fmt.Errorf(`--gang-scheduler %s needs the PodGroups of %s, which the cluster does not serve; install that scheduler first, or give --gang-scheduler=""`, name, kind.GroupVersion())
	}
	return nil
}

// checkKueue keeps us from bringing Kueue down: once TrainJobs are served it watches JobSets, and exits if it cannot.
func checkKueue(ctx context.Context, cluster client.Client) error {
	if lacks(cluster, job.KueueWorkload) || !lacks(cluster, framework.TrainJob.GroupKind()) ||
		!lacks(cluster, jobSetKind) {
		return nil
	}
	var configs corev1.ConfigMapList
	if err := cluster.List(ctx, &configs, client.MatchingFields{"metadata.name": kueueConfig}); err != nil {
		return err
	}
	for _, config := range configs.Items {
		for _, text := range config.Data {
			if listsTrainJob.MatchString(text) {
				return fmt.Errorf("this cluster's Kueue is set up for TrainJobs, and exits if those are served while JobSets are not; apply JobSet's CRD, which needs no controller, "+
					"or take trainer.kubeflow.org/trainjob out of the ConfigMap %s/%s and restart Kueue", config.Namespace, kueueConfig)
			}
		}
	}
	return nil
}
