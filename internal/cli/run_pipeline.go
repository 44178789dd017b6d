package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/schedule"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/step"
	"github.com/trainyard-ml/trainyard/internal/submit"
)

const maxParallelism = 1000

// pipelineOptions are the flags that describe a pipeline's run.
type pipelineOptions struct {
	parameters  map[string]any
	function    string
	noCache     bool
	parallelism int32
	set         *pflag.FlagSet
}

func (o *pipelineOptions) flags() *pflag.FlagSet {
	o.set, o.parameters = pflag.NewFlagSet("pipeline", pflag.ContinueOnError), map[string]any{}
	o.set.SortFlags = false
	o.set.FuncP("param", "p", "give a parameter of a pipeline or a notebook a value, as `KEY=VALUE`; a list or an object is JSON (repeatable)", func(text string) error {
		name, value, given := strings.Cut(text, "=")
		if _, repeated := o.parameters[name]; !given || name == "" || repeated || !utf8.ValidString(text) {
			return errors.New("write KEY=VALUE in UTF-8, once for each parameter")
		}
		o.parameters[name] = value
		return nil
	})
	o.set.StringVar(&o.function, "function", "", "the `NAME` of the pipeline to compile, if the .py file has several")
	o.set.BoolVar(&o.noCache, "no-cache", false, "run every step of a pipeline, whatever the cache holds")
	o.set.Int32Var(&o.parallelism, "parallelism", 0, "the most steps of a pipeline under way at once (default: here 8 or one for each core, on a cluster 100)")
	return o.set
}

// changed returns the first flag of a set that was given, or nothing. The set is nil if the command lacks those flags.
func changed(flags *pflag.FlagSet) (name string) {
	if flags == nil {
		return ""
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = cmp.Or(name, flag.Name)
		}
	})
	return name
}

// definesPipeline reports whether a script is one to compile, and not to run.
func definesPipeline(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > manifest.MaxSize {
		return false
	}
	code, _ := os.ReadFile(path) // running it as a script reports that
	return python.DefinesPipeline(code)
}

// readRunnable reads a manifest or a pipeline, which it compiles first if it is Python.
func (a *app) readRunnable(ctx context.Context, o *runOptions) (*manifest.File, error) {
	if !isScript(o.path) {
		return a.readManifest(o.path, func(file *manifest.File) { a.rename(file, o.name) }), nil
	}
	compiled, err := python.CompilePipeline(ctx, o.path, o.pipeline.function, o.script.python, a.stderr)
	if err != nil {
		return nil, err
	}
	defer func(content io.Closer) { _ = content.Close() }(compiled)
	return manifest.Read(o.path, compiled, nil), nil
}

// prepareRun returns the run to create for a pipeline. What keeps it from running becomes findings of the file.
func (a *app) prepareRun(ctx context.Context, job *order, o *runOptions) (_ []*unstructured.Unstructured, err error) {
	file, run := job.file, job.file.Run
	if err := a.describeRun(file, o); err != nil {
		return nil, err
	}
	first := run
	if o.schedule != nil {
		o.schedule.Spec.Run = run.Spec.RunTemplate
		first = schedule.NewRun(o.schedule, time.Now(), time.Now())
	}
	if _, err := file.Pipeline.Bind(source.Arguments(first.Spec.RunTemplate)); err != nil {
		for _, each := range err.(interface{ Unwrap() []error }).Unwrap() { // Bind joins its problems
			problem, _ := errors.AsType[pipeline.Problem](each)
			file.ReportOnPipeline("invalid", pipeline.Problem{Text: problem.Error()})
		}
		return nil, nil
	}
	if !o.dryRun {
		if err := a.connect(ctx); err != nil {
			return nil, err
		}
		run.Namespace = cmp.Or(run.Namespace, a.target.Namespace)
		if err := a.checkSteps(ctx, job, o); err != nil {
			return nil, err
		}
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(run)
	return []*unstructured.Unstructured{{Object: content}}, err
}

// describeRun applies the flags, which overrule a PipelineRun's own fields.
func (a *app) describeRun(file *manifest.File, o *runOptions) error {
	run, flags := file.Run, &o.pipeline
	run.SetGroupVersionKind(v1alpha1.PipelineRunKind)
	run.Name, run.Namespace = cmp.Or(o.name, run.Name, script.NewName(cmp.Or(run.GenerateName, file.Pipeline.Name)+".py")), cmp.Or(a.namespace, run.Namespace)
	if len(validation.IsDNS1123Label(run.Name)) > 0 {
		return usagef("%q cannot be the name of a run; use at most 63 lower-case letters, digits and dashes", run.Name)
	} else if flags.parallelism < 0 || flags.parallelism > maxParallelism {
		return usagef("--parallelism must be from 1 to %d", maxParallelism)
	}
	spec := &run.Spec
	spec.NoCache, spec.Fit, spec.Parallelism = spec.NoCache || flags.noCache, spec.Fit || o.fit, cmp.Or(flags.parallelism, spec.Parallelism)
	if o.unobserved() {
		metav1.SetMetaDataAnnotation(&run.ObjectMeta, trainyard.Observe, "false")
	}
	if o.search != nil {
		o.search.sampleParameters(file, flags.parameters)
	}
	return source.SetArguments(&spec.RunTemplate, flags.parameters)
}

// checkSteps refuses what the target could not run, before the steps ahead of it have.
func (a *app) checkSteps(ctx context.Context, job *order, o *runOptions) (err error) {
	if !a.isLocal() {
		submit.CheckSteps(job.file, nil, "")
		return nil
	}
	if job.settings.Runtime, err = a.chooseRuntime(ctx, job.settings.Runtime, o.path); err != nil {
		return err
	}
	if slices.ContainsFunc(step.Samples(job.file.Pipeline, false), step.Sample.AsksForGPUs) {
		if _, err := a.offers(ctx); err != nil { // that brings the Node up to date
			return err
		}
	}
	machine, err := submit.Machine(ctx, a.target.Client)
	if err == nil {
		submit.CheckSteps(job.file, machine, job.settings.Runtime)
	}
	return err
}
