//go:build e2e

package e2e

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// tuning must pass on every target.
var tuning = []scenario{
	{"tune", as(certificateUser, tuneSaveAndReproduce)},
	{"katib-client", as(pluginUser, useKatibClient)},
	{"katib-file", as(certificateUser, collectFromFile)},
}

type metricsOfRuns map[string]map[string][]struct{ Step, Value float64 }

const printAccuracy = `
import sys, torch
from data import ARMS, spirals
from model import build
from train import accuracy
model = build(ARMS)
model.load_state_dict(torch.load(sys.argv[1]))
print(f"{accuracy(model, spirals(1500, seed=1), torch.device('cpu')):.4f}")`

func tuneSaveAndReproduce(s *session) {
	s.dir = s.repoPath("examples/spirals")
	done := s.trainyard(slices.Concat([]string{"tune", "train.py", "--name", "spirals", "--param", "lr=log:1e-3:1e-1", "--param", "batch-size=100,200", "--maximize", "accuracy",
		"--trials", "3", "--parallel", "2", "--seed", "1"}, s.imageFlags())...)
	var search struct {
		Best struct {
			Trial      string
			Parameters map[string]float64
			Value      float64
		}
		Trials []struct{ Value float64 }
	}
	s.trainyard("get", "spirals", "-o", "json").decode(&search)
	best := search.Best
	s.wantIn(done.ok(), "Best: "+best.Trial, "Repeat it with: trainyard run", "--lr "+strconv.FormatFloat(best.Parameters["lr"], 'f', -1, 64))
	if best.Value < 0.9 || len(search.Trials) != 3 || slices.ContainsFunc(search.Trials, func(t struct{ Value float64 }) bool { return t.Value > best.Value || t.Value == 0 }) {
		s.Errorf("%+v", search)
	}
	var curves metricsOfRuns
	if s.trainyard("metrics", "spirals", "-o", "json").decode(&curves); len(curves[best.Trial]["loss"]) != 4 || len(curves[best.Trial]["system/memory-mib"]) == 0 {
		s.Errorf("%v", curves)
	}

	s.wantIn(s.trainyard("model", "save", "spirals", "spirals", "checkpoints").ok(), "spirals:1")
	s.trainyard("rm", "spirals").ok()
	folder := s.TempDir()
	s.trainyard("model", "get", "spirals:1", folder).ok()
	reported := fmt.Sprintf("%.4f\n", best.Value)
	s.wantIn(s.command("python3", "-B", "-c", printAccuracy, filepath.Join(folder, "model.pt")).ok(), reported)
	s.wantIn(s.trainyard("model", "ls").ok(), "accuracy="+strconv.FormatFloat(best.Value, 'f', -1, 64))
	weights, err := os.ReadFile(filepath.Join(folder, "model.pt"))
	s.check(err)
	s.wantIn(s.run("--no-install", "--model", "spirals:best", "--", "sha256sum", "best/model.pt").ok(), fmt.Sprintf("%x", sha256.Sum256(weights)))
}

// readRealOutput compares the series with what a script has noted in truth.json. Bars show three or four digits.
func readRealOutput(script string) func(*session) {
	return func(s *session) {
		s.dir = s.repoPath("test/e2e/testdata/metrics")
		s.run(script, "--name", "fit").ok()
		var truth map[string][]float64
		data, err := os.ReadFile(filepath.Join(s.download("fit"), "truth.json"))
		s.check(cmp.Or(err, json.Unmarshal(data, &truth)))
		var read metricsOfRuns
		s.trainyard("metrics", "fit", "-o", "json").decode(&read)
		for name, values := range truth {
			tolerance := 1e-6
			if strings.HasPrefix(name, "bar/") || script == "keras_fit.py" && !strings.Contains(name, "/") {
				tolerance = map[bool]float64{true: 6e-3, false: 6e-5}[strings.HasPrefix(name, "bar/")]
			}
			if !slices.EqualFunc(values, read["fit"][name], func(want float64, got struct{ Step, Value float64 }) bool {
				return math.Abs(got.Value-want) <= tolerance
			}) {
				s.Errorf("%s is %v, want %v", name, read["fit"][name], values)
			}
		}
		if len(truth) < 4 {
			s.Errorf("the script noted only %v", truth)
		}
	}
}

// useKatibClient has a cluster's trials call report_metrics.
func useKatibClient(s *session) {
	endpoint, stop := s.endpoint("--katib")
	defer stop()
	user := *s
	user.exported = append(slices.Clip(s.exported), "KUBECONFIG="+cmp.Or(s.user, s.kubeconfig))
	collector := map[bool]string{true: "Push", false: "StdOut"}[s.isCluster]
	s.wantIn(user.command(s.pythonOf("katib"), "sdk/katib_client.py", s.namespace, s.image, endpoint.Host, collector).ok(),
		"best: a=2 b=0.5\n", "value: 7.5\n", "succeeded: 2 of 2\n", "suggested: 2\n", "logged: result=7.5\n", "parallel: 1\n", "left: []\n")
	s.awaitNoPods()
}

const experimentWithFile = `apiVersion: v1
kind: ConfigMap
metadata: {name: templates}
data:
  job.yaml: |
    apiVersion: kubeflow.org/v1
    kind: PyTorchJob
    spec:
      pytorchReplicaSpecs:
        Master:
          replicas: 1
          template:
            spec:
              containers:
                - name: pytorch
                  image: %q
                  command: [sh, -c, 'echo loss=0; printf "loss=9\nloss=${trialParameters.x}" > /var/log/katib/metrics.log']
---
apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: file}
spec:
  objective: {type: minimize, objectiveMetricName: loss}
  algorithm: {algorithmName: grid}
  metricsCollectorSpec: {collector: {kind: File}}
  parameters: [{name: x, parameterType: int, feasibleSpace: {min: "3", max: "4"}}]
  trialTemplate:
    primaryContainerName: pytorch
    trialParameters: [{name: x, reference: x}]
    configMap: {configMapName: templates, templatePath: job.yaml}
`

func collectFromFile(s *session) {
	s.create(fmt.Sprintf(experimentWithFile, cmp.Or(s.image, "unused")))
	s.kubectl("wait", "experiment/file", "--for", "condition=Succeeded", "--timeout", awaitTimeout.String()).ok()
	s.wantIn(s.kubectl("get", "experiment/file", "-o", "jsonpath={.status.trialsSucceeded} {.status.currentOptimalTrial.observation.metrics}").ok(), `2 [{"latest":"3","max":"9","min":"3","name":"loss"}]`)
	s.wantIn(s.trainyard("run", "--again", "file/best").ok(), "trainyard-metrics: loss=3")
}
