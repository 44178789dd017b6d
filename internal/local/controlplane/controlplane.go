// Package controlplane runs etcd, the API server, the scheduler and Kubernetes'
// own controllers inside this process. No other package links them.
package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/raft/v3/raftpb"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Options say where a control plane keeps its state.
type Options struct {
	// Dir is a private, absolute folder.
	Dir string
	// Kubeconfig is where the owner's credentials are written.
	Kubeconfig string
	// Socket is etcd's. It must be private, and short: about 100 bytes is the limit.
	Socket string
	// CRDs, if set, gives those to serve from the start. One that exists is left as it is.
	CRDs func() ([]*unstructured.Unstructured, error)
}

// ControlPlane is a running API server. It has no orderly shutdown: its state is
// safe at every moment, so it simply ends with the process.
type ControlPlane struct {
	// Config holds the owner's credentials.
	Config *rest.Config
	// NodeTLS is for a server that only the owner and the API server may call.
	NodeTLS *tls.Config
	// Failed yields the error of a part that has stopped.
	Failed <-chan error
}

// Start starts etcd and the API server, and waits until they serve the owner.
// Kubernetes' own roles and priority classes follow a moment later.
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	pki := credentials(filepath.Join(opts.Dir, "pki"))
	if err := pki.ensure(); err != nil {
		return nil, fmt.Errorf("making certificates: %w", err)
	}
	nodeTLS, err := pki.serverTLS()
	if err != nil {
		return nil, fmt.Errorf("%w; remove %s to have new certificates made", err, pki)
	}
	etcd, err := startEtcd(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("starting etcd: %w", err)
	}
	if err := seedAll(ctx, etcd.Server, opts.CRDs); err != nil {
		return nil, fmt.Errorf("storing the CRDs: %w", err)
	}
	listener, err := listen(opts.Kubeconfig)
	if err != nil {
		return nil, err
	}
	if err := pki.writeKubeconfig(opts.Kubeconfig, listener.Addr().String()); err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", opts.Kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.DisableCompression = -1, true // on loopback both only cost time

	failed := make(chan error, 2)
	go func() { failed <- fmt.Errorf("etcd stopped: %w", errors.Join(<-etcd.Err(), errStopped)) }()
	go func() { failed <- fmt.Errorf("the API server stopped: %w", runAPIServer(ctx, opts, pki, listener)) }()
	return &ControlPlane{Config: config, NodeTLS: nodeTLS, Failed: failed}, awaitReady(ctx, config, failed)
}

var errStopped = errors.New("it is no longer serving")

func startEtcd(ctx context.Context, opts Options) (*embed.Etcd, error) {
	if err := os.RemoveAll(opts.Socket); err != nil {
		return nil, err
	}
	config := embed.NewConfig()
	config.Dir = filepath.Join(opts.Dir, "etcd")
	config.ListenClientUrls = []url.URL{{Scheme: "unix", Path: opts.Socket}}
	config.ListenPeerUrls = nil
	config.EnableGRPCGateway = false
	config.LogLevel = "error"
	// A lone member has nobody to send heartbeats to, and each tick wakes an idle process.
	config.TickMs, config.ElectionMs = 500, 2500
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	self := new(uint64(etcd.Server.MemberID()))
	for {
		select {
		case <-etcd.Server.ReadyNotify():
			return etcd, nil
		case err := <-etcd.Err():
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(5 * time.Millisecond):
			// Nor has it anybody to wait for before it elects itself. If this is ignored, the timeout does the same.
			_ = etcd.Server.Process(ctx, &raftpb.Message{Type: new(raftpb.MsgTimeoutNow), From: self, To: self})
		}
	}
}

// listen prefers the last port, so that copies of the kubeconfig stay valid.
func listen(kubeconfig string) (net.Listener, error) {
	if last, err := clientcmd.BuildConfigFromFlags("", kubeconfig); err == nil {
		if server, err := url.Parse(last.Host); err == nil {
			if listener, err := net.Listen("tcp4", "127.0.0.1:"+server.Port()); err == nil {
				return listener, nil
			}
		}
	}
	return net.Listen("tcp4", "127.0.0.1:0")
}

func awaitReady(ctx context.Context, config *rest.Config, failed <-chan error) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		select {
		case err := <-failed:
			return false, err
		default:
			// These two sleep for a second first, and the owner's jobs need neither.
			ready := client.RESTClient().Get().AbsPath("/readyz").
				Param("exclude", "poststarthook/rbac/bootstrap-roles").Param("exclude", "poststarthook/scheduling/bootstrap-system-priority-classes")
			return ready.Timeout(2*time.Second).Do(ctx).Error() == nil, nil
		}
	})
}
