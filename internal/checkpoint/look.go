package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/wholefile"
)

// stamp changes whenever a file is written, but not when it is renamed.
type stamp struct {
	inode          uint64
	size, modified int64
	mode           fs.FileMode
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano(), info.Mode()}
}

// listing holds stamps by path.
type listing map[string]stamp

// look is a folder at one moment.
type look struct {
	files, logs listing
	// obstacle says why the files cannot be a checkpoint now, as when one is open for writing.
	obstacle string
	open     map[string]bool
	// drafting says that a file with a temporary name is open for writing.
	drafting bool
}

func (l look) busy() bool { return l.obstacle != "" || l.drafting }

// lookAt lists the folder, but for borrowed and lingering files. Those that are as in closed are not examined again.
func (k *Keeper) lookAt(closed listing) look {
	folder, l := k.Folder, look{files: listing{}, logs: listing{}, open: map[string]bool{}}
	err := filepath.WalkDir(folder, func(full string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		switch name := filepath.ToSlash(strings.TrimPrefix(full, folder+"/")); {
		case full == folder:
			return errors.New("it is no folder any more; write inside it")
		case k.borrowed[name] == stampOf(info), k.lingering[name]:
		case len(l.files)+len(l.logs) >= store.MaxCheckpointFiles:
			return fmt.Errorf("it has more than %d files; delete older checkpoints", store.MaxCheckpointFiles)
		case !utf8.ValidString(name):
			return fmt.Errorf("the name %q is not UTF-8; rename it", name)
		case isDraft(name):
			l.drafting = l.drafting || wholefile.BeingWritten(full)
		case isLog(name):
			l.logs[name] = stampOf(info)
		default:
			if l.files[name] = stampOf(info); l.files[name] != closed[name] && wholefile.BeingWritten(full) {
				l.open[name], l.obstacle = true, fmt.Sprintf("%q is open for writing; close it, or keep it elsewhere", name)
			}
		}
		return nil
	})
	if _, gone := os.Lstat(folder); err != nil && !errors.Is(gone, fs.ErrNotExist) { // a script may remove the folder itself
		l.obstacle = err.Error()
	}
	return l
}

// cutShort names a file that is not as in whole, and is seen to lack its end.
func cutShort(folder string, files, whole listing) string {
	for name, now := range files {
		if now != whole[name] && wholefile.CutShort(filepath.Join(folder, name)) {
			return name
		}
	}
	return ""
}
