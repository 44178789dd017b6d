// Command push publishes a release's image archives under one name, with the credentials of docker login or podman login.
package main

import (
	"log"
	"os"

	"github.com/trainyard-ml/trainyard/hack/image/pack"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: push REFERENCE ARCHIVE...")
	}
	images, err := pack.Load(os.Args[2:]...)
	if err != nil {
		log.Fatal(err)
	}
	pinned, err := pack.Push(os.Args[1], images...)
	if err != nil {
		log.Fatalf("pushing to %s: %v", os.Args[1], err)
	}
	log.Println("Pushed", pinned)
}
