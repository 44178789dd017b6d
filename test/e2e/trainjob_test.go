//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
)

// trainJobs holds the scenarios of Kubeflow Trainer's kinds and of both SDKs, for every target.
var trainJobs = []scenario{
	{"trainjob-torch", as(certificateUser, trainOnDefaultRuntime("examples/trainjob/job.yaml", "line", "y = 3.00x + 2.00"))},
	{"trainjob-jax", using("frameworks", trainOnDefaultRuntime("test/e2e/testdata/trainjob/jax.yaml", "jax", "total=11"))},
	{"trainjob-xgboost", using("frameworks", trainOnDefaultRuntime("test/e2e/testdata/trainjob/xgboost.yaml", "xgboost", "predictions=3.0,7.0"))},
	{"trainjob-mpi", using("openmpi", trainOnMPIRuntime)},
	{"trainjob-initializer", as(pluginUser, readWhatAnInitializerWrote)},
	{"sdk-trainer", as(certificateUser, useTrainerClient)},
	{"sdk-trainer-resumed", as(pluginUser, awaitResumedJobWithTrainerClient)},
	{"sdk-training", as(pluginUser, useTrainingClient)},
}

func trainOnDefaultRuntime(path, name, result string) func(*session) {
	return func(s *session) {
		s.wantOnEachNode(s.trainyard("run", s.trainJobFile(path)).ok(), result)
		s.wantSucceededAcrossNodes(name)
		s.wantIn(s.kubectl("get", "trainjobs").ok(), "Complete")
	}
}

func trainOnMPIRuntime(s *session) {
	if logs := s.trainyard("run", s.trainJobFile("test/e2e/testdata/trainjob/mpi.yaml")).ok(); strings.Count(logs, "total=111 pods=3") != 3 {
		s.Errorf("want a sum over three pods from each rank, got:\n%s", logs)
	}
	s.wantState("mpi", "Succeeded")
	// Kueue frees the job's quota at its end, so the nodes must not linger.
	s.await(func() error {
		return contains("["+s.kubectl("get", "trainjob", "mpi", "-o", "jsonpath={.status.jobsStatus[*].active}").ok()+"]", "[0 0]")
	})
}

func readWhatAnInitializerWrote(s *session) {
	logs := s.trainyard("run", s.trainJobFile("examples/trainjob/initializer.yaml")).ok()
	s.wantOnEachNode(logs, "vision read 500 numbers, and all add up to 500500")
	s.trainyard("rm", "sum").ok()
	s.await(func() error { return contains(s.kubectl("get", "persistentvolumeclaims").stderr, "No resources") })
}

func (s *session) wantOnEachNode(logs, ending string) {
	s.Helper()
	for _, node := range []string{"[node-0] ", "[node-1] "} {
		found := false
		for line := range strings.Lines(logs) {
			found = found || strings.HasPrefix(line, node) && strings.HasSuffix(line, ending+"\n")
		}
		if !found {
			s.Errorf("want %sto print %q in:\n%s", node, ending, logs)
		}
	}
}

// trainJobFile writes a TrainJob, and the runtime before it if there is one, for the target's image.
func (s *session) trainJobFile(path string) string {
	s.Helper()
	contents, err := os.ReadFile(s.repoPath(path))
	s.check(err)
	if s.image == "" {
		return filepath.Join(s.folderOf(files{"job.yaml": string(contents)}), "job.yaml")
	}
	documents := strings.Split(string(contents), "---\n")
	var job trainerv1.TrainJob
	s.check(yaml.UnmarshalStrict([]byte(documents[len(documents)-1]), &job))
	// The pods mount the ConfigMap of scripts, though theirs are in the manifest.
	objects := []any{&corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: "scripts"}}, &job}
	if len(documents) == 1 {
		s.patchInImage(&job)
	} else {
		var runtime trainerv1.TrainingRuntime
		s.check(yaml.UnmarshalStrict([]byte(documents[0]), &runtime))
		for i := range runtime.Spec.Template.Spec.ReplicatedJobs {
			(&manifest{session: s}).runInImage(&runtime.Spec.Template.Spec.ReplicatedJobs[i].Template.Spec.Template)
		}
		objects = append(objects, &runtime)
	}
	text := ""
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		s.check(err)
		text += "---\n" + string(document)
	}
	return filepath.Join(s.folderOf(files{"job.yaml": text}), "job.yaml")
}

// patchInImage does what runInImage does, by the means that a job has. It also keeps the pods on different nodes.
func (s *session) patchInImage(job *trainerv1.TrainJob) {
	pod := &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}
	(&manifest{session: s}).runInImage(pod)
	container := pod.Spec.Containers[0]
	job.Spec.Trainer.Image, job.Spec.Trainer.Env = &container.Image, container.Env
	patch := &trainerv1.PodSpecPatch{
		Volumes: pod.Spec.Volumes, Containers: []trainerv1.ContainerPatch{{Name: trainerv1.Node, VolumeMounts: container.VolumeMounts}},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
				TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{trainerv1.JobSetNameLabel: job.Name}},
			},
		}}}},
	}
	job.Spec.RuntimePatches = append(job.Spec.RuntimePatches, trainerv1.RuntimePatch{Manager: "example.com/e2e", TrainingRuntimeSpec: &trainerv1.RuntimeSpecPatch{
		Template: &trainerv1.JobSetTemplatePatch{Spec: &trainerv1.JobSetSpecPatch{ReplicatedJobs: []trainerv1.ReplicatedJobPatch{{
			Name: trainerv1.Node, Template: &trainerv1.JobTemplatePatch{Spec: &trainerv1.JobSpecPatch{Template: &trainerv1.PodTemplatePatch{Spec: patch}}},
		}}}},
	}})
}
