package project

// DefaultLimit is the most bytes that a project ships unless the user allows more.
const DefaultLimit = 500 << 20

// MaxEntries is the most files, links and folders in an archive.
const MaxEntries = 100_000

// Options say what Scan lists.
type Options struct {
	// Limit is the most bytes in all files together. Zero is no limit.
	Limit int64
	// Keep are relative paths of files that are shipped even if they are ignored.
	Keep []string
	// Everything reads no ignore files, as suits a folder of data.
	Everything bool
	// Skip are absolute folders that are neither entered nor reported.
	Skip []string
}

// Reason is why a path stays behind.
type Reason string

// The reasons, worded for people.
const (
	Ignored Reason = "ignored"
	// Private is version control, Python environments and .env files.
	Private Reason = "private"
	Cache   Reason = "cache"
	// Linked is a link to a folder outside the project.
	Linked Reason = "link to a folder outside"
	// Special is a socket, pipe, device or link to nothing.
	Special Reason = "not a file"
)

// Left is the topmost path of something that stays behind.
type Left struct {
	// Path is relative and separated by slashes.
	Path   string
	Dir    bool
	Reason Reason
}

// Listing is what a folder ships, and what it does not.
type Listing struct {
	Root string
	// Files counts files and links, and Size their bytes.
	Files int
	Size  int64
	Left  []Left

	entries []entry
	isData  bool
}

// entry is a folder, a link if it has a target, or else a file.
type entry struct {
	path   string
	dir    bool
	target string
	size   int64
}

// Paths lists its files and links, relative to its root.
func (l *Listing) Paths() (paths []string) {
	for _, each := range l.entries {
		if !each.dir {
			paths = append(paths, each.path)
		}
	}
	return paths
}
