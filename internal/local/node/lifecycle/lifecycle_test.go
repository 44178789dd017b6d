package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/local/node/probe"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

var now = time.Unix(1_000_000, 0)

type all = map[string]Container

var (
	running  = Container{Current: &Run{StartedAt: now.Add(-time.Minute)}, Health: probe.Health{Started: true, Ready: true}}
	warming  = Container{Current: running.Current}
	starting = Container{Starting: true}
)

func exited(code int32, ago time.Duration, changes ...func(*Run)) Container {
	run := &Run{StartedAt: now.Add(-ago - time.Second), Exit: &shim.Exit{Code: code, At: now.Add(-ago)}}
	for _, change := range changes {
		change(run)
	}
	return Container{Current: run}
}

func blocked(reason string, ago time.Duration, count int) Container {
	return Container{Blocked: &Blocked{Reason: reason, At: now.Add(-ago), Count: count}}
}

func parsePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

// summarize gives the phase, each container's state, and the actions.
func summarize(facts Facts) string {
	plan := Decide(facts, now)
	status := Status(facts, plan, nil, now)
	words := []string{string(status.Phase) + status.Reason}
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		state := "Running"
		if container.State.Waiting != nil {
			state = container.State.Waiting.Reason
		} else if container.State.Terminated != nil {
			state = container.State.Terminated.Reason
		}
		words = append(words, state)
	}
	for _, start := range plan.Start {
		words = append(words, fmt.Sprintf("start:%s#%d", start.Container, start.Number))
	}
	for _, stop := range plan.Stop {
		words = append(words, fmt.Sprintf("stop:%s/%s", stop.Container, stop.Since.Add(stop.Grace).Sub(now)))
	}
	if !plan.WakeAt.IsZero() {
		words = append(words, "wake:"+plan.WakeAt.Sub(now).String())
	}
	return strings.Join(words, " ")
}

const (
	never     = "spec: {restartPolicy: Never, containers: [{name: a}]}\n"
	onFailure = "spec: {restartPolicy: OnFailure, containers: [{name: a}]}\n"
	always    = "spec: {restartPolicy: Always, containers: [{name: a}]}\n"
	pair      = "spec: {restartPolicy: Never, containers: [{name: a}, {name: b}]}\n"
	withInit  = "spec: {restartPolicy: Never, initContainers: [{name: i}], containers: [{name: a}]}\n"
	sidecars  = "spec: {restartPolicy: Never, initContainers: [{name: s, restartPolicy: Always}, {name: t, restartPolicy: Always}], containers: [{name: a}]}\n"
	limited   = "spec: {restartPolicy: OnFailure, activeDeadlineSeconds: 60, containers: [{name: a}]}\n"
	ruled     = "spec: {containers: [{name: a, restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]}]}\n"
	deleted   = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', deletionGracePeriodSeconds: 5}\n"
)

func TestDecide(t *testing.T) {
	long := now.Add(-time.Hour)
	for _, test := range []struct {
		name, pod string
		facts     Facts
		want      string
	}{
		{"new", pair, Facts{}, "Pending ContainerCreating ContainerCreating start:a#0 start:b#0"},
		{"held by a predecessor", never, Facts{Held: true}, "Pending ContainerCreating"},
		{"no second start", never, Facts{Containers: all{"a": starting}}, "Pending ContainerCreating"},
		{"success", onFailure, Facts{Containers: all{"a": exited(0, 0)}}, "Succeeded Completed"},
		{"failure", never, Facts{Containers: all{"a": exited(1, 0)}}, "Failed Error"},
		{"a failure waits for the others", pair, Facts{Containers: all{"a": exited(1, 0), "b": running}}, "Running Error Running"},

		{"back-off", onFailure, Facts{Containers: all{"a": exited(1, 0)}}, "Running CrashLoopBackOff wake:1s"},
		{"back-off over", always, Facts{Containers: all{"a": exited(0, time.Second)}}, "Running CrashLoopBackOff start:a#1"},
		{"back-off doubles", always, Facts{Containers: all{"a": exited(1, 0, func(r *Run) { r.Streak = 3 })}}, "Running CrashLoopBackOff wake:8s"},
		{"back-off is capped", always, Facts{Containers: all{"a": exited(1, 0, func(r *Run) { r.Streak = 99 })}}, "Running CrashLoopBackOff wake:5m0s"},
		{"a long run resets it", always, Facts{Containers: all{"a": exited(1, 0, func(r *Run) { r.Streak, r.StartedAt = 9, long })}}, "Running CrashLoopBackOff wake:1s"},
		{"cut short is no success", onFailure, Facts{Containers: all{"a": exited(0, 0, func(r *Run) { r.Exit.Cause = "probe" })}}, "Running CrashLoopBackOff wake:1s"},
		{"a rule matches", ruled, Facts{Containers: all{"a": exited(42, 0)}}, "Running CrashLoopBackOff wake:1s"},
		{"no rule matches", ruled, Facts{Containers: all{"a": exited(1, 0)}}, "Failed Error"},
		{"unhealthy", always, Facts{Containers: all{"a": {Current: running.Current, Health: probe.Health{Fatal: "probe", FatalGrace: new(int64(3))}}}}, "Running Running stop:a/3s"},

		{"bad configuration", never, Facts{Containers: all{"a": blocked(ReasonConfigError, 0, 50)}}, "Pending CreateContainerConfigError wake:2s"},
		{"a pull failed", never, Facts{Containers: all{"a": blocked(ReasonPullError, 0, 1)}}, "Pending ErrImagePull wake:2s"},
		{"pull back-off", never, Facts{Containers: all{"a": blocked(ReasonPullError, 3*time.Second, 2)}}, "Pending ImagePullBackOff wake:7s"},

		{"init first", withInit, Facts{}, "Pending PodInitializing PodInitializing start:i#0"},
		{"init done", withInit, Facts{Containers: all{"i": exited(0, 0)}}, "Pending Completed ContainerCreating start:a#0"},
		{"init failed", withInit, Facts{Containers: all{"i": exited(1, 0)}}, "Failed Error PodInitializing"},
		{"a sidecar must have started", sidecars, Facts{Containers: all{"s": running, "t": warming}}, "Pending Running Running PodInitializing"},
		{"a sidecar restarts alone", sidecars, Facts{Containers: all{"s": exited(1, time.Second), "t": running, "a": running}}, "Running CrashLoopBackOff Running Running start:s#1"},
		{"last sidecar stops first", sidecars, Facts{Containers: all{"s": running, "t": running, "a": exited(0, 0)}}, "Running Running Running Completed stop:t/30s"},
		{"sidecars share the grace", sidecars, Facts{EndingSince: now.Add(-10 * time.Second), Containers: all{"s": running, "t": exited(143, 0), "a": exited(0, 0)}},
			"Running Running Error Completed stop:s/20s"},
		{"sidecars do not fail a pod", sidecars, Facts{Containers: all{"s": exited(1, 0), "t": exited(1, 0), "a": exited(0, 0)}}, "Succeeded Error Error Completed"},

		{"deleted", sidecars + deleted, Facts{Containers: all{"s": running, "t": running, "a": running}}, "Running Running Running Running stop:a/5s"},
		{"deleted while starting", never + deleted, Facts{Containers: all{"a": starting}}, "Pending ContainerCreating"},
		{"deleted before starting", never + deleted, Facts{}, "Failed ContainerStatusUnknown"},
		{"deleted in a back-off", always + deleted, Facts{Containers: all{"a": exited(1, 0)}}, "Failed Error"},
		{"failed by someone else", never + "status: {phase: Failed}", Facts{Containers: all{"a": running}}, "Running Running stop:a/30s"},

		{"deadline ahead", limited, Facts{StartTime: now, Containers: all{"a": running}}, "Running Running wake:1m0s"},
		{"deadline passed", limited, Facts{StartTime: long, Containers: all{"a": running}}, "Running Running stop:a/30s"},
		{"a clean exit after the deadline", limited, Facts{Expired: true, Containers: all{"a": exited(0, 0)}}, "FailedDeadlineExceeded Completed"},
		{"a deadline set too late", limited, Facts{StartTime: long, Containers: all{"a": exited(0, 0)}}, "Succeeded Completed"},
	} {
		test.facts.Pod = parsePod(t, test.pod)
		if got := summarize(test.facts); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.name, got, test.want)
		}
	}
}

func TestConditions(t *testing.T) {
	gated := "spec: {readinessGates: [{conditionType: g}], containers: [{name: a}]}\n"
	for _, test := range []struct {
		pod        string
		containers all
		want       string
	}{
		{withInit, all{"i": running}, "Initialized:ContainersNotInitialized Ready:ContainersNotReady ContainersReady:ContainersNotReady"},
		{sidecars, all{"s": running, "t": running, "a": running}, ""},
		{never, all{"a": exited(0, 0)}, "PodReadyToStartContainers: Ready:PodCompleted ContainersReady:PodCompleted"},
		{gated, all{"a": running}, "Ready:ReadinessGatesNotReady"},
		{gated + "status: {conditions: [{type: g, status: 'True'}]}", all{"a": running}, ""},
	} {
		facts := Facts{Pod: parsePod(t, test.pod), Containers: test.containers}
		first := Status(facts, Decide(facts, now), nil, now).Conditions
		var unmet []string
		for _, condition := range first {
			if condition.Status != corev1.ConditionTrue {
				unmet = append(unmet, string(condition.Type)+":"+condition.Reason)
			}
		}
		if got := strings.Join(unmet, " "); got != test.want {
			t.Errorf("%s got %s\nwant %s", test.pod, got, test.want)
		}
		if later := Status(facts, Decide(facts, now), first, now.Add(time.Hour)).Conditions; !slices.Equal(first, later) {
			t.Errorf("%s: conditions changed with time alone", test.pod)
		}
	}
}

func TestPlansAreSafeForAnyFacts(t *testing.T) {
	states := []Container{{}, starting, warming, running, exited(0, time.Hour), exited(1, time.Hour), exited(1, 0), blocked(ReasonPullError, 0, 1)}
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.SampledFrom([]string{always, pair, withInit, sidecars, limited}).Draw(r, "pod") + rapid.SampledFrom([]string{"", deleted}).Draw(r, "deleted")
		facts := Facts{Pod: parsePod(t, text), Held: rapid.Bool().Draw(r, "held"), Containers: all{}}
		for _, m := range facts.members() {
			facts.Containers[m.spec.Name] = rapid.SampledFrom(states).Draw(r, m.spec.Name)
		}
		plan := Decide(facts, now)
		for _, start := range plan.Start {
			if plan.Ending || facts.Held || facts.Containers[start.Container].live() {
				r.Fatalf("%s must not start", start.Container)
			}
		}
		if live := slices.ContainsFunc(facts.members(), member.live); Terminal(plan.Phase) != (plan.Ending && !live) {
			r.Fatalf("phase %s, ending %v, live %v", plan.Phase, plan.Ending, live)
		}
	})
}
