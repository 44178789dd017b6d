package manifest

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/deploy"
)

func TestTrainJobFindingsPointAtWhatWasWritten(t *testing.T) {
	example, err := os.ReadFile("../../examples/trainjob/initializer.yaml")
	if err != nil {
		t.Fatal(err)
	}
	runtime, trainJob, _ := strings.Cut(string(example), "---\n")
	for _, c := range []struct{ text, old, new, want string }{
		{string(example), "", "", ""},
		{runtime, "", "", ""},
		{trainJob, "", "", ""},
		{runtime, "image: pytorch/pytorch:2.13.0-cuda13.0-cudnn9-runtime", "", ""}, // a job may name it
		{string(example), "image: busybox", "image: BUSY BOX", "image: BUSY BOX"},
		{string(example), "torch: {}", "flux: {}", "flux: {}"},
		{string(example), "torch: {}", "torch:", "torch:"},
		{string(example), "[ReadWriteOnce] # nodes on several machines need ReadWriteMany", "[Often]", "accessModes: [Often]"},
		{string(example), "name: TEAM", "name: PET_NNODES", "- name: PET_NNODES"},
		{string(example), "numNodes: 2", "image: UPPER", "image: UPPER"},
		{trainJob, "numNodes: 2", "image: UPPER", "image: UPPER"},
		{trainJob, "count://1000", "numbers", "storageUri: numbers"},
		{trainJob, "kind: TrainingRuntime", "kind: Runtime", "runtimeRef: {kind: Runtime, name: torch-with-numbers}"},
	} {
		var got []string
		findings := Read("f", strings.NewReader(strings.Replace(c.text, c.old, c.new, 1)), nil).Findings()
		for _, finding := range findings {
			got = append(got, strings.TrimSpace(finding.Evidence))
		}
		if fmt.Sprint(got) != "["+c.want+"]" {
			t.Errorf("with %q for %q: want one finding at %q, got %+v", c.new, c.old, c.want, findings)
		}
	}
}

func TestDefaultRuntimesPassCheck(t *testing.T) {
	data, err := deploy.Files.ReadFile("runtimes.yaml")
	if err != nil {
		t.Fatal(err)
	}
	runtimes, _, _ := strings.Cut(string(data), "---\napiVersion: v1")
	if file := Read("runtimes.yaml", strings.NewReader(runtimes), nil); len(file.Objects) != 4 || len(file.Findings()) > 0 {
		t.Errorf("%d objects, with %+v", len(file.Objects), file.Findings())
	}
}
