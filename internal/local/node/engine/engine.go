// Package engine finds Docker or Podman, gets images and describes containers to it.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

const answerTimeout = 15 * time.Second

// The engines' names.
const (
	Docker = "docker"
	Podman = "podman"
)

// Engine is a container engine that answered.
type Engine struct {
	// Name is Docker or Podman.
	Name string
	// Path is that of its command-line client.
	Path string
}

// Detect returns a working Docker or else Podman. The error says what was tried.
func Detect(ctx context.Context) (Engine, error) {
	var tried []string
	for _, name := range []string{Docker, Podman} {
		engine, err := try(ctx, name)
		if err == nil {
			return engine, nil
		}
		tried = append(tried, name+": "+err.Error())
	}
	return Engine{}, fmt.Errorf("no container engine works (%s)", strings.Join(tried, "; "))
}

func try(ctx context.Context, name string) (Engine, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return Engine{}, errors.New("not found in PATH")
	}
	if path, err = filepath.Abs(path); err != nil {
		return Engine{}, err
	}
	engine := Engine{Name: name, Path: path}
	// Listing needs the daemon or the storage, unlike asking for the version.
	if _, err := engine.ask(ctx, "ps", "--quiet"); err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		return Engine{}, errors.New(firstLine)
	}
	if name == Docker {
		if version, _ := engine.ask(ctx, "--version"); strings.HasPrefix(version, Podman) {
			engine.Name = Podman
		}
	}
	return engine, nil
}

func (e Engine) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return shim.Output(ctx, nil, e.Path, args...)
}

// ImageID returns the ID of an image on this machine, or "" if it is absent.
func (e Engine) ImageID(ctx context.Context, image string) string {
	id, _ := e.ask(ctx, "image", "inspect", "--format", "{{.Id}}", "--", image)
	return id
}

// Owner is who a container must be for its files to be this user's. Without root, Podman makes the container's root the user.
func (e Engine) Owner() (user, group int64) {
	if e.Name == Podman {
		return 0, 0
	}
	return int64(os.Geteuid()), int64(os.Getegid())
}

// ImageVariable returns the value that an image gives a variable. One of more than about 2 KiB is an error.
func (e Engine) ImageVariable(ctx context.Context, image, name string) (string, error) {
	prefix := name + "="
	format := fmt.Sprintf(`[{{range .Config.Env}}{{if ge (len .) %[1]d}}{{if eq (slice . 0 %[1]d) %[2]q}}{{json .}},{{end}}{{end}}{{end}}""]`, len(prefix), prefix)
	text, err := e.ask(ctx, "image", "inspect", "--format", format, "--", image)
	if err != nil {
		return "", err
	}
	var entries []string
	if err := json.Unmarshal([]byte(text), &entries); err != nil || len(entries) < 2 {
		return "", err
	}
	return strings.TrimPrefix(entries[len(entries)-2], prefix), nil
}

// Pull downloads an image and returns its ID. The error is in the engine's words.
func (e Engine) Pull(ctx context.Context, image string) (string, error) {
	if e.Name == Podman {
		image = qualify(image)
	}
	if _, err := shim.Output(ctx, nil, e.Path, "pull", "--quiet", "--", image); err != nil {
		return "", err
	}
	if id := e.ImageID(ctx, image); id != "" {
		return id, nil
	}
	return "", fmt.Errorf("%s pulled %s but does not list it", e.Name, image)
}

// qualify names the registry that Kubernetes assumes, where Podman would ask or fail.
func qualify(image string) string {
	first, _, hasPath := strings.Cut(image, "/")
	switch {
	case !hasPath:
		return "docker.io/library/" + image
	case first == "localhost" || strings.ContainsAny(first, ".:"):
		return image
	}
	return "docker.io/" + image
}
