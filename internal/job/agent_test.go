package job_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/job"
)

func TestTwoContainersShareOneAgent(t *testing.T) {
	for inits, network := range []job.Network{job.Loopback{Executable: "/bin/trainyard"}, job.ClusterDNS{AgentImage: "agent"}} {
		spec := &corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}, {Name: "primary"}}}
		for i := range spec.Containers {
			if err := network.Agent(spec, &spec.Containers[i]); err != nil {
				t.Fatal(err)
			}
		}
		if len(spec.Volumes) != 1 || len(spec.InitContainers) != inits || slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool { return len(c.VolumeMounts) != 1 }) {
			t.Errorf("%T: got %d volumes and %d init containers for %+v", network, len(spec.Volumes), len(spec.InitContainers), spec.Containers)
		}
	}
}
