package python

import (
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// readRequirements reads a file in pip's format, which is named at from.
func (d *dependencyReader) readRequirements(file string, from place, constrains bool) error {
	key := file + strconv.FormatBool(constrains)
	if d.seen[key] {
		return nil
	}
	d.seen[key] = true
	text, err := d.read(file, from)
	if err != nil {
		return err
	}
	if strings.ContainsRune(text, 0) {
		return place{file: d.name(file)}.errorf("this is not plain text; save it as UTF-8")
	}
	for number, line := range requirementLines(text) {
		at := place{d.name(file), number}
		if strings.HasPrefix(line, "-") {
			err = d.readOptions(at, filepath.Dir(file), line, constrains)
		} else {
			err = d.readRequirement(at, filepath.Dir(file), line, constrains)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// requirementLines joins continued lines and drops comments.
func requirementLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var joined strings.Builder
		first := 0
		for i, line := range strings.Split(strings.ReplaceAll(text, "\t", " ")+"\n", "\n") {
			if joined.Len() == 0 {
				first = i + 1
			}
			if comment := strings.Index(" "+line, " #"); comment >= 0 {
				line = line[:comment]
			}
			line, continued := strings.CutSuffix(strings.TrimRight(line, " "), `\`)
			joined.WriteString(line)
			if continued {
				continue
			}
			if whole := strings.TrimSpace(joined.String()); whole != "" && !yield(first, whole) {
				return
			}
			joined.Reset()
		}
	}
}

func (d *dependencyReader) readRequirement(at place, dir, line string, constrains bool) error {
	text, options, _ := strings.Cut(line, " --")
	var hashes []string
	for option := range strings.SplitSeq(options, " --") {
		if name, value := cutOption(option); name == "hash" {
			hashes = append(hashes, value)
		} else if name != "" {
			d.warn(at, "--%s is not passed to the installer; install this package yourself if it needs that", name)
		}
	}
	text = strings.TrimSpace(text)
	if isLocation(text) {
		return d.addLocation(at, dir, text, hashes, constrains)
	}
	r, err := parseAt(at, text)
	if err != nil {
		return err
	}
	r.hashes = hashes
	if constrains {
		return d.constrain(dir, r)
	}
	return d.add(dir, r)
}

// cutOption splits "name=value" and "name value".
func cutOption(option string) (name, value string) {
	option = strings.TrimSpace(option)
	end := strings.IndexAny(option, "= ")
	if end < 0 {
		return option, ""
	}
	return option[:end], strings.Trim(option[end+1:], ` "'`)
}

// readOptions reads a line that starts with a dash.
func (d *dependencyReader) readOptions(at place, dir, line string, constrains bool) error {
	for _, short := range [][2]string{{"r", "requirement"}, {"c", "constraint"}, {"e", "editable"}, {"i", "index-url"}, {"f", "find-links"}} {
		if value, ok := strings.CutPrefix(line, "-"+short[0]); ok {
			line = "--" + short[1] + " " + value
		} else {
			line = strings.ReplaceAll(line, " -"+short[0]+" ", " --"+short[1]+" ")
		}
	}
	for option := range strings.SplitSeq(" "+line, " --") {
		if option == "" {
			continue
		}
		name, value := cutOption(option)
		if err := d.applyOption(at, dir, name, value, constrains); err != nil {
			return err
		}
	}
	return nil
}

func (d *dependencyReader) applyOption(at place, dir, name, value string, constrains bool) error {
	isSwitch := slices.Contains([]string{"no-index", "pre", "prefer-binary", "require-hashes"}, name)
	switch {
	case isSwitch && value != "":
		// People write `--pre torch`, of which pip silently drops the package.
		return at.errorf("--%s takes no value; put %s on a line of its own", name, value)
	case !isSwitch && value == "":
		return at.errorf("%q is not an option of requirements files, or lacks its value; correct or remove it", name)
	}
	switch name {
	case "requirement", "constraint":
		if strings.Contains(value, "://") {
			return at.errorf("%s would make the job depend on when it runs; download it into the project and name that file", value)
		}
		return d.readRequirements(resolve(dir, value), at, constrains || name == "constraint")
	case "editable":
		if strings.Contains(value, "://") && !strings.HasPrefix(value, "file:") {
			d.warn(at, "%s is installed as an ordinary package, not as an editable one", value)
		}
		return d.addLocation(at, dir, value, nil, constrains)
	case "index-url":
		d.index.url = value
	case "extra-index-url":
		d.index.extraURLs = append(d.index.extraURLs, value)
	case "find-links":
		if !strings.Contains(value, "://") {
			value = fileURL(d.locate(dir, value))
		}
		d.index.findLinks = append(d.index.findLinks, value)
	case "trusted-host":
		d.index.trustedHosts = append(d.index.trustedHosts, value)
	case "no-index":
		d.index.disabled = true
	case "pre", "require-hashes", "prefer-binary":
		d.options = append(d.options, "--"+name)
	case "no-binary", "only-binary":
		d.options = append(d.options, "--"+name+"="+value)
	case "use-feature", "config-settings":
		d.warn(at, "--%s is not passed to the installer", name)
	default:
		return at.errorf("%q is not an option of requirements files; correct or remove it", name)
	}
	return nil
}
