package cli

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/trainyard-ml/trainyard/internal/local/gateway"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/notebook/proxy"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/web"
)

// dashboardAddress is what ui prints. Its JSON form is a promise.
type dashboardAddress struct {
	// URL holds the token too.
	URL   string `json:"url"`
	Host  string `json:"host"`
	Token string `json:"token"`
}

func (a *app) uiCommand() *cobra.Command {
	var output format
	var port int
	var noBrowser bool
	command := &cobra.Command{
		Use:     "ui",
		Aliases: []string{"dashboard"},
		Short:   "Open the dashboard",
		Long: "Print the dashboard's address and open it in a browser. Whoever has that address can act as you.\n\n" +
			"On this machine the background process serves it, and the address lasts as long as its home.\n" +
			"For a cluster this command serves it: it listens on loopback until Ctrl-C, and acts with your kubeconfig's rights.",
		Example: "  trainyard ui\n  trainyard ui --context team -n research --port 8080 --no-browser",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := checkPort(port, !a.isLocal()); err != nil {
				return err
			}
			return a.ui(command.Context(), port, !noBrowser && !output.json, output)
		},
	}
	command.Flags().IntVar(&port, "port", 0, "for a cluster, the port to listen on (default: any that is free)")
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address, as -o json does")
	output.addFlag(command)
	return command
}

func (a *app) ui(ctx context.Context, port int, browse bool, output format) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	if !a.target.IsLocal() {
		if _, err := a.target.Clientset.Discovery().ServerVersion(); err != nil {
			return err
		}
	}
	return a.leadBrowser(ctx, port, func(host, secret, private string) error {
		address := dashboardAddress{web.URL(host, secret), host, web.Token(secret)}
		if !a.target.IsLocal() {
			go readyRuns(ctx, host, secret, a.scope())
			defer a.sayf("Serving the dashboard of %s until Ctrl-C. Its runs go on after that.", a.target.Name)
		} else {
			defer readyRuns(ctx, host, secret, "")
			if a.namespace != "" {
				address.URL += "&ns=" + a.namespace
			}
		}
		if output.json {
			return a.printJSON(address)
		}
		if a.printf("%s\n", address.URL); browse {
			a.openBrowser(private, address.URL)
		}
		return nil
	})
}

// leadBrowser tells announce where browsers are served, and a private folder. For a cluster it then serves them until ctx ends.
func (a *app) leadBrowser(ctx context.Context, port int, announce func(host, secret, private string) error) error {
	if a.target.IsLocal() {
		door, err := gateway.Read(a.target.Home)
		if err != nil {
			return err
		}
		return announce(door.URL(), door.Secret, string(a.target.Home))
	}
	private, err := os.MkdirTemp("", "trainyard-ui-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(private) }()
	secret := rand.Text()
	return a.serveHere(ctx, port, secret, func(host string) error { return announce(host, secret, private) })
}

// readyRuns has the dashboard read the runs while the browser starts. The page reports any failure, as it meets the same.
func readyRuns(ctx context.Context, host, secret, namespace string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, host+"/ui/api/runs?limit=0&namespace="+url.QueryEscape(namespace), nil)
	if err != nil {
		return
	}
	request.Header.Set("Authorization", "Bearer "+web.Token(secret))
	if response, err := http.DefaultClient.Do(request); err == nil {
		_ = response.Body.Close()
	}
}

// forBrowsers builds all that browsers ask of a target, in the background process and in the foreground alike.
func (a *app) forBrowsers(t *target.Target, secret string) http.Handler {
	config := web.Config{Target: t, Secret: secret, Commands: dashboardCommands{t, a.kubeconfig, a.contextName()}}
	if !t.IsLocal() {
		config.Namespace, config.Flags = a.scope(), shellJoin(a.targetFlags())
	}
	return proxy.Serve(web.New(config), proxy.Doors(secret), proxy.NewForwarder(config.Commands.Notebooks(context.Background())))
}

// localFront is forBrowsers for the background process, which builds nothing until a browser comes.
func (a *app) localFront(h home.Home) Front {
	return func(programs http.Handler, secret string) http.Handler {
		build := sync.OnceValues(func() (http.Handler, error) {
			t, err := target.Local(h, rest.NoWarnings{})
			if err != nil {
				return nil, err
			}
			return a.forBrowsers(t, secret), nil
		})
		return web.Beside(programs, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if handler, err := build(); err != nil {
				http.Error(w, "The dashboard cannot start: "+err.Error()+"; run trainyard down, and then trainyard ui", http.StatusInternalServerError)
			} else {
				handler.ServeHTTP(w, r)
			}
		}))
	}
}
