package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) contextName() string { return cmp.Or(a.context, os.Getenv("TRAINYARD_CONTEXT")) }

// isLocal reports whether the command acts on this machine. KUBECONFIG and the
// current context do not count: nobody should reach a cluster by accident.
func (a *app) isLocal() bool { return a.kubeconfig == "" && a.contextName() == "" }

func (a *app) checkNamespace() error {
	if a.namespace != "" && len(validation.IsDNS1123Label(a.namespace)) > 0 {
		return fmt.Errorf("%q cannot be a namespace: use lower-case letters, digits and hyphens", a.namespace)
	}
	return nil
}

const (
	localTries = 5
	localPause = 100 * time.Millisecond
)

// connect connects to the target, and starts local mode if that is the one.
func (a *app) connect(ctx context.Context) (err error) {
	if a.target != nil {
		return nil
	}
	if !a.isLocal() {
		a.target, err = target.Cluster(a.kubeconfig, a.contextName(), a.console)
		return err
	}
	a.warnOfCurrentContext()
	return a.connectLocal(ctx)
}

// connectLocal tries again if nothing answers: a background process that has just been killed
// holds its lock until the system has freed its memory.
func (a *app) connectLocal(ctx context.Context) error {
	for tries := 1; ; tries++ {
		h, err := a.startLocal(ctx)
		if err == nil {
			a.target, err = target.Local(h, a.console)
		}
		if err != nil || tries == localTries || a.target.Answers(ctx) {
			return err
		}
		time.Sleep(localPause)
	}
}

// startLocal starts local mode on demand. Unless "up" has said otherwise, pods
// from kubectl then start as if it had been run here.
func (a *app) startLocal(ctx context.Context) (home.Home, error) {
	h, err := home.Locate()
	if err != nil {
		return "", err
	}
	runtime, err := runtimeFrom("")
	if err != nil {
		return "", err
	}
	if err := h.Up(ctx, a.say); err != nil {
		return "", err
	}
	return h, h.Launches().ImplyDefaults(defaultsHere(runtime))
}

// startForOthers is startLocal for the commands that hand out access. Other
// programs may rely on Kubernetes' own roles, which a first start makes last.
func (a *app) startForOthers(ctx context.Context) (home.Home, error) {
	if err := a.connectLocal(ctx); err != nil {
		return "", err
	}
	return a.target.Home, wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return a.target.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
	})
}

// defaultsHere are the settings that this shell would give to pods from kubectl.
func defaultsHere(runtime launch.Runtime) launch.Settings {
	dir, _ := os.Getwd() // a deleted folder must not keep other commands from working
	return launch.Settings{Runtime: runtime, Dir: cmp.Or(dir, "/"), Env: launch.Allowlisted(os.Environ())}
}

// runtimeFrom reads --runtime, or else TRAINYARD_RUNTIME.
func runtimeFrom(flag string) (launch.Runtime, error) {
	runtime, err := launch.ParseRuntime(cmp.Or(flag, os.Getenv("TRAINYARD_RUNTIME")))
	if err != nil {
		return runtime, usageError{err}
	}
	return runtime, nil
}

// requireLocal refuses a cluster's flags. TRAINYARD_CONTEXT is no mistake, as it may always be set.
func (a *app) requireLocal(command string) error {
	if a.context != "" || a.kubeconfig != "" {
		return usagef("%s is about this machine; leave out --context and --kubeconfig", command)
	}
	return nil
}

func (a *app) connectCluster(ctx context.Context, command string) error {
	if a.isLocal() {
		return usagef("%s is for clusters; name one with --context or --kubeconfig. This machine needs no installation", command)
	}
	return a.connect(ctx)
}

// ownNamespace is that of -n, or else the target's.
func (a *app) ownNamespace() string { return cmp.Or(a.namespace, a.target.Namespace) }

// scope is the namespace to look for jobs in. On one person's machine that is all of them.
func (a *app) scope() string {
	if a.namespace != "" || a.target.IsLocal() {
		return a.namespace
	}
	return a.target.Namespace
}

func (a *app) find(ctx context.Context, name string) (workload.Workload, error) {
	if err := a.connect(ctx); err != nil {
		return workload.Workload{}, err
	}
	return workload.Find(ctx, a.target.Client, a.scope(), name)
}

// findAll finds every job before anything is done to one.
func (a *app) findAll(ctx context.Context, names []string) ([]workload.Workload, error) {
	var jobs []workload.Workload
	for _, name := range names {
		w, err := a.find(ctx, name)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, w)
	}
	return jobs, nil
}
