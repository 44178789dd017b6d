package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/spelling"
)

const (
	defaultSidecarGrace = 30 * time.Second
	// defaultStartTimeout leaves time to pull a CUDA image onto a new node.
	defaultStartTimeout = 15 * time.Minute
	// DefaultGraceAfterSuccess is for survivors that may still be saving or evaluating.
	DefaultGraceAfterSuccess = time.Minute
	// The survivors of a failure mostly wait for a peer that is gone.
	defaultGraceAfterFailure = 10 * time.Second
	// longestWait keeps sums of times from overflowing.
	longestWait = 100 * 365 * 24 * time.Hour
)

// Policy holds a job's limits and clean-up rules.
type Policy struct {
	// Foreign says that another controller manages the job.
	Foreign   bool
	Suspended bool
	// Clean is empty when the author chose no policy.
	Clean         kubeflowv1.CleanPodPolicy
	TTL, Deadline *time.Duration
	// CleanAfter, if set, is how long after the end all pods are deleted, whatever Clean says.
	CleanAfter   *time.Duration
	BackoffLimit *int32

	RetryCodes       ExitCodes
	SidecarGrace     time.Duration
	SurvivorGrace    *time.Duration
	WaitForEvaluator bool
	WaitForAll       bool
	WaitForRunning   bool
	RestartGroup     bool
	Preemptible      bool
	Checkpoints      bool
	// These are 0 for never.
	StartTimeout, StallTimeout time.Duration
	// Scheduling is nil if the job has no schedulingPolicy.
	Scheduling *kubeflowv1.SchedulingPolicy
	// PodGroup is the gang scheduler that a TrainJob's runtime chooses, if any.
	PodGroup *trainerv1.PodGroupPolicy
}

// ReadPolicy sets the job's policy from a runPolicy and the job's annotations.
func (j *Job) ReadPolicy(run kubeflowv1.RunPolicy) {
	path := field.NewPath("spec", "runPolicy")
	j.Policy = Policy{
		Foreign:      ptr.Deref(run.ManagedBy, "") == kubeflowv1.ManagedByMultiKueue,
		Suspended:    ptr.Deref(run.Suspend, false),
		Clean:        ptr.Deref(run.CleanPodPolicy, ""),
		TTL:          seconds(j, path.Child("ttlSecondsAfterFinished"), run.TTLSecondsAfterFinished),
		Deadline:     seconds(j, path.Child("activeDeadlineSeconds"), run.ActiveDeadlineSeconds),
		BackoffLimit: run.BackoffLimit,
		RetryCodes:   ExitCodes{{128, 255}},
		SidecarGrace: defaultSidecarGrace,
		StartTimeout: defaultStartTimeout,
		Scheduling:   run.SchedulingPolicy,
	}
	j.Fence = ReadLedger(j).Fence
	if limit := ptr.Deref(run.BackoffLimit, 0); limit < 0 {
		j.Refuse(field.Invalid(path.Child("backoffLimit"), limit, "must not be negative; leave it out for no limit"))
	}
	OneOf(j, path.Child("cleanPodPolicy"), j.Policy.Clean, kubeflowv1.CleanNone, kubeflowv1.CleanRunning, kubeflowv1.CleanAll)
	if manager := ptr.Deref(run.ManagedBy, ""); manager != kubeflowv1.ManagedByMPIOperator || j.Kind != "MPIJob" {
		OneOf(j, path.Child("managedBy"), manager, kubeflowv1.ManagedByOperator, kubeflowv1.ManagedByMultiKueue)
	}
	if policy := run.SchedulingPolicy; policy != nil && *policy != (kubeflowv1.SchedulingPolicy{MinAvailable: policy.MinAvailable}) {
		j.Warn(path.Child("schedulingPolicy"), "needs an installation with --gang-scheduler; the built-in queue reads only its minAvailable, and takes the priority from the pods' priorityClassName")
	}
	for _, name := range slices.Sorted(maps.Keys(j.Annotations)) {
		if strings.HasPrefix(name, trainyard.Prefix) {
			j.readAnnotation(name)
		}
	}
}

func (j *Job) readAnnotation(name string) {
	path, value := field.NewPath("metadata", "annotations").Key(name), j.Annotations[name]
	var err error
	switch name {
	case trainyard.RetryExitCodes:
		j.Policy.RetryCodes, err = ParseExitCodes(value)
	case trainyard.SidecarGrace:
		j.Policy.SidecarGrace, err = parseGrace(value)
	case trainyard.SurvivorGrace:
		var grace time.Duration
		if grace, err = parseGrace(value); err == nil {
			j.Policy.SurvivorGrace = &grace
		}
		if j.Policy.Clean != "" {
			j.Warn(path, "has no effect while runPolicy.cleanPodPolicy is set")
		}
	case trainyard.WaitForEvaluator:
		j.Policy.WaitForEvaluator, err = parseSwitch(value)
	case trainyard.WaitForAll:
		j.Policy.WaitForAll, err = parseSwitch(value)
	case trainyard.WaitForRunning:
		j.Policy.WaitForRunning, err = parseSwitch(value)
	case trainyard.RestartGroup:
		j.Policy.RestartGroup, err = parseSwitch(value)
	case trainyard.Checkpoints:
		j.Policy.Checkpoints, err = parseSwitch(value)
	case trainyard.Observe:
		_, err = parseSwitch(value)
	case trainyard.Preemptible:
		j.Policy.Preemptible, err = parseSwitch(value)
	case trainyard.StartTimeout:
		j.Policy.StartTimeout, err = parseTimeout(value)
	case trainyard.StallTimeout:
		j.Policy.StallTimeout, err = parseTimeout(value)
	case trainyard.Ledger, trainyard.Submission, trainyard.Archives, trainyard.MadeBy, trainyard.Step, trainyard.StepName, trainyard.Trial, trainyard.PutAway:
	default:
		known := []string{trainyard.RetryExitCodes, trainyard.SidecarGrace, trainyard.SurvivorGrace, trainyard.WaitForEvaluator, trainyard.WaitForAll, trainyard.WaitForRunning,
			trainyard.Preemptible, trainyard.StartTimeout, trainyard.StallTimeout, trainyard.Checkpoints, trainyard.RestartGroup, trainyard.Observe}
		j.Warn(path, "has no effect: there is no such annotation"+spelling.Hint(name, known))
	}
	if err != nil {
		j.Refuse(field.Invalid(path, value, err.Error()))
	}
}

// Refuse records reasons why the job cannot run.
func (j *Job) Refuse(errs ...*field.Error) { j.Errors = append(j.Errors, errs...) }

// Warn records that a field does not do what its author may think.
func (j *Job) Warn(path *field.Path, detail string) {
	j.Warnings = append(j.Warnings, field.Forbidden(path, detail))
}

// OneOf refuses a value that is neither empty nor allowed.
func OneOf[T ~string](j *Job, path *field.Path, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		j.Refuse(field.NotSupported(path, string(value), allowed))
	}
}

func seconds[T int32 | int64](j *Job, path *field.Path, count *T) *time.Duration {
	if count == nil {
		return nil
	}
	if *count < 0 {
		j.Refuse(field.Invalid(path, *count, "must not be negative; leave it out for no limit"))
		return nil
	}
	return new(time.Duration(min(int64(*count), int64(longestWait/time.Second))) * time.Second)
}

// RestartsTogether reports whether a job has asked for all its pods to be replaced when one fails.
func RestartsTogether(object metav1.Object) bool {
	on, _ := parseSwitch(object.GetAnnotations()[trainyard.RestartGroup]) // a bad value has failed the job
	return on
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("must be %q or %q", "true", "false")
	}
	return on, nil
}

func parseGrace(text string) (time.Duration, error) {
	grace, err := time.ParseDuration(text)
	if err != nil || grace < 0 {
		return 0, fmt.Errorf("must be a duration such as %q or %q", "30s", "10m")
	}
	return min(grace, longestWait), nil
}

// parseTimeout refuses less than the API's times can tell apart.
func parseTimeout(text string) (time.Duration, error) {
	timeout, err := parseGrace(text)
	if err == nil && timeout > 0 && timeout < time.Second {
		return 0, fmt.Errorf("must be at least %q, or %q for never", "1s", "0")
	}
	return timeout, err
}

// ExitCodes is a set of exit codes, as inclusive ranges.
type ExitCodes [][2]int32

func (codes ExitCodes) contains(code int32) bool {
	return slices.ContainsFunc(codes, func(span [2]int32) bool { return span[0] <= code && code <= span[1] })
}

// ParseExitCodes reads a list such as "1,128-255".
func ParseExitCodes(text string) (ExitCodes, error) {
	var codes ExitCodes
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		low, lowErr := strconv.ParseUint(strings.TrimSpace(from), 10, 8)
		high, highErr := strconv.ParseUint(strings.TrimSpace(to), 10, 8)
		if lowErr != nil || highErr != nil || low < 1 || low > high {
			return nil, fmt.Errorf("must list exit codes from 1 to 255, such as %q", "1,128-255")
		}
		codes = append(codes, [2]int32{int32(low), int32(high)})
	}
	return codes, nil
}
