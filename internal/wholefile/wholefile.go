// Package wholefile tells a file that another process has finished from one that it has not.
package wholefile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
)

// ErrBeingWritten says that a process has a file open for writing.
var ErrBeingWritten = errors.New("is open for writing")

// Hold opens a file that nobody has open for writing. Until it is closed, whoever opens it for writing waits, for
// up to 45 s. Where the system has no leases, as on macOS, or the file is another user's, it only opens it.
func Hold(path string) (*os.File, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	if !lease(file) {
		_ = file.Close()
		return nil, ErrBeingWritten
	}
	return file, nil
}

func open(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// BeingWritten reports whether a process is known to have a file open for writing.
func BeingWritten(path string) bool {
	file, err := Hold(path)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, ErrBeingWritten)
}

// zipTail is how far from a zip archive's end its last record may start.
const zipTail = 22 + 1<<16

// CutShort reports whether a file begins as a zip archive and lacks its end. PyTorch, Lightning, Keras and NumPy save those.
func CutShort(path string) bool {
	file, err := open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, 4)
	info, err := file.Stat()
	if _, readErr := io.ReadFull(file, head); err != nil || readErr != nil || string(head) != "PK\x03\x04" {
		return false
	}
	tail := make([]byte, min(info.Size(), zipTail))
	n, _ := file.ReadAt(tail, info.Size()-int64(len(tail)))
	return !bytes.Contains(tail[:n], []byte("PK\x05\x06"))
}
