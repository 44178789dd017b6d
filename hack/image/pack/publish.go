package pack

import (
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Save writes an archive for docker load, ctr import or kind.
func Save(image v1.Image, imageName, archive string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

// Load reads archives that Save wrote.
func Load(archives ...string) (images []v1.Image, err error) {
	for _, archive := range archives {
		image, err := tarball.ImageFromPath(archive, nil)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", archive, err)
		}
		images = append(images, image)
	}
	return images, nil
}

// Push publishes an image, or one for each of several architectures under one name, and returns the reference by digest.
func Push(destination string, images ...v1.Image) (string, error) {
	tag, err := name.NewTag(destination)
	if err != nil {
		return "", err
	}
	var whole remote.Taggable = images[0]
	if len(images) > 1 {
		if whole, err = index(images); err != nil {
			return "", err
		}
	}
	digest, err := partial.Digest(whole)
	if err != nil {
		return "", err
	}
	if err := remote.Push(tag, whole, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", err
	}
	return tag.Context().Digest(digest.String()).String(), nil
}

func index(images []v1.Image) (v1.ImageIndex, error) {
	list := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		list = mutate.AppendManifests(list, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return list, nil
}
