package python

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// notebookOf writes a notebook whose first cell has a tag.
func notebookOf(t *testing.T, tag string, sources ...string) string {
	t.Helper()
	var cells []any
	for _, source := range sources {
		cells, tag = append(cells, map[string]any{"cell_type": "code", "source": source, "metadata": map[string]any{"tags": []string{tag}}}), ""
	}
	data, _ := json.Marshal(map[string]any{"nbformat": 4, "cells": cells})
	path := filepath.Join(t.TempDir(), "a.ipynb")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNotebookImports(t *testing.T) {
	for _, c := range []struct {
		cells     []string
		framework Framework
		checked   []string
	}{
		{[]string{"%matplotlib inline\nimport numpy", "%%time\nimport torch"}, PyTorch, []string{"numpy", "torch"}},
		{[]string{"x = (1\n  != 2)", "x = (", "import jax"}, JAX, []string{"jax"}},
		{[]string{"!pip install it's (\nimport tensorflow"}, TensorFlow, nil},
		{[]string{"%%writefile own.py\nimport torch", "import own"}, None, nil},
	} {
		path := notebookOf(t, "", c.cells...)
		imports, err := ReadImports(filepath.Dir(path), path)
		if err != nil {
			t.Fatal(err)
		}
		framework, _ := imports.Framework()
		checked := Request{Root: filepath.Dir(path), Imports: imports, Dependencies: &Dependencies{}}.modulesToCheck()
		if framework != c.framework || !slices.Equal(checked, c.checked) {
			t.Errorf("%q: got %s and %q, want %s and %q", c.cells, framework, checked, c.framework, c.checked)
		}
	}
}

func TestNotebookCluesNameTheirCell(t *testing.T) {
	path := notebookOf(t, "", "from torch.nn.parallel import DistributedDataParallel as DDP", "\nmodel = DDP(model)")
	clues, _, err := ReadClues(filepath.Dir(path), path)
	if want := (Sighting{"a.ipynb (cell 2)", 2, "model = DDP(model)"}); err != nil || clues[WrapsModel] != want {
		t.Errorf("got %+v, %v; want %+v", clues[WrapsModel], err, want)
	}
}

func TestAssignedNames(t *testing.T) {
	got := assignedIn("a = 1; b = c = f(x=2)\nd: list[int] = []\n(e, f) = 1, 2\ng: int\n# h = 1\ni == 2\nj.k = 3\nl[0] = 4\nif m:\n  n = 5\nelse:\n  a = 6\ndef o(p=1):\n  q = 7\nr += 1\nprint(s, t=1)\nu = lambda v=1: v")
	if want := strings.Fields("a b c d e f g n u"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAContinuedLineIsNoMagic(t *testing.T) {
	for _, statement := range []string{"tag = ('run-%d'\n  %seed)", "tag = 'run-%d' \\\n  %seed", "tag = '''run\n%d'''"} {
		cell := statement + " # (\n%env A=(\nlr = 0.1"
		if code, altersImports := withoutMagics(cell); code != statement+" # (\npass\nlr = 0.1" || altersImports {
			t.Errorf("%q became %q, %t", cell, code, altersImports)
		}
	}
}

func TestCheckParameters(t *testing.T) {
	for _, c := range []struct{ tag, name, want string }{
		{"parameters", "epochs", ""},
		{"parameters", "epoch", `no parameter "epoch"; did you mean "epochs"?`},
		{"parameters", "later", "in cell 1, which has epochs, lr"},
		{"parameters", "import os;lr", "no parameter"},
		{"", "later", "give cell 2, which assigns later, that tag"},
	} {
		err := CheckParameters(notebookOf(t, c.tag, "epochs = 1\nlr = 0.1", "later = 2"), []string{c.name})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
