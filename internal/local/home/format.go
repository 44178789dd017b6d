package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// Format numbers the layout of the folder.
	Format     = 1
	formatFile = "format"
)

// Open is Locate for whoever will change the folder. It refuses one of a format that this release does not know.
func Open() (Home, error) {
	h, err := Locate()
	if err == nil {
		_, err = h.checkFormat()
	}
	return h, err
}

// checkFormat refuses a folder or a file store that this release could damage, and reports whether the folder has a format yet.
func (h Home) checkFormat() (marked bool, err error) {
	data, err := os.ReadFile(h.Path(formatFile))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && len(data) == 0 {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("cannot keep local state in %s: %w; set TRAINYARD_HOME to an empty folder of your own", h, err)
	}
	switch found, err := strconv.Atoi(strings.TrimSpace(string(data))); {
	case err != nil || found < 1:
		return true, fmt.Errorf("%s holds %.20q, which is not the number of a format; restore it, or set TRAINYARD_HOME to another folder", h.Path(formatFile), data)
	case found > Format:
		return true, fmt.Errorf("%s was written by a newer Trainyard: it has format %d, and this one knows only %d; upgrade this one, use the one that last ran there, %s, or set TRAINYARD_HOME to another folder",
			h, found, Format, h.Executable())
	}
	// Any other fault of the store fails only what needs it.
	if err := store.New(h.Store()).CheckFormat(context.Background()); errors.Is(err, store.ErrNewer) {
		return true, fmt.Errorf("%s: %w", h.Store(), err)
	}
	return true, nil
}
