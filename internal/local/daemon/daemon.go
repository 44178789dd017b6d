// Package daemon is local mode's background process: the control plane, the job
// controllers and the node, wired together.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/controller"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/garbage"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/kfp"
	"github.com/trainyard-ml/trainyard/internal/local/claims"
	"github.com/trainyard-ml/trainyard/internal/local/controlplane"
	"github.com/trainyard-ml/trainyard/internal/local/gateway"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node"
	"github.com/trainyard-ml/trainyard/internal/local/ports"
	"github.com/trainyard-ml/trainyard/internal/local/surroundings"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/queue"
	"github.com/trainyard-ml/trainyard/internal/report"
	"github.com/trainyard-ml/trainyard/internal/server"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Run serves a home, which is the working directory, until ctx ends or a part
// fails. The process must then exit: stopping is no different from a crash, so
// there is only one way to recover. Front adds the dashboard to the gateway's routes.
func Run(ctx context.Context, h home.Home, front func(programs http.Handler, secret string) http.Handler) error {
	if err := h.Announce(false); err != nil {
		return err
	}
	log.SetLogger(klog.Background())
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	failed := make(chan error, 8)
	go func() {
		if err := start(context.WithoutCancel(ctx), h, front, failed); err != nil {
			failed <- err
		}
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func start(ctx context.Context, h home.Home, front func(http.Handler, string) http.Handler, failed chan<- error) error {
	background := func(name string, run func() error) {
		go func() { failed <- fmt.Errorf("%s ended: %w", name, run()) }()
	}
	defer install.ForgetCRDs()
	go garbage.ReturnWhenIdle()
	book, err := ports.Open(h.Path("ports.json"))
	if err != nil {
		return err
	}
	// The socket's path is relative, as the home's may be longer than a socket's can.
	plane, err := controlplane.Start(ctx, controlplane.Options{Dir: string(h), Kubeconfig: h.Kubeconfig(), Socket: "etcd.sock", CRDs: install.JobCRDs})
	if err != nil {
		return err
	}
	background("the control plane", func() error { return <-plane.Failed })
	clientset, err := kubernetes.NewForConfig(plane.Config)
	if err != nil {
		return err
	}
	previous, err := nodeVersion(ctx, clientset)
	if err != nil {
		return err
	}
	view, err := census.New(plane.Config)
	if err != nil {
		return err
	}
	pool := newPool(clientset)
	// The node serves the reports, and starts before all have been added.
	reports, reportsReady := gpuReports(pool, view), make(chan struct{})
	background("the node", func() error {
		return node.Run(ctx, node.Config{
			Name: home.NodeName, Dir: h.Pods(), Client: clientset, Executable: h.Executable(), TLS: plane.NodeTLS, Devices: pool,
			Files: store.New(h.Store()), Hook: h.Path("hook"),
			Launch: func(pod *corev1.Pod) (launch.Settings, error) {
				return h.Launches().Settings(pod.Annotations[trainyard.Submission])
			},
			JobPort: func(owner types.UID) (int32, error) { return book.Port(owner, launch.JobPortVariable) },
			Reports: func(ctx context.Context, name string) (any, error) {
				<-reportsReady
				return reports.Make(ctx, name, report.Everything)
			},
		})
	})
	if err := plane.StartScheduler(ctx); err != nil {
		return err
	}
	api, err := client.New(plane.Config, client.Options{})
	if err != nil {
		return err
	}
	if err := install.Definitions(ctx, api); err != nil {
		return err
	}
	runtimes := make(chan error, 1)
	go func() { runtimes <- install.Runtimes(ctx, api) }()
	if err := warmCaches(ctx, clientset); err != nil {
		return err
	}
	// A job's folder gets this one's mode, and an image may run as any user. The home is private.
	if err := errors.Join(os.MkdirAll(h.Work(), 0o700), os.Chmod(h.Work(), 0o777)); err != nil {
		return err
	}
	door, listener, err := gateway.Listen(h)
	if err != nil {
		return err
	}
	files, machine := store.New(h.Store()), &surroundings.Machine{Home: h}
	network := job.Loopback{
		Port: book.Port, Executable: h.Executable(), Work: h.Work(), Environments: h.Environments(), Server: door.URL(), RunToken: door.Token,
		AsProcesses: func(j *job.Job) bool { return machine.AsProcess(j.Annotations[trainyard.Submission]) },
	}
	desk := admission.NewDesk(view)
	mgr, err := controller.NewManager(ctx, plane.Config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}}, controller.Setup{
		Kinds: framework.Kinds, Network: network, Files: files, Census: view, Desk: desk, Usage: machineUsage, Machine: machine,
		Notebooks: notebooks(api, plane.Config, door),
	})
	if err != nil {
		return err
	}
	live, err := client.New(plane.Config, client.Options{Scheme: mgr.GetScheme(), HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	serving := server.New("", files, door)
	serving.Handler = kfp.Serve(serving.Handler, door.Clients(kfp.Caller{API: live, Files: files, Vet: func(ctx context.Context, text string) error {
		return machine.Vet(ctx, live, text)
	}}))
	serving.Handler = front(serving.Handler, door.Secret)
	background("the gateway", func() error { return serving.Serve(listener) })
	if err := claims.Add(mgr, h.Path("volumes")); err != nil {
		return err
	}
	reports[queue.ReportName] = desk.Report
	reports[placement.ReportName] = (&admission.Surveyor{Desk: desk, Core: clientset.CoreV1(), Usage: machineUsage}).Report
	close(reportsReady)
	background("the job controller", func() error { return mgr.Start(ctx) })
	if err := plane.StartControllers(ctx); err != nil {
		return err
	}
	background("housekeeping", func() error { return keepHouse(ctx, h, api, book) })

	// The node's first write publishes the port that logs are read from.
	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		current, err := nodeVersion(ctx, clientset)
		return current != "" && current != previous, err
	})
	if err := cmp.Or(err, <-runtimes); err != nil {
		return err
	}
	return h.Announce(true)
}

func nodeVersion(ctx context.Context, clientset kubernetes.Interface) (string, error) {
	machine, err := clientset.CoreV1().Nodes().Get(ctx, home.NodeName, metav1.GetOptions{})
	if err != nil || machine.Status.DaemonEndpoints.KubeletEndpoint.Port == 0 {
		return "", client.IgnoreNotFound(err)
	}
	return machine.ResourceVersion, nil
}
