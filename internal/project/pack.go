package project

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// maxInMemory is the size above which an archive goes to a temporary file.
const maxInMemory = 16 << 20

// Archive is a tar of a listing.
type Archive struct {
	store.Blob
	content io.ReaderAt
}

// ReadAt reads the tar.
func (a *Archive) ReadAt(p []byte, offset int64) (int, error) { return a.content.ReadAt(p, offset) }

// Close frees the archive's space.
func (a *Archive) Close() error {
	if file, ok := a.content.(io.Closer); ok {
		return file.Close()
	}
	return nil
}

// Pack reads the listed files into an archive. Its digest depends only on their
// paths, contents and executable bits.
func (l *Listing) Pack() (*Archive, error) {
	const perEntry = 1024 // a header and padding
	if estimate := l.Size + perEntry*int64(len(l.entries)+1); estimate <= maxInMemory {
		buffer := bytes.NewBuffer(make([]byte, 0, estimate))
		digest, err := l.write(buffer)
		if err != nil {
			return nil, err
		}
		return &Archive{store.Blob{Digest: digest, Size: int64(buffer.Len())}, bytes.NewReader(buffer.Bytes())}, nil
	}
	file, err := os.CreateTemp("", "trainyard-archive-")
	if err != nil {
		return nil, l.noRoom(err)
	}
	_ = os.Remove(file.Name()) // so that nothing is left, however the program ends
	blob, err := l.writeFile(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &Archive{blob, file}, nil
}

func (l *Listing) writeFile(file *os.File) (store.Blob, error) {
	buffered := bufio.NewWriterSize(file, 1<<20)
	digest, err := l.write(buffered)
	// The buffer remembers a failed write, which tells it from a failed read.
	if writeErr := buffered.Flush(); writeErr != nil {
		return store.Blob{}, l.noRoom(writeErr)
	}
	if err != nil {
		return store.Blob{}, err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	return store.Blob{Digest: digest, Size: size}, err
}

func (l *Listing) noRoom(err error) error {
	return fmt.Errorf("cannot pack %s in %s: %w; free %s there, or set TMPDIR to a folder with room",
		l.Root, os.TempDir(), cause(err), formatSize(l.Size))
}

func (l *Listing) write(out io.Writer) (store.Digest, error) {
	hash := sha256.New()
	writer := tar.NewWriter(io.MultiWriter(out, hash))
	buffer := make([]byte, 128<<10)
	for _, e := range l.entries {
		if err := l.writeEntry(writer, e, buffer); err != nil {
			return "", err
		}
	}
	err := writer.Close()
	return store.Digest(fmt.Sprintf("sha256:%x", hash.Sum(nil))), err
}

func (l *Listing) writeEntry(writer *tar.Writer, e entry, buffer []byte) error {
	header := &tar.Header{Name: e.path, Mode: 0o755, ModTime: time.Unix(0, 0), Format: tar.FormatPAX}
	if e.dir {
		header.Typeflag, header.Name = tar.TypeDir, e.path+"/"
		return writer.WriteHeader(header)
	}
	if e.target != "" {
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.target
		return writer.WriteHeader(header)
	}
	source := filepath.Join(l.Root, e.path)
	// Without O_NONBLOCK, a file that has become a pipe would hang.
	file, err := os.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil // gone since the scan, as editors' and loggers' files are
	} else if err != nil {
		return l.unreadable(e.path, err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return l.unreadable(e.path, err)
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if info.Mode()&0o100 == 0 {
		header.Mode = 0o644
	}
	if err := writer.WriteHeader(header); err != nil {
		return err
	}
	copied, err := io.CopyBuffer(writer, io.LimitReader(file, header.Size), buffer)
	if err != nil {
		return l.unreadable(e.path, err)
	}
	if copied < header.Size {
		return fmt.Errorf("%s shrank while it was read; run the command again once nothing writes to it", source)
	}
	return nil
}
