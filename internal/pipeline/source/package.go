package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/bounded"
)

// maxUnpacked bounds all that is read of a package, and maxMembers its files of YAML or JSON.
const maxUnpacked, maxMembers = 4 * MaxSize, 1000

// tooLarge is a package or a text that is sound, but beyond a limit.
type tooLarge string

func (t tooLarge) Error() string { return string(t) }

var (
	errLongText     = tooLarge(fmt.Sprintf("the pipeline's text has more than %d MiB; move large code or data into an image or a volume", MaxSize>>20))
	errLargePackage = tooLarge(fmt.Sprintf("the package unpacks to more than %d MiB; leave out all but the pipeline", maxUnpacked>>20))
	errManyMembers  = tooLarge(fmt.Sprintf("the package holds more than %d YAML or JSON files; leave out all but the pipeline", maxMembers))
)

// Unpack returns the pipeline in a zip, a tar.gz or a gzip, and any other data as it is.
func Unpack(data []byte) (text []byte, err error) {
	var found map[string][]byte
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("PK\x05\x06")):
		found, err = unzip(data)
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		found, err = untar(data)
	default:
		return data, nil
	}
	if _, isSound := errors.AsType[tooLarge](err); isSound {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the package cannot be read: %w; make it again", err)
	}
	var usual [][]byte
	for name, content := range found {
		if len(found) == 1 || slices.Contains([]string{"pipeline.yaml", "component.yaml"}, path.Base(name)) {
			usual = append(usual, content)
		}
	}
	if len(usual) != 1 {
		return nil, fmt.Errorf("the package holds %d YAML or JSON files; it needs one, or one named pipeline.yaml", len(found))
	}
	return usual[0], nil
}

// isCandidate passes over the copies that macOS adds to an archive.
func isCandidate(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) && !strings.HasPrefix(path.Base(name), "._")
}

func unzip(data []byte) (map[string][]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, err
	}
	found := members{}
	for _, file := range archive.File {
		if !isCandidate(file.Name) {
			continue
		}
		content, err := file.Open()
		if err == nil {
			err = found.add(file.Name, content)
		}
		if err != nil {
			return nil, err
		}
	}
	return found.texts, nil
}

func untar(data []byte) (map[string][]byte, error) {
	plain, err := gunzip(data, maxUnpacked, errLargePackage)
	if err != nil {
		return nil, err
	}
	found := members{}
	for archive, first := tar.NewReader(bytes.NewReader(plain)), true; ; first = false {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return found.texts, nil
		case err != nil && first: // one file, compressed by itself
			err = found.add("pipeline.yaml", bytes.NewReader(plain))
			return found.texts, err
		case err == nil && header.Typeflag == tar.TypeReg && isCandidate(header.Name):
			err = found.add(header.Name, archive)
		}
		if err != nil {
			return nil, err
		}
	}
}

// members are the files of a package that could be its pipeline.
type members struct {
	texts        map[string][]byte
	count, bytes int
}

func (m *members) add(name string, content io.Reader) error {
	text, err := readAtMost(content, MaxSize, errLongText)
	if m.texts == nil {
		m.texts = map[string][]byte{}
	}
	m.texts[name], m.count, m.bytes = text, m.count+1, m.bytes+len(text)
	switch {
	case m.count > maxMembers:
		return errManyMembers
	case m.bytes > maxUnpacked:
		return errLargePackage
	}
	return err
}

func gunzip(data []byte, limit int, beyond tooLarge) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return readAtMost(plain, limit, beyond)
}

func readAtMost(content io.Reader, limit int, beyond tooLarge) ([]byte, error) {
	data, err := bounded.ReadAll(content, limit)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, beyond
	}
	return data, err
}
