package workload

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// Argument is one thing that a job was run with: a flag or a variable and its value, or a word alone.
type Argument struct{ Name, Value string }

func (a Argument) String() string { return strings.Trim(a.Name+"="+a.Value, "=") }

// secretName matches the flags and variables whose values should not reach a picture, or outlive their job.
var secretName = regexp.MustCompile(`(?i)(^|[_.-])(token|secret|password|passwd|(api|access|secret|private)[_-]?key|credentials?)$`)

// assigningFlag matches one of ours that is joined to the NAME=VALUE which it takes.
var assigningFlag = regexp.MustCompile(`^(--env=|--param=|-p=?)([^=]+=)`)

const masked = "***"

// Masked hides the secrets among the words of a command.
func Masked(words []string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		name, _, joined := strings.Cut(word, "=")
		if !secretName.MatchString(name) {
			name, _, joined = strings.Cut(assigningFlag.ReplaceAllString(word, "$2"), "=")
		}
		switch {
		case !secretName.MatchString(name):
		case joined:
			words[i] = word[:strings.Index(word, name)+len(name)] + "=" + masked
		case isFlag(name) && i+1 < len(words) && !isFlag(words[i+1]):
			words[i+1] = masked
		}
	}
	return words
}

// Command returns the words of the lead replica's, masked, and without the agent's.
func (w Workload) Command() []string {
	lead, _ := w.lead()
	if lead == nil {
		return nil
	}
	words := slices.Concat(lead.Command, lead.Args)
	if w.IsScript() {
		words = words[slices.Index(words, "--")+1:]
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "$$", "$")
		}
	}
	return Masked(words)
}

// Arguments lists all that could tell a job from another of the same script: its command, variables, size, image, inputs and code.
func (w Workload) Arguments() (all []Argument) {
	words := w.Command()
	for i := 0; i < len(words); i++ {
		name, value, joined := strings.Cut(words[i], "=")
		if !joined && isFlag(name) && i+1 < len(words) && !isFlag(words[i+1]) {
			i, value = i+1, words[i+1]
		}
		all = append(all, Argument{strings.TrimLeft(name, "-"), value})
	}
	if lead, size := w.lead(); lead != nil {
		for _, variable := range lead.Env {
			if variable.ValueFrom == nil && !secretName.MatchString(variable.Name) && !strings.HasPrefix(variable.Name, "TRAINYARD_") && !strings.HasSuffix(variable.Name, "_NUM_NODES") && variable.Name != katibv1.TrialVariable {
				all = append(all, Argument{variable.Name, variable.Value})
			}
		}
		all = append(all, Argument{"workers", strconv.Itoa(size)}, Argument{"image", lead.Image})
		for _, name := range slices.Sorted(maps.Keys(lead.Resources.Limits)) {
			all = append(all, Argument{string(name), lead.Resources.Limits.Name(name, "").String()})
		}
	}
	if origin := w.Origin(); origin != nil {
		for _, input := range origin.Inputs {
			input, _, _ = strings.Cut(input, "@sha256:")
			all = append(all, Argument{"input", input})
		}
		if code := strings.TrimPrefix(origin.Code, "sha256:"); code != "" {
			all = append(all, Argument{"code", code[:min(len(code), 8)]})
		}
	}
	return all
}

func isFlag(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return strings.HasPrefix(word, "-") && err != nil
}

// Image is the lead replica's.
func (w Workload) Image() string {
	if lead, _ := w.lead(); lead != nil {
		return lead.Image
	}
	return ""
}

// Given lists a run's or a step's parameters, masked.
func Given(parameters map[string]any) (all []Argument) {
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		value := cmp.Or(pipeline.Text(parameters[name]), `""`)
		if secretName.MatchString(name) {
			value = masked
		}
		all = append(all, Argument{name, value})
	}
	return all
}

// Assigned lists a trial's values.
func Assigned(trial *katibv1.Trial) (all []Argument) {
	for _, assignment := range trial.Spec.ParameterAssignments {
		all = append(all, Argument(assignment))
	}
	return all
}
