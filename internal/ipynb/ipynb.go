// Package ipynb reads Jupyter's notebook files, and holds the Python program that runs one as a script.
package ipynb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/trainyard-ml/trainyard/internal/bounded"
	"github.com/trainyard-ml/trainyard/internal/pyjson"
)

const (
	// Extension ends a notebook's name.
	Extension = ".ipynb"
	// ParametersTag marks the cell that assigns the parameters their defaults, as for papermill.
	ParametersTag = "parameters"
	skipTag       = "skip-execution"

	maxSize = 64 << 20
	format  = 4
	resave  = "open it in Jupyter and save it again"
	setType = `set it to "code", "markdown" or "raw" in a text editor`
)

// Is reports whether a path names a notebook.
func Is(path string) bool { return strings.EqualFold(filepath.Ext(path), Extension) }

// Cell is a cell of code that runs.
type Cell struct {
	// Number counts all of the notebook's cells from 1, as JupyterLab's status bar does.
	Number int
	Source string
	Tags   []string
}

// Name is what messages and tracebacks call a cell of a file.
func (c Cell) Name(file string) string { return fmt.Sprintf("%s (cell %d)", file, c.Number) }

// FileOf undoes Name. It returns other names as they are.
func FileOf(name string) string {
	if i := strings.LastIndex(name, " (cell "); i > 0 && Is(name[:i]) {
		return name[:i]
	}
	return name
}

type document struct {
	Format   int `json:"nbformat"`
	Metadata struct {
		Kernel   struct{ Name, Language string } `json:"kernelspec"`
		Language struct{ Name string }           `json:"language_info"`
	}
	Cells []struct {
		Type     string `json:"cell_type"`
		Source   lines
		Metadata struct{ Tags []string }
	}
}

// lines is a text, which the format may split into a list.
type lines string

func (l *lines) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*string)(l))
	}
	var parts []string
	err := json.Unmarshal(data, &parts)
	*l = lines(strings.Join(parts, ""))
	return err
}

// Read returns the cells that run. Its errors name the file, and give a fix.
func Read(path string) ([]Cell, error) {
	cells, err := read(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot be read: %w; name a notebook that you can read", pathErr.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", filepath.Base(path), err)
	}
	return cells, nil
}

func read(path string) ([]Cell, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := bounded.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, fmt.Errorf("is over the limit of %d MiB; clear its outputs with: jupyter nbconvert --clear-output", maxSize>>20)
	} else if err != nil {
		return nil, err
	}
	return parse(data)
}

func parse(data []byte) (cells []Cell, err error) {
	var notebook document
	data = pyjson.Standard(data) // an output, such as a plot's, may hold NaN
	if err := json.Unmarshal(data, &notebook); err != nil {
		return nil, explainJSON(data, err)
	}
	language := cmp.Or(notebook.Metadata.Kernel.Language, notebook.Metadata.Language.Name, "python")
	switch {
	case notebook.Format == 0:
		return nil, errors.New("is no notebook, as it has no nbformat; name a file that Jupyter has saved")
	case notebook.Format != format:
		return nil, fmt.Errorf("has nbformat %d, and only %d is read; convert it with: jupyter nbconvert --to notebook --nbformat %[2]d", notebook.Format, format)
	case !strings.Contains(strings.ToLower(language), "python"):
		return nil, fmt.Errorf("is for a kernel of %.40q, and only Python's cells can be run; use a command, as in: trainyard run -- jupyter execute NOTEBOOK", language)
	}
	for i, cell := range notebook.Cells {
		if cell.Type == "" {
			return nil, fmt.Errorf("has no cell_type in cell %d, so it is unknown whether that should run; %s", i+1, setType)
		} else if !slices.Contains([]string{"code", "markdown", "raw"}, cell.Type) {
			return nil, fmt.Errorf("has the unknown cell_type %.40q in cell %d; %s", cell.Type, i+1, setType)
		}
		if cell.Type == "code" && !slices.Contains(cell.Metadata.Tags, skipTag) {
			cells = append(cells, Cell{Number: i + 1, Source: strings.ReplaceAll(string(cell.Source), "\r\n", "\n"), Tags: cell.Metadata.Tags})
		}
	}
	if !slices.ContainsFunc(cells, func(cell Cell) bool { return strings.TrimSpace(cell.Source) != "" }) {
		return nil, errors.New("has no code to run; if it is open in Jupyter, save it first")
	}
	return cells, nil
}

func explainJSON(data []byte, err error) error {
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return errors.New("is empty; if it is open in Jupyter, save it first")
	case bytes.Contains(data, []byte("\n<<<<<<< ")):
		return errors.New("holds a merge conflict; resolve that first")
	case bytes.HasPrefix(data, []byte("version https://git-lfs")):
		return errors.New("is only a pointer of Git LFS; fetch it with: git lfs pull")
	case isSyntax:
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return fmt.Errorf("is not valid JSON at line %d: %w; repair it, or restore it from .ipynb_checkpoints", line, err)
	case isMistyped:
		return fmt.Errorf("is no notebook, as its %s cannot be a JSON %s; %s", cmp.Or(mistyped.Field, "content"), mistyped.Value, resave)
	}
	return fmt.Errorf("is no notebook: %w; %s", err, resave)
}
