package submit

import (
	"cmp"
	"context"
	"fmt"
	goruntime "runtime"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/support"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/step"
)

// Machine describes that of local mode.
func Machine(ctx context.Context, api client.Reader) (*fit.Machine, error) {
	var machine corev1.Node
	var classes schedulingv1.PriorityClassList
	err := cmp.Or(api.Get(ctx, client.ObjectKey{Name: home.NodeName}, &machine), api.List(ctx, &classes))
	return fit.NewMachine(&machine, classes.Items), err
}

// CheckSteps reports what a target cannot do of a pipeline's steps. The machine is nil for a cluster.
func CheckSteps(file *manifest.File, machine *fit.Machine, runtime launch.Runtime) {
	for _, sample := range step.Samples(file.Pipeline, runtime == launch.Process) {
		report := func(id string, warning bool, format string, args ...any) {
			if text := fmt.Sprintf(format, args...); !step.IsMadeUp(text) {
				file.ReportOnPipeline(id, pipeline.Problem{Task: sample.Component, Text: text, Warning: warning})
			}
		}
		if err := sample.Startable(runtime == launch.Process); err != nil {
			report("unsupported", false, "%v", err)
		}
		if machine == nil {
			continue
		} else if runtime != launch.Process && sample.NeedsAgent() && goruntime.GOOS != "linux" {
			report("unsupported", false, "it passes values or files, which a container can do only on Linux or a cluster; add --runtime process or --context")
		}
		spec := &sample.Pod.Spec
		refused, ignored := support.Review(spec, runtime)
		for i, problem := range append(refused, ignored...) {
			if !strings.HasSuffix(problem.Field, "containers[0].command") {
				report("unsupported", i >= len(refused), "%s is not supported here: %s", problem.Field, problem.Detail)
			}
		}
		misfits, _ := fit.Adjust([]fit.Group{{Path: field.NewPath("spec"), Replicas: 1, Spec: spec}}, machine) // one pod is not too many
		for _, misfit := range misfits {
			if what := strings.TrimPrefix(strings.TrimPrefix(misfit.Path.String(), "spec."), "containers[0]."); file.Run.Spec.Fit {
				report("dropped", true, "%s %s, so --fit drops it", what, misfit.Cause)
			} else {
				report("does-not-fit", false, "%s %s; use trainyard run --fit to run without it, or --context to run on a cluster", what, misfit.Cause)
			}
		}
	}
}
