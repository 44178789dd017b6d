// Package operator runs the controllers and the file server as a cluster's Deployment does.
package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/controller"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/queue"
	"github.com/trainyard-ml/trainyard/internal/version"
)

// Options are the operator's flags.
type Options struct {
	MetricsAddress, ProbeAddress string
	ProfileAddress               string
	LeaderElection               bool
	Namespace                    string
	ClusterDomain                string
	AgentImage                   string
	LeaveKinds                   string
	GangScheduler                string
	NoQueue, NoPlaceholders      bool
	Observe, DefaultRuntimes     bool
	IdleTimeout                  time.Duration
	Files                        FileOptions
}

// AddFlags registers the options.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.MetricsAddress, "metrics-bind-address", ":8080", "where to serve /metrics; 0 turns it off")
	flags.StringVar(&o.ProbeAddress, "health-probe-bind-address", ":8081", "where to serve /healthz and /readyz")
	flags.StringVar(&o.ProfileAddress, "pprof-bind-address", "", "where to serve Go's profiles, to anybody who can reach it (default: nowhere)")
	flags.BoolVar(&o.LeaderElection, "leader-elect", true, "act only while holding the lease")
	flags.StringVar(&o.Namespace, "leader-election-namespace", "", "where the lease is (default: the pod's namespace)")
	flags.StringVar(&o.ClusterDomain, "cluster-domain", "", "the cluster's DNS domain (default: from /etc/resolv.conf, else cluster.local)")
	flags.StringVar(&o.AgentImage, "agent-image", "", "the image that brings the agent to the pods that need it")
	flags.StringVar(&o.LeaveKinds, "leave-kinds", "", "the kinds that another controller runs, separated by commas")
	flags.StringVar(&o.GangScheduler, "gang-scheduler-name", "", "make PodGroups for this scheduler, and queue nothing: volcano, or the one with the coscheduling plug-in")
	flags.BoolVar(&o.NoQueue, "no-queue", false, "admit every job as it comes")
	flags.BoolVar(&o.NoPlaceholders, "no-placeholders", false, "make no pods that show waiting jobs to an autoscaler")
	flags.BoolVar(&o.Observe, "observe", false, "add the agent to the pods of every job that does not decline, to observe them")
	flags.BoolVar(&o.DefaultRuntimes, "default-runtimes", false, "add the default ClusterTrainingRuntimes, and renew those that nobody has changed")
	flags.DurationVar(&o.IdleTimeout, "notebook-idle-timeout", 0, "stop every notebook that has been idle for this long (default: never)")
	o.Files.addFlags(flags)
}

// Run runs the controllers until ctx ends or the lease is lost.
func Run(ctx context.Context, options Options) error {
	kinds, err := servedKinds(options.LeaveKinds)
	if err != nil {
		return err
	}
	if options.Observe && (options.AgentImage == "" || options.Files.Store == "") {
		return errors.New("--observe needs --agent-image and --store")
	}
	files, err := options.Files.open()
	if err != nil {
		return err
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return err
	}
	restConfig.DisableCompression = true // within a cluster it only costs the API server time
	if options.DefaultRuntimes {
		awaitKinds(ctx, restConfig)
	}
	network := job.ClusterDNS{Domain: options.ClusterDomain, Suffix: os.Getenv("CUSTOM_CLUSTER_DOMAIN"), AgentImage: options.AgentImage, ServerURL: deploy.FilesURL, ObserveAll: options.Observe}
	if network.Domain == "" {
		resolver, _ := os.ReadFile("/etc/resolv.conf")
		network.Domain = clusterDomain(string(resolver))
	}
	view, err := census.New(restConfig)
	if err != nil {
		return err
	}
	core, err := typedcorev1.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	left := strings.Split(options.LeaveKinds, ",")
	notebooks := &controller.Notebooks{Pipelines: deploy.FilesURL, IdleTimeout: options.IdleTimeout}
	if slices.Contains(left, kubeflowv1.NotebookKind.Kind) {
		notebooks = nil
	}
	desk := admission.NewDesk(view)
	surveyor := &admission.Surveyor{Desk: desk, Core: core, Usage: nodeUsage(core.RESTClient())}
	mgr, err := controller.NewManager(ctx, restConfig, manager.Options{
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.ProbeAddress,
		PprofBindAddress:              options.ProfileAddress,
		LeaderElection:                options.LeaderElection,
		LeaderElectionID:              deploy.Name,
		LeaderElectionNamespace:       options.Namespace,
		LeaderElectionReleaseOnCancel: true,
	}, controller.Setup{
		Kinds: kinds, Network: network, Files: files, Census: view, Desk: desk, Usage: surveyor.Usage,
		GangScheduler: options.GangScheduler, NoQueue: options.NoQueue, NoPlaceholders: options.NoPlaceholders,
		NoTuning: slices.Contains(left, katibv1.ExperimentKind.Kind), Notebooks: notebooks,
	})
	if err != nil {
		return err
	}
	reports := GPUReports(view, core)
	reports[queue.ReportName], reports[placement.ReportName] = desk.Report, surveyor.Report
	if options.NoQueue || options.GangScheduler != "" {
		reports[queue.ReportName] = admission.NoReport
	}
	if files != nil {
		if err := options.Files.serve(ctx, mgr, files, reports); err != nil {
			return err
		}
	}
	if options.DefaultRuntimes && slices.Contains(kinds, framework.TrainJob) {
		if err := mgr.Add(addRuntimes(mgr)); err != nil {
			return err
		}
	}
	synced := func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("jobs, pods and Services have not been listed yet")
		}
		return nil
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("caches", synced)); err != nil {
		return err
	}
	klog.InfoS("Starting", "version", version.String(), "clusterDomain", network.Domain)
	return mgr.Start(ctx)
}

// servedKinds returns all kinds but those in a list.
func servedKinds(leave string) ([]*framework.Kind, error) {
	kinds := slices.Clone(framework.Kinds)
	for _, name := range strings.FieldsFunc(leave, func(r rune) bool { return r == ',' }) {
		named := func(kind *framework.Kind) bool { return kind.Kind == name }
		if !slices.ContainsFunc(framework.Kinds, named) && name != katibv1.ExperimentKind.Kind && name != kubeflowv1.NotebookKind.Kind {
			return nil, fmt.Errorf("--leave-kinds: %q is not a kind that Trainyard serves; write it as in a manifest, such as PyTorchJob", name)
		}
		kinds = slices.DeleteFunc(kinds, named)
	}
	return kinds, nil
}

var serviceSearch = regexp.MustCompile(`(?m)^search\b.*?[ \t]svc\.(\S*[^\s.])`)

// clusterDomain finds the domain in the search path that the kubelet gives a pod.
func clusterDomain(resolvConf string) string {
	if match := serviceSearch.FindStringSubmatch(resolvConf); match != nil {
		return match[1]
	}
	return "cluster.local"
}
