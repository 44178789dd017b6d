package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// verdict is one case: some facts, and the id and words of the only finding, or no id for none.
type verdict struct {
	facts Facts
	id    string
	words []string
}

func says(facts Facts, id string, words ...string) verdict { return verdict{facts, id, words} }

func judge(t *testing.T, cases map[string]verdict) {
	t.Helper()
	for name, want := range cases {
		want.facts.Now = noon.Add(time.Hour)
		findings := Diagnose(&want.facts).Findings
		if len(findings) != min(len(want.id), 1) || want.id != "" && findings[0].ID != want.id {
			t.Errorf("%s: want %q, got %+v", name, want.id, findings)
			continue
		}
		for _, word := range want.words {
			if text := fmt.Sprint(findings[0]); !strings.Contains(text, word) {
				t.Errorf("%s: want %q in %s", name, word, text)
			}
		}
	}
}

func jobOf(replicas ...Replica) Facts {
	for i := range replicas {
		replicas[i].Name, replicas[i].Role = fmt.Sprint("worker-", i), "worker"
	}
	return Facts{Replicas: replicas}
}

func amended(f Facts, edit func(*Facts)) Facts {
	edit(&f)
	return f
}

func alive() Replica {
	return Replica{Container: "main", Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "pod", UID: "pod", CreationTimestamp: metav1.NewTime(noon)},
		Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main", Image: "image"}}}, Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}}
}

// exited is a replica that printed a log and ended so many seconds after noon.
func exited(code int32, second int, log string) Replica {
	r, at := alive(), noon.Add(time.Duration(second)*time.Second)
	r.Exit = &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.NewTime(at)}
	for line := range strings.Lines(log) {
		r.Log = append(r.Log, Line{at, strings.TrimSuffix(line, "\n")})
	}
	return r
}

func edited(r Replica, edit func(*Replica)) Replica {
	edit(&r)
	return r
}

func limited(r Replica, name corev1.ResourceName, quantity string) Replica {
	r.Pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{name: resource.MustParse(quantity)}
	return r
}

func using(r Replica, usage observe.Usage, processes ...observe.Process) Replica {
	r.Report = &observe.Report{Started: noon, At: noon.Add(10 * time.Minute), Usage: usage, Processes: processes}
	return r
}

// raised is a traceback through the user's script and a library's function.
func raised(function, message string) string {
	return fmt.Sprintf(`Traceback (most recent call last):
  File "/trainyard/project/train.py", line 7, in <module>
    main()
    ^^^^^^
  File "/usr/lib/python3/site-packages/library.py", line 1, in %s
    work()
%s
`, function, message)
}
