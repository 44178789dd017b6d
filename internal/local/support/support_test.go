package support

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
)

func TestReviewWithoutMountNamespaces(t *testing.T) {
	mounting := func(volume, mount string) string {
		return "{volumes: [{name: v, " + volume + "}], containers: [{command: [x], volumeMounts: [{name: v, " + mount + "}]}]}"
	}
	for _, test := range []struct{ spec, asProcess, asContainer string }{
		{`containers: [{command: [x], imagePullPolicy: Always, ports: [{containerPort: 1}], resources: {limits: {cpu: 1}}}]`, "", ""},
		{`initContainers: [{args: [x]}]`, "refused initContainers[0].command", ""},
		{mounting("emptyDir: {}", "mountPath: /data"), "refused containers[0].volumeMounts[0].mountPath", ""},
		{mounting("emptyDir: {medium: Memory}", "mountPath: /dev/shm/"), "", ""},
		{mounting("hostPath: {path: /data/}", "mountPath: /data/a, subPath: a"), "", ""},
		{mounting("nfs: {server: s, path: /}", "mountPath: /dev/shm"), "", "refused volumes[0]"},
		{`volumes: [{name: unused, nfs: {server: s, path: /}}]`, "", ""},
		{`{imagePullSecrets: [{name: s}], securityContext: {runAsUser: 1}}`, "ignored securityContext.runAsUser", "ignored imagePullSecrets"},
		{`containers: [{command: [x], livenessProbe: {grpc: {port: 1}}}]`, "ignored containers[0].livenessProbe.grpc", "ignored containers[0].livenessProbe.grpc"},
	} {
		var spec corev1.PodSpec
		if err := yaml.UnmarshalStrict([]byte(test.spec), &spec); err != nil {
			t.Fatal(err)
		}
		for runtime, want := range map[launch.Runtime]string{launch.Process: test.asProcess, launch.Container: test.asContainer, launch.Auto: test.asContainer} {
			refused, ignored := review(&spec, runtime, func() error { return errors.New("there is none") })
			var found []string
			for _, entry := range refused {
				found = append(found, "refused "+entry.Field)
			}
			for _, entry := range ignored {
				found = append(found, "ignored "+entry.Field)
			}
			if got := strings.Join(found, ", "); got != want {
				t.Errorf("%s as %q: got %q, want %q", test.spec, runtime, got, want)
			}
		}
	}
}
