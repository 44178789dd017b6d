package step

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/bounded"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// recipeMark is the fourth word of the command of a component that stands for a job. The Recipe
	// follows, and then the name and the value of each input and output.
	recipeMark = "trainyard-job/1"
	// MaxCode is the most bytes of compressed code in a recipe, and maxPlainCode of what that unpacks to.
	MaxCode, maxPlainCode = 256 << 10, 64 << 20
)

// placeholder is how a job names an input or an output.
var placeholder = regexp.MustCompile(`\{\{ *([a-z][\w-]*) *\}\}`)

// Recipe is a training job as a component holds it. Users store those, so a field keeps its meaning in later releases.
type Recipe struct {
	Manifest map[string]any `json:"manifest,omitempty"`
	Script   *Script        `json:"script,omitempty"`
}

// Script is a script, and the flags of run.
type Script struct {
	// Code is the project's archive, compressed. File and Start are paths within it.
	Code    []byte   `json:"code,omitempty"`
	File    string   `json:"file,omitempty"`
	Start   string   `json:"start,omitempty"`
	Command []string `json:"command"`
	// IsCommand says that the user wrote the command.
	IsCommand bool   `json:"isCommand,omitempty"`
	Framework string `json:"framework"`
	// NeedsMPI4Py and NamesParameterServer are what the code was seen to do.
	NeedsMPI4Py          bool `json:"needsMPI4Py,omitempty"`
	NamesParameterServer bool `json:"namesParameterServer,omitempty"`
	Install              bool `json:"install,omitempty"`

	Image        string                      `json:"image,omitempty"`
	Workers      int                         `json:"workers"`
	MinWorkers   int                         `json:"minWorkers,omitempty"`
	Processes    int                         `json:"processes,omitempty"`
	GPUs         string                      `json:"gpus,omitempty"`
	Resources    corev1.ResourceRequirements `json:"resources,omitzero"`
	Retries      int                         `json:"retries,omitempty"`
	RetryOn      string                      `json:"retryOn,omitempty"`
	StallSeconds int64                       `json:"stallSeconds,omitempty"`
	MaxOutputs   int64                       `json:"maxOutputs,omitempty"`
	Env          []corev1.EnvVar             `json:"env,omitempty"`
	// Claims and Secrets are written as their flags take them.
	Claims      []string `json:"claims,omitempty"`
	Secrets     []string `json:"secrets,omitempty"`
	PullSecrets []string `json:"pullSecrets,omitempty"`
	Priority    string   `json:"priority,omitempty"`
	Queue       string   `json:"queue,omitempty"`
	Preemptible bool     `json:"preemptible,omitempty"`
}

// command is the start of a component's command. Where another engine runs it, it says why it cannot.
func (r Recipe) command() []string {
	// Neither kfp nor Kubernetes may take anything in it for a placeholder of theirs.
	text := strings.NewReplacer("$", `\u0024`, "{{", `\u007b\u007b`).Replace(pipeline.JSON(r))
	return []string{"sh", "-c", "echo 'This component is a training job, which only Trainyard can run.' >&2; exit 1", recipeMark, text}
}

// Training is the job of a step.
type Training struct {
	Manifest *unstructured.Unstructured
	// Code is the archive that it needs in the file store, if any.
	Code []byte
	// ofScript says that Trainyard wrote the manifest.
	ofScript bool
}

// ScriptSite readies a script's job for where it runs.
type ScriptSite func(*script.Job) (script.Site, error)

// IsTraining reports whether some work stands for a job.
func IsTraining(work *pipeline.Work) bool {
	return work.Pod != nil && slices.Index(work.Pod.Spec.Containers[0].Command, recipeMark) == 3
}

// ReadTraining returns the job that some work stands for, with its values and paths filled in.
func ReadTraining(work *pipeline.Work, site ScriptSite) (*Training, error) {
	main := work.Pod.Spec.Containers[0]
	words := slices.Concat(main.Command, main.Args)[4:]
	var recipe Recipe
	if len(words)%2 != 1 || pipeline.Decode(json.RawMessage(words[0]), &recipe) != nil || (recipe.Script == nil) == (recipe.Manifest == nil) {
		return nil, errors.New("its job cannot be read; make the component again with this release's trainyard component")
	}
	values := map[string]string{}
	for pair := range slices.Chunk(words[1:], 2) {
		values[pair[0]] = strings.ReplaceAll(pair[1], "$$", "$")
	}
	if recipe.Script != nil {
		training, err := recipe.Script.training(values, site)
		if err == nil {
			training.ofScript = true
		}
		return training, err
	}
	filled, err := pipeline.Tree(recipe.Manifest, func(text string, path []string) pipeline.Expr { return fill(text, path, values) }).Eval(nil)
	if err != nil {
		return nil, err
	}
	manifest := &unstructured.Unstructured{Object: filled.(map[string]any)}
	if kind := framework.KindOf(manifest.GroupVersionKind()); kind == nil {
		return nil, fmt.Errorf("a %s cannot be a training step; give trainyard component one of Kubeflow's jobs", manifest.GetKind())
	} else if kind != framework.TrainJob && kind != framework.MPI { // any replica may have outputs to save
		manifest.SetAnnotations(labels.Merge(labels.Set{trainyard.WaitForAll: "true"}, manifest.GetAnnotations()))
	}
	return &Training{Manifest: manifest}, nil
}

func fill(text string, path []string, values map[string]string) pipeline.Expr {
	var parts []pipeline.Expr
	rest := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		if value, found := values[text[at[2]:at[3]]]; found {
			part := pipeline.Constant(value)
			if pipeline.IsExpanded(path) {
				part = part.Verbatim()
			}
			parts, rest = append(parts, pipeline.Constant(text[rest:at[0]]), part), at[1]
		}
	}
	whole := pipeline.Join(append(parts, pipeline.Constant(text[rest:]))...)
	if len(parts) > 0 && pipeline.IsCount(path) {
		return whole.Then(pipeline.Integer.Convert)
	}
	return whole
}

func (s *Script) training(values map[string]string, site ScriptSite) (_ *Training, err error) {
	filled := func(text string) string {
		value, _ := fill(text, nil, values).Eval(nil) // joining cannot fail
		return pipeline.Text(value)
	}
	j := &script.Job{
		Name: "step", Image: s.Image, IsCommand: s.IsCommand, NeedsMPI4Py: s.NeedsMPI4Py, NamesParameterServer: s.NamesParameterServer,
		Workers: s.Workers, MinWorkers: s.MinWorkers, Resources: s.Resources, Retries: s.Retries, RetryOn: s.RetryOn,
		StallTimeout: time.Duration(s.StallSeconds) * time.Second, PullSecrets: s.PullSecrets, Priority: s.Priority, Queue: s.Queue, Preemptible: s.Preemptible,
	}
	j.Agent.Script, j.Agent.Start, j.Agent.Install, j.Agent.Processes, j.Agent.MaxOutputs = s.File, s.Start, s.Install, s.Processes, s.MaxOutputs
	for _, word := range s.Command {
		j.Agent.Command = append(j.Agent.Command, filled(word))
	}
	for _, variable := range s.Env {
		j.Env = append(j.Env, corev1.EnvVar{Name: variable.Name, Value: filled(variable.Value)})
	}
	training := &Training{}
	if err = errors.Join(s.parseFlags(j), s.unpack(j, training)); err != nil {
		return nil, err
	}
	if len(j.Agent.Command) == 0 || j.Workers < 1 {
		return nil, errors.New("its job has no command or no workers; make the component again")
	}
	where, err := site(j)
	if err == nil {
		training.Manifest, err = j.Manifest(where)
	}
	return training, err
}

func (s *Script) parseFlags(j *script.Job) error {
	var err error
	j.Framework, err = python.ParseFramework(s.Framework)
	errs := []error{err}
	if s.GPUs != "" {
		j.GPUs, err = script.ParseGPUs(s.GPUs)
		errs = append(errs, err)
	}
	for _, text := range s.Claims {
		data, err := script.ParseData("claim/" + text)
		if errs, j.Data = append(errs, err), append(j.Data, data); data.Folder != "" {
			errs = append(errs, fmt.Errorf("%s is no volume claim", text))
		}
	}
	for _, text := range s.Secrets {
		secret, err := script.ParseSecret(text)
		errs, j.Secrets = append(errs, err), append(j.Secrets, secret)
	}
	return errors.Join(errs...)
}

func (s *Script) unpack(j *script.Job, training *Training) error {
	if s.Code == nil {
		return nil
	}
	plain, err := gzip.NewReader(bytes.NewReader(s.Code))
	if err == nil {
		training.Code, err = bounded.ReadAll(plain, maxPlainCode)
	}
	if err != nil {
		return fmt.Errorf("its code cannot be read, or takes more than %d MiB; make the component again", maxPlainCode>>20)
	}
	blob, _ := store.Hash(bytes.NewReader(training.Code)) // memory can be read
	j.Agent.Code = string(blob.Digest)
	return nil
}

// Job finishes a step's job. files is the value of handover.SpecVariable.
func (s Site) Job(step pipeline.Step, work *pipeline.Work, training *Training, files string) *unstructured.Unstructured {
	link, object := s.link(step, work, files), training.Manifest.DeepCopy()
	link.Pod = s.template(work)
	own := &link.Pod.Spec.Containers[0]
	own.Image, own.Command, own.Args, link.Pod.Spec.ActiveDeadlineSeconds = "", nil, nil, nil
	object.SetName(s.Name(step))
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.Step: pipeline.JSON(link)}))
	return object
}
