// Command trainyard-operator runs Trainyard's controllers on a cluster.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/trainyard-ml/trainyard/internal/garbage"
	"github.com/trainyard-ml/trainyard/internal/operator"
	"github.com/trainyard-ml/trainyard/internal/version"
)

// gcPercent trades a little time for a lower peak, as the operator mostly waits for the API server.
const gcPercent = 50

func main() {
	var options operator.Options
	options.AddFlags(flag.CommandLine)
	showVersion := flag.Bool("version", false, "print the version and exit")
	klog.InitFlags(nil)
	flag.Parse()
	if *showVersion {
		fmt.Println(version.String())
		return
	}
	log.SetLogger(klog.Background())
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	go garbage.ReturnWhenIdle()
	if err := operator.Run(signals.SetupSignalHandler(), options); err != nil {
		klog.ErrorS(err, "The operator stopped")
		klog.Flush()
		os.Exit(1)
	}
}
