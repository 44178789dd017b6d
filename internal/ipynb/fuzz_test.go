package ipynb

import (
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzParse(f *testing.F) {
	fuzztest.Files(f, "../../examples/*.ipynb")
	fuzztest.Texts(f, `{"nbformat": 4, "cells": [{"cell_type": "raw"}, {"cell_type": "code", "source": ["a\r\n", "b"], "metadata": {"tags": ["parameters"]}}, {"cell_type": "code", "source": "c"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		cells, err := parse([]byte(text))
		if (err == nil) != slices.ContainsFunc(cells, func(cell Cell) bool { return strings.TrimSpace(cell.Source) != "" }) || err != nil && !strings.Contains(err.Error(), "; ") {
			t.Errorf("got %v and %v, and want code, or a cause and a fix", cells, err)
		}
		for i, cell := range cells {
			if cell.Number <= i || i > 0 && cell.Number <= cells[i-1].Number {
				t.Errorf("the cells are %v", cells)
			}
		}
	})
}
