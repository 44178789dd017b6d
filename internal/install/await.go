package install

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// storePatience is how long a running operator may take to be reachable and to let people in.
const storePatience = 30 * time.Second

// TryStore writes to a new installation's file store as a user would, and takes that back.
func TryStore(ctx context.Context, files store.Files) error {
	record := store.Record{
		Job:  store.Job{Namespace: deploy.Namespace, Name: "install-check", UID: rand.Text()},
		Kind: framework.PlainJob.Kind, CreatedAt: time.Now(),
	}
	var fault error
	err := wait.PollUntilContextTimeout(ctx, 300*time.Millisecond, storePatience, true, func(ctx context.Context) (bool, error) {
		_, err := files.Register(ctx, record)
		if err == nil {
			err = files.Remove(ctx, record.Job)
		}
		if fault == nil || ctx.Err() == nil {
			fault = err
		}
		if errors.Is(err, store.ErrNewer) {
			return false, err // waiting cannot mend that
		}
		return err == nil, nil
	})
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("the operator runs, but its file store does not work: %w\nThe installation stays; correct the cause and run install again", fault)
}

// awaited says what the operator is still short of, or "" once it works.
func awaited(ctx context.Context, cluster client.Client) (string, error) {
	var deployment appsv1.Deployment
	if err := cluster.Get(ctx, operatorKey, &deployment); err != nil {
		return "", err
	}
	var pods corev1.PodList
	if err := cluster.List(ctx, &pods, client.InNamespace(deploy.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return "", err
	}
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	status, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	if wanted == 0 {
		return "", fmt.Errorf("the operator is scaled to zero; start it with: kubectl -n %s scale deployment %s --replicas 1", deploy.Namespace, deploy.Name)
	}
	if status.ObservedGeneration < deployment.Generation || status.UpdatedReplicas < wanted || status.Replicas > wanted || status.AvailableReplicas < wanted {
		return trouble(&deployment, pods.Items), nil
	}
	var lease coordinationv1.Lease
	if err := cluster.Get(ctx, operatorKey, &lease); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), pod.Name+"_")
	}) {
		return "waiting for the operator to take the lead", nil
	}
	return "", nil
}

func trouble(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return condition.Message
		}
	}
	for i := range pods {
		if obstacle := job.ObstacleOf(&pods[i]); obstacle != nil {
			return obstacle.Message
		}
		if job.Restarts(&pods[i]) > 0 {
			return job.Failure(&pods[i])
		}
	}
	return "waiting for the operator's pod"
}
