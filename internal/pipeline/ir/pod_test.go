package ir

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestEachMountShowsItsOwnVolume(t *testing.T) {
	o := outfit{pod: &corev1.PodSpec{}, main: &corev1.Container{}}
	claims := []string{"data.v1", "data-v1", "data.v1", "data-v1"}
	for _, claim := range claims {
		o.mount(claim, corev1.VolumeMount{}, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
	}
	shown := map[string]string{}
	for _, volume := range o.pod.Volumes {
		shown[volume.Name] = volume.PersistentVolumeClaim.ClaimName
	}
	for i, mount := range o.main.VolumeMounts {
		if shown[mount.Name] != claims[i] {
			t.Errorf("the mount of %s shows %s", claims[i], shown[mount.Name])
		}
	}
	if len(o.pod.Volumes) != 2 || o.pod.Volumes[0].Name != "data-v1" {
		t.Errorf("the volumes are %v", o.pod.Volumes)
	}
}
