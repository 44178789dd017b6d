// Package tune decides a search for hyperparameters. Every choice is a function of the Experiment, its seed
// and its trials so far, so there is no state to keep, and a restart changes nothing.
package tune

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

const (
	// MaxTrials keeps an Experiment's lists of names well below the size that an object may have.
	MaxTrials = 5000
	// MaxName is Katib's limit.
	MaxName                         = 40
	mostParameters, defaultParallel = 100, 3
	// SeedSetting is the algorithm's setting that makes a search repeatable.
	SeedSetting = "random_state"
)

// Search is an Experiment that has been read. It is of use only if it has no Errors.
type Search struct {
	Errors, Warnings field.ErrorList

	spec     katibv1.ExperimentSpec
	space    space
	seed     uint64
	propose  proposer
	brackets *hyperband
	stopper  stopper
}

// algorithms holds a function for each, which reads its settings.
var algorithms = map[string]func(*Search, settings){
	"random":               func(*Search, settings) {},
	"grid":                 readGrid,
	"sobol":                readSobol,
	"tpe":                  readTPE,
	"multivariate-tpe":     readTPE,
	"cmaes":                readCMAES,
	"bayesianoptimization": readBayes,
	"hyperband":            readHyperband,
}

var specPath = field.NewPath("spec")

// Read checks an Experiment, but for what is in its template.
func Read(experiment *katibv1.Experiment) *Search {
	s := &Search{spec: experiment.Spec}
	if name := experiment.Name; len(name) > MaxName || len(validation.IsDNS1035Label(name)) > 0 {
		s.refuse(field.Invalid(field.NewPath("metadata", "name"), name, fmt.Sprintf("it cannot name the trials; use at most %d lower-case letters, digits and dashes, starting with a letter", MaxName)))
	}
	if name := s.spec.Algorithm.AlgorithmName; s.spec.NasConfig != nil || name == "darts" || name == "enas" {
		s.refuse(field.Forbidden(specPath.Child("algorithm", "algorithmName"), "is "+name+", and architecture search (nasConfig) is not supported; make the choices of layers categorical parameters, and use tpe"))
		return s
	}
	s.readObjective()
	s.readCounts()
	s.readCollector()
	s.readTemplate()
	if s.readSpace(); len(s.Errors) == 0 {
		s.readAlgorithm(string(experiment.UID))
	}
	if s.spec.EarlyStopping != nil {
		s.readStopping()
	}
	return s
}

func (s *Search) refuse(err *field.Error) { s.Errors = append(s.Errors, err) }

func (s *Search) warn(path *field.Path, detail string) {
	s.Warnings = append(s.Warnings, field.Forbidden(path, detail))
}

func (s *Search) oneOf(path *field.Path, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		s.refuse(field.NotSupported(path, value, slices.DeleteFunc(allowed, func(each string) bool { return each == "" })))
	}
}

func (s *Search) readObjective() {
	objective, path := s.spec.Objective, specPath.Child("objective")
	if s.oneOf(path.Child("type"), objective.Type, "minimize", "maximize"); objective.ObjectiveMetricName == "" {
		s.refuse(field.Required(path.Child("objectiveMetricName"), "name the metric that the trials print, such as accuracy"))
	}
	if len(objective.AdditionalMetricNames) > mostParameters {
		s.refuse(field.TooMany(path.Child("additionalMetricNames"), len(objective.AdditionalMetricNames), mostParameters))
	}
	for i, strategy := range objective.MetricStrategies {
		at := path.Child("metricStrategies").Index(i)
		if s.oneOf(at.Child("value"), strategy.Value, "min", "max", "latest"); !slices.Contains(MetricNames(objective), strategy.Name) {
			s.warn(at, "has no effect, as "+strategy.Name+" is neither the objective nor an additional metric; correct the name")
		}
	}
}

func (s *Search) readCounts() {
	for name, count := range map[string]*int32{"parallelTrialCount": s.spec.ParallelTrialCount, "maxTrialCount": s.spec.MaxTrialCount} {
		if count != nil && (*count < 1 || *count > MaxTrials) {
			s.refuse(field.Invalid(specPath.Child(name), *count, fmt.Sprintf("out of range; give from 1 to %d", MaxTrials)))
		}
	}
	if count := ptr.Deref(s.spec.MaxFailedTrialCount, 0); count < 0 {
		s.refuse(field.Invalid(specPath.Child("maxFailedTrialCount"), count, "it is negative; leave it out to allow any number"))
	}
	s.oneOf(specPath.Child("resumePolicy"), s.spec.ResumePolicy, "", "Never", "LongRunning", "FromVolume")
}

func (s *Search) readSpace() {
	path := specPath.Child("parameters")
	if count := len(s.spec.Parameters); count == 0 {
		s.refuse(field.Required(path, "give at least one parameter to search"))
	} else if count > mostParameters {
		s.refuse(field.TooMany(path, count, mostParameters))
		return
	}
	for i, parameter := range s.spec.Parameters {
		d, err := readDimension(parameter, path.Index(i))
		switch {
		case d.name == "":
			s.refuse(field.Required(path.Index(i).Child("name"), "give the parameter a name"))
		case slices.ContainsFunc(s.space, func(other dimension) bool { return other.name == d.name }):
			s.refuse(field.Duplicate(path.Index(i).Child("name"), d.name))
		case err != nil:
			s.refuse(err)
		}
		s.space = append(s.space, d)
	}
}

func (s *Search) readAlgorithm(uid string) {
	name, path := s.spec.Algorithm.AlgorithmName, specPath.Child("algorithm")
	read, known := algorithms[name]
	if name == "pbt" {
		s.refuse(field.Forbidden(path.Child("algorithmName"), "is pbt, and population based training is not supported; use hyperband, or tpe with earlyStopping"))
		return
	} else if !known {
		s.refuse(field.NotSupported(path.Child("algorithmName"), name, slices.Sorted(maps.Keys(algorithms))))
		return
	}
	own := s.settings(s.spec.Algorithm, path)
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(cmp.Or(own.text(SeedSetting, "seed"), uid)))
	s.seed = sum.Sum64()
	read(s, own)
	own.warnOfRest()
	if most := ptr.Deref(s.spec.MaxTrialCount, 0); float64(most) > s.space.size() && s.brackets == nil {
		s.warn(specPath.Child("maxTrialCount"), fmt.Sprintf("is %d, and the parameters have only %s combinations, each of which is tried once; lower it", most, metrics.Format(s.space.size())))
	}
}

// settings are an algorithm's, of which those that are never asked for draw a warning.
type settings struct {
	*Search
	of   katibv1.Algorithm
	path *field.Path
	used map[string]bool
}

func (s *Search) settings(of katibv1.Algorithm, path *field.Path) settings {
	return settings{s, of, path.Child("algorithmSettings"), map[string]bool{}}
}

func (s settings) find(names []string) (value string, path *field.Path) {
	path = s.path
	for i, setting := range s.of.AlgorithmSettings {
		if slices.Contains(names, setting.Name) {
			value, path = strings.TrimSpace(setting.Value), s.path.Index(i).Child("value")
		}
	}
	for _, name := range names {
		s.used[name] = true
	}
	return value, path
}

func (s settings) text(names ...string) string {
	value, _ := s.find(names)
	return value
}

func (s settings) number(usual, least, most float64, names ...string) float64 {
	text, path := s.find(names)
	value, valid := Number(text)
	if text == "" {
		return usual
	} else if !valid || value < least || value > most {
		s.refuse(field.Invalid(path, text, fmt.Sprintf("out of range for %s; give a number from %s to %s", names[0], metrics.Format(least), metrics.Format(most))))
		return usual
	}
	return value
}

func (s settings) count(usual, least, most int, names ...string) int {
	return int(math.Round(s.number(float64(usual), float64(least), float64(most), names...)))
}

func (s settings) warnOfRest() {
	for i, setting := range s.of.AlgorithmSettings {
		if !s.used[setting.Name] {
			s.warn(s.path.Index(i), fmt.Sprintf("(%s) has no effect; %s takes %s", setting.Name, s.of.AlgorithmName, strings.Join(slices.Sorted(maps.Keys(s.used)), ", ")))
		}
	}
}
