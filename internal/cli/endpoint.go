package cli

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/kfp"
	"github.com/trainyard-ml/trainyard/internal/local/gateway"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// endpoint is what the command of that name prints. Its JSON form is a promise.
type endpoint struct {
	Host      string `json:"host"`
	Token     string `json:"token"`
	Namespace string `json:"namespace"`
}

func (a *app) endpointCommand() *cobra.Command {
	var output format
	var port int
	var katib bool
	command := &cobra.Command{
		Use:   "endpoint",
		Short: "Print the host and token for Kubeflow's pipelines client",
		Long: "Print the host and token for kfp.Client, 2.x or 1.8.\n\n" +
			"On this machine they last as long as its home, and the token is for one namespace. Whoever has it can run commands as you.\n" +
			"For a cluster this command is the host: it listens on loopback until Ctrl-C, and acts with your kubeconfig's rights.",
		Example: "  trainyard endpoint\n  trainyard endpoint --context team -n research -o json",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if port < 0 || port > math.MaxUint16 || port != 0 && a.isLocal() && !katib {
				return usagef("--port is for a cluster, and takes a number from 1 to %d", math.MaxUint16)
			} else if err := a.connect(command.Context()); err != nil {
				return err
			}
			namespace := a.ownNamespace()
			if katib {
				return a.serveTrialMetrics(command.Context(), namespace, port, output)
			} else if !a.isLocal() {
				return a.serveEndpoint(command.Context(), namespace, port, output)
			}
			door, err := gateway.Read(a.target.Home)
			if err != nil {
				return err
			}
			return a.printEndpoint(endpoint{door.URL(), door.ClientToken(namespace), namespace}, output)
		},
	}
	command.Flags().IntVar(&port, "port", 0, "for a cluster, the port to listen on (default: any that is free)")
	command.Flags().BoolVar(&katib, "katib", false, "serve KatibClient.get_trial_metrics instead, until Ctrl-C. It has no login, so any user of this machine can call it")
	output.addFlag(command)
	return command
}

func (a *app) printEndpoint(e endpoint, output format) error {
	if output.json {
		return a.printJSON(e)
	}
	a.printf("client = kfp.Client(host=%q, existing_token=%q)\n", e.Host, e.Token)
	return nil
}

// serveEndpoint needs no way into the cluster but its API server, and hands out no credential of that.
func (a *app) serveEndpoint(ctx context.Context, namespace string, port int, output format) error {
	if err := a.target.Client.List(ctx, &v1alpha1.PipelineExperimentList{}, client.InNamespace(namespace), client.Limit(1)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	e := endpoint{"http://" + listener.Addr().String(), rand.Text(), namespace}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: kfp.Serve(http.NotFoundHandler(), func(_ context.Context, token string) (*kfp.Caller, error) {
		if subtle.ConstantTimeCompare([]byte(token), []byte(e.Token)) != 1 {
			return nil, fmt.Errorf("%w: the token is not the one that this \"trainyard endpoint\" printed; use that", remote.ErrUnauthenticated)
		}
		return &kfp.Caller{API: a.target.Client, Files: a.target.Files(), Namespace: namespace}, nil
	})}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := a.printEndpoint(e, output); err != nil {
		return err
	}
	a.sayf("Serving namespace %s of %s until Ctrl-C. Its runs go on after that.", namespace, a.target.Name)
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}
