package main

import (
	"bufio"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
	"github.com/trainyard-ml/trainyard/internal/install"
)

// subject is an operator and its API server.
type subject struct {
	typed    kubernetes.Interface
	untyped  dynamic.Interface
	metadata metadata.Interface
	// process is 0 if the operator's memory cannot be read.
	process rig.Process
	started []*exec.Cmd
}

// open returns once the operator has served a job.
func (s *subject) open(ctx context.Context) {
	path := *kubeconfig
	if s.process = rig.Process(*pid); path == "" {
		server := exec.Command(*apiserver)
		output := bufio.NewReader(rig.Must(server.StdoutPipe()))
		s.start(server)
		path = strings.TrimSpace(rig.Must(output.ReadString('\n')))
	}
	config := rig.Must(clientcmd.BuildConfigFromFlags("", path))
	config.QPS, config.DisableCompression, config.WarningHandler = -1, true, rest.NoWarnings{}
	if *kubeconfig == "" {
		rig.Check(install.Definitions(ctx, rig.Must(client.New(config, client.Options{}))))
		s.process = s.start(exec.Command(*program, "-kubeconfig", path, "-store", rig.Must(os.MkdirTemp(filepath.Dir(path), "store")), "-leader-election-namespace=default",
			"-metrics-bind-address=0", "-health-probe-bind-address=0", "-files-bind-address=127.0.0.1:0"))
	}
	s.untyped, s.metadata = rig.Must(dynamic.NewForConfig(config)), rig.Must(metadata.NewForConfig(config))
	config.ContentType = runtime.ContentTypeProtobuf // the cheapest, so that the floor is the lowest
	s.typed = rig.Must(kubernetes.NewForConfig(config))
	space := s.newSpace(ctx)
	defer space.empty(ctx)
	space.timeJob(ctx, "first", 2)
}

func (s *subject) start(command *exec.Cmd) rig.Process {
	rig.Check(command.Start())
	s.started = append(s.started, command)
	return rig.Process(command.Process.Pid)
}

func (s *subject) close() {
	for _, command := range slices.Backward(s.started) {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	}
}

var writeCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.*\bresource="([^"]+)".*\bverb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// tally counts writes by their resource.
type tally map[string]float64

// writes counts those that the API server has been sent by anybody, dry runs and refused ones included, but for those of leases.
func (s *subject) writes(ctx context.Context) tally {
	page, counts := rig.Must(s.typed.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)), tally{}
	for _, match := range writeCount.FindAllStringSubmatch(string(page), -1) {
		counts[match[1]] += rig.Must(strconv.ParseFloat(match[2], 64))
	}
	delete(counts, "leases")
	return counts
}

// since returns the writes after an earlier tally, and their sum.
func (t tally) since(earlier tally) (added tally, sum float64) {
	added = tally{}
	for resource, count := range t {
		if more := count - earlier[resource]; more > 0 {
			added[resource], sum = more, sum+more
		}
	}
	return added, sum
}

// settle waits until a second has passed without a write, and returns their tally.
func (s *subject) settle(ctx context.Context) tally {
	for before := s.writes(ctx); ; {
		time.Sleep(time.Second)
		after := s.writes(ctx)
		if maps.Equal(after, before) {
			return after
		}
		before = after
	}
}
