package image

import (
	"archive/tar"
	"errors"
	"io"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trainyard-ml/trainyard/internal/project"
)

// codeLayer returns the archive as a layer in the base's format. It is made anew for
// each reader rather than kept.
func codeLayer(base v1.Image, code *project.Archive) (v1.Layer, error) {
	format, err := base.MediaType()
	if err != nil {
		return nil, err
	}
	layerFormat := types.DockerLayer
	if format == types.OCIManifestSchema1 {
		layerFormat = types.OCILayer
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(relocate(writer, io.NewSectionReader(code, 0, code.Size))) }()
		return reader, nil
	}, tarball.WithMediaType(layerFormat))
}

// relocate copies an archive with its paths under Workspace. Anyone may write to them,
// as the base may know its user only by name, and a cluster may impose yet another.
func relocate(out io.Writer, archive io.Reader) error {
	prefix := strings.TrimPrefix(Workspace, "/") + "/"
	reader, writer := tar.NewReader(archive), tar.NewWriter(out)
	if err := writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: prefix, Mode: 0o777, ModTime: time.Unix(0, 0)}); err != nil {
		return err
	}
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return writer.Close()
		} else if err != nil {
			return err
		}
		if err := writer.WriteHeader(&tar.Header{
			Typeflag: header.Typeflag, Name: prefix + header.Name, Linkname: header.Linkname,
			Size: header.Size, Mode: header.Mode | 0o666, ModTime: header.ModTime, Format: tar.FormatPAX,
		}); err != nil {
			return err
		}
		if _, err := io.Copy(writer, reader); err != nil {
			return err
		}
	}
}
