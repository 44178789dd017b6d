package ipynb

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func readText(t *testing.T, text string) ([]Cell, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a.ipynb")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestReadsTheCellsThatRun(t *testing.T) {
	cells, err := readText(t, "\ufeff"+`{"nbformat": 4, "cells": [
		{"cell_type": "markdown", "source": "import nothing"},
		{"cell_type": "code", "source": ["a = 1\r\n", "b = 2"], "metadata": {"tags": ["parameters"]}},
		{"cell_type": "code", "source": "skipped", "metadata": {"tags": ["skip-execution"]}},
		{"cell_type": "code", "source": "print(a)", "outputs": [{"text": 3, "data": {"application/json": [NaN, -Infinity]}}]}]}`)
	want := []Cell{{2, "a = 1\nb = 2", []string{"parameters"}}, {4, "print(a)", nil}}
	if err != nil || !reflect.DeepEqual(cells, want) {
		t.Fatalf("got %+v, %v; want %+v", cells, err, want)
	}
	if name := cells[1].Name("x/a.ipynb"); name != "x/a.ipynb (cell 4)" || FileOf(name) != "x/a.ipynb" {
		t.Errorf("got the name %q, of the file %q", name, FileOf(name))
	}
}

func TestRefusesWhatCannotRun(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "a.ipynb is empty",
		"{\n\"cells\": [,]}":               "not valid JSON at line 2",
		"{\n<<<<<<< HEAD\n":                "merge conflict",
		"version https://git-lfs.github":   "git lfs pull",
		`{"kind": "Job"}`:                  "has no nbformat",
		`[1]`:                              "its content cannot be a JSON array",
		`{"nbformat": 3}`:                  "has nbformat 3, and only 4 is read",
		`{"nbformat": 4, "cells": []}`:     "has no code to run",
		`{"nbformat": 4, "cells": "text"}`: "cannot be a JSON string",
		`{"nbformat": 4, "metadata": {"kernelspec": {"language": "R"}}}`:    `a kernel of "R"`,
		`{"nbformat": 4, "metadata": {"language_info": {"name": "julia"}}}`: `a kernel of "julia"`,
		`{"nbformat": 4, "cells": [{"cell_type": "raw"}, {"source": "a"}]}`: "no cell_type in cell 2",
		`{"nbformat": 4, "cells": [{"cell_type": "Code", "source": "a"}]}`:  `unknown cell_type "Code" in cell 1`,
	} {
		if _, err := readText(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "; ") {
			t.Errorf("%q: got %v, want %q and a fix", text, err, want)
		}
	}
}
