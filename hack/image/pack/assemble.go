// Package pack makes container images of static programs, without Docker.
package pack

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// nonRootUser is numeric because the kubelet cannot check runAsNonRoot against a name.
const nonRootUser = "65532:65532"

// Assemble returns an image that holds only some programs and documents, at its root. The first program
// is its entrypoint. It records no times and no owners, so the same files always give the same digest.
func Assemble(programs []string, documents ...string) (v1.Image, error) {
	architecture, err := commonArchitecture(programs)
	if err != nil {
		return nil, err
	}
	contents, err := archive(programs, documents)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(contents)), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + filepath.Base(programs[0])},
			User:       nonRootUser,
			Labels:     map[string]string{"org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// commonArchitecture reads the architecture from the programs themselves, so
// that the image cannot claim another.
func commonArchitecture(programs []string) (string, error) {
	var architecture string
	for _, program := range programs {
		info, err := buildinfo.ReadFile(program)
		if err != nil {
			return "", err
		}
		settings := map[string]string{}
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
		if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
			return "", fmt.Errorf("%s could not run in an empty image: build it with GOOS=linux CGO_ENABLED=0", program)
		}
		if architecture != "" && architecture != settings["GOARCH"] {
			return "", fmt.Errorf("%s is for %s, but %s is for %s", program, settings["GOARCH"], programs[0], architecture)
		}
		architecture = settings["GOARCH"]
	}
	return architecture, nil
}

func archive(programs, documents []string) ([]byte, error) {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for i, file := range slices.Concat(programs, documents) {
		contents, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		header := &tar.Header{Name: filepath.Base(file), Mode: 0o755, Size: int64(len(contents))}
		if i >= len(programs) {
			header.Mode = 0o644
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(contents); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return buffer.Bytes(), nil
}
