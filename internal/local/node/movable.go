package node

import (
	"regexp"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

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
