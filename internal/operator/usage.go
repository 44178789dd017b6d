package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/amount"
)

const usagePatience = 5 * time.Second

// nodeUsage asks the Metrics API what the nodes really use. Asking the kubelets would take far greater rights.
func nodeUsage(api rest.Interface) admission.Usage {
	return func(ctx context.Context) (map[string]amount.Set, error) {
		data, err := api.Get().AbsPath("/apis/metrics.k8s.io/v1beta1/nodes").SetHeader("Accept", "application/json").Timeout(usagePatience).MaxRetries(0).DoRaw(ctx)
		if apierrors.IsNotFound(err) {
			return nil, errors.New("the cluster has no metrics-server")
		}
		var metrics struct {
			Items []struct {
				Metadata metav1.ObjectMeta   `json:"metadata"`
				Usage    corev1.ResourceList `json:"usage"`
			} `json:"items"`
		}
		if err == nil {
			err = json.Unmarshal(data, &metrics)
		}
		if err != nil {
			return nil, fmt.Errorf("the Metrics API did not answer: %w", err)
		}
		used := make(map[string]amount.Set, len(metrics.Items))
		for _, node := range metrics.Items {
			used[node.Metadata.Name] = amount.Of(node.Usage)
		}
		return used, nil
	}
}
