package cli

import (
	"context"
	"crypto/rand"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/local/gateway"
	"github.com/trainyard-ml/trainyard/internal/web"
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
			if err := checkPort(port, !a.isLocal() || katib); err != nil {
				return err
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

func (a *app) serveEndpoint(ctx context.Context, namespace string, port int, output format) error {
	if err := a.target.Client.List(ctx, &v1alpha1.PipelineExperimentList{}, client.InNamespace(namespace), client.Limit(1)); err != nil {
		return err
	}
	secret := rand.Text()
	return a.serveHere(ctx, port, secret, func(host string) error {
		defer a.sayf("Serving namespace %s of %s until Ctrl-C. Its runs go on after that.\nThe client's links work in a browser that has opened %s", namespace, a.target.Name, web.URL(host, secret))
		return a.printEndpoint(endpoint{host, clientToken(secret), namespace}, output)
	})
}
