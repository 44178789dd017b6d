package python

import (
	"path/filepath"
	"strings"
)

// readInlineMetadata reads a script's PEP 723 block, and reports whether it has one.
func (d *dependencyReader) readInlineMetadata(script string) (bool, error) {
	source, err := readCode(script)
	if err != nil {
		return false, place{file: d.name(script)}.errorf("cannot read it: %v; name a script that you can read", err)
	}
	start, text, closed := inlineBlock(source)
	if start == 0 {
		return false, nil
	}
	at := place{d.name(script), start}
	if !closed {
		d.warn(at, "this block is not read, as it never ends; start each of its lines with # and end it with # ///")
		return false, nil
	}
	var block struct {
		declarations
		Tool struct{ UV uvConfig }
	}
	if err := decodeTOML(at, text, &block); err != nil {
		return true, err
	}
	d.Source, d.index = at.file, block.Tool.UV.settings()
	d.ship(script, at)
	d.warnOfSources(at, block.Tool.UV)
	for _, line := range block.Dependencies {
		r, err := parseAt(lineOf(at, text, line), line)
		if err == nil {
			err = d.add(filepath.Dir(script), r)
		}
		if err != nil {
			return true, err
		}
	}
	return true, d.requirePython(lineOf(at, text, block.RequiresPython), block.RequiresPython)
}

// inlineBlock returns the line on which the block opens, or 0, and its TOML.
func inlineBlock(source string) (start int, text string, closed bool) {
	var content strings.Builder
	number := 0
	for line := range strings.Lines(source) {
		number++
		line = strings.TrimSpace(strings.ReplaceAll(line, "\u00a0", " "))
		switch {
		case start == 0 && line == "# /// script":
			start = number
		case start == 0:
		case line == "# ///":
			return start, content.String(), true
		case !strings.HasPrefix(line, "#"):
			return start, "", false
		default:
			content.WriteString(line[1:] + "\n")
		}
	}
	return start, "", false
}
