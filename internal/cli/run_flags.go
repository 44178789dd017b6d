package cli

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/distribution/reference"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	defaultMaxOutputs = 10 << 30
	maxWorkers        = 10_000
	maxProcesses      = 256
	maxRetries        = 1000
	// elasticRetries is not 0, as the loss of a worker costs the others one.
	elasticRetries = 10
)

// scriptOptions are the flags of run that describe a script's job.
type scriptOptions struct {
	job                 script.Job
	project, python     string
	noCode, noInstall   bool
	maxSize, maxOutputs byteSize
	retries, gpus       *pflag.Flag
}

func (s *scriptOptions) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("script", pflag.ContinueOnError)
	flags.SortFlags = false
	job := &s.job
	job.Workers = 1
	flags.Func("workers", "how many replicas run the script: a `COUNT`, or for elastic PyTorch a range such as 2:4 (default 1)", func(text string) (err error) {
		job.MinWorkers, job.Workers, err = script.ParseWorkers(text)
		return err
	})
	flags.Func("gpus", "each worker's `GPUS`: 1, L4:2 or mig-1g.10gb", func(text string) (err error) {
		job.GPUs, err = script.ParseGPUs(text)
		return err
	})
	s.gpus = flags.Lookup("gpus")
	flags.IntVar(&job.Agent.Processes, "processes", 0, "each worker's ranks (default: for a PyTorch or Paddle script one per GPU, else 1)")
	flags.Func("cpus", "the `CORES` to reserve for each worker, such as 4 or 0.5", s.setCPUs)
	flags.Func("memory", "each worker's memory `SIZE`, such as 16Gi", s.setMemory)
	flags.Func("image", "run in this `IMAGE` (default: on a cluster the framework's, here none)", func(text string) error {
		job.Image = text
		_, err := reference.ParseNormalizedNamed(text)
		return err
	})
	flags.Func("framework", "the framework's `NAME`: "+strings.Join(python.FrameworkNames, ", ")+" (default: from the imports)", func(text string) (err error) {
		job.Framework, err = python.ParseFramework(text)
		return err
	})
	flags.Func("env", "set a variable, as `KEY=VALUE`; KEY alone passes yours on (repeatable)", appendTo(&job.Env, parseVariable))
	flags.Func("data", "show a folder or a volume claim to the script, as `SOURCE:MOUNT` (repeatable)", appendTo(&job.Data, script.ParseData))
	flags.Func("model", "give each worker a copy of a saved model, as `NAME[:VERSION]:FOLDER` (repeatable)", appendTo(&job.Data, script.ParseModel))
	flags.Func("secret", "give a Secret's keys as variables (`NAME`), or as files (NAME:/folder) (repeatable)", appendTo(&job.Secrets, script.ParseSecret))
	flags.StringArrayVar(&job.PullSecrets, "image-pull-secret", nil, "pull images with the Secret of this `NAME` (repeatable)")
	flags.IntVar(&job.Retries, "retries", 0, fmt.Sprintf("how often all workers are started again after a failure (default 0, or %d for a range of workers)", elasticRetries))
	s.retries = flags.Lookup("retries")
	flags.Func("retry-on", "retry only after these exit `CODES`, such as 75,128-255 (default: after any)", func(text string) error {
		job.RetryOn = text
		return checkExitCodes(text)
	})
	flags.DurationVar(&job.StallTimeout, "stall-timeout", 0, "start all workers again when none has printed anything for this `DURATION`, such as 30m")
	flags.StringVar(&job.Priority, "priority", "", "the `NAME` of a PriorityClass; a higher one starts sooner, and may preempt")
	flags.StringVar(&job.Queue, "queue", "", "the `NAME` of a Kueue queue to wait in")
	flags.BoolVar(&job.Preemptible, "preemptible", false, "let a job of higher priority stop this one, which then waits and starts again")
	flags.StringVar(&s.project, "project", "", "the `FOLDER` to snapshot (default: the script's project)")
	flags.StringVar(&s.python, "python", "", "the `INTERPRETER` on this machine (default: the active one)")
	flags.BoolVar(&s.noCode, "no-code", false, "send no project, for a command whose code is in the image")
	flags.BoolVar(&s.noInstall, "no-install", false, "neither check nor install dependencies")
	s.maxSize, s.maxOutputs = project.DefaultLimit, defaultMaxOutputs
	flags.Var(&s.maxSize, "max-size", "refuse a larger project or data folder; at most 128Gi counts")
	flags.Var(&s.maxOutputs, "max-outputs", "on a cluster, keep this much of what each worker writes in its working folder")
	return flags
}

func appendTo[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		item, err := parse(text)
		*list = append(*list, item)
		return err
	}
}

func checkExitCodes(text string) error {
	_, err := job.ParseExitCodes(text)
	return err
}

func parseVariable(text string) (corev1.EnvVar, error) {
	name, value, given := strings.Cut(text, "=")
	if !given {
		value, given = os.LookupEnv(name)
	}
	if name == "" || !given || !utf8.ValidString(value) {
		return corev1.EnvVar{}, errors.New("write KEY=VALUE in UTF-8, or the KEY of a variable that you have set")
	}
	return corev1.EnvVar{Name: name, Value: value}, nil
}

// setCPUs sets no limit, which would only throttle the ranks while cores lie idle.
func (s *scriptOptions) setCPUs(text string) error {
	cores, ok := framework.ParseCores(text)
	if !ok {
		return errors.New("give a number of cores, such as 4 or 0.5")
	}
	s.job.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: cores}
	return nil
}

func (s *scriptOptions) setMemory(text string) error {
	size, ok := framework.ParseSize(text)
	if !ok {
		return errors.New("give a size with its unit, such as 16Gi or 512Mi")
	}
	s.job.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: size} // Kubernetes requests as much
	return nil
}

// check refuses values and combinations that make no sense.
func (s *scriptOptions) check(o *runOptions) error {
	s.maxSize = min(s.maxSize, store.MaxBlobSize) // so that the refusal comes before the packing
	for _, count := range []struct {
		flag               string
		value, least, most int
	}{{"workers", s.job.Workers, 1, maxWorkers}, {"processes", s.job.Agent.Processes, 0, maxProcesses}, {"retries", s.job.Retries, 0, maxRetries}} {
		if count.value < count.least || count.value > count.most {
			return fmt.Errorf("--%s must be from %d to %d", count.flag, count.least, count.most)
		}
	}
	for _, word := range append([]string{o.path}, o.command...) {
		if !utf8.ValidString(word) {
			return fmt.Errorf("%q is not UTF-8, which is all that a job can hold; rename it, or pass it in a file", word)
		}
	}
	switch {
	case s.job.RetryOn != "" && s.job.MinWorkers > 0:
		return errors.New("--retry-on has no effect with a range of workers, as torchrun retries after any exit code; leave it out")
	case s.job.RetryOn != "" && s.job.Retries == 0:
		return errors.New("--retry-on chooses what is retried, and nothing is without --retries; add that, as in: --retries 3")
	case s.job.StallTimeout != 0 && s.job.StallTimeout < time.Second:
		return errors.New("--stall-timeout must be at least 1s; give a time such as 30m")
	case s.noCode && (o.path != "" || s.project != ""):
		return errors.New("--no-code sends no script or project; name the image's own after --, as in: trainyard run --image IMAGE --no-code -- python3 train.py")
	case s.noCode && slices.ContainsFunc(s.job.Data, func(data script.Data) bool { return !path.IsAbs(data.Mount) }):
		return errors.New("with --no-code, --data needs an absolute mount, such as /data")
	}
	return nil
}
