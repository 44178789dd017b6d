package node

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

// isMovable reports whether a mount is one that Trainyard added. A process finds
// it at its real path and on its PATH, and so needs no mount namespace for it.
func isMovable(mount corev1.VolumeMount) bool {
	return strings.HasPrefix(mount.Name, job.MovablePrefix)
}

// relocate puts each mount's real path in place of its target, wherever a path starts with that.
func relocate(text string, mounts []shim.Mount) string {
	for _, mount := range mounts {
		if strings.Contains(text, mount.Target) {
			whole := regexp.MustCompile(`(^|[^\w./-])` + regexp.QuoteMeta(mount.Target) + `($|[^\w.-])`)
			text = whole.ReplaceAllString(text, "${1}"+strings.ReplaceAll(mount.Source, "$", "$$")+"${2}")
		}
	}
	return text
}
