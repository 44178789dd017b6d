package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/tune"
)

// TrialCounts sums an Experiment's trials up. Its JSON form is a promise.
type TrialCounts struct {
	Active    int32 `json:"active"`
	Succeeded int32 `json:"succeeded"`
	Stopped   int32 `json:"stopped"`
	Failed    int32 `json:"failed"`
}

// IsExperiment reports whether it is a search, and no job.
func (w Workload) IsExperiment() bool { return w.GroupVersionKind() == katibv1.ExperimentKind }

// isJob is false for what only makes jobs.
func (w Workload) isJob() bool { return !w.IsRun() && !w.IsExperiment() }

// Experiment returns a copy of a search.
func (w Workload) Experiment() *katibv1.Experiment {
	experiment := &katibv1.Experiment{}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(w.Object, experiment) // its schema is that of this type
	return experiment
}

func (s *Summary) readExperiment(experiment *katibv1.Experiment, now time.Time) {
	status, present := experiment.Status, experiment.Status.Present()
	s.StartedAt, s.TrialCounts = status.StartTime, &TrialCounts{
		status.TrialsPending + status.TrialsRunning, status.TrialsSucceeded, status.TrialsEarlyStopped + status.TrialsKilled, status.TrialsFailed + status.TrialMetricsUnavailable,
	}
	if best := status.CurrentOptimalTrial; best.BestTrialName != "" {
		s.Best = new(tune.ResultOf(experiment.Spec, best.BestTrialName, best.ParameterAssignments, &best.Observation))
	}
	switch {
	case tune.Reopens(experiment):
		s.State = Starting
	case status.Ended():
		s.set(State(present.Type), present.Reason, present.Message)
		s.FinishedAt = status.CompletionTime
	case tune.Paused(experiment.Annotations):
		s.State = Suspended
	case present.Type == "" && now.Sub(s.CreatedAt.Time) > unattendedAfter:
		s.set(Starting, NoController, "no controller has taken the search up; check that this release of Trainyard is installed, with a file store")
	case present.Reason == string(Queued):
		s.set(Queued, present.Reason, present.Message)
	case present.Type != katibv1.Running:
		s.State = Starting
	case present.Message != "":
		s.set(Running, present.Reason, present.Message)
	default:
		s.State = Running
	}
}

// Trials returns a search's, in order.
func (w Workload) Trials(ctx context.Context, api client.Reader) (trials []*katibv1.Trial, _ error) {
	var list katibv1.TrialList
	err := api.List(ctx, &list, client.InNamespace(w.GetNamespace()), client.MatchingLabels{katibv1.ExperimentLabel: w.GetName()})
	for i := range list.Items {
		if metav1.IsControlledBy(&list.Items[i], w) {
			trials = append(trials, &list.Items[i])
		}
	}
	tune.Sort(trials)
	return trials, err
}

// OfTrial returns a Trial's job as it was asked for. Once that has been made, it has its UID.
func OfTrial(trial *katibv1.Trial) Workload {
	w := Workload{&unstructured.Unstructured{}}
	_ = w.UnmarshalJSON(trial.Spec.RunSpec.Raw) // one that cannot be read has no job
	w.SetNamespace(trial.Namespace)
	w.SetName(trial.Name)
	w.SetUID(types.UID(trial.Status.JobUID))
	return w
}

// KeepCollector gives a copy of a trial's job what its command may count on. A plain Job that was not retained gets only the folder.
func (w Workload) KeepCollector(trial *katibv1.Trial) error {
	equipment := tune.Equipment("", trial.Name, trial.Spec)
	if !w.isPlain() {
		if w.isJob() && (equipment.Push || equipment.File+equipment.Events != "") {
			w.SetAnnotations(labels.Merge(w.GetAnnotations(), labels.Set{trainyard.Trial: pipeline.JSON(equipment)}))
		}
		return nil
	}
	spec := w.plain().Spec.Template.Spec
	if len(spec.Containers) > 0 {
		equipment.MountFolder(&spec, cmp.Or(job.ContainerNamed(&spec, equipment.Container), &spec.Containers[0]))
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	return cmp.Or(err, unstructured.SetNestedField(w.Object, content, "spec", "template", "spec"))
}

// IsTrial reports whether a job is an Experiment's.
func (w Workload) IsTrial() bool {
	owner := metav1.GetControllerOfNoCopy(w)
	return owner != nil && owner.Kind == katibv1.TrialKind.Kind
}

// awaitQuietTrials waits for the jobs of a search that has been stopped, or has ended.
func (w Workload) awaitQuietTrials(ctx context.Context, api client.Client) error {
	var jobs []Workload
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (_ bool, err error) {
		if err := api.Get(ctx, client.ObjectKeyFromObject(w), w.Unstructured); err != nil {
			return true, client.IgnoreNotFound(err)
		}
		jobs, err = List(ctx, api, w.GetNamespace(), "")
		jobs = slices.DeleteFunc(jobs, func(job Workload) bool {
			return !job.IsTrial() || job.GetLabels()[katibv1.ExperimentLabel] != w.GetName() || job.State().Final()
		})
		resumed := w.State() != Suspended && !w.State().Final()
		return resumed || !slices.ContainsFunc(jobs, func(job Workload) bool { return job.State() != Suspended }), err
	})
	for i := 0; i < len(jobs) && err == nil; i++ {
		err = jobs[i].AwaitQuiet(ctx, api)
	}
	return err
}

// SetTrials changes how many trials a search has in all, and lets one that has ended go on.
func (w Workload) SetTrials(ctx context.Context, api client.Client, count int32) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"maxTrialCount":%d,"resumePolicy":"LongRunning"}}`, w.GetUID(), count)
	return api.Patch(ctx, w.Unstructured, client.RawPatch(types.MergePatchType, patch))
}

// Disown takes out of a copy of a job, or of a search, what would tie it to a search or keep it stopped.
func (w Workload) Disown() {
	if w.IsTrial() {
		w.SetOwnerReferences(nil)
	}
	for _, label := range []string{katibv1.ExperimentLabel, katibv1.TrialLabel} {
		unstructured.RemoveNestedField(w.Object, "metadata", "labels", label)
		unstructured.RemoveNestedField(w.Object, "spec", "template", "metadata", "labels", label)
	}
	for _, annotation := range []string{trainyard.Trial, trainyard.Bracket, trainyard.Stopped} {
		unstructured.RemoveNestedField(w.Object, "metadata", "annotations", annotation)
	}
}

// TrialState is a trial's present condition, or what it waits for.
func TrialState(trial *katibv1.Trial) katibv1.ConditionType {
	switch present := trial.Status.Present(); {
	case trial.Status.Ended():
		return present.Type
	case tune.Paused(trial.Annotations):
		return katibv1.ConditionType(Suspended)
	case slices.Contains(States, State(present.Reason)):
		return katibv1.ConditionType(present.Reason)
	case present.Type != katibv1.Running:
		return katibv1.ConditionType(Starting)
	}
	return katibv1.Running
}
