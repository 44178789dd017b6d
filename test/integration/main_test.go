// Package integration tests Trainyard against the real API server. It is the
// only test binary that links Kubernetes' servers: under the name trainyard it
// is the program itself.
package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/trainyard-ml/trainyard/internal/cli"
	"github.com/trainyard-ml/trainyard/internal/local/daemon"
	_ "github.com/trainyard-ml/trainyard/internal/local/sidedoor"
)

// patience is how long a condition may take on a busy machine.
const patience = 2 * time.Minute

// scratch holds what the tests share, and program is this binary as trainyard.
var scratch, program string

func TestMain(m *testing.M) {
	if strings.HasSuffix(filepath.Base(os.Args[0]), "trainyard") { // or one of its names for kubectl
		os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr, daemon.Run))
	}
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	scratch = must(filepath.EvalSymlinks(must(os.MkdirTemp("", "ty"))))
	program = filepath.Join(scratch, "trainyard")
	if err := os.Symlink(must(os.Executable()), program); err != nil {
		panic(err)
	}
	status := m.Run()
	if _, err := os.Stat(sharedHome()); err == nil {
		if output, err := (&machine{home: sharedHome(), dir: scratch}).command("down").CombinedOutput(); err != nil {
			fmt.Printf("down: %v: %s", err, output)
			status = 1
		}
	}
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await waits until observe returns something that contains want.
func await(t *testing.T, want string, observe func() string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; {
		start := time.Now()
		last := observe()
		if strings.Contains(last, want) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited for %q, and last saw:\n%s", want, last)
		}
		// Most looks start the program, which takes the CPU from what they wait for.
		time.Sleep(min(20*time.Millisecond+2*time.Since(start), time.Second))
	}
}

func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// namespaceOf gives each test a namespace of its own.
func namespaceOf(t *testing.T) string {
	name := strings.ToLower(strings.TrimPrefix(t.Name(), "Test"))
	return name[:min(len(name), 63)]
}

// torchJob is a PyTorchJob named t whose master and workers run a shell script.
func torchJob(workers int, runPolicy, restart, script string) string {
	return fmt.Sprintf(`apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: t}
spec:
  runPolicy: {%s}
  pytorchReplicaSpecs:
    Master:
      restartPolicy: %s
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: example.invalid/train
              command: [sh, -c, %q]
    Worker: {replicas: %d, restartPolicy: %[2]s, template: *pod}
`, runPolicy, restart, script, workers)
}
