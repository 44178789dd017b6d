package cli

import (
	"context"
	"fmt"
	"net"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/collect"
	"github.com/trainyard-ml/trainyard/internal/dbmanager"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// serveTrialMetrics stands in for Katib's database, with the user's own rights.
func (a *app) serveTrialMetrics(ctx context.Context, namespace string, port int, output format) error {
	listener, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	server := dbmanager.Service{Get: func(ctx context.Context, name string) ([]dbmanager.Value, error) {
		return a.trialMetrics(ctx, client.ObjectKey{Namespace: namespace, Name: name})
	}}.Server()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if output.json {
		err = a.printJSON(endpoint{Host: listener.Addr().String(), Namespace: namespace})
	} else {
		a.printf("client.get_trial_metrics(TRIAL, db_manager_address=%q)\n", listener.Addr())
	}
	if err != nil {
		return err
	}
	a.sayf("Serving the metrics of the trials in namespace %s of %s until Ctrl-C.", namespace, a.target.Name)
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *app) trialMetrics(ctx context.Context, key client.ObjectKey) (values []dbmanager.Value, _ error) {
	trial := &katibv1.Trial{}
	if err := a.target.Client.Get(ctx, key, trial); err != nil || trial.Status.JobUID == "" {
		return nil, err
	}
	found, part, err := a.findTrial(ctx, &search{trials: []*katibv1.Trial{trial}, Workload: workload.Named(key.Namespace, "")}, trial.Name)
	if err != nil {
		return nil, err
	}
	all, err := a.readMetrics(ctx, found, part, "", collect.Query{Names: tune.MetricNames(trial.Spec.Objective)})
	for _, name := range tune.MetricNames(trial.Spec.Objective) {
		for _, point := range append(metrics.Find(all, name), metrics.Series{})[0].Points {
			values = append(values, dbmanager.Value{Time: time.UnixMilli(point.At).UTC().Format(time.RFC3339Nano), Name: name, Value: metrics.Format(point.Value)})
		}
	}
	return values, err
}
