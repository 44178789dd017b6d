package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/ports"
)

const (
	// sweepInterval is also how long a new port or submission is safe unused.
	sweepInterval = time.Minute
	maxLogSize    = 16 << 20
)

// keepHouse frees what finished or deleted jobs held. It returns once the home
// has been deleted, as no command could reach or stop this process any more.
func keepHouse(ctx context.Context, h home.Home, api client.Client, book *ports.Book) error {
	for now := range time.Tick(sweepInterval) {
		own, err := os.Stat(".")
		if current, _ := os.Stat(string(h)); err != nil || !os.SameFile(own, current) {
			return fmt.Errorf("%s is gone", h)
		}
		if info, err := os.Stat(h.Log()); err == nil && info.Size() > maxLogSize {
			_ = os.Truncate(h.Log(), 0)
		}
		if err := sweep(ctx, h, api, book, now.Add(-sweepInterval)); err != nil {
			klog.ErrorS(err, "Could not free ports and submissions")
		}
	}
	return nil
}

func sweep(ctx context.Context, h home.Home, api client.Client, book *ports.Book, before time.Time) error {
	owners, submissions := map[types.UID]bool{}, map[string]bool{}
	var pods corev1.PodList
	if err := api.List(ctx, &pods); err != nil {
		return err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; !job.Ended(pod) {
			owners[pod.UID], submissions[pod.Annotations[trainyard.Submission]] = true, true
			if owner := metav1.GetControllerOf(pod); owner != nil {
				owners[owner.UID] = true
			}
		}
	}
	for _, kind := range append(framework.WorkKinds(), v1alpha1.PipelineScheduleKind, kubeflowv1.NotebookKind) {
		var jobs metav1.PartialObjectMetadataList
		jobs.SetGroupVersionKind(kind)
		if err := api.List(ctx, &jobs); err != nil {
			return err
		}
		for _, item := range jobs.Items {
			submissions[item.Annotations[trainyard.Submission]] = true
			if kind == kubeflowv1.NotebookKind && !metav1.HasAnnotation(item.ObjectMeta, kubeflowv1.NotebookStopped) {
				owners[item.UID] = true
			}
		}
	}
	return errors.Join(book.Sweep(before, owners), h.Launches().Sweep(before, submissions))
}
