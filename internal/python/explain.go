package python

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// transcript shows a program's output without credentials, and remembers its end.
type transcript struct {
	shown   io.Writer
	lines   []string
	pending []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	const maxLine = 64 << 10
	for piece := range bytes.Lines(p) {
		if t.pending = append(t.pending, piece...); piece[len(piece)-1] == '\n' || len(t.pending) > maxLine {
			t.flush()
		}
	}
	return len(p), nil
}

func (t *transcript) flush() {
	const remembered = 200
	line := Redact(strings.TrimRight(string(t.pending), " \r\n"))
	t.pending = t.pending[:0]
	// pip says this of every package that the base has.
	if line == "" || strings.HasPrefix(line, "Requirement already satisfied") {
		return
	}
	t.lines = append(t.lines[max(0, len(t.lines)-remembered):], line)
	if t.shown != nil {
		_, _ = fmt.Fprintln(t.shown, "  "+line)
	}
}

func (t *transcript) lastLine() string {
	if t.flush(); len(t.lines) == 0 {
		return ""
	}
	return strings.TrimSpace(t.lines[len(t.lines)-1])
}

// text undoes the installer's wrapping of lines.
func (t *transcript) text() string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.Join(t.lines, " "), "│", " ")), " ")
}

func (t *transcript) mentions(signs ...string) bool {
	text := strings.ToLower(t.text())
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}

// What pip and uv print, in lower case.
var (
	signsOfFullDisk    = []string{"no space left on device", "disk quota exceeded", "quota exceeded (os error"}
	signsOfCertificate = []string{"certificate_verify_failed", "invalid peer certificate"}
	signsOfRefusal     = []string{"401 unauthorized", "403 forbidden", "401 error", "http error 401", "http error 403", "authentication credentials"}
	signsOfOutage      = []string{"connection broken by", "max retries exceeded", "error sending request", "timed out", "server error (5"}
	signsOfBadHash     = []string{"do not match the hashes", "hash mismatch"}
	signsOfConflict    = []string{"resolutionimpossible", "conflicting dependencies", "no solution found", "double requirement"}
)

// explain turns an installer's failure into one cause and its fix.
func (l *layer) explain(ctx context.Context, output *transcript, index string) error {
	index = "the package index" + strings.TrimRight(" "+Redact(index), " ")
	source := cmp.Or(l.Dependencies.Source, "a requirements.txt")
	setIndex := l.fix("set PIP_INDEX_URL", "pass --env PIP_INDEX_URL=URL")
	orImage := l.fix("", ", or name an image that has the packages with --image")
	absent := regexp.MustCompile(`(?i)No matching distribution found for (\S+)|Because (\S+) was not found in the|there (?:is no version|are no versions) of (\S+)|Because only (\S+?)(?:[<>=]\S*)? is available`).
		FindStringSubmatch(output.text())
	var message string
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case output.mentions(signsOfFullDisk...):
		return l.diskFull()
	case output.mentions(signsOfCertificate...):
		message = fmt.Sprintf("the certificate of %s is not trusted; set PIP_CERT to your organisation's certificates%s", index, orImage)
	case output.mentions(signsOfRefusal...):
		message = fmt.Sprintf("%s refused access; put valid credentials in its URL or in ~/.netrc%s", index, orImage)
	case output.mentions(signsOfOutage...):
		message = fmt.Sprintf("%s cannot be reached to install %s; check the network, or %s for one that can%s", index, summarize(l.unmet(l.inherited)), setIndex, orImage)
	case output.mentions(signsOfBadHash...):
		message = fmt.Sprintf("a download does not have the hash that %s gives; update the hashes if you trust %s", source, index)
	case absent != nil:
		wanted := strings.Join(absent[1:], "")
		parsed, _ := parseRequirement(wanted)
		if at := slices.IndexFunc(l.requirements, func(r requirement) bool { return r.name == parsed.name && r.file != "" }); at >= 0 {
			message, wanted = l.requirements[at].place.String()+": ", l.requirements[at].String()
		}
		message += fmt.Sprintf("%s has no %s for Python %s; correct the name or version, or %s for an index that has it%s",
			index, wanted, l.base.version(), setIndex, orImage)
		if strings.Contains(index, "@") {
			message += " (wrong credentials look the same)" // pip keeps quiet about a refusal
		}
	case output.mentions(signsOfConflict...):
		message = fmt.Sprintf("the packages in %s cannot be installed together for Python %s; loosen the versions named above", source, l.base.version())
	default:
		message = fmt.Sprintf("installing the packages in %s failed (%s); correct what the installer reports above%s", source, output.lastLine(), orImage)
	}
	return errors.New(Redact(message))
}
