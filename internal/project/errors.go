package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// cause drops the operation and path from an error, for messages that name the path themselves.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

// Share is how much of a folder lies under one path. A folder's path ends with a slash.
type Share struct {
	Path  string
	Size  int64
	Files int
}

// TooLargeError says that a folder is over the limit on size, or over MaxEntries.
// The caller adds the fix, which depends on its flags.
type TooLargeError struct {
	Root        string
	Size, Limit int64
	// TooMany says that counting stopped at MaxEntries, so Size is a lower bound.
	TooMany bool
	Largest []Share
}

func (e *TooLargeError) Error() string {
	var text strings.Builder
	if e.TooMany {
		fmt.Fprintf(&text, "%s holds more than %s files and folders (at least %s), which is the limit. The fullest paths:\n",
			e.Root, humanize.Comma(MaxEntries), formatSize(e.Size))
	} else {
		fmt.Fprintf(&text, "%s holds %s, over the limit of %s. The largest paths:\n", e.Root, formatSize(e.Size), formatSize(e.Limit))
	}
	for _, share := range e.Largest {
		fmt.Fprintf(&text, "%10s  %s", formatSize(share.Size), share.Path)
		if share.Files > 1 {
			fmt.Fprintf(&text, " (%s files)", humanize.Comma(int64(share.Files)))
		}
		text.WriteByte('\n')
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func formatSize(size int64) string { return humanize.IBytes(uint64(size)) }

// largest returns the heaviest paths, by size or by count. A folder gives way to
// a path inside it that makes up nearly all of it, as that is the one to ignore.
func largest(entries []entry, byCount bool) []Share {
	const shown = 8
	weight := func(share Share) int64 {
		if byCount {
			return int64(share.Files)
		}
		return share.Size
	}
	sharesOf := func(prefix string) []Share {
		shares := map[string]Share{}
		for _, e := range entries {
			rest, under := strings.CutPrefix(e.path, prefix)
			if !under || e.dir {
				continue
			}
			name := prefix + strings.SplitAfterN(rest, "/", 2)[0]
			shares[name] = Share{name, shares[name].Size + e.size, shares[name].Files + 1}
		}
		return slices.SortedFunc(maps.Values(shares), func(a, b Share) int {
			return cmp.Or(cmp.Compare(weight(b), weight(a)), cmp.Compare(a.Path, b.Path))
		})
	}
	shares := sharesOf("")
	shares = shares[:min(shown, len(shares))]
	for i := range shares {
		for strings.HasSuffix(shares[i].Path, "/") {
			heaviest := sharesOf(shares[i].Path)[0]
			if weight(heaviest)*10 <= weight(shares[i])*9 {
				break
			}
			shares[i] = heaviest
		}
	}
	return shares
}
