package python

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
)

// requirement is one dependency, as PEP 508 words it.
type requirement struct {
	place
	// name is normalised. A bare URL has none.
	name     string
	extras   []string
	versions specifiers
	url      string
	marker   string
	hashes   []string
}

func parseRequirement(text string) (requirement, error) {
	var r requirement
	text = strings.TrimSpace(text)
	rest := strings.TrimLeftFunc(text, func(c rune) bool { return c < 0x80 && isNameByte(byte(c)) || c == '-' || c == '.' })
	r.name = normalize(text[:len(text)-len(rest)])
	if r.name == "" || r.name != strings.Trim(r.name, "-") {
		return r, errors.New("it does not start with the name of a package")
	}
	r.extras, rest = cutExtras(strings.TrimSpace(rest))
	var err error
	if address, ok := strings.CutPrefix(rest, "@"); ok {
		if r.url, r.marker = cutMarker(address); r.url == "" || r.url[0] == ';' {
			return r, errors.New("no URL follows the @")
		}
	} else {
		rest, r.marker, _ = strings.Cut(rest, ";")
		if r.versions, err = parseSpecifiers(strings.Trim(rest, " \t()")); err != nil {
			return r, err
		}
	}
	r.marker = strings.TrimSpace(r.marker)
	_, err = markerHolds(r.marker, nil, "")
	return r, err
}

// cutExtras takes [a,b] from the start of text.
func cutExtras(text string) (extras []string, rest string) {
	list, rest, closed := strings.Cut(text, "]")
	if !closed || !strings.HasPrefix(list, "[") {
		return nil, text
	}
	for extra := range strings.SplitSeq(list[1:], ",") {
		if extra = normalize(extra); extra != "" {
			extras = append(extras, extra)
		}
	}
	return extras, strings.TrimSpace(rest)
}

// cutMarker splits a URL or path from its marker. A semicolon within a URL has no space beside it.
func cutMarker(text string) (location, marker string) {
	if at := markerStart.FindStringIndex(text); at != nil {
		text, marker = text[:at[0]], text[at[1]:]
	}
	return strings.TrimSpace(text), strings.TrimSpace(marker)
}

var markerStart = regexp.MustCompile(`\s;|;\s`)

// normalize spells a name as indexes compare it (PEP 503).
func normalize(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	name = strings.ReplaceAll(strings.ReplaceAll(name, "_", "-"), ".", "-")
	for strings.Contains(name, "--") {
		name = strings.ReplaceAll(name, "--", "-")
	}
	return name
}

// under adds the condition on which a requirement came to be read.
func (r requirement) under(marker string) requirement {
	if marker != "" && r.marker != "" {
		marker = "(" + marker + ") and (" + r.marker + ")"
	}
	r.marker = cmp.Or(marker, r.marker)
	return r
}

// String words the requirement without its marker and hashes.
func (r requirement) String() string {
	text := r.name
	if len(r.extras) > 0 && r.name != "" {
		text += "[" + strings.Join(r.extras, ",") + "]"
	}
	if r.url != "" {
		return strings.TrimPrefix(text+" @ ", " @ ") + r.url
	}
	clauses := make([]string, len(r.versions))
	for i, s := range r.versions {
		clauses[i] = s.operator + s.version
	}
	return text + strings.Join(clauses, ",")
}

// applicable returns the requirements whose markers hold for an interpreter.
func applicable(all []requirement, markers map[string]string, extra string) []requirement {
	var kept []requirement
	for _, r := range all {
		if holds, _ := markerHolds(r.marker, markers, extra); holds {
			kept = append(kept, r)
		}
	}
	return kept
}
