package launch

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

// Store is a private folder of settings: one file for each submitted job, and
// the defaults for pods that came by another way.
type Store string

// The defaults are two files, so that a command racing with "up" cannot undo it.
const (
	chosenDefaults  = "defaults"
	impliedDefaults = "implied"
)

var tokenPattern = regexp.MustCompile(`^[A-Z2-7]{26}$`)

func (s Store) path(name string) string { return filepath.Join(string(s), name+".json") }

// Submit stores a job's settings, and returns the token that its pods find them by.
func (s Store) Submit(settings Settings) (string, error) {
	token := rand.Text()[:26]
	return token, atomicfile.WriteJSON(s.path(token), settings)
}

// Forget removes a job's settings.
func (s Store) Forget(token string) error {
	if !tokenPattern.MatchString(token) {
		return nil
	}
	return os.RemoveAll(s.path(token))
}

// Settings returns what was stored under a token, or else the defaults.
func (s Store) Settings(token string) (settings Settings, err error) {
	names := []string{chosenDefaults, impliedDefaults}
	if tokenPattern.MatchString(token) {
		names = slices.Insert(names, 0, token)
	}
	for _, name := range names {
		if err = atomicfile.ReadJSON(s.path(name), &settings); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return settings, err
}

// SetDefaults stores the settings of pods from kubectl or an SDK.
func (s Store) SetDefaults(settings Settings) error {
	return atomicfile.WriteJSON(s.path(chosenDefaults), settings)
}

// ImplyDefaults is SetDefaults, unless there are defaults already.
func (s Store) ImplyDefaults(settings Settings) error {
	if _, err := s.Settings(""); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.WriteJSON(s.path(impliedDefaults), settings)
}

// ForgetDefaults removes the defaults, and any consent in them.
func (s Store) ForgetDefaults() error {
	return errors.Join(os.RemoveAll(s.path(chosenDefaults)), os.RemoveAll(s.path(impliedDefaults)))
}

// Sweep forgets the submissions made before a moment that are not in use.
func (s Store) Sweep(before time.Time, inUse map[string]bool) error {
	entries, err := os.ReadDir(string(s))
	for _, entry := range entries {
		token := strings.TrimSuffix(entry.Name(), ".json")
		if info, infoErr := entry.Info(); infoErr == nil && info.ModTime().Before(before) && !inUse[token] {
			err = errors.Join(err, s.Forget(token))
		}
	}
	return err
}

var daemonPrefixes = []string{"CUDA_VISIBLE_DEVICES=", "DOCKER_", "CONTAINER_", "CONTAINERS_", "PODMAN_", "REGISTRY_AUTH_FILE=", "XDG_", "DBUS_SESSION_BUS_ADDRESS=", "SSL_CERT_", "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY="}

// ForDaemon returns the part of environ that the background process keeps: the
// allowlist, which GPUs are its own, and what Docker and Podman need to find their engine and registries.
func ForDaemon(environ []string) []string {
	return append(Allowlisted(environ), slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		return !slices.ContainsFunc(daemonPrefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(entry), prefix) })
	})...)
}
