package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
)

const usualLayout = "20060102150405"

var macro = regexp.MustCompile(`\[\[(?:(Index|RunUUID)|(ScheduledTime|CurrentTime)(?:\.([^\]]+))?)\]\]`)

// NewRun returns the run that is due at a time. Its name follows from that and from the schedule's UID,
// so it cannot be made twice, nor be taken for the run of an earlier namesake.
func NewRun(s *v1alpha1.PipelineSchedule, due, now time.Time) *v1alpha1.PipelineRun {
	name := s.Name + "-" + strconv.FormatInt(due.Unix(), 36) + pipeline.Hash(s.UID)[:4]
	run := &v1alpha1.PipelineRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: map[string]string{}, Annotations: map[string]string{}},
		Spec:       v1alpha1.PipelineRunSpec{RunTemplate: *s.Spec.Run.DeepCopy(), DisplayName: s.Spec.DisplayName, ScheduledAt: new(metav1.NewTime(due))},
	}
	maps.Copy(run.Labels, s.Labels)
	run.Labels[trainyard.Schedule] = s.Name
	for _, key := range []string{trainyard.Submission, trainyard.Observe, trainyard.MadeBy, trainyard.Description} {
		if value, found := s.Annotations[key]; found {
			run.Annotations[key] = value
		}
	}
	words := map[string]string{"Index": strconv.FormatInt(s.Status.Runs+1, 10), "RunUUID": run.Namespace + "." + run.Name}
	times := map[string]time.Time{"ScheduledTime": due, "CurrentTime": now}
	for name, value := range source.Arguments(s.Spec.Run) {
		if text, isText := value.(string); isText {
			text = macro.ReplaceAllStringFunc(text, func(whole string) string {
				parts := macro.FindStringSubmatch(whole)
				return cmp.Or(words[parts[1]], times[parts[2]].UTC().Format(cmp.Or(parts[3], usualLayout)))
			})
			run.Spec.Parameters[name] = apiextensionsv1.JSON{Raw: []byte(pipeline.JSON(text))}
		}
	}
	return run
}

// Check refuses a schedule whose times cannot be read, or whose runs could not start.
func Check(s *v1alpha1.PipelineSchedule, now time.Time) error {
	_, err := TimesOf(s)
	err = cmp.Or(err, CheckMacros(source.Arguments(s.Spec.Run)))
	if err == nil {
		_, _, err = source.Load(NewRun(s, now, now).Spec.RunTemplate)
	}
	return err
}

// CheckMacros refuses a time's layout that would give every run the same text.
func CheckMacros(arguments map[string]any) error {
	anyTime := time.Date(1999, 12, 31, 11, 58, 59, 0, time.UTC) // unlike the layouts' own in every part
	for _, parts := range macro.FindAllStringSubmatch(pipeline.JSON(arguments), -1) {
		if layout := parts[3]; layout != "" && anyTime.Format(layout) == layout {
			return fmt.Errorf("the layout of %s has no part of a time; write it as Go does, such as 2006-01-02T15:04:05", parts[0])
		}
	}
	return nil
}

// Surplus returns the finished runs beyond those that a schedule keeps.
func Surplus(s *v1alpha1.PipelineSchedule, runs []*v1alpha1.PipelineRun) []*v1alpha1.PipelineRun {
	finished := slices.DeleteFunc(slices.Clone(runs), func(run *v1alpha1.PipelineRun) bool { return !run.Finished() || run.Spec.ScheduledAt == nil })
	if s.Spec.Keep == 0 || len(finished) <= int(s.Spec.Keep) {
		return nil
	}
	slices.SortFunc(finished, func(a, b *v1alpha1.PipelineRun) int { return b.Spec.ScheduledAt.Compare(a.Spec.ScheduledAt.Time) })
	return finished[s.Spec.Keep:]
}
