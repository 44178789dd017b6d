package queue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Fatalf("got  %s\nwant %s", text, want)
	}
}

func (w *world) shortages(name string) []queue.Shortage {
	return w.decision.Shortages(slices.IndexFunc(w.jobs, func(r *run) bool { return r.name == name }))
}

func TestTwoJobsOfThreeTakeTurnsOnFour(t *testing.T) {
	w := newWorld(2, 2)
	w.submit("a", pods(3, 1, 1))
	w.submit("b", pods(3, 1, 1))
	expect(t, w.decide(), "a b(NoRoom)")
	expect(t, w.shortages("b"), "[{nvidia.com/gpu  3 1}]")
	expect(t, w.decide(), "a b(NoRoom)") // a has no pods yet
	w.submit("c", pods(1, 1, 1))
	expect(t, w.step(), "a c b(NoRoom)")
	expect(t, w.end("a").step(), "b c")
}

func TestRoomIsCountedNodeByNode(t *testing.T) {
	w := newWorld(2, 2)
	for i := range w.Nodes {
		w.Nodes[i].Others = amount.Of(resources(1, 0))
	}
	w.submit("pair", pods(1, 2, 1))
	w.submit("triple", pods(1, 3, 1))
	w.submit("singles", pods(2, 1, 1))
	expect(t, w.decide(), "singles pair(OtherPods) triple(TooLarge)")
	expect(t, w.shortages("pair"), "[{nvidia.com/gpu  2 0}]")
}

func TestSelectorsAndTaintsAreHonoured(t *testing.T) {
	const tolerates, alone = "tolerations: [{key: gpu, operator: Exists}]",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}]}}"
	for _, test := range []struct {
		group queue.Group
		want  string
	}{
		{pods(2, 2, 1), "[[n0 n0]] []"},
		{pods(3, 2, 1), "[] [{nvidia.com/gpu  6 4}]"},
		{pods(3, 2, 1, tolerates), "[[n0 n0 n1]] []"},
		{pods(1, 1, 1, tolerates, "nodeSelector: {pool: '1'}"), "[[n1]] []"},
		{pods(1, 1, 1, "nodeSelector: {pool: '1'}"), "[] [{nodes  1 0}]"},
		{pods(1, 1, 1, "nodeName: n1"), "[[n1]] []"},
		{pods(2, 1, 1, tolerates, alone), "[[n0 n1]] []"},
		{pods(3, 1, 1, tolerates, alone), "[] [{nodes  3 2}]"},
		{pods(3, 4, 1, "tolerations: [{operator: Exists}]"), "[[n0 n1 n2]] []"},
		{pods(4, 4, 1, "tolerations: [{operator: Exists}]"), "[] [{nvidia.com/gpu  16 12}]"},
	} {
		w := newWorld(4, 4, 4, 4)
		w.Nodes[1].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		w.Nodes[2].Spec.Unschedulable = true
		w.Nodes[3].Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}}
		r := w.submit("a", test.group)
		var shortages []queue.Shortage
		if w.decide(); r.verdict.Wait != "" {
			shortages = w.shortages("a")
		}
		expect(t, fmt.Sprint(r.verdict.Nodes, shortages), test.want)
	}
}

func TestAJobThatRequestsNothingNeedsNoNode(t *testing.T) {
	w := newWorld()
	w.submit("idle", pods(2, 0, 0))
	w.submit("gpu", pods(2, 1, 0))
	expect(t, w.decide(), "idle gpu(TooLarge)")
}

func TestTheOrderIsPriorityThenShareThenAge(t *testing.T) {
	w := newWorld(4)
	w.submit("a/runs", pods(4, 1, 1))
	w.step()
	for _, name := range []string{"a/1", "a/2", "b/1", "b/2", "b/3", "c/1"} {
		w.submit(name, pods(3, 1, 1))
	}
	w.submit("a/urgent", pods(1, 1, 1)).Priority = 1
	expect(t, w.decide(), "a/runs a/urgent(NoRoom) b/1(NoRoom) c/1(NoRoom) b/2(NoRoom) a/1(NoRoom) b/3(NoRoom) a/2(NoRoom)")
}

func TestBackfillTakesOnlyWhatTheLargeJobWillNotNeed(t *testing.T) {
	w := newWorld(4)
	w.submit("runs", pods(2, 1, 1))
	w.step().submit("large", pods(3, 1, 1))
	w.submit("small", pods(1, 1, 1))
	w.submit("second", pods(1, 1, 1))
	w.submit("cpu", pods(1, 0, 2))
	expect(t, w.step(), "runs small cpu large(NoRoom) second(NoRoom)")
	expect(t, w.shortages("second"), "[]")
	expect(t, w.end("small").step(), "runs second cpu large(NoRoom)")

	w.submit("late", pods(1, 1, 1))
	w.now = w.now.Add(queue.Patience)
	expect(t, w.end("second").step(), "runs cpu large(NoRoom) late(NoRoom)")
	expect(t, w.end("runs").step(), "large cpu late")
}

func TestAJobThatCannotBeSteeredDoesNotBackfillBesideAClaim(t *testing.T) {
	w := newWorld(4, 1)
	w.submit("runs", pods(1, 2, 1))
	w.step().submit("large", pods(1, 4, 1))
	loose := pods(1, 1, 1)
	loose.Loose = true
	w.submit("loose", loose)
	w.submit("steered", pods(1, 1, 1))
	expect(t, w.decide(), "runs steered large(NoRoom) loose(NoRoom)")
}

func TestPreemptionTakesTheFewestAndLeast(t *testing.T) {
	setUp := func() (*world, *run) {
		w := newWorld(8)
		for i, name := range []string{"firm", "higher", "old", "young"} {
			r := w.submit(name, pods(2, 1, 1))
			r.Preemptible, r.Priority = i > 0, map[string]int32{"higher": 5}[name]
			w.step()
		}
		urgent := w.submit("urgent", pods(2, 1, 1))
		urgent.Priority = 9
		return w, urgent
	}
	w, _ := setUp()
	expect(t, w.decide(), "firm higher old -young urgent(MakingRoom)")
	expect(t, w.decide(), "firm higher old -young urgent(MakingRoom)")
	expect(t, w.step(), "firm higher old urgent young(NoRoom)")

	for want, change := range map[string]func(*run){
		"firm higher -old -young urgent(MakingRoom)":  func(r *run) { r.Groups[0] = pods(3, 1, 1) },
		"firm -higher -old -young urgent(MakingRoom)": func(r *run) { r.Groups[0] = pods(6, 1, 1) },
	} {
		w, urgent := setUp()
		change(urgent)
		expect(t, w.decide(), want)
	}
	for _, change := range []func(*run){
		func(r *run) { r.Groups[0] = pods(7, 1, 1) },
		func(r *run) { r.Groups[0], r.Priority = pods(6, 1, 1), 5 },
		func(r *run) { r.MayPreempt = false },
	} {
		w, urgent := setUp()
		change(urgent)
		expect(t, w.decide(), "firm higher old young urgent(NoRoom)")
	}
}

func TestAQuotaHoldsUpOnlyItsNamespace(t *testing.T) {
	w := newWorld(8)
	w.limit("a", 4)
	w.submit("a/1", pods(3, 1, 1)).Preemptible = true
	w.submit("a/2", pods(3, 1, 1))
	w.submit("a/huge", pods(5, 1, 1))
	expect(t, w.decide(), "a/1 a/2(OverQuota) a/huge(QuotaTooSmall)")
	w.submit("b/1", pods(5, 1, 1)).Preemptible = true
	expect(t, w.step(), "a/1 b/1 a/2(OverQuota) a/huge(QuotaTooSmall)")
	expect(t, w.end("b/1").step().shortages("a/2"), "[{requests.nvidia.com/gpu q 3 1}]")

	w.submit("b/2", pods(1, 1, 1)).Preemptible = true
	w.step().submit("a/urgent", pods(2, 1, 1)).Priority = 1
	expect(t, w.decide(), "-a/1 b/2 a/urgent(MakingRoom) a/2(OverQuota) a/huge(QuotaTooSmall)")
}

func TestAQuotaCountsOnlyPodsInItsScope(t *testing.T) {
	w := newWorld(8)
	w.limit("default", 0).Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
		{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"high"}},
	}}
	w.submit("plain", pods(1, 1, 1))
	w.submit("high", pods(1, 1, 1, "priorityClassName: high"))
	expect(t, w.decide(), "plain high(QuotaTooSmall)")
}

func TestAnElasticJobStartsWithWhatThereIs(t *testing.T) {
	w := newWorld(3)
	workers := pods(5, 1, 1)
	workers.Spare = 3
	r := w.submit("elastic", workers)
	w.decide()
	expect(t, r.verdict.Nodes, "[[n0 n0 n0  ]]")
	expect(t, w.decide().jobs[0].verdict.Stranded, "false")
}

func TestSpareWorkersDoNotTakeWhatWasPreemptedFor(t *testing.T) {
	w := newWorld(4)
	w.submit("victim", pods(1, 3, 1)).Preemptible = true
	workers := pods(4, 1, 1)
	workers.Spare = 3
	elastic := w.step().submit("elastic", workers)
	w.step().submit("urgent", pods(1, 3, 1)).Priority = 1
	expect(t, w.step(), "-victim elastic urgent(MakingRoom)")
	expect(t, w.step(), "elastic urgent victim(NoRoom)")
	expect(t, len(elastic.Held), "1")
	w.end("urgent").end("victim").step()
	expect(t, len(elastic.Held), "4")
}

func TestRoomIsKeptBetweenAttemptsAwayFromBadNodes(t *testing.T) {
	w := newWorld(2, 2, 1)
	r := w.submit("a", pods(1, 2, 1))
	w.step().submit("b", pods(2, 2, 1))
	r.losePods()
	r.Avoid, r.Groups[0].Planned = []string{"n0"}, []string{"n0"}
	expect(t, w.decide(), "a b(NoRoom)")
	expect(t, r.verdict.Nodes, "[[n1]]")

	w.Nodes = w.Nodes[2:]
	expect(t, w.decide().jobs[0].verdict.Stranded, "true")
}

func TestAJobThatIsBackingOffHoldsUpNobody(t *testing.T) {
	w := newWorld(1)
	until := w.now.Add(time.Minute)
	w.submit("broken", pods(1, 1, 1)).NotBefore = until
	w.submit("next", pods(1, 1, 1))
	expect(t, w.decide(), "next broken(BackingOff)")
	expect(t, w.decision.WakeAt, until.String())
}
