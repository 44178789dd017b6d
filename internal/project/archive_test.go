package project

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

func contentOf(archive *Archive) io.Reader { return io.NewSectionReader(archive, 0, archive.Size) }

func TestDigestDependsOnlyOnContent(t *testing.T) {
	files := tree{"train.py": "print()", "a/학습 자료.txt": "x", "empty/": "", "a/up": "-> ../train.py", strings.Repeat("long", 50): "", "latin\xe9": ""}
	if os.WriteFile(filepath.Join(t.TempDir(), "\xe9"), nil, 0o600) != nil {
		delete(files, "latin\xe9") // macOS allows only UTF-8
	}
	digest := func(root string) store.Digest { return mustPack(t, mustScan(t, root, Options{})).Digest }
	first, second := files.create(t), files.create(t)
	script := filepath.Join(second, "train.py")
	check(t, errors.Join(os.Chtimes(script, time.Unix(5, 0), time.Unix(5, 0)), os.Chmod(script, 0o600)))
	if digest(first) != digest(second) {
		t.Error("times, permissions or the location changed the digest")
	}
	check(t, os.Chmod(script, 0o700))
	if digest(first) == digest(second) {
		t.Error("the executable bit did not change the digest")
	}

	archive, copied := mustPack(t, mustScan(t, second, Options{})), t.TempDir()
	written, err := Unpack(store.Verify(io.NopCloser(contentOf(archive)), archive.Digest), copied)
	check(t, err)
	if digest(copied) != archive.Digest || len(written) != len(files)-1 {
		t.Errorf("unpacking gave another project: %q", written)
	}
}

func TestFilesMayChangeAfterTheScan(t *testing.T) {
	root := tree{"grows": "a", "goes": "b"}.create(t)
	listing := mustScan(t, root, Options{})
	tree{"grows": "abc"}.createIn(t, root)
	check(t, os.Remove(filepath.Join(root, "goes")))
	if mustPack(t, listing).Digest != mustPack(t, mustScan(t, root, Options{})).Digest {
		t.Error("the archive is not the project as it was when packed")
	}
	check(t, os.Symlink("goes", filepath.Join(root, "goes")))
	_, err := listing.Pack()
	wantError(t, err, "cannot read "+filepath.Join(root, "goes"), IgnoreFile)
}

func TestLargeArchivesLeaveNoFile(t *testing.T) {
	root, temporary := tree{"big": ""}.create(t), t.TempDir()
	check(t, os.Truncate(filepath.Join(root, "big"), maxInMemory+1))
	t.Setenv("TMPDIR", temporary)
	listing := mustScan(t, root, Options{})
	archive := mustPack(t, listing)
	size, err := io.Copy(io.Discard, store.Verify(io.NopCloser(contentOf(archive)), archive.Digest))
	_, onDisk := archive.content.(*os.File)
	if left, _ := os.ReadDir(temporary); err != nil || size <= maxInMemory || !onDisk || len(left) > 0 {
		t.Errorf("read %d bytes, %v; on disk: %v; left %v", size, err, onDisk, left)
	}
	if full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0); err == nil {
		defer full.Close()
		_, err = listing.writeFile(full)
		wantError(t, err, syscall.ENOSPC.Error(), "TMPDIR")
	}
}

func tarOf(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	for _, header := range headers {
		check(t, writer.WriteHeader(&header))
	}
	check(t, writer.Close())
	return &buffer
}

func TestUnpackRefusesWhatLeadsOut(t *testing.T) {
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	top := t.TempDir()
	for name, header := range map[string]tar.Header{
		"parent":           {Name: "a/../../x"},
		"absolute":         {Name: filepath.Join(top, "x")},
		"link up":          link("a/l", "../../x"),
		"absolute link":    link("l", top),
		"link by way of .": link("l", "self/.."),
		"hard link":        {Typeflag: tar.TypeLink, Name: "h", Linkname: "fine"},
		"device":           {Typeflag: tar.TypeChar, Name: "d"},
	} {
		_, err := Unpack(tarOf(t, tar.Header{Name: "fine"}, link("self", "."), header), filepath.Join(top, "in"))
		wantError(t, err, "is refused")
		if got := shipped(mustScan(t, top, Options{})); len(got) > 0 {
			t.Errorf("%s left %q", name, got)
		}
	}
	written, err := Unpack(tarOf(t, link("self", "."), link("self/l", "..")), filepath.Join(top, "in"))
	if err != nil || !slices.Equal(written, []string{"self"}) {
		t.Errorf("through a link: wrote %q, %v", written, err)
	}
}

func TestUnpackLeavesWhatExists(t *testing.T) {
	top := tree{"in/old": "mine", "in/data": "-> ../out", "in/dangling": "-> ../out/new", "out/": ""}.create(t)
	written, err := Unpack(tarOf(t, tar.Header{Name: "old"}, tar.Header{Name: "data/x"}, tar.Header{Name: "dangling"}, tar.Header{Name: "a/new"}), filepath.Join(top, "in"))
	old, _ := os.ReadFile(filepath.Join(top, "in/old"))
	if outside, _ := os.ReadDir(filepath.Join(top, "out")); err != nil || !slices.Equal(written, []string{"a/new"}) || string(old) != "mine" || len(outside) > 0 {
		t.Errorf("wrote %q, %v; old holds %q; outside are %v", written, err, old, outside)
	}
}

func TestUnpackReportsABadChecksum(t *testing.T) {
	dir := t.TempDir()
	_, err := Unpack(io.MultiReader(tarOf(t, tar.Header{Name: "a"}), iotest.ErrReader(store.ErrChecksum)), dir)
	if left, _ := os.ReadDir(dir); !errors.Is(err, store.ErrChecksum) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestUnpackIsBounded(t *testing.T) {
	_, err := Unpack(tarOf(t, slices.Repeat([]tar.Header{{Typeflag: tar.TypeDir, Name: "a/"}}, MaxEntries+1)...), t.TempDir())
	wantError(t, err, "more than 100000 entries")
}
