package checkpoint

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/wholefile"
)

// errMoved says that the script went on to its next checkpoint before this one was safe.
var errMoved = errors.New("the folder changed while it was copied")

// saved is a file whose content is in the store, or about to be.
type saved struct {
	store.File
	stamp stamp
}

// capture holds files open, so that neither a rename nor a deletion takes them away.
type capture struct {
	files map[string]saved
	// held has the content of those files that are not stored yet.
	held map[string]io.ReadCloser
}

// hold captures the listed files, but for those that are stored already. Until one
// is copied, a script that opens it for writing waits, where the system can make it.
func hold(folder string, files listing, stored map[string]saved) (*capture, error) {
	c := &capture{files: map[string]saved{}, held: map[string]io.ReadCloser{}}
	for name, now := range files {
		if c.files[name] = stored[name]; stored[name].stamp == now {
			continue
		}
		content, err := openHeld(folder, name, now)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, wholefile.ErrBeingWritten) {
			err = errMoved
		}
		if err != nil {
			c.release()
			return nil, err
		}
		c.held[name], c.files[name] = content, saved{store.File{
			Path: name, Executable: now.mode&0o100 != 0, ModifiedAt: time.Unix(0, now.modified), Link: now.mode&fs.ModeSymlink != 0,
		}, now}
	}
	return c, nil
}

func openHeld(folder, name string, listed stamp) (io.ReadCloser, error) {
	full := filepath.Join(folder, name)
	switch {
	case listed.mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(full)
		if strings.HasPrefix(target, folder+"/") { // the folder has another path in another replica
			target, err = filepath.Rel(filepath.Dir(full), target)
		}
		return io.NopCloser(strings.NewReader(target)), err
	case isLog(name):
		return os.Open(full)
	}
	return wholefile.Hold(full)
}

func (c *capture) release() {
	for _, content := range c.held {
		_ = content.Close()
	}
}

// stage copies what is held to files of a folder, and returns those by digest.
func (c *capture) stage(folder string) (map[store.Blob]string, error) {
	defer c.release()
	copies := map[store.Blob]string{}
	for name, content := range c.held {
		file := c.files[name]
		duplicate, err := os.CreateTemp(folder, "")
		if err != nil {
			return nil, err
		}
		source := io.Reader(content)
		if !file.Link {
			source = io.LimitReader(content, file.stamp.size)
		}
		file.Blob, err = store.Hash(io.TeeReader(source, duplicate))
		if err = errors.Join(err, duplicate.Close()); err != nil {
			return nil, err
		}
		if original, isFile := content.(*os.File); isFile && !isLog(name) {
			if info, err := original.Stat(); err != nil || stampOf(info) != file.stamp {
				return nil, errMoved
			}
		}
		_ = content.Close()
		c.files[name], copies[file.Blob] = file, duplicate.Name()
	}
	return copies, nil
}
