package daemon

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/controller"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/local/gateway"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

// tokenSeconds is long as no kubelet renews the token. It ends with its account, and that with the notebook.
const tokenSeconds = 10 * 365 * 24 * 60 * 60

// notebooks gives each a kubeconfig and a token for Kubeflow's client, both for its own namespace.
func notebooks(api client.Client, config *rest.Config, door gateway.Gateway) *controller.Notebooks {
	return &controller.Notebooks{Pipelines: door.URL(), Access: func(ctx context.Context, namespace, account string) (map[string][]byte, error) {
		if err := install.NotebookRole(ctx, api); err != nil {
			return nil, err
		}
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenSeconds))}}
		if err := api.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}, request); err != nil {
			return nil, fmt.Errorf("its service account gives no token: %w", err)
		}
		const name = "notebook"
		kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
			CurrentContext: name,
			Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
			Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: request.Status.Token}},
		})
		return map[string][]byte{notebook.KubeconfigKey: kubeconfig, notebook.PipelinesTokenKey: []byte(door.ClientToken(namespace))}, err
	}}
}
