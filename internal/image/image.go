// Package image adds a project to a base image and pushes the result, without a daemon.
package image

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/project"
)

// Workspace is where an image has the project, and its working folder.
const Workspace = "/workspace"

// The labels that say what an image was made from.
const (
	CodeLabel     = trainyard.Prefix + "code"
	DirtyLabel    = trainyard.Prefix + "dirty"
	RevisionLabel = "org.opencontainers.image.revision"
)

// Route is where an image's base comes from, and where the image goes.
type Route struct {
	base     name.Reference
	push     name.Tag
	platform *v1.Platform
	insecure bool
}

// NewRoute checks the references and the platform, which may be empty. With insecure,
// registries may speak plain HTTP or have a certificate that nobody vouches for.
func NewRoute(base, push, platform string, insecure bool) (route Route, err error) {
	route.insecure = insecure
	var options []name.Option
	if insecure {
		options = append(options, name.Insecure)
	}
	if route.base, err = name.ParseReference(base, options...); err != nil {
		return route, fmt.Errorf("--base %q is not the name of an image; write it like python:3.12-slim", base)
	}
	if route.push, err = name.NewTag(push, options...); err != nil {
		return route, fmt.Errorf("--push %q is not a name to push to; write it in lower case, like registry.example.com/team/train:v1", push)
	}
	if platform != "" {
		if route.platform, err = v1.ParsePlatform(platform); err != nil || route.platform.OS != "linux" || route.platform.Architecture == "" {
			return route, fmt.Errorf("--platform %q is not a Linux platform; write it like linux/arm64", platform)
		}
	}
	return route, nil
}

// Content is what an image adds to its base.
type Content struct {
	Code    *project.Archive
	Command []string
	// Env, if given, adjusts the base's environment.
	Env    func([]string) []string
	Commit string
	Dirty  bool
}

// Build pushes the image, and returns its reference with its digest. The same base
// and content give the same digest. The base's layers are mounted or streamed.
func Build(ctx context.Context, route Route, content Content) (string, error) {
	base, err := route.pullBase(ctx)
	if err != nil {
		return "", route.explainPull(err)
	}
	built, err := assemble(base, content)
	if err != nil {
		return "", fmt.Errorf("cannot add the project to %s: %w; choose another --base", route.base, err)
	}
	if err := remote.Write(route.push, built, route.options(ctx)...); err != nil {
		return "", route.explainPush(err)
	}
	digest, err := built.Digest()
	return route.push.String() + "@" + digest.String(), err
}

func (r Route) options(ctx context.Context) []remote.Option {
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(keychain{authn.DefaultKeychain}), remote.WithUserAgent("trainyard")}
	if standard, ok := remote.DefaultTransport.(*http.Transport); ok && r.insecure {
		trusting := standard.Clone()
		trusting.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
		options = append(options, remote.WithTransport(trusting))
	}
	return options
}

// pullBase fetches the base's manifest and configuration, but no layer.
func (r Route) pullBase(ctx context.Context) (v1.Image, error) {
	wanted := v1.Platform{OS: "linux", Architecture: "amd64"}
	if r.platform != nil {
		wanted = *r.platform
	}
	found, err := remote.Get(r.base, append(r.options(ctx), remote.WithPlatform(wanted))...)
	if err != nil {
		return nil, err
	}
	if found.MediaType.IsIndex() {
		if err := checkIndex(found, wanted); err != nil {
			return nil, err
		}
	}
	base, err := found.Image()
	if err != nil {
		return nil, err
	}
	config, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	if has := config.Platform(); r.platform != nil && has != nil && (has.OS != wanted.OS || has.Architecture != wanted.Architecture) {
		return nil, &platformError{wanted, []string{has.String()}}
	}
	return base, nil
}

func checkIndex(found *remote.Descriptor, wanted v1.Platform) error {
	index, err := found.ImageIndex()
	if err != nil {
		return err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return err
	}
	mismatch := &platformError{wanted: wanted}
	for _, child := range manifest.Manifests {
		if child.Platform == nil || child.Platform.Satisfies(wanted) {
			return nil
		} else if child.Platform.OS != "unknown" { // those are attestations
			mismatch.offered = append(mismatch.offered, child.Platform.String())
		}
	}
	return mismatch
}

func assemble(base v1.Image, content Content) (v1.Image, error) {
	file, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	layer, err := codeLayer(base, content.Code)
	if err != nil {
		return nil, err
	}
	built, err := mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: file.Created, CreatedBy: "trainyard build"}})
	if err != nil {
		return nil, err
	}
	config := *file.Config.DeepCopy()
	// The base's entrypoint would take the command as its arguments.
	config.WorkingDir, config.Entrypoint, config.Cmd = Workspace, nil, content.Command
	if content.Env != nil {
		config.Env = content.Env(config.Env)
	}
	config.Labels = map[string]string{}
	maps.Copy(config.Labels, file.Config.Labels)
	config.Labels[CodeLabel] = string(content.Code.Digest)
	// The base's own commit must not pass for the project's.
	delete(config.Labels, RevisionLabel)
	delete(config.Labels, DirtyLabel)
	if content.Commit != "" {
		config.Labels[RevisionLabel], config.Labels[DirtyLabel] = content.Commit, strconv.FormatBool(content.Dirty)
	}
	return mutate.Config(built, config)
}
