package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/node"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func TestRacingCommandsStartOneInstance(t *testing.T) {
	m := ownMachine(t)
	starts := 0
	for _, racer := range []*call{m.start("ls"), m.start("up"), m.start("kubeconfig")} {
		_, stderr := racer.finish(0)
		starts += strings.Count(stderr, "Starting local mode")
	}
	if starts != 1 {
		t.Errorf("local mode was started %d times", starts)
	}

	script := `echo $RANK >> started; trap 'echo $RANK >> stopped; exit 1' TERM; ` + untilFile("finish")
	m.run(0, "run", "-d", m.write("job.yaml", torchJob(1, "", "Never", script)))
	await(t, "0", m.file("started"))
	await(t, "1", m.file("started"))
	pid := m.daemonPID()
	m.run(0, "down")
	expectIn(t, m.file("stopped")(), "0", "1")
	await(t, "no such process", func() string { return fmt.Sprint(syscall.Kill(pid, 0)) })
	if state := m.get("t").State; state != workload.Suspended {
		t.Errorf("after down the job is %s", state)
	}
}

func TestPodsOutliveTheBackgroundProcess(t *testing.T) {
	m := ownMachine(t)
	script := `echo $RANK >> started; echo before; ` + untilFile("step") + `; echo meanwhile; [ $RANK = 0 ] || exit 0; echo done > master; ` + untilFile("finish") + `; echo after; exit 7`
	running := m.start("run", m.write("job.yaml", torchJob(1, "", "Never", script)))
	await(t, "[master-0] before", running.stdout.String)
	await(t, "[worker-0] before", running.stdout.String)
	kubeconfig := m.output("kubeconfig")

	// The run that is attached starts another, and loses and repeats no line.
	check(t, syscall.Kill(m.daemonPID(), syscall.SIGKILL))
	m.write("step", "")
	await(t, "[master-0] meanwhile", running.stdout.String)
	await(t, "[worker-0] meanwhile", running.stdout.String)
	if lines := strings.Count(running.stdout.String(), "\n"); lines != 4 {
		t.Errorf("run printed:\n%s", &running.stdout)
	}
	check(t, running.command.Process.Kill())

	// With nobody watching, the job ends while there is no background process.
	check(t, syscall.Kill(m.daemonPID(), syscall.SIGKILL))
	m.write("finish", "")
	await(t, "false", func() string { return fmt.Sprint(node.Busy(home.Home(m.home).Pods())) })
	expectIn(t, m.refusal("wait", "t"), "pod t-master-0 exited with code 7")
	expectIn(t, m.output("logs", "t"), "[master-0] before\n[master-0] meanwhile\n[master-0] after\n")
	if started := m.file("started")(); len(strings.Fields(started)) != 2 || m.output("kubeconfig") != kubeconfig {
		t.Errorf("the ranks started as %q, or the kubeconfig changed", started)
	}
}

func TestANewerProgramTakesOver(t *testing.T) {
	m := ownMachine(t)
	m.run(0, "run", "-d", m.write("job.yaml", torchJob(1, "", "Never", `echo $RANK >> started; `+untilFile("finish"))))
	m.run(0, "wait", "t", "--for", "Running")
	older := m.daemonPID()

	// Like a program from "go run", the newer one is gone as soon as it has run.
	newer := *m
	newer.program = filepath.Join(t.TempDir(), "trainyard")
	source, copied := must(os.Open(program)), must(os.OpenFile(newer.program, os.O_CREATE|os.O_WRONLY, 0o700))
	must(io.Copy(copied, io.MultiReader(source, strings.NewReader("newer"))))
	check(t, errors.Join(source.Close(), copied.Close()))
	// Another test's child may hold the copy open for a moment, between its fork and its exec.
	await(t, "<nil>", func() string { return fmt.Sprint(newer.command("version").Run()) })
	_, stderr := newer.run(0, "ls")
	expectIn(t, stderr, "Replacing an older background process")
	check(t, os.Remove(newer.program))
	current := m.daemonPID()

	m.write("finish", "")
	m.run(0, "wait", "t")
	m.run(0, "run", "job.yaml", "--name", "later")
	if started := m.file("started")(); current == older || m.daemonPID() != current || len(strings.Fields(started)) != 4 {
		t.Errorf("the background process was %d, %d and %d; the ranks started as %q", older, current, m.daemonPID(), started)
	}
}

func TestAPodFromKubectlStartsAsUpSays(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"API_KEY=hunter2", "VIRTUAL_ENV=/envs/a"}
	m.run(0, "up")
	s := m.site()
	s.create(torchJob(1, "", "Never", `echo "[$API_KEY] $VIRTUAL_ENV $PWD"; `+untilFile("finish")+`; echo last`))
	s.awaitPod("t-master-0", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
	pods := must(kubernetes.NewForConfig(m.config())).CoreV1().Pods(namespaceOf(t))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	stream := must(pods.GetLogs("t-master-0", &corev1.PodLogOptions{Follow: true}).Stream(ctx))
	m.write("finish", "")
	if log, want := string(must(io.ReadAll(stream))), "[] /envs/a "+m.dir+"\nlast\n"; log != want {
		t.Errorf("the log is %q, want %q", log, want)
	}
}

func TestOnlyTheOwnerGetsIn(t *testing.T) {
	m := newMachine(t)
	config := m.config()
	if info := must(os.Stat(m.home)); info.Mode().Perm() != 0o700 || !strings.HasPrefix(config.Host, "https://127.0.0.1:") {
		t.Errorf("the home has mode %v, and the server is %s", info.Mode(), config.Host)
	}
	if info := must(os.Stat(filepath.Join(m.home, "etcd.sock"))); info.Mode().Type() != os.ModeSocket {
		t.Errorf("etcd.sock is %v", info.Mode())
	}
	stranger := rest.AnonymousClientConfig(config)
	if _, err := must(kubernetes.NewForConfig(stranger)).Discovery().ServerVersion(); !apierrors.IsUnauthorized(err) {
		t.Errorf("without credentials the API server answers %v", err)
	}
	owner := must(kubernetes.NewForConfig(config))
	expectIn(t, must(owner.Discovery().ServerVersion()).GitVersion, "v1.")

	port := must(owner.CoreV1().Nodes().Get(t.Context(), home.NodeName, metav1.GetOptions{})).Status.DaemonEndpoints.KubeletEndpoint.Port
	for credentials, admitted := range map[*rest.Config]bool{config: true, stranger: false} {
		client := http.Client{Transport: &http.Transport{TLSClientConfig: must(rest.TLSConfigFor(credentials))}}
		response, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d/", port))
		if err == nil {
			check(t, response.Body.Close())
		}
		if (err == nil) != admitted {
			t.Errorf("the node answers %v to a caller whom it should admit: %t", err, admitted)
		}
	}
}
