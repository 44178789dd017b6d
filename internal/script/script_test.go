package script

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"
	"pgregory.net/rapid"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/python"
)

type failer interface{ Fatalf(string, ...any) }

// started returns the job as the controller reads it, and what its lead's agent is told.
func started(t failer, j Job, site Site) (*job.Job, cmdline.Spec) {
	j.Name, j.Image = "t", "image"
	if j.Agent.Command == nil {
		j.Agent.Command = []string{"python3", "train.py"}
	}
	object, err := j.Manifest(site)
	if err != nil {
		t.Fatalf("%v", err)
	}
	neutral := framework.KindOf(object.GroupVersionKind()).Convert(object)
	if len(neutral.Errors)+len(neutral.Warnings) > 0 {
		t.Fatalf("%v %v", neutral.Errors, neutral.Warnings)
	}
	var args []string
	for _, arg := range neutral.Roles[0].Template.Spec.Containers[0].Args {
		args = append(args, expansion.Expand(arg, func(name string) string { return "<" + name + ">" }))
	}
	spec, err := cmdline.ParseSpec(args[1:])
	if err != nil {
		t.Fatalf("%v", err)
	}
	return neutral, spec
}

func TestShapes(t *testing.T) {
	two := GPUs{Count: 2}
	for name, test := range map[string]struct {
		job             Job
		kind            string
		pods, processes int
	}{
		"one":            {Job{Framework: python.PyTorch, Workers: 1}, "PyTorchJob", 1, 1},
		"a rank per GPU": {Job{Framework: python.PyTorch, Workers: 3, GPUs: two}, "PyTorchJob", 3, 2},
		"Lightning":      {Job{Framework: python.Lightning, Workers: 2, GPUs: two}, "PyTorchJob", 2, 2},
		"TensorFlow":     {Job{Framework: python.TensorFlow, Workers: 3, GPUs: two}, "TFJob", 3, 1},
		"a launcher":     {Job{Framework: python.PyTorch, Workers: 2, GPUs: two, IsCommand: true}, "PyTorchJob", 2, 1},
		"JAX":            {Job{Framework: python.JAX, Workers: 3, GPUs: two}, "JAXJob", 3, 1},
		"XGBoost":        {Job{Framework: python.XGBoost, Workers: 3}, "XGBoostJob", 3, 1},
		"Paddle":         {Job{Framework: python.Paddle, Workers: 3, GPUs: two}, "PaddleJob", 3, 2},
		"MXNet":          {Job{Framework: python.MXNet, Workers: 3}, "MXJob", 5, 1},
		"MXNet alone":    {Job{Framework: python.MXNet, Workers: 1}, "MXJob", 1, 1},
		"MXNet, a store": {Job{Framework: python.MXNet, Workers: 1, Agent: cmdline.Spec{Command: []string{"python3", "--kv=dist_device_sync"}}}, "MXJob", 3, 1},
		"elastic":        {Job{Framework: python.PyTorch, MinWorkers: 2, Workers: 4, GPUs: two}, "PyTorchJob", 4, 1},
		"no framework":   {Job{Framework: python.None, Workers: 2, GPUs: two}, "PyTorchJob", 2, 1},
	} {
		neutral, spec := started(t, test.job, Cluster{})
		if neutral.Kind != test.kind || neutral.Size() != test.pods || spec.Processes != test.processes {
			t.Errorf("%s: a %s of %d pods with %d processes each", name, neutral.Kind, neutral.Size(), spec.Processes)
		}
	}
}

func TestOnlyMXNetsWorkersHaveGPUsAndDecideSuccess(t *testing.T) {
	neutral, _ := started(t, Job{Framework: python.MXNet, Workers: 2, GPUs: GPUs{Count: 1}}, Cluster{})
	for _, role := range neutral.Roles {
		isWorker := role.Type == "Worker"
		isGoal := slices.ContainsFunc(neutral.Goals, func(goal job.Goal) bool { return goal.Type == role.Type })
		if hasGPU := len(role.Template.Spec.Containers[0].Resources.Limits) > 0; hasGPU != isWorker || isGoal != isWorker || role.Serves == isWorker {
			t.Errorf("%s: GPU %v, goal %v, serves %v", role.Type, hasGPU, isGoal, role.Serves)
		}
	}
}

func TestAnElasticScriptRunsUnderTorchrun(t *testing.T) {
	neutral, spec := started(t, Job{Framework: python.PyTorch, MinWorkers: 2, Workers: 4, Retries: 7, GPUs: GPUs{Count: 2}}, Cluster{})
	if got := strings.Join(spec.Command, " "); got != "python3 -m torch.distributed.run train.py" || !spec.Elastic || !neutral.Elastic || neutral.Policy.RestartGroup {
		t.Errorf("got %+v under %+v", spec, neutral.Policy)
	}
	pod, err := neutral.NewPod(neutral.Lead, 0, job.ClusterDNS{})
	for name, value := range map[string]string{"PET_NNODES": "2:4", "PET_NPROC_PER_NODE": "2", "PET_MAX_RESTARTS": "7"} {
		if err != nil || !slices.Contains(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: name, Value: value}) {
			t.Errorf("no %s=%s: %v", name, value, err)
		}
	}
}

func TestRangesOfWorkers(t *testing.T) {
	for text, want := range map[string][2]int{"3": {0, 3}, "2:4": {2, 4}, "1:1": {1, 1}} {
		if least, most, err := ParseWorkers(text); err != nil || [2]int{least, most} != want {
			t.Errorf("%s gives %d, %d, %v", text, least, most, err)
		}
	}
	for _, text := range []string{"", ":", "2:", ":4", "0:4", "4:2", "-1:2", "2-4", "1:2:3", "1:99999999999999999999"} {
		if _, _, err := ParseWorkers(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
	for _, test := range []struct {
		framework python.Framework
		command   []string
		want      string
	}{
		{python.PyTorch, nil, ""},
		{python.None, []string{"sh", "-c", "cd src && torchrun x.py"}, ""},
		{python.PyTorch, []string{"python3", "-m", "torch.distributed.run", "x.py"}, ""},
		{python.PyTorch, []string{"python3", "no_torchrun.py"}, "needs torchrun"},
		{python.None, nil, "--framework pytorch"},
		{python.Lightning, nil, "a lightning job cannot"},
		{python.TensorFlow, nil, "such as --workers 4"},
	} {
		j := Job{Framework: test.framework, MinWorkers: 2, Workers: 4, IsCommand: test.command != nil, Agent: cmdline.Spec{Command: test.command}}
		if err := j.CheckWorkers(); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestWordsArriveIntact(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	word := rapid.StringOf(rapid.SampledFrom([]rune(`$$()X '"\-한`)))
	rapid.Check(t, func(t *rapid.T) {
		command, folder, value := rapid.SliceOfN(word, 1, 4).Draw(t, "command"), "/"+word.Draw(t, "folder"), word.Draw(t, "value")
		j := Job{Workers: 1, Agent: cmdline.Spec{Command: command}, Env: []corev1.EnvVar{{Name: "X", Value: value}}}
		neutral, spec := started(t, j, Machine{Work: folder, Project: folder})
		got := expansion.Expand(neutral.Roles[0].Template.Spec.Containers[0].Env[0].Value, strings.ToLower)
		if !slices.Equal(spec.Command, command) || spec.InPlace != folder || spec.Dir != folder+"/<TRAINYARD_JOB>/<TRAINYARD_REPLICA>" || got != value {
			t.Fatalf("got %+v and X=%q", spec, got)
		}
	})
}

func TestGPURequests(t *testing.T) {
	for text, want := range map[string]string{"2": "nvidia.com/gpu=2 mps", "L4:2": "nvidia.com/gpu=2 nvidia-l4", "t4": "nvidia.com/gpu=1 nvidia-tesla-t4", "mig-1g.10gb": "nvidia.com/mig-1g.10gb=1", "0": ""} {
		gpus, err := ParseGPUs(text)
		neutral, _ := started(t, Job{Workers: 1, GPUs: gpus}, Cluster{})
		pod, got := neutral.Roles[0].Template.Spec, ""
		for name, count := range pod.Containers[0].Resources.Limits {
			got += string(name) + "=" + count.String()
		}
		if pod.Affinity != nil {
			first := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0]
			got += " " + append(first.Values, string(first.Operator))[0]
		}
		if err != nil || got != want || len(pod.InitContainers[0].Resources.Limits) > 0 {
			t.Errorf("%s gives %q, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "0,1", "all", "L4:", "65", "99999999999999999999"} {
		if _, err := ParseGPUs(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestData(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.Mkdir("images", 0o755); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]Data{
		"images:data/":       {Folder: dir + "/images", Mount: "data"},
		"claim/images:/data": {Claim: "images", Mount: "/data"},
		"datasets:/data:ro":  {Claim: "datasets", Mount: "/data", ReadOnly: true},
	} {
		if got, err := ParseData(text); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"images", "images:", ":data", "./none:data", "images:..", "images:.", "images:../..", "images:/", "images:/trainyard/x"} {
		if _, err := ParseData(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestNames(t *testing.T) {
	for got, stem := range map[string]string{
		NewName("src/Train_Model.py"): "train-model", NewName("학습.py"): "job", NewName("01_train.py"): "train",
		NewName(strings.Repeat("a", 99)): strings.Repeat("a", maxStem), NextName("train-x7k2p"): "train", NextName("my-model"): "my-model",
	} {
		if !regexp.MustCompile("^" + stem + `-\w{5}$`).MatchString(got) {
			t.Errorf("got %s, want %s and five letters", got, stem)
		}
	}
}
