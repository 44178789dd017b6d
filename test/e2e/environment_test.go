//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// using plays a scenario with one of hack/install's environments in place of "python":
// first in the PATH of commands and process pods, and mounted in containers.
func using(environment string, play func(*session)) func(*session) {
	return func(s *session) {
		s.environment = s.toolFolder(environment)
		s.exported = append(slices.Clip(s.exported), "PATH="+s.environment+"/bin:"+os.Getenv("PATH"))
		play(s)
	}
}

// toolFolder is where hack/install put an environment.
func (s *session) toolFolder(environment string) string {
	s.Helper()
	return filepath.Join(requireEnv(s.T, "TRAINYARD_E2E_TOOLS"), environment)
}

// hostPath is the folder of the nodes that containers need mounted, if any.
func (s *session) hostPath() string {
	return cmp.Or(s.environment, os.Getenv("TRAINYARD_E2E_HOST_PATH"))
}
