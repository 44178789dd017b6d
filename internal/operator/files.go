package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/trainyard-ml/trainyard/internal/kfp"
	"github.com/trainyard-ml/trainyard/internal/report"
	"github.com/trainyard-ml/trainyard/internal/server"
	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/retention"
	"github.com/trainyard-ml/trainyard/internal/store/s3"
)

// shutdownTimeout is how long transfers may go on once the operator is told to stop.
const shutdownTimeout = 5 * time.Second

// FileOptions are the flags of the file store.
type FileOptions struct {
	Address, Store       string
	S3Endpoint, S3Region string
	Retention            time.Duration
}

func (o *FileOptions) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.Address, "files-bind-address", ":8082", "where to serve the file store")
	flags.StringVar(&o.Store, "store", "", "the file store: an absolute folder, or s3://BUCKET/PREFIX (default: none, so no scripts and no kept logs)")
	flags.StringVar(&o.S3Endpoint, "s3-endpoint", "", "the URL of the S3 server (default: AWS)")
	flags.StringVar(&o.S3Region, "s3-region", "", "the bucket's region (default: ask the bucket)")
	flags.DurationVar(&o.Retention, "retention", 0, "free the files of jobs that have been over for this long (default: never)")
}

// open returns the store, or nil for none. It does not touch it, so that an outage cannot stop the operator.
func (o *FileOptions) open() (*store.Store, error) {
	switch {
	case o.Retention < 0 || o.Retention > 0 && o.Store == "":
		return nil, errors.New("--retention needs a positive duration and --store")
	case strings.HasPrefix(o.Store, s3.Scheme):
		bucket, err := s3.New(s3.Location{URL: o.Store, Endpoint: o.S3Endpoint, Region: o.S3Region}, s3.UsualCredentials())
		if err != nil {
			return nil, err
		}
		return store.New(bucket), nil
	case o.S3Endpoint != "" || o.S3Region != "":
		return nil, errors.New("--s3-endpoint and --s3-region need --store s3://BUCKET")
	case o.Store == "":
		return nil, nil
	case !filepath.IsAbs(o.Store):
		return nil, fmt.Errorf("--store %q is neither an absolute folder nor s3://BUCKET/PREFIX", o.Store)
	}
	return store.New(store.Dir(o.Store)), nil
}

// serve has every replica serve the files, the reports and Kubeflow's client, and the leader tidy up. Failures are only logged.
func (o *FileOptions) serve(ctx context.Context, mgr manager.Manager, files *store.Store, reports report.Set) error {
	gate, err := access.NewGate(mgr.GetConfig())
	if err != nil {
		return err
	}
	go untilItWorks(ctx, "The file store does not work yet", files.Check)
	go untilItWorks(ctx, "Nobody can log in yet", gate.Prepare)
	serving := server.New(o.Address, files, gate)
	serving.Handler = server.WithReports(serving.Handler, reports, gate.Viewer)
	serving.Handler = kfp.Serve(serving.Handler, func(ctx context.Context, token string) (*kfp.Caller, error) {
		account, err := gate.Account(ctx, token)
		return &kfp.Caller{API: gate.API(), Files: files, Namespace: account.Namespace, May: account.May}, err
	})
	runnables := []manager.Runnable{
		&manager.Server{Name: "files", Server: serving, ShutdownTimeout: new(shutdownTimeout)},
		every(time.Minute, "Expired Logins could not be deleted", func(ctx context.Context) error {
			return gate.DeleteExpiredLogins(ctx, time.Now())
		}),
	}
	if o.Retention > 0 {
		runnables = append(runnables, every(min(max(o.Retention/4, time.Second), time.Hour), "Old files could not all be freed", func(ctx context.Context) error {
			return retention.Sweep(ctx, files, mgr.GetAPIReader(), time.Now().Add(-o.Retention))
		}))
	}
	for _, runnable := range runnables {
		if err := mgr.Add(runnable); err != nil {
			return err
		}
	}
	return nil
}

func untilItWorks(ctx context.Context, complaint string, work func(context.Context) error) {
	backoff := wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Steps: 8, Cap: time.Minute}
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) { // it fails only with ctx
		return attempt(ctx, complaint, work), nil
	})
}

// every repeats work while this replica leads.
func every(interval time.Duration, complaint string, work func(context.Context) error) manager.RunnableFunc {
	return func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) { attempt(ctx, complaint, work) }, interval)
		return nil
	}
}

func attempt(ctx context.Context, complaint string, work func(context.Context) error) bool {
	err := work(ctx)
	if err != nil && ctx.Err() == nil {
		klog.ErrorS(err, complaint)
	}
	return err == nil
}
