package node

import (
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/wholepath"
)

// relocate puts each mount's real path in place of its target, wherever a path starts with that.
func relocate(text string, mounts []shim.Mount) string {
	moves := make(map[string]string, len(mounts))
	for _, mount := range mounts {
		moves[mount.Target] = mount.Source
	}
	return wholepath.Replace(text, moves)
}
