package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// entry is a file or a symbolic link.
type entry struct {
	name, link string
	data       []byte
	executable bool
}

func readEntry(name, source string) (entry, error) {
	e := entry{name: name}
	info, err := os.Lstat(source)
	switch {
	case err != nil:
	case info.Mode()&os.ModeSymlink != 0:
		e.link, err = os.Readlink(source)
	default:
		e.executable = info.Mode()&0o100 != 0
		e.data, err = os.ReadFile(source)
	}
	return e, err
}

// writeTarball packs entries below one folder. Nothing of the builder's machine goes in: no owner, umask, order or clock.
func writeTarball(file, folder string, modified time.Time, entries []entry) error {
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	compressor := gzip.NewWriter(out)
	archive := tar.NewWriter(compressor)
	for _, e := range slices.SortedFunc(slices.Values(entries), func(a, b entry) int { return strings.Compare(a.name, b.name) }) {
		header := &tar.Header{Name: path.Join(folder, e.name), Mode: 0o644, Size: int64(len(e.data)), ModTime: modified}
		if e.link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.link
		}
		if e.executable || e.link != "" {
			header.Mode = 0o755
		}
		if err = archive.WriteHeader(header); err == nil {
			_, err = archive.Write(e.data)
		}
		if err != nil {
			break
		}
	}
	return errors.Join(err, archive.Close(), compressor.Close(), out.Close())
}
