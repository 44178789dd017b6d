package script

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/trainyard-ml/trainyard/internal/ipynb"
)

const (
	// maxStem leaves room for the random end and a replica's name in a pod's 63 letters.
	maxStem    = 32
	randomPart = 5
)

var (
	unfit = regexp.MustCompile(`[^a-z0-9]+`)
	// randomEnd matches the letters that rand.String uses.
	randomEnd = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
)

// NewName names a job after a script or a command, such as train-x7k2p.
func NewName(path string) string {
	stem := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(filepath.Base(path)), ipynb.Extension), ".py")
	stem = strings.TrimLeft(unfit.ReplaceAllString(stem, "-"), "-0123456789")
	stem = strings.TrimRight(stem[:min(len(stem), maxStem)], "-")
	return cmp.Or(stem, "job") + "-" + rand.String(randomPart)
}

// NextName names a job that repeats another.
func NextName(earlier string) string { return NewName(randomEnd.ReplaceAllString(earlier, "")) }
