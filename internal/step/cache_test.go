package step

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

func TestAVolumeIsNotOursByItsNameAlone(t *testing.T) {
	call := &pipeline.Call{Task: &pipeline.Task{Component: &pipeline.Component{}}}
	call.Task.Cache.Enabled = true
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "trainyard-data"}}
	folder := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	for name, test := range map[string]struct {
		volume                  corev1.Volume
		inJob, ofScript, cached bool
	}{
		"a pod's claim":          {volume: corev1.Volume{Name: "trainyard-data", VolumeSource: claim}},
		"a pod's host path":      {volume: corev1.Volume{Name: "trainyard-data", VolumeSource: folder}},
		"a script's claim":       {volume: corev1.Volume{Name: "trainyard-data", VolumeSource: claim}, inJob: true, ofScript: true},
		"a manifest's host path": {volume: corev1.Volume{Name: "trainyard-data", VolumeSource: folder}, inJob: true},
		"a script's program":     {volume: corev1.Volume{Name: "trainyard-agent", VolumeSource: folder}, inJob: true, ofScript: true, cached: true},
	} {
		work := &pipeline.Work{Pod: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{}}}}}
		var training *Training
		if spec := (corev1.PodSpec{Volumes: []corev1.Volume{test.volume}}); test.inJob {
			training = &Training{Manifest: &unstructured.Unstructured{}, ofScript: test.ofScript}
			if err := pipeline.Unmarshal([]byte(pipeline.JSON(spec)), &training.Manifest.Object); err != nil {
				t.Fatal(err)
			}
		} else {
			work.Pod.Spec.Volumes = spec.Volumes
		}
		if why := (Site{Local: true}).Identify(call, work, training).Unknown; (why == "") != test.cached {
			t.Errorf("%s: the reason to run it again is %q", name, why)
		}
	}
}
