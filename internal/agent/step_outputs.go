package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pyjson"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// report is what kfp's executor writes.
type report struct {
	ParameterValues map[string]json.RawMessage `json:"parameterValues"`
	Artifacts       map[string]struct {
		Artifacts []struct {
			URI        string          `json:"uri"`
			CustomPath string          `json:"custom_path"`
			Metadata   json.RawMessage `json:"metadata"`
		} `json:"artifacts"`
	} `json:"artifacts"`
}

// kept is a file on its way to the store. It has no source if it only marks an empty folder.
type kept struct {
	store.File
	source string
}

// keep stores the outputs and the result at one moment, which is when the step has succeeded.
func (s *step) keep(ctx context.Context) error {
	told, err := s.readReport()
	if err != nil {
		return err
	}
	result := handover.Result{Values: told.ParameterValues, Texts: map[string]string{}, Artifacts: map[string]handover.Artifact{}}
	for _, value := range s.Values {
		if text, err := s.readText(value.Path, handover.MaxValue); err == nil {
			result.Texts[value.Name] = text
		} else if !value.Optional && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("output %q %w; pass it as a file or an artifact", value.Name, err)
		}
	}
	outputs := store.Outputs{Replica: s.holder, Attempt: s.attempt}
	beside := s.sortStrays(told)
	for _, output := range s.Outputs {
		artifact, files, err := s.keepArtifact(ctx, output, told, beside[output.Path])
		if err != nil {
			return fmt.Errorf("output %q: %w", output.Name, err)
		}
		result.Artifacts[output.Name], outputs.Files = artifact, append(outputs.Files, files...)
	}
	if outputs.Result, err = json.Marshal(result); err != nil || len(outputs.Result) > handover.MaxResult {
		return cmp.Or(err, fmt.Errorf("the step's values and metadata take more than %d MiB; pass them as files or artifacts", handover.MaxResult>>20))
	}
	return persist(ctx, "saving the outputs", func() error { return s.files.CommitOutputs(ctx, s.run, outputs) })
}

// isFresh tells a process's own output from what an earlier one left at a path that they share.
func (s *step) isFresh(name string, info fs.FileInfo) bool {
	const coarsestClock = 50 * time.Millisecond
	return !s.isProcess() || s.isOwn(name) || info.IsDir() || info.ModTime().After(s.began.Add(-coarsestClock)) || s.Report != ""
}

func (s *step) readText(name string, limit int) (string, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return "", err
	case !s.isFresh(name, info):
		return "", fs.ErrNotExist
	case !info.Mode().IsRegular() || info.Size() > int64(limit):
		return "", fmt.Errorf("is a folder, or has more than %d MiB", limit>>20)
	}
	data, err := os.ReadFile(name)
	if err == nil && !utf8.Valid(data) {
		return "", errors.New("is not UTF-8")
	}
	return string(data), err
}

func (s *step) readReport() (told report, err error) {
	text, err := s.readText(s.Report, handover.MaxResult)
	if errors.Is(err, fs.ErrNotExist) {
		return told, nil
	} else if err != nil {
		return told, fmt.Errorf("the file of the step's values and metadata %w; pass large ones as artifacts", err)
	}
	if err := json.Unmarshal(pyjson.Standard([]byte(text)), &told); err != nil {
		return told, fmt.Errorf("%s is not an executor's output: %w; write the JSON that kfp does", s.Report, err)
	}
	return told, nil
}

// sortStrays looks in the folder of kfp 2's artifacts for what is none of them. It returns the
// endings of the names that start with an artifact's path, by that path, and warns of the others.
func (s *step) sortStrays(told report) map[string][]string {
	if s.Report == "" {
		return nil
	}
	named, endings := []string{s.Report}, map[string][]string{}
	for _, output := range s.Outputs {
		named = append(named, output.Path)
		for _, given := range told.Artifacts[output.Name].Artifacts {
			named = append(named, given.CustomPath, given.URI)
		}
	}
	entries, _ := os.ReadDir(filepath.Dir(s.Report)) // a step may have removed it
	for _, entry := range entries {
		stray, owner := filepath.Join(filepath.Dir(s.Report), entry.Name()), ""
		for _, output := range s.Outputs {
			if strings.HasPrefix(stray, output.Path) && len(output.Path) > len(owner) {
				owner = output.Path
			}
		}
		switch {
		case slices.ContainsFunc(named, func(name string) bool { return strings.HasPrefix(name+"/", stray+"/") }):
		case owner == "":
			sayf("warning: %s is not kept, as it is at no output's path; write it at one, or in a folder there", stray)
		default:
			endings[owner] = append(endings[owner], stray[len(owner):])
		}
	}
	return endings
}

func (s *step) keepArtifact(ctx context.Context, output handover.Output, told report, beside []string) (artifact handover.Artifact, _ []store.File, _ error) {
	source, name := output.Path, handover.Slug(output.Name)
	if given := told.Artifacts[output.Name].Artifacts; len(given) > 1 {
		return artifact, nil, errors.New("a step cannot return a list of artifacts; write them into one folder")
	} else if len(given) == 1 {
		if artifact.Metadata, source = given[0].Metadata, cmp.Or(given[0].CustomPath, given[0].URI, source); strings.Contains(source, "://") {
			artifact.URI = source
			return artifact, nil, nil
		}
		if extension := handover.Slug(filepath.Ext(source)); source != output.Path && extension != "_" { // readers often go by it
			name += extension
		}
	}
	var files []kept
	info, err := os.Stat(source)
	isFolder := err == nil && info.IsDir()
	if errors.Is(err, fs.ErrNotExist) || err == nil && !s.isFresh(source, info) {
		err = nil
	} else {
		err = listFiles(source, name, nil, &files)
	}
	for _, ending := range beside {
		err = errors.Join(err, listFiles(output.Path+ending, name+ending, nil, &files))
	}
	if err != nil || len(files) == 0 {
		return artifact, nil, err
	}
	err = store.InParallel(ctx, parallelTransfers, len(files), func(ctx context.Context, i int) error {
		return persist(ctx, "saving "+files[i].Path, func() error { return s.put(ctx, &files[i]) })
	})
	artifact.Stored = &handover.Stored{Holders: []string{s.holder}, Path: name, IsFolder: isFolder, Beside: beside}
	stored, digest := make([]store.File, len(files)), sha256.New()
	for i, file := range files {
		stored[i], artifact.Stored.Size = file.File, artifact.Stored.Size+file.Size
		_, _ = fmt.Fprintf(digest, "%q %s %t\n", file.Path[len(name):], file.Digest, file.Executable)
	}
	artifact.Stored.Digest = fmt.Sprintf("%x", digest.Sum(nil))
	return artifact, stored, err
}

// listFiles follows links, as their targets would not be there for the next step.
func listFiles(source, name string, above []fs.FileInfo, files *[]kept) error {
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && !info.IsDir() && !info.Mode().IsRegular():
		sayf("warning: %s is left out, as it is no file or folder", name)
		return nil
	case err != nil:
		return err
	case len(*files) >= store.MaxFiles:
		return fmt.Errorf("it has more than %d files; pack small ones together", store.MaxFiles)
	case !info.IsDir():
		*files = append(*files, kept{store.File{Path: name, Executable: info.Mode()&0o100 != 0, ModifiedAt: info.ModTime()}, source})
		return nil
	case slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
		return fmt.Errorf("%s is a link to a folder that holds it; remove the link", name)
	}
	entries, err := os.ReadDir(source)
	before := len(*files)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = listFiles(filepath.Join(source, entries[i].Name()), path.Join(name, entries[i].Name()), append(slices.Clip(above), info), files)
	}
	if len(*files) == before {
		*files = append(*files, kept{File: store.File{Path: path.Join(name, handover.EmptyMarker), ModifiedAt: info.ModTime()}})
	}
	return err
}

func (s *step) put(ctx context.Context, file *kept) error {
	content, err := os.Open(cmp.Or(file.source, os.DevNull))
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if file.Blob, err = store.Hash(io.LimitReader(content, store.MaxBlobSize+1)); err != nil {
		return err
	}
	return s.files.PutOutput(ctx, s.run, s.holder, file.Blob, content)
}
