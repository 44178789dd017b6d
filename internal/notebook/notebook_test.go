package notebook

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

var cluster = Site{Network: job.ClusterDNS{AgentImage: "agent"}, Account: "someone"}

func read(t *testing.T, annotations, spec string) Notebook {
	t.Helper()
	n := Notebook{&kubeflowv1.Notebook{}}
	text := fmt.Sprintf("{metadata: {namespace: team, name: lab, uid: 0123456789, annotations: {%s}}, spec: {template: {spec: %s}}}", annotations, spec)
	if err := yaml.UnmarshalStrict([]byte(text), n.Notebook); err != nil {
		t.Fatal(err)
	}
	return n
}

func podOf(t *testing.T, n Notebook, site Site) *corev1.Pod {
	t.Helper()
	set, err := n.StatefulSet(site)
	if err != nil {
		t.Fatal(err)
	}
	return &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
}

func variable(pod *corev1.Pod, name string) (value string) {
	for _, env := range pod.Spec.Containers[0].Env {
		if env.Name == name {
			value = strings.ReplaceAll(env.Value, "$("+name+")", value)
		}
	}
	return value
}

func TestPodHasKubeflowsDefaultsAndNoOtherImage(t *testing.T) {
	pod := podOf(t, read(t, "", "{containers: [{name: lab, image: theirs}]}"), cluster)
	server := pod.Spec.Containers[0]
	got := fmt.Sprint(server.WorkingDir, " ", PortOf(&pod.Spec), " ", variable(pod, "NB_PREFIX"), " ", *pod.Spec.SecurityContext.FSGroup, " ", len(pod.Spec.InitContainers), " ", pod.Labels)
	if want := "/home/jovyan 8888 /notebook/team/lab 100 0 map[notebook-name:lab statefulset:lab]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPodKeepsWhatItsAuthorSet(t *testing.T) {
	n := read(t, "", `{securityContext: {runAsUser: 7}, containers: [{name: lab, image: theirs, workingDir: /work, ports: [{containerPort: 9000}],
		env: [{name: NB_PREFIX, value: /mine}, {name: JUPYTER_CONFIG_PATH, value: /etc/mine}]}]}`)
	pod := podOf(t, n, cluster)
	got := fmt.Sprint(pod.Spec.Containers[0].WorkingDir, " ", n.Service().Spec.Ports[0].TargetPort.IntVal, " ", variable(pod, "NB_PREFIX"), " ", variable(pod, configVariable), " ", pod.Spec.SecurityContext.FSGroup)
	if want := "/work 9000 /mine /trainyard-notebook:/etc/mine <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnOneMachineOnlyJupyterIsMoved(t *testing.T) {
	machine := Site{Network: job.Loopback{}, HostPort: 24001}
	const spec = "{containers: [{name: lab, image: theirs, readinessProbe: {httpGet: {port: 8888}}}]}"
	for annotations, want := range map[string]int32{"": 24001, kubeflowv1.NotebookRewriteURI + ": /": 8888} {
		pod := podOf(t, read(t, annotations, spec), machine)
		if probed := pod.Spec.Containers[0].ReadinessProbe.HTTPGet.Port.IntVal; PortOf(&pod.Spec) != want || probed != want {
			t.Errorf("with {%s} it listens on %d and is probed on %d, want %d", annotations, PortOf(&pod.Spec), probed, want)
		}
	}
}

func TestOnlyTheSpecReplacesThePod(t *testing.T) {
	n := New("team", "lab", "", "lab-home")
	pod := podOf(t, n, cluster)
	n.annotate(kubeflowv1.NotebookLastActivity, "2026-01-01T00:00:00Z")
	if err := n.Change(Options{IdleTimeout: "1h", GPUs: "0", NodePool: None, CPUs: "0.1"}, nil); err != nil || !n.Current(pod) {
		t.Errorf("changing nothing of its pod gave %v, and would replace that: %v", err, !n.Current(pod))
	}
	if err := n.Change(Options{Memory: "2 GB"}, nil); err != nil || n.Current(pod) || n.HomeClaim() != "lab-home" {
		t.Errorf("more memory gave %v, the same pod (%v) and the home %q", err, n.Current(pod), n.HomeClaim())
	}
}

func TestResizingLeavesNothingOfTheEarlierSize(t *testing.T) {
	n := read(t, "", `{containers: [{name: lab, image: theirs}],
		affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}}`)
	before := podOf(t, n, cluster).Spec.String()
	for _, options := range []Options{{GPUs: "L4:2", NodePool: "fast"}, {GPUs: "mig-1g.10gb", NodePool: "team=research"}} {
		if err := n.Change(options, nil); err != nil {
			t.Fatal(err)
		}
		summary := n.Summarize(nil, time.Time{})
		if !strings.HasPrefix(summary.GPUs, strings.ToLower(options.GPUs)) || summary.NodePool != options.NodePool || len(n.Server().Resources.Limits) != 1 {
			t.Errorf("after %+v it is %+v with %v", options, summary, n.Server().Resources.Limits)
		}
		for _, term := range n.Spec.Template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			pools := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool {
				return r.Key != "team" && !slices.Contains(poolLabels, r.Key)
			})
			if term.MatchExpressions[0].Key != "zone" || len(pools) != 1 || !strings.HasSuffix(options.NodePool, pools[0].Values[0]) {
				t.Errorf("after %+v a term is %v", options, term)
			}
		}
	}
	if err := n.Change(Options{GPUs: "0", NodePool: None}, nil); err != nil || podOf(t, n, cluster).Spec.String() != before {
		t.Errorf("back at the start it has %v and\n%s\nwant\n%s", err, &podOf(t, n, cluster).Spec, before)
	}
}

func TestBadOptionsAreRefusedWithAFix(t *testing.T) {
	for want, options := range map[string]Options{
		"such as 16Gi": {Memory: "16"}, "such as 4 or 0.5": {CPUs: "-1"}, "names no GPUs": {GPUs: "L4:many"}, "name of an image": {Image: "My Image"},
		"KEY=VALUE": {NodePool: "a b"}, "as the taint is": {Tolerations: []string{"a=b:Never"}}, "such as 30m": {IdleTimeout: "2"},
		"size for the home": {HomeSize: "1e999999999"}, "neither a folder": {Home: "My_Claim"},
	} {
		if err := options.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q in it", options, err, want)
		}
	}
}

func TestIdleness(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	for name, c := range map[string]struct {
		started, noted, active int
		timeout                time.Duration
		silent, cull, note     bool
	}{
		"idle":                            {started: 200, noted: 61, active: 61, timeout: time.Hour, cull: true},
		"at work":                         {started: 200, noted: 61, active: 0, timeout: time.Hour, note: true},
		"used through the proxy":          {started: 200, noted: 5, active: 100, timeout: time.Hour},
		"started again after a long stop": {started: 1, noted: 900, active: 900, timeout: time.Hour, note: true},
		"too busy to answer":              {started: 200, noted: 100, active: 200, timeout: time.Hour, silent: true},
		"without a timeout":               {started: 9000, noted: 9000, active: 9000},
		"noted by a clock that is ahead":  {started: 200, noted: -600, active: 100, timeout: time.Hour, cull: true, note: true},
	} {
		n := New("team", "lab", "", "home")
		n.annotate(kubeflowv1.NotebookLastActivity, ago(c.noted).Format(time.RFC3339))
		watch := n.WatchIdleness(Sighting{Answered: !c.silent, Active: ago(c.active)}, ago(c.started), c.timeout, now)
		if watch.Cull != c.cull || watch.Note.IsZero() == c.note {
			t.Errorf("%s: got %+v", name, watch)
		}
	}
}

func TestTheShorterTimeoutHolds(t *testing.T) {
	for own, want := range map[string]time.Duration{"": time.Hour, "0": time.Hour, "2h": time.Hour, "10m": 10 * time.Minute, "soon": time.Hour} {
		n := New("team", "lab", "", "home")
		n.annotate(trainyard.IdleTimeout, own)
		if got, err := n.IdleTimeout(time.Hour); got != want || (err != nil) != (own == "soon") {
			t.Errorf("with %q got %s and %v, want %s", own, got, err, want)
		}
	}
}

func TestLookAtServersWithoutTheExtension(t *testing.T) {
	const old = `"last_activity": "2020-01-01T00:00:00.000000Z"`
	for name, c := range map[string]struct {
		kernels, terminals string
		guarded, active    bool
	}{
		"idle":          {kernels: `[{"execution_state": "idle", ` + old + `}]`, terminals: `[]`},
		"busy kernel":   {kernels: `[{"execution_state": "busy", ` + old + `}]`, terminals: `[]`, active: true},
		"live terminal": {kernels: `[]`, terminals: `[{"last_activity": "` + time.Now().Format(time.RFC3339) + `"}]`, active: true},
		"password":      {guarded: true, active: true},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if answer, known := map[string]string{"/notebook/team/lab/api/kernels": c.kernels, "/notebook/team/lab/api/terminals": c.terminals}[r.URL.Path]; !known {
				http.NotFound(w, r)
			} else if answer == "" {
				w.WriteHeader(http.StatusForbidden)
			} else {
				fmt.Fprint(w, answer)
			}
		}))
		n := New("team", "lab", "", "home")
		if seen := n.Look(t.Context(), server.URL); !seen.Answered || seen.Guarded != c.guarded || seen.Active.Year() > 2020 != c.active {
			t.Errorf("%s: got %+v", name, seen)
		}
		if server.Close(); n.Look(t.Context(), server.URL).Answered {
			t.Errorf("%s: a server that is down has answered", name)
		}
	}
}

func TestSummarySaysWhatIsWrong(t *testing.T) {
	n := read(t, "", "{containers: [{name: lab, image: theirs}]}")
	pod := podOf(t, n, cluster)
	pod.Spec.NodeName = "node"
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "lab", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 127, Message: "no jupyter"}}}}
	if s := n.Summarize(pod, time.Now()); s.State != Starting || len(s.Findings) != 1 || s.Findings[0].Evidence != "no jupyter" {
		t.Errorf("a server that ends is %+v", s)
	}

	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	n.Status = n.NewStatus(pod, nil, Sighting{Answered: true})
	n.Status = n.NewStatus(pod, nil, Sighting{}) // silence changes nothing
	if s := n.Summarize(pod, time.Now()); s.State != Running || n.Status.ReadyReplicas != 1 || len(s.Findings) != 1 || s.Findings[0].ID != "unguarded" {
		t.Errorf("a server without a token is %+v", s)
	}

	delete(pod.Annotations, trainyard.NotebookDigest)
	if s := n.Summarize(pod, time.Now()); s.State != Running || !strings.Contains(s.Message, "another controller") {
		t.Errorf("one with Kubeflow's pod is %+v", s)
	}

	metav1.SetMetaDataAnnotation(&n.ObjectMeta, kubeflowv1.NotebookStopped, "") // any value stops it
	if with, without := n.Summarize(pod, time.Now()).State, n.Summarize(nil, time.Now()).State; with != Stopping || without != Stopped {
		t.Errorf("a stopped one is %s with its pod and %s without", with, without)
	}
}
