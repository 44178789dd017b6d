// Command image packs static programs into a container image without Docker.
// Each program goes to the image's root, and the first is its entrypoint.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/trainyard-ml/trainyard/hack/image/pack"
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

	image, err := pack.Assemble(flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	if err := pack.Save(image, *imageName, *archive); err != nil {
		log.Fatalf("writing %s: %v", *archive, err)
	}
	fmt.Printf("Wrote %s to %s\n", *imageName, *archive)
	if *destination == "" {
		return
	}
	pinned, err := pack.Push(*destination, image)
	if err != nil {
		log.Fatalf("pushing to %s: %v", *destination, err)
	}
	fmt.Println("Pushed", pinned)
}
