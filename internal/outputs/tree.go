package outputs

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// spareFolder takes the files whose own path is taken.
const spareFolder = "replicas"

// Entry is a file of the tree. Its JSON form is a promise.
type Entry struct {
	Path    string `json:"path"`
	Size    int64  `json:"size"`
	Replica string `json:"replica"`

	file store.File
}

// Tree is a job's outputs.
type Tree struct {
	Files []Entry `json:"files"`
	// Warnings say what was left out.
	Warnings []string `json:"warnings"`

	source opener
	taken  map[string]*Entry
}

// Read merges the replicas' files. Where several have one path the first replica's
// keeps it, a file with the same content is dropped, and any other moves under replicas/.
func Read(ctx context.Context, source Source) (*Tree, error) {
	sets, err := source.Sets(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(sets, func(a, b store.Outputs) int { return naming.CompareReplicas(a.Replica, b.Replica) })
	tree := &Tree{Files: []Entry{}, Warnings: []string{}, source: source, taken: map[string]*Entry{}}
	for _, set := range sets {
		if set.Omitted != "" {
			tree.Warnings = append(tree.Warnings, set.Replica+": "+set.Omitted)
		}
		// That puts the output folder's files before the project's.
		slices.SortFunc(set.Files, func(a, b store.File) int { return cmp.Compare(a.Path, b.Path) })
		for _, file := range set.Files {
			if err := tree.add(ctx, Entry{Size: file.Size, Replica: set.Replica, file: file}); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(tree.Files, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return tree, nil
}

func (t *Tree) add(ctx context.Context, entry Entry) error {
	own := workspace.Name(entry.file.Path)
	if holder := t.taken[own]; holder != nil && holder.Size == entry.Size {
		if same, err := t.same(ctx, holder, &entry); same || err != nil {
			return err
		}
	}
	entry.Path = own
	for try := 0; !t.isFree(entry.Path); try++ {
		switch try {
		case 0:
			entry.Path = path.Join(spareFolder, entry.Replica, own)
		case 1:
			entry.Path = path.Join(spareFolder, entry.Replica, entry.file.Path)
		default:
			entry.Path = path.Join(fmt.Sprintf("%s-%d", spareFolder, try), entry.Replica, entry.file.Path)
		}
	}
	t.put(entry.Path, entry.Replica, entry.file)
	return nil
}

// put adds a file, unless its path is taken.
func (t *Tree) put(name, replica string, file store.File) {
	if !t.isFree(name) {
		return
	}
	entry := Entry{Path: name, Size: file.Size, Replica: replica, file: file}
	t.Files, t.taken[name] = append(t.Files, entry), &entry
	for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
		t.taken[folder] = nil
	}
}

// isFree is false for the path of a file or folder, and for one below a file.
func (t *Tree) isFree(name string) bool {
	for folder := path.Dir(name); folder != "." && folder != "/"; folder = path.Dir(folder) {
		if t.taken[folder] != nil {
			return false
		}
	}
	_, taken := t.taken[name]
	return !taken
}

func (t *Tree) same(ctx context.Context, a, b *Entry) (bool, error) {
	err := cmp.Or(t.digest(ctx, a), t.digest(ctx, b))
	return a.file.Digest == b.file.Digest, err
}

func (t *Tree) digest(ctx context.Context, entry *Entry) error {
	if entry.file.Digest != "" {
		return nil
	}
	content, err := t.source.Open(ctx, entry.Replica, entry.file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	blob, err := store.Hash(content)
	entry.file.Digest = blob.Digest
	return err
}

// Size is that of all the files.
func (t *Tree) Size() (size int64) {
	for _, entry := range t.Files {
		size += entry.Size
	}
	return size
}

// TopLevel lists the first part of each path once, with a slash after a folder's.
func (t *Tree) TopLevel() []string {
	var names []string
	for _, entry := range t.Files {
		names = append(names, strings.SplitAfter(entry.Path, "/")[0])
	}
	return slices.Compact(names)
}

// Within is the deepest of a Folder's replicas or their two folders that holds all the files.
func (t *Tree) Within() string {
	within := func(prefix string) bool {
		return !slices.ContainsFunc(t.Files, func(entry Entry) bool { return !strings.HasPrefix(entry.Replica+"/"+entry.file.Path, prefix+"/") })
	}
	if len(t.Files) > 0 {
		first := t.Files[0].Replica
		for _, prefix := range []string{first + "/" + workspace.OutputFolder, first + "/" + workspace.ProjectFolder, first} {
			if within(prefix) {
				return prefix
			}
		}
	}
	return "."
}
