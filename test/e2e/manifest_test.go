//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// manifest is a job from the repository, open to changes before it is submitted.
type manifest struct {
	*session
	folder string
	object map[string]any
}

func (s *session) repoPath(path string) string {
	s.Helper()
	absolute, err := filepath.Abs(filepath.Join("..", "..", path))
	s.check(err)
	return absolute
}

func (s *session) example(path string) *manifest  { return s.load("examples/" + path) }
func (s *session) testdata(path string) *manifest { return s.load("test/e2e/testdata/" + path) }

func (s *session) load(path string) *manifest {
	path = s.repoPath(path)
	contents, err := os.ReadFile(path)
	s.check(err)
	m := &manifest{session: s, folder: filepath.Dir(path)}
	s.check(yaml.Unmarshal(contents, &m.object))
	if s.image != "" {
		m.editPods(m.runInImage)
	}
	if s.isCluster {
		m.editPods(spreadOverNodes)
	}
	return m
}

// roles returns the parts of the job that hold a pod template.
func (m *manifest) roles() map[string]any {
	spec := m.object["spec"].(map[string]any)
	for field, roles := range spec {
		if strings.HasSuffix(field, "ReplicaSpecs") {
			return roles.(map[string]any)
		}
	}
	return map[string]any{"": spec}
}

func (m *manifest) withWorkers(count int) *manifest {
	m.roles()["Worker"].(map[string]any)["replicas"] = count
	return m
}

func (m *manifest) editPods(edit func(*corev1.PodTemplateSpec)) *manifest {
	for _, role := range m.roles() {
		fields := role.(map[string]any)
		encoded, err := json.Marshal(fields["template"])
		m.check(err)
		var template corev1.PodTemplateSpec
		m.check(yaml.UnmarshalStrict(encoded, &template))
		edit(&template)
		fields["template"] = template
	}
	return m
}

// runInImage stands in for building the example's Dockerfile: the pod gets the
// target's Python image, and the scripts from a ConfigMap.
func (m *manifest) runInImage(pod *corev1.PodTemplateSpec) {
	container := &pod.Spec.Containers[0]
	container.Image, container.WorkingDir = m.image, "/app"
	mount := func(name, path string, source corev1.VolumeSource) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path, ReadOnly: true})
	}
	mount("scripts", "/app", corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "scripts"}},
	})
	if path := m.hostPath(); path != "" {
		mount("python", path, corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}})
		container.Env = append(container.Env, corev1.EnvVar{Name: "PATH", Value: path + "/bin:/bin"})
	}
	if m.isCluster {
		// Test nodes share a few cores, which each pod would take for its own.
		container.Env = append(container.Env, corev1.EnvVar{Name: "OMP_NUM_THREADS", Value: "1"})
	}
}

// spreadOverNodes makes the replicas talk across nodes.
func spreadOverNodes(pod *corev1.PodTemplateSpec) {
	pod.Labels = map[string]string{"e2e": "spread"}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew:           1,
		TopologyKey:       corev1.LabelHostname,
		WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector:     &metav1.LabelSelector{MatchLabels: pod.Labels},
		NodeTaintsPolicy:  new(corev1.NodeInclusionPolicyHonor),
	}}
}

// file writes the manifest into a new folder, with its scripts beside it for
// processes or in a ConfigMap for containers.
func (m *manifest) file() string {
	folder := m.TempDir()
	contents, err := yaml.Marshal(m.object)
	m.check(err)
	if m.image == "" {
		for name, script := range m.scripts() {
			m.check(os.WriteFile(filepath.Join(folder, name), []byte(script), 0o600))
		}
	} else {
		configMap, err := yaml.Marshal(corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Name: "scripts"},
			Data:       m.scripts(),
		})
		m.check(err)
		contents = []byte(string(configMap) + "---\n" + string(contents))
	}
	path := filepath.Join(folder, "job.yaml")
	m.check(os.WriteFile(path, contents, 0o600))
	return path
}

func (m *manifest) scripts() map[string]string {
	paths, err := filepath.Glob(filepath.Join(m.folder, "*.py"))
	m.check(err)
	scripts := map[string]string{}
	for _, path := range paths {
		contents, err := os.ReadFile(path)
		m.check(err)
		scripts[filepath.Base(path)] = string(contents)
	}
	return scripts
}
