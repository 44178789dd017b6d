// Package python reads what a script imports and declares, and finds or builds an
// interpreter that has it.
package python

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds every file read here: scripts, dependency files, settings and metadata.
const maxFileSize = 8 << 20

// readText returns a file as editors and shells on any system save it, with plain line ends.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", cause(err)
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a file")
	case info.Size() > maxFileSize:
		return "", fmt.Errorf("it is over the limit of %d MiB", maxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	return strings.ReplaceAll(text, "\r", "\n"), cause(err)
}

// cause drops the operation and path from an error, for messages that name the path themselves.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// resolve returns path, which may be relative to dir.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// within returns path relative to root if it lies there, and otherwise unchanged.
func within(root, path string) (string, bool) {
	if relative, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(relative) {
		return relative, true
	}
	return path, false
}

// place is a line of a file, or a whole file if the line is 0.
type place struct {
	file string
	line int
}

func (p place) String() string {
	if p.line == 0 {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.line)
}

// errorf starts a message with the place. What it quotes may hold credentials.
func (p place) errorf(format string, args ...any) error {
	return errors.New(p.String() + ": " + Redact(fmt.Sprintf(format, args...)))
}
