// Command image packs static programs into a container image without Docker.
// Each program goes to the image's root, and the first is its entrypoint.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	imageName := flag.String("name", "", "the image's `name` in the archive")
	archive := flag.String("o", "", "the `archive` to write, for docker load, ctr import or kind")
	destination := flag.String("push", "", "also push to `reference`, with the credentials of docker login or podman login")
	flag.Parse()
	log.SetFlags(0)
	if *imageName == "" || *archive == "" || flag.NArg() == 0 {
		log.Fatal("usage: image -name NAME -o ARCHIVE [-push REFERENCE] PROGRAM...")
	}

	image, err := assemble(flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	if err := save(image, *imageName, *archive); err != nil {
		log.Fatalf("writing %s: %v", *archive, err)
	}
	fmt.Printf("Wrote %s to %s\n", *imageName, *archive)
	if *destination == "" {
		return
	}
	pinned, err := push(image, *destination)
	if err != nil {
		log.Fatalf("pushing to %s: %v", *destination, err)
	}
	fmt.Println("Pushed", pinned)
}

func save(image v1.Image, imageName, archive string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(archive, tag, image)
}

// push publishes the image and returns its reference by digest.
func push(image v1.Image, destination string) (string, error) {
	tag, err := name.NewTag(destination)
	if err != nil {
		return "", err
	}
	digest, err := image.Digest()
	if err != nil {
		return "", err
	}
	if err := remote.Write(tag, image, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", err
	}
	return tag.Context().Digest(digest.String()).String(), nil
}
