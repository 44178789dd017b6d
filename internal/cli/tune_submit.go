package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/ipynb"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// withPlaceholders turns each {NAME} of a parameter into Katib's form. A shell's ${NAME} is none.
func (t *tuneOptions) withPlaceholders(text string) string {
	var pairs []string
	for _, p := range t.parameters {
		pairs = append(pairs, "${"+p.Name+"}", "${"+p.Name+"}", "{"+p.Name+"}", tune.Placeholder(p.Name))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// placeValues puts a placeholder where each value reaches a script, or a sample where it reaches a pipeline.
func (a *app) placeValues(flags *pflag.FlagSet, o *runOptions) {
	t := o.search
	t.repeat = append([]string{"trainyard", "run"}, runWords(a.args, flags, t.set)...)
	if o.isManifest() || o.compiles {
		return
	}
	if isScript(o.path) && definesPipeline(o.path) {
		a.sayf("warning: %s defines a pipeline, but with arguments or a script's flags it is run as a script; to fix one of its parameters, give it one value: --param NAME=VALUE", o.path)
	}
	o.command = slices.Clone(o.command)
	for _, words := range [][]string{o.command, t.repeat} {
		for i := range words {
			words[i] = t.withPlaceholders(words[i])
		}
	}
	for i, variable := range o.script.job.Env {
		o.script.job.Env[i].Value = t.withPlaceholders(variable.Value)
	}
	for _, p := range t.parameters {
		holds := func(text string) bool { return strings.Contains(text, tune.Placeholder(p.Name)) }
		switch {
		case slices.ContainsFunc(o.command, holds), slices.ContainsFunc(o.script.job.Env, func(variable corev1.EnvVar) bool { return holds(variable.Value) }):
		case ipynb.Is(o.path):
			o.pipeline.parameters[p.Name] = tune.Placeholder(p.Name)
			t.repeat = append(t.repeat, "-p", p.Name+"="+tune.Placeholder(p.Name))
		default:
			o.command = append(o.command, "--"+p.Name, tune.Placeholder(p.Name))
		}
	}
	if len(o.command) > 0 {
		t.repeat = slices.Concat(t.repeat, []string{"--"}, o.command)
	}
}

// runWords returns what run would take of tune's command line, before the dashes.
func runWords(args []string, flags, own *pflag.FlagSet) (words []string) {
	named := false
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		word, start := args[i], i
		var flag *pflag.Flag
		if name, _, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "="); strings.HasPrefix(word, "--") {
			if flag = flags.Lookup(name); flag != nil && !hasValue && flag.NoOptDefVal == "" {
				i++
			}
		} else if letters := strings.TrimLeft(word, "-d"); len(word) > 1 && word[0] == '-' {
			if flag = flags.ShorthandLookup(cmp.Or(letters, "d")[:1]); len(letters) == 1 {
				i++
			}
		} else if !named { // the command's own name
			named = true
			continue
		}
		if flag == nil || own.Lookup(flag.Name) == nil && !slices.Contains([]string{"name", "detach", "replace", "dry-run"}, flag.Name) {
			words = append(words, args[start:min(i+1, len(args))]...)
		}
	}
	return words
}

// sampleParameters checks that a pipeline takes every value that a list has, and the ends of each range.
func (t *tuneOptions) sampleParameters(file *manifest.File, into map[string]any) {
	for _, p := range t.parameters {
		values := p.FeasibleSpace.List
		if values == nil {
			values = tune.Examples(p)
		}
		into[p.Name] = values[0]
		port, found := file.Pipeline.Root.Inputs[pipeline.Parameter(p.Name)]
		for i := 0; i < len(values) && found; i++ {
			if _, err := port.Accept(values[i]); err != nil {
				into[p.Name] = values[i] // binding it words the refusal
			}
		}
	}
}

// experimentOf puts an Experiment in place of the one job or run among the objects.
func (a *app) experimentOf(ctx context.Context, job *order, o *runOptions, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	work := jobsAmong(objects)
	switch {
	case len(work) != 1 || work[0].GroupVersionKind() == katibv1.ExperimentKind:
		return nil, fmt.Errorf("tune takes one job or pipeline, and %s is not that; to start an Experiment, use: trainyard run %[1]s", job.file.Name)
	case work[0].GroupVersionKind() == framework.PlainJob && work[0].GetAnnotations()[trainyard.Added] != "":
		return nil, errors.New("an Indexed Job's ranks meet through a Service of its own name, which a trial does not get; tune its script with --workers, or use a PyTorchJob")
	case a.target != nil:
		if installed, _ := a.target.Settings(ctx); slices.Contains(installed.LeftKinds, katibv1.ExperimentKind.Kind) { // creating it reports any other trouble
			return nil, fmt.Errorf("on %s Katib runs the Experiments, and it cannot run those of tune; write a manifest for it, or ask the administrator to remove it", a.target.Name)
		}
	}
	t, inner := o.search, workload.Workload{Unstructured: work[0]}
	experiment := &katibv1.Experiment{Spec: t.spec}
	experiment.SetGroupVersionKind(katibv1.ExperimentKind)
	experiment.Namespace, experiment.Name, experiment.Annotations = inner.GetNamespace(), inner.GetName(), labels.Set{}
	if archives := inner.GetAnnotations()[trainyard.Archives]; archives != "" {
		experiment.Annotations[trainyard.Archives] = archives
	}
	raw, err := t.templateOf(inner, job, o)
	if err != nil {
		return nil, err
	}
	experiment.Spec.TrialTemplate.TrialSpec = &runtime.RawExtension{Raw: raw}
	if err := a.reportSearch(tune.Read(experiment), job.file.Name); err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(experiment)
	objects[slices.Index(objects, work[0])] = &unstructured.Unstructured{Object: content}
	return objects, err
}

// templateOf returns a job as JSON with its placeholders, and with the command that repeats it as its origin.
func (t *tuneOptions) templateOf(inner workload.Workload, job *order, o *runOptions) ([]byte, error) {
	inner = workload.Workload{Unstructured: inner.DeepCopy()}
	unstructured.RemoveNestedField(inner.Object, "metadata", "name")
	unstructured.RemoveNestedField(inner.Object, "metadata", "namespace")
	origin := trainyard.Origin{}
	if job.origin != nil {
		origin = job.origin()
	}
	if origin.Command = t.repeat; inner.IsRun() {
		for _, p := range t.parameters {
			origin.Command = append(origin.Command, "-p", p.Name+"="+tune.Placeholder(p.Name))
			if err := unstructured.SetNestedField(inner.Object, tune.Placeholder(p.Name), "spec", "parameters", p.Name); err != nil {
				return nil, err
			}
		}
	} else if o.isManifest() { // only run --again repeats that
		data, err := inner.MarshalJSON()
		return []byte(t.withPlaceholders(string(data))), err
	}
	inner.SetOrigin(origin)
	data, err := inner.MarshalJSON()
	// A script's job has each $ of its command doubled.
	return []byte(strings.ReplaceAll(string(data), "$${trialParameters.", "${trialParameters.")), err
}

// reportSearch words what is wrong with an Experiment for somebody who has seen only flags.
func (a *app) reportSearch(search *tune.Search, title string) (refusal error) {
	words := strings.NewReplacer(" for start_step", "", "spec.maxTrialCount", "--trials", "metadata.name", "--name", "spec.earlyStopping.algorithmSettings", "--min-reports",
		"give it an entry in trialParameters, and write "+tune.Placeholder("NAME")+" in the job", "write its name in braces, within quotes, where its value goes in "+title)
	describe := func(field, detail string) string {
		if strings.HasPrefix(field, "spec.parameters[") {
			field = "--param"
		} else if strings.HasPrefix(field, "spec.algorithm") {
			field = "--resource"
		}
		field, _, _ = strings.Cut(field, "[")
		return words.Replace(field + " " + detail)
	}
	for _, warning := range search.Warnings {
		a.say("warning: " + describe(warning.Field, warning.Detail))
	}
	for _, err := range search.Errors {
		refusal = errors.Join(refusal, errors.New(describe(err.Field, err.Detail)))
	}
	if refusal != nil {
		return usageError{refusal}
	}
	return nil
}
