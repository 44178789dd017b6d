// Command operator measures an operator of PyTorchJobs through the Kubernetes API alone,
// against floors taken in the same run. docs/performance.md says what each figure means.
//
// It starts an API server and Trainyard's operator:
//
//	make bench
//
// Or it measures an operator that is running, on a disposable API server without nodes:
//
//	go run ./bench/operator -kubeconfig FILE -pid PID
package main

import (
	"context"
	"flag"
	"log"
	"regexp"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

var (
	kubeconfig = flag.String("kubeconfig", "", "measure the operator that serves this API server")
	pid        = flag.Int("pid", 0, "that operator's process, if it is on this machine, for its memory")
	apiserver  = flag.String("apiserver", "bin/bench-apiserver", "without -kubeconfig, the build of bench/apiserver to start")
	program    = flag.String("operator", "bin/trainyard-operator", "without -kubeconfig, the operator to start")
	rounds     = flag.Int("rounds", 5, "how often the large job is timed")
	only       = flag.String("only", "", "take only the measures that match, of idle, small, large, behind, many and foreign")
)

func main() {
	if flag.Parse(); flag.NArg() > 0 || *rounds < 1 {
		log.Fatal("usage: go run ./bench/operator [FLAGS]; -h lists them")
	}
	wanted := rig.Must(regexp.Compile(*only))
	klog.SetLogger(logr.Discard())
	runtimelog.SetLogger(logr.Discard())
	ctx := context.Background()
	// Memory that one measure leaves would count against the next, so an operator of our own starts anew for each group.
	for _, group := range [][]measure{{{"foreign", foreignObjects}}, {{"idle", idle}, {"small", smallJob}, {"large", largeJob}}, {{"behind", jobBehind}, {"many", manyJobs}}} {
		takeAll(ctx, group, wanted)
	}
}

type measure struct {
	name string
	take func(context.Context, *subject)
}

func takeAll(ctx context.Context, group []measure, wanted *regexp.Regexp) {
	var s *subject
	for _, m := range group {
		if !wanted.MatchString(m.name) {
			continue
		}
		if s == nil {
			s = &subject{}
			defer s.close()
			s.open(ctx)
		}
		m.take(ctx, s)
	}
}
