//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

const (
	minAccuracy = 0.80
	// The Fashion-MNIST examples make two passes over 60,000 images, whatever the number of ranks.
	totalSamples = 2 * 60_000
)

// reportLine is the last line that each rank of an example prints, as "run" shows it.
var reportLine = regexp.MustCompile(`(?m)^\[(\S+)\] +rank=(\d+) accuracy=([\d.]+) samples=(\d+) weights=(\w+)$`)

func trainPyTorch(s *session) {
	logs := s.example("pytorch/job.yaml").withWorkers(2).train()
	s.wantOneModel(logs, "master-0", "worker-0", "worker-1")
	s.wantSucceededAcrossNodes("fashion-mnist")
}

func trainTensorFlow(s *session) {
	logs := s.example("tensorflow/job.yaml").train()
	s.wantOneModel(logs, "worker-0", "worker-1")
	s.wantSucceededAcrossNodes("fashion-mnist-keras")
}

func trainWithParameterServer(s *session) {
	logs := s.trainyard("run", s.example("tensorflow/parameter-server.yaml").file()).ok()
	s.wantOneModel(logs, "chief-0")
	s.wantIn(logs, "serving as ps 0", "serving as worker 0", "serving as worker 1")
	s.wantSucceededAcrossNodes("fashion-mnist-ps")
	// The servers never exit, so removing the job has to stop them.
	s.trainyard("rm", "fashion-mnist-ps").ok()
	s.awaitNoPods()
}

func trainLightning(s *session) {
	logs := s.example("lightning/job.yaml").train()
	s.wantOneModel(logs, "0", "1")
	s.wantSucceededAcrossNodes("fashion-mnist-lightning")
}

// checkExamples covers the manifests as they ship; the scenarios above submit edited copies.
func checkExamples(s *session) {
	manifests, err := filepath.Glob(s.repoPath("examples/*/*.yaml"))
	s.check(err)
	scripts, err := filepath.Glob(s.repoPath("examples/*/train.py"))
	s.check(err)
	s.wantNoFalseAlarm(s.trainyard(slices.Concat([]string{"check", "-o", "json"}, manifests, scripts)...).ok())
}

func (s *session) wantOneModel(logs string, replicas ...string) {
	s.Helper()
	s.wantOneModelOf(totalSamples, logs, replicas...)
}

// wantOneModelOf checks that the replicas, given in order of rank, split the samples
// between them and all ended with the same accurate model. It returns that one's digest.
func (s *session) wantOneModelOf(samples int, logs string, replicas ...string) string {
	s.Helper()
	reports := reportLine.FindAllStringSubmatch(logs, -1)
	if len(reports) != len(replicas) {
		s.Fatalf("want a report from each of %v, got %q in:\n%s", replicas, reportLine.FindAllString(logs, -1), logs)
	}
	weights := reports[0][5]
	for _, report := range reports {
		s.Log(report[0])
		accuracy, err := strconv.ParseFloat(report[3], 64)
		s.check(err)
		if accuracy < minAccuracy {
			s.Errorf("%s: accuracy is %v, want at least %v", report[1], accuracy, minAccuracy)
		}
		if share := strconv.Itoa(samples / len(replicas)); report[4] != share {
			s.Errorf("%s: trained on %s samples, want %s", report[1], report[4], share)
		}
		if report[5] != weights {
			s.Errorf("%s: weights are %s, but those of %s are %s", report[1], report[5], reports[0][1], weights)
		}
	}
	for rank, replica := range replicas {
		s.wantIn(logs, fmt.Sprintf("[%s] rank=%d ", replica, rank))
	}
	return weights
}

func (s *session) wantSucceededAcrossNodes(name string) {
	s.Helper()
	got := s.wantState(name, "Succeeded")
	nodes := map[string]bool{}
	for _, replica := range got.Replicas {
		if replica.Node != "" {
			nodes[replica.Node] = true
		}
	}
	if s.isCluster && len(nodes) < 2 {
		s.Errorf("want replicas on at least two nodes, got %+v", got.Replicas)
	}
}
