package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// The errors of requests that no retry can mend.
var (
	// ErrInvalid says that a name or a size is not allowed.
	ErrInvalid = errors.New("refused by the file store")
	// ErrSuperseded says that the writer is a replica that has been replaced.
	ErrSuperseded = errors.New("this replica has been replaced")
)

// The store's limits, beside MaxFiles.
const (
	// MaxBlobSize is the most bytes in one archive or output file.
	MaxBlobSize = 128 << 30
	// MaxOutputsSize is the most bytes that one replica's Outputs take as JSON.
	MaxOutputsSize = 64 << 20
	// MaxRecordSize is the most bytes that a Record takes as JSON.
	MaxRecordSize = 64 << 10

	maxArchives = 256
	maxPath     = 4096
)

// validateName admits what is safe in a key, a URL and a file name alike. The
// underscore is left out because it joins the parts of a log's ID.
func validateName(what, name string, longest int) error {
	valid := name != "" && len(name) <= longest
	for i, c := range []byte(name) {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		valid = valid && (alphanumeric || i > 0 && (c == '-' || c == '.'))
	}
	if !valid {
		return fmt.Errorf("%w: %.300q is not a %s; give 1 to %d letters, digits, dashes and dots that start with a letter or digit", ErrInvalid, name, what, longest)
	}
	return nil
}

// ValidateNamespace refuses what cannot be a namespace.
func ValidateNamespace(namespace string) error { return validateName("namespace", namespace, 63) }

// ValidateReplica refuses what cannot be the name of a replica.
func ValidateReplica(replica string) error { return validateName("replica", replica, 80) }

func validateJobName(name string) error { return validateName("job's name", name, 253) }

// Validate refuses names that the store cannot keep files under.
func (j Job) Validate() error {
	return cmp.Or(ValidateNamespace(j.Namespace), validateJobName(j.Name), validateName("UID", j.UID, 48))
}

// Validate refuses a blob that the store cannot keep.
func (b Blob) Validate() error {
	if b.Size < 0 || b.Size > MaxBlobSize {
		return fmt.Errorf("%w: a file of %d bytes is outside the limit of %d GiB; split it", ErrInvalid, b.Size, MaxBlobSize>>30)
	}
	return b.Digest.Validate()
}

// Validate refuses a record that the store cannot keep.
func (r Record) Validate() error {
	if len(r.Archives) > maxArchives {
		return fmt.Errorf("%w: a job starts from at most %d archives, not %d; join some", ErrInvalid, maxArchives, len(r.Archives))
	}
	err := cmp.Or(r.Job.Validate(), validateName("kind", r.Kind, 63))
	for _, digest := range r.Archives {
		err = cmp.Or(err, digest.Validate())
	}
	return err
}

// Validate refuses a log that the store cannot keep.
func (l Log) Validate() error {
	if l.Attempt < 0 || l.Run < 0 {
		return fmt.Errorf("%w: a log has attempt %d and run %d; count both from 0", ErrInvalid, l.Attempt, l.Run)
	}
	return cmp.Or(ValidateReplica(l.Replica), validateName("UID", l.Pod, 48), validateName("container", l.Container, 63))
}

// Validate refuses outputs that could not all be written below one folder.
func (o Outputs) Validate() error {
	if err := ValidateReplica(o.Replica); err != nil {
		return err
	}
	if len(o.Files) > MaxFiles {
		return fmt.Errorf("%w: a replica keeps at most %d files, not %d; pack small ones together", ErrInvalid, MaxFiles, len(o.Files))
	}
	paths := make(map[string]bool, len(o.Files))
	for _, file := range o.Files {
		if err := cmp.Or(validatePath(file.Path), file.Validate()); err != nil {
			return err
		}
		if paths[file.Path] {
			return fmt.Errorf("%w: output %q is named twice; name it once", ErrInvalid, file.Path)
		}
		paths[file.Path] = true
	}
	for _, file := range o.Files {
		for folder := path.Dir(file.Path); folder != "."; folder = path.Dir(folder) {
			if paths[folder] {
				return fmt.Errorf("%w: output %q is both a file and a folder; leave one out", ErrInvalid, folder)
			}
		}
	}
	return nil
}

func validatePath(name string) error {
	if !fs.ValidPath(name) || name == "." || len(name) > maxPath || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%w: %.300q is not the path of an output; give a relative, clean path of at most %d bytes of UTF-8", ErrInvalid, name, maxPath)
	}
	return nil
}
