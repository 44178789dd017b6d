package podenv

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"
)

func TestResolve(t *testing.T) {
	t.Setenv("FROM_HOST", "no")
	meta := metav1.ObjectMeta{Namespace: "ns", Name: "x", Labels: map[string]string{"rank": "3"}}
	client := fake.NewSimpleClientset(
		&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"A": "1", "RAW": "$(A)"}},
		&corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"S": []byte("s")}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "binary"}, Data: map[string][]byte{"B": {0}}},
	)
	for name, test := range map[string]struct{ container, want string }{
		"order and escapes": {`{env: [{name: A, value: $(B)}, {name: B, value: b}, {name: C, value: "$(B)$$(B)$(FROM_HOST)"}], args: [$(A), $(B)]}`,
			"A=$(B) B=b C=b$(B)$(FROM_HOST) $(B) b"},
		"envFrom is below env and not expanded": {`{envFrom: [{configMapRef: {name: x}}, {prefix: P_, secretRef: {name: x}}], env: [{name: A, value: $(A)$(P_S)}]}`,
			"A=1s P_S=s RAW=$(A)"},
		"optional": {`{envFrom: [{secretRef: {name: absent, optional: true}}], env: [{name: A, valueFrom: {configMapKeyRef: {name: x, key: Z, optional: true}}}], args: [$(A)]}`,
			"$(A)"},
		"missing object": {`{envFrom: [{secretRef: {name: absent}}]}`, `envFrom: Secret "absent" not found in namespace ns: create it, or mark the reference optional`},
		"missing key": {`{env: [{name: A, valueFrom: {secretKeyRef: {name: x, key: Z}}}]}`,
			`env A: Secret x has no key "Z", only ["S"]: add the key or correct the reference`},
		"binary": {`{envFrom: [{secretRef: {name: binary}}]}`, "env B holds a NUL byte, which no environment can: mount binary data as a volume"},
		"fields": {`{env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['rank']"}}}, {name: B, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]}`,
			"A=3 B=127.0.0.1"},
		"resources": {`{resources: {requests: {cpu: 1500m}}, env: [{name: A, valueFrom: {resourceFieldRef: {resource: requests.cpu}}},
			{name: B, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]}`, "A=2 B=1024"},
		"job port":         {`{command: [$(TRAINYARD_JOB_PORT)]}`, "TRAINYARD_JOB_PORT=29500 29500"},
		"escaped job port": {`{command: [$$(TRAINYARD_JOB_PORT)]}`, "$(TRAINYARD_JOB_PORT)"},
		"doubling values": {`{env: [{name: A, value: x}` + strings.Repeat(`, {name: A, value: $(A)$(A)}`, 64) + `]}`,
			"$(VAR) references expand to more than 4 MiB: pass large values in a file"},
	} {
		var container corev1.Container
		if err := yaml.UnmarshalStrict([]byte(test.container), &container); err != nil {
			t.Fatal(name, err)
		}
		source := &Source{Client: client, Pod: &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
			Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}
		resolved, err := source.Resolve(t.Context(), &container, func() (int32, error) {
			if name != "job port" {
				return 0, errors.New("a port was not needed")
			}
			return 29500, nil
		})
		got := strings.Join(slices.Concat(resolved.Env.List(), resolved.Command, resolved.Args), " ")
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}
