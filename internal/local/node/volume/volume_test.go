package volume

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
)

func TestPrepare(t *testing.T) {
	host := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(host, "file"), []byte("host"), 0o400), os.Symlink(t.TempDir(), filepath.Join(host, "link"))); err != nil {
		t.Fatal(err)
	}
	meta := metav1.ObjectMeta{Name: "x"}
	client := fake.NewSimpleClientset(
		&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"a": "1"}},
		&corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"s": []byte("2")}},
		&corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "x"}},
		&corev1.PersistentVolume{ObjectMeta: meta, Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: host}}}},
	)
	for _, test := range []struct{ volume, subPath, want string }{
		{`emptyDir: {}`, "$(RANK)/out", "writable drwxrwxrwx"},
		{`emptyDir: {}`, "$(ABSENT)", "$(ABSENT) has no value"},
		{`emptyDir: {}`, "$(UP)", "leads out of the volume"},
		{`configMap: {name: x}`, "a", "read-only -rw-r--r-- 1"},
		{`configMap: {name: absent}`, "", `ConfigMap "absent" not found`},
		{`configMap: {name: absent, optional: true}`, "", "read-only drwxr-xr-x"},
		{`secret: {secretName: x, defaultMode: 0400, items: [{key: s, path: d/f}]}`, "d/f", "-r-------- 2"},
		{`secret: {secretName: x, items: [{key: z, path: f}]}`, "", `no key "z"`},
		{`projected: {sources: [{secret: {name: x}}, {downwardAPI: {items: [{path: l, mode: 0755, fieldRef: {fieldPath: metadata.labels}}]}}]}`, "l", `-rwxr-xr-x k="v"`},
		{`persistentVolumeClaim: {claimName: x, readOnly: true}`, "file", "read-only -r-------- host"},
		{`hostPath: {path: "HOST/made", type: DirectoryOrCreate}`, "", "writable d"},
		{`hostPath: {path: "HOST/touched", type: FileOrCreate}`, "", "writable -"},
		{`hostPath: {path: "HOST/absent", type: Directory}`, "", "correct the hostPath"},
		{`hostPath: {path: "HOST/file", type: Directory}`, "", "not of type Directory"},
		{`hostPath: {path: "HOST"}`, "link", "escapes"},
	} {
		var volume corev1.Volume
		if err := yaml.UnmarshalStrict([]byte("name: v\n"+strings.ReplaceAll(test.volume, "HOST", host)), &volume); err != nil {
			t.Fatal(err)
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"k": "v"}}, Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}}
		mount, err := Prepare(t.Context(), &podenv.Source{Client: client, Pod: pod}, t.TempDir(),
			corev1.VolumeMount{Name: "v", MountPath: "/v", SubPathExpr: test.subPath}, podenv.Variables{"RANK": "0", "UP": ".."})
		got := fmt.Sprint(err)
		if info, err := os.Stat(mount.Source); err == nil {
			data, _ := os.ReadFile(mount.Source)
			got = fmt.Sprintf("%s %s %s", map[bool]string{true: "read-only", false: "writable"}[mount.ReadOnly], info.Mode(), data)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s at %q: got %q, want %q", test.volume, test.subPath, got, test.want)
		}
	}
}
