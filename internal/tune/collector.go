package tune

import (
	"cmp"
	"path"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// mostPatterns bounds the work for each line of a log.
const mostPatterns = 16

// collector is a MetricsCollector without its gaps.
type collector struct {
	kind     string
	place    katibv1.FileSystemPath
	patterns []string
}

func collectorOf(spec *katibv1.MetricsCollector) collector {
	whole := ptr.Deref(spec, katibv1.MetricsCollector{})
	source := ptr.Deref(whole.Source, katibv1.MetricsSource{})
	return collector{
		cmp.Or(ptr.Deref(whole.Collector, katibv1.Collector{}).Kind, "StdOut"),
		ptr.Deref(source.FileSystemPath, katibv1.FileSystemPath{}), ptr.Deref(source.Filter, katibv1.Filter{}).MetricsFormat,
	}
}

func (s *Search) readCollector() {
	spec, at := s.spec.MetricsCollectorSpec, specPath.Child("metricsCollectorSpec")
	c, placePath := collectorOf(spec), at.Child("source", "fileSystemPath")
	switch c.kind {
	case "Custom", "PrometheusMetric":
		s.refuse(field.Forbidden(at.Child("collector", "kind"), "is "+c.kind+", which is not supported, as no collector runs beside a trial; use StdOut, File, TensorFlowEvent or Push"))
		return
	case "File", "TensorFlowEvent":
		s.oneOf(placePath.Child("format"), c.place.Format, "", "TEXT", "JSON")
		s.oneOf(placePath.Child("kind"), c.place.Kind, "", map[bool]string{true: "File", false: "Directory"}[c.kind == "File"])
		if own := Equipment("", "", katibv1.TrialSpec{MetricsCollector: spec}); c.place.Path != "" && (!path.IsAbs(c.place.Path) || own.Events == "/" || path.Dir(own.File) == "/") {
			s.refuse(field.Invalid(placePath.Child("path"), c.place.Path, "its folder is mounted into the trial; give an absolute path in a folder of its own, such as /metrics/log"))
		}
	default:
		if s.oneOf(at.Child("collector", "kind"), c.kind, "StdOut", "File", "TensorFlowEvent", "Push"); c.place != (katibv1.FileSystemPath{}) {
			s.warn(placePath, "has no effect with the collector "+c.kind+"; make its kind File or TensorFlowEvent")
		}
	}
	if spec != nil && (spec.Source != nil && spec.Source.HTTPGet != nil || spec.Collector != nil && spec.Collector.CustomCollector != nil) {
		s.warn(at, "has httpGet or customCollector, which have no effect with the collector "+c.kind+"; remove them")
	}
	formats := at.Child("source", "filter", "metricsFormat")
	if len(c.patterns) > mostPatterns {
		s.refuse(field.TooMany(formats, len(c.patterns), mostPatterns))
	} else if len(c.patterns) > 0 && !c.readsText() {
		s.warn(formats, "has no effect, as it is only for text; remove it")
	}
	for i, text := range c.patterns {
		if pattern, err := regexp.Compile(text); err != nil || pattern.NumSubexp() < 2 {
			s.refuse(field.Invalid(formats.Index(i), text, `not a regular expression with two groups; write one for the name and one for the value, as in (\w+): ([0-9.]+)`))
		}
	}
}

func (c collector) readsText() bool {
	return c.kind == "StdOut" || c.kind == "File" && c.place.Format != "JSON"
}

// Patterns returns a collector's own, if it has any.
func Patterns(spec *katibv1.MetricsCollector) (patterns []*regexp.Regexp) {
	c := collectorOf(spec)
	for _, text := range c.patterns[:min(len(c.patterns), mostPatterns)] {
		if pattern, err := regexp.Compile(text); err == nil && pattern.NumSubexp() >= 2 && c.readsText() {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// Equipment says what a trial's pods get.
func Equipment(experiment, trial string, spec katibv1.TrialSpec) job.Trial {
	c, own := collectorOf(spec.MetricsCollector), job.Trial{Name: trial, Experiment: experiment, Container: spec.PrimaryContainerName}
	if own.Push = c.kind == "Push"; c.kind == "File" {
		own.File = path.Clean(cmp.Or(c.place.Path, "/var/log/katib/metrics.log"))
	} else if c.kind == "TensorFlowEvent" {
		own.Events = path.Clean(cmp.Or(c.place.Path, "/var/log/katib/tfevent"))
	}
	return own
}
