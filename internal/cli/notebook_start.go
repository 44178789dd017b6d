package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/notebook/control"
	"github.com/trainyard-ml/trainyard/internal/notebook/proxy"
	"github.com/trainyard-ml/trainyard/internal/web"
)

// findingSettles is how long a pod may wait for its volume, or for its predecessor's quota, before that is news.
const findingSettles = 3 * time.Second

// notebookOptions are the flags of start and resize.
type notebookOptions struct {
	notebook.Options
	detach, dryRun, noBrowser bool
	port                      int
	output                    format
}

func (o *notebookOptions) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.CPUs, "cpus", "", "the `CORES` to reserve; it may use more while they are free (at first 0.1)")
	flags.StringVar(&o.Memory, "memory", "", "the `SIZE` of its memory, such as 16Gi (at first 512Mi is reserved, and there is no limit)")
	flags.StringVar(&o.GPUs, "gpus", "", "its GPUs, as `COUNT`, MODEL:COUNT or a slice such as mig-1g.10gb; 0 gives them back")
	flags.StringVar(&o.Image, "image", "", "run in this `IMAGE`, which needs Python (at first: on a cluster the installation's, here none)")
	flags.StringVar(&o.NodePool, "node-pool", "", "run in the node pool of this `NAME`, or on nodes with the label KEY=VALUE; none for any")
	flags.StringArrayVar(&o.Tolerations, "toleration", nil, "tolerate the taint `KEY[=VALUE][:EFFECT]`, in place of earlier ones; none for none (repeatable)")
	flags.StringVar(&o.IdleTimeout, "idle-timeout", "", "stop it once it has been idle for this `DURATION`, such as 2h; 0 for never")
	flags.StringVar(&o.HomeSize, "home-size", "", "the `SIZE` of its home's volume (at first "+notebook.DefaultHomeSize+")")
}

func (o *notebookOptions) given() bool { return !reflect.DeepEqual(o.Options, notebook.Options{}) }

func (a *app) notebookStartCommand() *cobra.Command {
	var o notebookOptions
	command := &cobra.Command{
		Use:     "start NAME",
		Aliases: []string{"open"},
		Short:   "Make a notebook or start it again, and print its address",
		Long: "Make a notebook, or start one that is stopped. Once it runs, print its address and open it in a browser. Whoever has that address can run commands in it.\n\n" +
			"On this machine it is a process in your active Python unless --image is given, and its address lasts as long as local mode's home.\n" +
			"For a cluster this command is the way in: it listens on loopback until Ctrl-C. The notebook runs on after that.",
		Example:           "  trainyard notebook start lab\n  trainyard notebook start lab --home .\n  trainyard notebook start lab --gpus L4:1 --memory 16Gi --idle-timeout 2h --context team",
		Args:              notebookNames(1),
		ValidArgsFunction: a.completeNotebooks,
		RunE: func(command *cobra.Command, names []string) error {
			if err := checkPort(o.port, !a.isLocal()); err != nil {
				return err
			}
			// A claim's name may be a folder's too, and on a cluster it can only be the claim's.
			if info, err := os.Stat(o.Home); strings.Contains(o.Home, "/") || strings.HasPrefix(o.Home, ".") || a.isLocal() && err == nil && info.IsDir() {
				if o.Home, err = filepath.Abs(o.Home); err != nil {
					return err
				}
			}
			if err := o.Check(); err != nil {
				return usageError{err}
			}
			return a.startNotebook(command.Context(), names[0], &o)
		},
	}
	o.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&o.Home, "home", "", "keep its files on this volume `CLAIM`, or in this folder of this machine (default: a new claim, NAME-home)")
	flags.BoolVarP(&o.detach, "detach", "d", false, "print its name and return at once")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print what would be created for a new one")
	flags.BoolVar(&o.noBrowser, "no-browser", false, "only print the address, as -o json does")
	flags.IntVar(&o.port, "port", 0, "for a cluster, the port to listen on (default: any that is free)")
	o.output.addFlag(command)
	return command
}

func (a *app) startNotebook(ctx context.Context, name string, o *notebookOptions) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	notebooks, key := a.notebooks(), a.notebookKey(name)
	if o.dryRun {
		return a.printNotebookDraft(ctx, key, o.Options)
	}
	n, pod, err := notebooks.Get(ctx, key)
	if err == nil && !n.Serving(pod) { // one that serves can be opened without the operator
		err = notebooks.Served(ctx)
	}
	if errors.Is(err, control.ErrNoNotebook) {
		err = notebooks.Create(ctx, key, o.Options)
	} else if err == nil {
		if o.given() {
			_, err = notebooks.Resize(ctx, key, o.Options, false)
		}
		if err == nil {
			err = notebooks.SetStopped(ctx, key, false)
		}
	}
	switch {
	case errors.Is(err, control.ErrWouldRestart):
		return fmt.Errorf("notebook %s runs with other settings, and changing them ends its kernels; if that is meant, give those flags to: %s", name, a.suggestForNotebook("resize", key))
	case err != nil:
		return err
	case o.detach:
		a.printf("%s\n", name)
		return nil
	}
	summary, err := a.awaitNotebook(ctx, key)
	if err != nil {
		return err
	}
	return a.openNotebook(ctx, summary, o)
}

func (a *app) printNotebookDraft(ctx context.Context, key client.ObjectKey, o notebook.Options) error {
	n, home, err := a.notebooks().Draft(ctx, key, o)
	if err != nil {
		return err
	}
	var objects []*unstructured.Unstructured
	if home != nil {
		claim, err := framework.Encode(home)
		if err != nil {
			return err
		}
		objects = append(objects, claim)
	}
	object, err := n.Object()
	return cmp.Or(err, a.printObjects(append(objects, object)))
}

// awaitNotebook narrates its start, and gives up on a finding that no wait mends.
func (a *app) awaitNotebook(ctx context.Context, key client.ObjectKey) (summary notebook.Summary, err error) {
	said, firstSeen := map[string]bool{"": true}, map[string]time.Time{}
	err = wait.PollUntilContextCancel(ctx, control.PollInterval, true, func(ctx context.Context) (bool, error) {
		if summary, err = a.notebooks().Describe(ctx, key); err != nil {
			return false, err
		} else if summary.State == notebook.Stopped || summary.State == notebook.Stopping {
			return false, fmt.Errorf("notebook %s has been stopped meanwhile", key.Name)
		} else if !said[summary.Message] {
			said[summary.Message] = true
			a.sayf("Notebook %s: %s.", key.Name, summary.Message)
		}
		for _, finding := range summary.Findings {
			about, settles := finding.ID+finding.Message, findingSettles
			if finding.Severity == diagnose.Info { // by then it may be an error, and is said once, as that
				settles += diagnose.SettlingTime
			}
			if firstSeen[about] = cmp.Or(firstSeen[about], time.Now()); summary.State != notebook.Running && time.Since(firstSeen[about]) < settles {
				continue
			} else if about += string(finding.Severity); !said[about] {
				said[about] = true
				a.say("\n" + describeFinding(finding) + "\n")
			}
			if finding.Severity == diagnose.Error && summary.State != notebook.Running {
				a.sayf("It keeps trying. Change it with %s, or remove it with %s.", a.suggestForNotebook("resize", key), a.suggestForNotebook("rm", key))
				return false, errReported
			}
		}
		return summary.State == notebook.Running, nil
	})
	if ctx.Err() != nil {
		a.sayf("Notebook %s goes on starting. Stop it with: %s", key.Name, a.suggestForNotebook("stop", key))
	}
	return summary, err
}

func (a *app) openNotebook(ctx context.Context, summary notebook.Summary, o *notebookOptions) error {
	key := client.ObjectKey{Namespace: summary.Namespace, Name: summary.Name}
	// One who may only view it learns that here, and not from an address that refuses them.
	n, _, err := a.notebooks().Get(ctx, key)
	if err == nil {
		_, err = a.notebooks().Token(ctx, n)
	}
	if err != nil {
		return fmt.Errorf("notebook %s runs, but cannot be opened: %w", key.Name, err)
	}
	return a.leadBrowser(ctx, o.port, func(host, secret, private string) error {
		address, err := url.Parse(host)
		if err != nil {
			return err
		} else if !a.target.IsLocal() {
			defer a.sayf("The dashboard is at %s\nServing both until Ctrl-C. The notebook runs on after that; stop it with: %s", web.URL(host, secret), a.suggestForNotebook("stop", key))
		}
		if summary.URL = proxy.Doors(secret).URL(key, address.Port()); o.output.json {
			return a.printJSON(summary)
		}
		if a.printf("%s\n", summary.URL); !o.noBrowser {
			a.openBrowser(private, summary.URL)
		}
		return nil
	})
}

func (a *app) notebookResizeCommand() *cobra.Command {
	var o notebookOptions
	command := &cobra.Command{
		Use:               "resize NAME",
		Short:             "Change a notebook's cores, memory, GPUs, image or nodes, and keep its files",
		Long:              "Change what the flags name, and nothing else. A notebook that runs gets a new pod, which ends its kernels and keeps its home and its address.",
		Example:           "  trainyard notebook resize lab --gpus 1 --memory 32Gi\n  trainyard notebook resize lab --gpus 0",
		Args:              notebookNames(1),
		ValidArgsFunction: a.completeNotebooks,
		RunE: func(command *cobra.Command, names []string) error {
			if err := o.Check(); err != nil {
				return usageError{err}
			} else if !o.given() {
				return usagef("resize needs something to change, such as --memory 16Gi")
			}
			return a.resizeNotebook(command.Context(), names[0], &o)
		},
	}
	o.addFlags(command)
	command.Flags().BoolVarP(&o.detach, "detach", "d", false, "do not wait until it runs again")
	return command
}

func (a *app) resizeNotebook(ctx context.Context, name string, o *notebookOptions) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	key := a.notebookKey(name)
	restarts, err := a.notebooks().Resize(ctx, key, o.Options, true)
	if err != nil || o.detach {
		return err
	} else if !restarts {
		a.sayf("Notebook %s has those settings now, and needed no restart.", name)
		return nil
	}
	if _, err := a.awaitNotebook(ctx, key); err != nil {
		return err
	}
	a.sayf("Notebook %s runs again, with its files and new kernels.", name)
	return nil
}
