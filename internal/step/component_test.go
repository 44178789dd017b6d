package step

import (
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/script"
)

func TestAComponentBecomesItsJob(t *testing.T) {
	var ports []Port
	for role, text := range []string{Parameter: "note=$(HOME) {{model}}", Input: "data", Output: "model", Result: "loss:Float"} {
		port, err := ParsePort(Role(role), text)
		if ports = append(ports, port); err != nil {
			t.Fatal(err)
		}
	}
	component, _, err := NewComponent("train", Recipe{Script: &Script{Command: []string{"train.py"}, Framework: "pytorch", Image: "i", Workers: 2}}, ports)
	if err != nil {
		t.Fatal(err)
	}
	p, problems := source.Parse(pipeline.JSON(component))
	if p == nil {
		t.Fatal(problems)
	}
	work, err := pipeline.Sample(p.Root.Graph.Tasks[0].Component, false)
	if err != nil {
		t.Fatal(err)
	}
	var command string
	training, err := ReadTraining(work, func(j *script.Job) (script.Site, error) {
		command = strings.Join(j.Agent.Command, " ")
		return script.Machine{Executable: "/trainyard", Work: "/work"}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	want := "train.py --note=$(HOME) {{model}} --data=/tmp/inputs/data/data --model=/tmp/outputs/model/data --loss=/tmp/outputs/loss/data"
	if command != want || training.Manifest.GetKind() != "PyTorchJob" {
		t.Errorf("got a %s that runs %q, want %q", training.Manifest.GetKind(), command, want)
	}
}
