package job_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/job"
)

func TestWhatObservationAddsToAPod(t *testing.T) {
	const (
		script = "command: [/trainyard-agent/agent], args: [run, --dir=/trainyard, --, python]"
		yes    = `trainyard.dev/observe: "true"`
		no     = `trainyard.dev/observe: "false"`
	)
	for _, test := range []struct {
		name, container, annotation string
		installed                   bool
		want                        string
	}{
		{"nobody asks", "command: [c]", "", false, "mark= images=[] command=c"},
		{"the job asks", "command: [c]", yes, false, "mark=true images=[agent] command=observe"},
		{"the installation asks", "command: [c]", "", true, "mark=true images=[agent] command=observe"},
		{"the job declines", "command: [c]", no, true, "mark=false images=[] command=c"},
		{"its variable declines", "command: [c], env: [{name: TRAINYARD_OBSERVE, value: '0'}]", yes, true, "mark=false images=[] command=c TRAINYARD_OBSERVE=0"},
		{"an entry point", "args: [a]", "", true, "mark=true images=[agent own] command= PYTHONPATH=/trainyard-observe/hook"},
		{"an entry point and a stated path", "env: [{name: PYTHONPATH, value: /p}]", "", true, "mark=true images=[agent own] command= PYTHONPATH=/trainyard-observe/hook:/p first:PYTHONPATH="},
		{"checkpoints alone", "command: [c]", `trainyard.dev/checkpoints: "true"`, false, "mark= images=[agent] command=__agent"},
		{"checkpoints too", "command: [c]", `trainyard.dev/checkpoints: "true"`, true, "mark=true images=[agent] command=__agent TRAINYARD_OBSERVE=1"},
		{"a script", script, "", false, "mark=true images=[] command=/trainyard-agent/agent"},
		{"a script declines", script, no, false, "mark=false images=[] command=/trainyard-agent/agent TRAINYARD_OBSERVE=0"},
	} {
		j := newScene(t, "PyTorchJob", "pytorchReplicaSpecs: {Master: {template: {spec: {containers: [{name: pytorch, image: own, "+test.container+"}]}}}}", test.annotation).job()
		pod, err := j.NewPod(j.Lead, 0, job.ClusterDNS{AgentImage: "agent", ObserveAll: test.installed})
		if err != nil || len(j.Errors)+len(j.Warnings) > 0 {
			t.Fatal(test.name, err, j.Errors, j.Warnings)
		}
		if got := describeObservation(pod); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func describeObservation(pod *corev1.Pod) string {
	main := pod.Spec.Containers[0]
	var images []string
	variables := func(prefix string, container corev1.Container) (text string) {
		for _, variable := range container.Env {
			if variable.Name == "PYTHONPATH" || variable.Name == "TRAINYARD_OBSERVE" {
				text += " " + prefix + variable.Name + "=" + variable.Value
			}
		}
		return text
	}
	env := variables("", main)
	for _, first := range pod.Spec.InitContainers {
		images, env = append(images, first.Image), env+variables("first:", first)
	}
	verb := strings.Join(main.Command, "")
	if len(main.Command) > 1 {
		verb = main.Command[1]
	}
	return fmt.Sprintf("mark=%s images=%v command=%s%s", pod.Annotations["trainyard.dev/observe"], images, verb, env)
}
