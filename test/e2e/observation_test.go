//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// glooLine is what PyTorch itself prints on joining.
var glooLine = regexp.MustCompile(`.*\[Gloo\].*\n`)

// wantAloneAndUnsharded checks a job that has succeeded, though each worker trained by itself on all the data.
func (s *session) wantAloneAndUnsharded(job string) {
	s.Helper()
	s.trainyard("wait", job, "--timeout", "3m").ok()
	s.awaitFinding(job, "workers-not-synchronised")
	s.awaitFinding(job, "data-not-sharded")
	reasons := s.kubectl("get", "events", "--field-selector", "involvedObject.name="+job, "-o", "jsonpath={.items[*].reason}").ok()
	s.wantIn(reasons, "WorkersNotSynchronised", "DataNotSharded")
}

// observeTensorFlowScript has run itself name the faults, as soon as the job has ended.
func observeTensorFlowScript(s *session) {
	s.dir = s.repoPath("test/e2e/testdata/findings")
	ran := s.run("tf_alone.py", "--project", ".", "--workers", "2", "--name", "alone").exits(0)
	s.wantIn(ran.stderr, "workers-not-synchronised", "MirroredStrategy", "data-not-sharded")
	s.wantAloneAndUnsharded("alone")
}

// observePlainJob also shows that nothing of the agent is seen in what the job prints.
func observePlainJob(s *session) {
	file := s.testdata("findings/plain.yaml").file()
	for _, logs := range []string{s.trainyard("run", file).ok(), s.trainyard("logs", "alone").ok()} {
		if logs = glooLine.ReplaceAllString(logs, ""); logs != "[0] trained\n[1] trained\n" && logs != "[1] trained\n[0] trained\n" {
			s.Errorf("the job printed:\n%s", logs)
		}
	}
	s.wantAloneAndUnsharded("alone")

	idle := s.testdata("findings/plain.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Command = []string{"sh", "-c", `test -z "$TRAINYARD_OBSERVE_DIR$PYTHONPATH"`}
	})
	s.trainyard("run", idle.file(), "--name", "declined", "--no-observe").ok()
	s.wantUnobserved("declined", "switched off")
}

func (s *session) wantUnobserved(job, reason string) {
	s.Helper()
	got, reasons := s.why(job), ""
	for _, unknown := range got.Unknown {
		reasons += unknown.Reason
	}
	if len(got.Findings) > 0 || !strings.Contains(reasons, reason) {
		s.Errorf("want no finding, and %q as the reason; got %+v", reason, got)
	}
}

// entrypointProgram fails once where the pod lets it, after it has been reported.
const entrypointProgram = `import os, runpy, sitecustomize, sys, time
print("pid", os.getpid(), "with", sitecustomize.NAME, "and", sys.argv[1:], flush=True)
if os.path.isdir("/scratch") and not os.path.exists("/scratch/failed"):
    open("/scratch/failed", "w").close()
    time.sleep(3)
    sys.exit(7)
runpy.run_module("torch_alone")
`

// The namespace admits only pods that are as confined as can be, and that state all their needs.
const confinement = `apiVersion: v1
kind: ResourceQuota
metadata: {name: exact}
spec:
  hard: {requests.cpu: 200m, limits.memory: 4Gi}
`

const confinedPod = `automountServiceAccountToken: false
securityContext: {runAsNonRoot: true, runAsUser: 1234, seccompProfile: {type: RuntimeDefault}}
containers:
  - name: pytorch
    env: [{name: USER, value: trainer}, {name: TMPDIR, value: /scratch}, {name: OMP_NUM_THREADS, value: "1"}]
    resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 2Gi}}
    securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    volumeMounts: [{name: scratch, mountPath: /scratch}, {name: python, mountPath: PYTHON, readOnly: true}]
volumes: [{name: scratch, emptyDir: {}}, {name: python, persistentVolumeClaim: {claimName: python}}]
`

// observeEntrypoint applies a manifest that names only an image, whose program is found through its own PYTHONPATH.
func observeEntrypoint(s *session) {
	image := s.pushEntrypointImage()
	alone := s.testdata("all-reduce.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		if s.isCluster {
			pod.Spec = corev1.PodSpec{}
			s.check(yaml.UnmarshalStrict([]byte(strings.Replace(confinedPod, "PYTHON", s.hostPath(), 1)), &pod.Spec))
		}
		main := &pod.Spec.Containers[0]
		main.Image, main.Command, main.Args = image, nil, []string{"0"}
	})
	if s.isCluster {
		s.dataSourceOf(s.hostPath())
		s.create(confinement)
		s.kubectl("label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=restricted").ok()
		for _, role := range alone.roles() {
			role.(map[string]any)["restartPolicy"] = "OnFailure"
		}
	}
	s.kubectl("apply", "-f", alone.file()).ok()
	s.wantAloneAndUnsharded("all-reduce")
	for pod := range s.awaitPods(corev1.PodSucceeded, pytorchPods("all-reduce", 1)...) {
		if logs := s.kubectl("logs", pod); glooLine.ReplaceAllString(logs.ok(), "")+logs.stderr != "pid 1 with the image's own and ['0']\ntrained\n" {
			s.Errorf("the pod printed more or less than its program did:\n%s", logs)
		}
	}
	if s.isCluster {
		s.wantIn(s.kubectl("get", "events").ok(), "exited with code 7")
	}
}

func (s *session) pushEntrypointImage() string {
	contents := files{"main.py": entrypointProgram, "sitecustomize.py": `NAME = "the image's own"`}
	for _, script := range []string{"torch_alone.py", "torch_library.py"} {
		text, err := os.ReadFile(s.repoPath(filepath.Join("test/e2e/testdata/findings", script)))
		s.check(err)
		contents[script] = string(text)
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	s.check(writer.WriteHeader(&tar.Header{Name: "own/", Mode: 0o755, Typeflag: tar.TypeDir}))
	for path, text := range contents {
		s.check(writer.WriteHeader(&tar.Header{Name: "own/" + path, Mode: 0o644, Size: int64(len(text))}))
		_, err := io.WriteString(writer, text)
		s.check(err)
	}
	s.check(writer.Close())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	s.check(err)

	base, err := name.ParseReference(s.image, name.Insecure)
	s.check(err)
	image, err := remote.Image(base)
	s.check(err)
	config, err := image.ConfigFile()
	s.check(err)
	config.Config.Entrypoint, config.Config.Cmd = []string{s.hostPath() + "/bin/python3", "-m", "main"}, nil
	config.Config.Env = append(config.Config.Env, "PYTHONPATH=/own")
	image, err = mutate.Config(image, config.Config)
	s.check(err)
	image, err = mutate.AppendLayers(image, layer)
	s.check(err)
	tag := base.Context().Tag("entrypoint")
	s.check(remote.Write(tag, image))
	return tag.String()
}

// measureScaling runs a script that would train for hours.
func measureScaling(s *session) {
	s.dir = s.repoPath("examples/spirals")
	plot := filepath.Join(s.TempDir(), "plot.svg")
	var got struct {
		Unit  string
		Sizes []struct {
			Workers    int
			Throughput float64
			SpeedUp    float64
			Measured   struct {
				Ranks   int
				Seconds float64
			}
		}
		Recommended int
	}
	s.trainyard("scale-test", "train.py", "--workers", "2,1", "--duration", "1s", "--plot", plot, "-o", "json", "--", "--epochs", "1000000").decode(&got)
	if len(got.Sizes) != 2 || got.Unit != "samples" || got.Recommended == 0 {
		s.Fatalf("got %+v", got)
	}
	for i, size := range got.Sizes {
		if size.Workers != i+1 || size.Measured.Ranks != i+1 || size.Measured.Seconds < 1 || size.SpeedUp != size.Throughput/got.Sizes[0].Throughput {
			s.Errorf("got %+v", size)
		}
	}
	svg, err := os.ReadFile(plot)
	s.check(err)
	s.wantIn(string(svg), "<polyline")

	s.dir = s.folderOf(files{"idle.py": "print('no training here')"})
	idle := s.trainyard("scale-test", "idle.py").exits(1)
	s.wantIn(idle.stdout+idle.stderr, "without two training steps", "no training here")
	s.wantJobs()
}
