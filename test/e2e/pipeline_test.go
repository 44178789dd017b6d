//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// pipelines must pass on every target.
var pipelines = []scenario{
	{"pipeline-lightning", as(certificateUser, chainLightningWithKFP1)},
	{"pipeline-spirals", as(pluginUser, trainInPipelineFromClient)},
	{"pipeline-flow", as(certificateUser, followEveryKindOfFlow)},
	{"pipeline-mpi", using("openmpi", keepWhatRanksWrite)},
	{"pipeline-resources", as(certificateUser, actOnClaimsWithKFP1)},
	{"fault-pipeline-exit", as(pluginUser, handleExitOfFailedLoop)},
}

// pipelineRun is what "trainyard get -o json" prints of a run.
type pipelineRun struct {
	State   string
	Outputs struct{ Parameters json.RawMessage }
	Steps   []struct{ Name, Kind, State, CachedFrom string }
}

func (s *session) pipelineRun(name string) (run pipelineRun) {
	s.Helper()
	s.trainyard("get", name, "-o", "json").decode(&run)
	return run
}

func (s *session) pythonOf(environment string) string {
	return filepath.Join(s.toolFolder(environment), "bin", "python3")
}

// inCopyOf returns the same session in a new folder with one of the repository's in it, and with no kfp settings.
func (s *session) inCopyOf(path string) *session {
	moved := *s
	moved.dir = s.TempDir()
	moved.exported = append(slices.Clip(s.exported), "IMAGE="+s.image, "PYTHONDONTWRITEBYTECODE=1")
	s.check(os.CopyFS(moved.dir, os.DirFS(s.repoPath(path))))
	return &moved
}

func (s *session) wantAccuracy(pattern, text string, least float64) {
	s.Helper()
	found := append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")
	if accuracy, _ := strconv.ParseFloat(found[1], 64); accuracy < least {
		s.Errorf("want %s with at least %v in:\n%s", pattern, least, text)
	}
}

func chainLightningWithKFP1(s *session) {
	s = s.inCopyOf("examples/pipeline-v1")
	start := []string{"run", "pipeline.py", "--python", s.pythonOf("kfp1"), "--fit"}
	if s.image != "" {
		s.command(s.pythonOf("kfp1"), "pipeline.py").ok()
		s.moveWorkflowIntoImage(filepath.Join(s.dir, "pipeline.yaml"))
		start = []string{"run", "pipeline.yaml"}
	}
	done := s.trainyard(append(start, "--name", "fashion", "-p", "count=10000")...).exits(0)
	s.wantIn(done.stdout, "train: 10000 pictures")
	s.wantIn(done.stderr, "Steps: prepare → train", "Step prepare (Prepare the data) succeeded")
	s.wantAccuracy(`accuracy=([\d.]+)`, s.trainyard("logs", "fashion/train").ok(), 0.78)
	checkpoint := filepath.Join(s.download("fashion/train"), "train-checkpoints", "last.ckpt")
	s.wantIn(s.command("python3", "-c", "import sys, zipfile; print(zipfile.ZipFile(sys.argv[1]).namelist())", checkpoint).ok(), "data.pkl")
}

// moveWorkflowIntoImage stands in for building the example's image, on nodes without GPUs.
func (s *session) moveWorkflowIntoImage(path string) {
	m := &manifest{session: s, folder: filepath.Dir(path)}
	text, err := os.ReadFile(path)
	s.check(err)
	s.check(yaml.Unmarshal(text, &m.object))
	for _, each := range m.object["spec"].(map[string]any)["templates"].([]any) {
		if template := each.(map[string]any); template["container"] != nil {
			var pod corev1.PodTemplateSpec
			s.check(json.Unmarshal([]byte(s.toJSON(map[string]any{"containers": []any{template["container"]}, "volumes": template["volumes"]})), &pod.Spec))
			m.runInImage(&pod)
			pod.Spec.Containers[0].Resources.Limits = nil
			template["container"], template["volumes"] = pod.Spec.Containers[0], pod.Spec.Volumes
		}
	}
	s.create(s.toJSON(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "scripts"}, "data": m.scripts()}))
	s.check(os.WriteFile(path, []byte(s.toJSON(m.object)), 0o600))
}

func (s *session) toJSON(value any) string {
	text, err := json.Marshal(value)
	s.check(err)
	return string(text)
}

func trainInPipelineFromClient(s *session) {
	s = s.inCopyOf("examples/pipeline")
	flags := []string{"train.py", "--workers", "2", "-p", "epochs=4", "--input", "data", "--output", "model"}
	s.write(s.dir, files{"train.yaml": s.trainyard(slices.Concat([]string{"component"}, s.imageFlags(), flags)...).ok()})
	s.wantIn(s.command(s.pythonOf("kfp1"), "-c", "import kfp; print(kfp.components.load_component_from_file('train.yaml').component_spec.outputs)").ok(), "'model'")

	said := s.client("kfp2", s.repoPath("test/e2e/testdata/pipelines/spirals_client.py"), s.image, s.hostPath())
	s.wantIn(said, "state: SUCCEEDED", `preprocess test_data {"metadata":{"rows":1000}`, `evaluate metrics {"metadata":{"accuracy":0.9`)
	s.wantAccuracy(`evaluate Output ([\d.]+)`, said, 0.95)
	_, name, _ := strings.Cut(said, "name: ")
	name, _, _ = strings.Cut(name, "\n")
	ranks := regexp.MustCompile(`rank=\d samples=12000 (weights=\w+)`).FindAllStringSubmatch(s.trainyard("logs", name+"/train").ok(), -1)
	if len(ranks) != 2 || ranks[0][1] != ranks[1][1] {
		s.Errorf("want two ranks that split the samples and end with one model, got %q", ranks)
	}
	s.wantNoFalseAlarm(s.trainyard("why", name).ok())
	s.trainyard("rm", name).ok()
	s.awaitNoPods()
	s.wantJobs()
}

func (s *session) runFlow(function string, args ...string) result {
	s.Helper()
	return s.trainyard(append([]string{"run", "flow.py", "--python", s.pythonOf("kfp2"), "--function", function}, args...)...)
}

func followEveryKindOfFlow(s *session) {
	s = s.inCopyOf("test/e2e/testdata/pipelines")
	if !s.isCluster {
		s.kubectl("create", "namespace", s.namespace).ok()
	}
	s.kubectl("create", "secret", "generic", "login", "--from-literal", "password="+s.namespace).ok()
	const city = `{{$.pipeline_job_name}} $(HOME) $$ 'Oslo'`
	s.runFlow("flow", "--name", "flow", "-p", "city="+city).ok()
	var got any
	s.check(json.Unmarshal(s.pipelineRun("flow").Outputs.Parameters, &got))
	want := map[string]any{
		"slept": []int{9, 1, 5}, "read": []string{"9", "1", "5"}, "none": []int{}, "branch": city + "-2", "options": "<--tag=v1>", "surroundings": "kept " + s.namespace,
	}
	if s.toJSON(got) != s.toJSON(want) {
		s.Errorf("the outputs are %s, want %s", s.toJSON(got), s.toJSON(want))
	}

	s.runFlow("greet", "--name", "first").ok()
	s.wantIn(s.runFlow("greet", "--name", "second", "-p", "words=ho").exits(0).stderr, "Step nap is cached from first.", "Step say succeeded")
	s.trainyard("rm", "first").ok()
	s.wantOutputs("second", files{"say/text": "ho", "nap/slept": "0", "nap/note/deep/file": "0"})
}

func handleExitOfFailedLoop(s *session) {
	s = s.inCopyOf("test/e2e/testdata/pipelines")
	s.wantIn(s.runFlow("exits", "--name", "exits").exits(1).stdout, `"state":"FAILED"`, "exited with code 3")
	if state := s.pipelineRun("exits").State; state != "Failed" {
		s.Errorf("the run is %s, as if its exit task had mended it", state)
	}
	s.wantIn(s.trainyard("why", "exits").stdout, ".1.leave", "code 3")
}

// keepWhatRanksWrite needs workers, which never end by themselves, to store their files.
func keepWhatRanksWrite(s *session) {
	job := s.example("mpi/job.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		main := &pod.Spec.Containers[0]
		if len(main.Command) > 0 {
			main.Command = []string{"mpiexec", "-n", "4", "sh", "-c", `mkdir -p "$PARTS"; printf here >"$PARTS/$OMPI_COMM_WORLD_RANK"`}
		} else {
			main.Env = append(main.Env, corev1.EnvVar{Name: "PARTS", Value: "{{parts}}"})
		}
	})
	if s.isCluster {
		s.create(s.toJSON(map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "scripts"}}))
	}
	s.dir = s.folderOf(files{"ranks.yaml": s.toJSON(job.object)})
	s.write(s.dir, files{"step.yaml": s.trainyard("component", "ranks.yaml", "--output", "parts").ok()})
	s.trainyard("run", "step.yaml", "--name", "mpi").ok()
	s.wantOutputs("mpi/ranks", files{"parts/0": "here", "parts/1": "here", "parts/2": "here", "parts/3": "here"})
}

func actOnClaimsWithKFP1(s *session) {
	s = s.inCopyOf("test/e2e/testdata/pipelines")
	start := func(function string) result {
		return s.trainyard("run", "resources.py", "--python", s.pythonOf("kfp1"), "--function", function, "--name", function)
	}
	s.wantIn(start("share").ok(), "[read] from the claim", "] 7 in a job")
	s.await(func() error {
		if left := s.admin().kubectl("get", "pvc/share-data", "--ignore-not-found", "-o", "jsonpath={.metadata.name} {.metadata.deletionTimestamp}").ok(); left == "share-data " {
			return errors.New("the run has left its claim")
		}
		return nil
	})
	if s.isCluster {
		s.create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: theirs}, spec: {accessModes: [ReadWriteOnce], storageClassName: none, resources: {requests: {storage: 1Mi}}}}`)
		s.wantIn(start("trespass").exits(1).stderr, "default may not delete persistentvolumeclaims")
	}
}
