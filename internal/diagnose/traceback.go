package diagnose

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// lastWords is how long before a log's end a traceback can be the cause of that end.
	lastWords = time.Minute
	// An error's lines come within oneBreath. A process that prints other things after goingOn has handled it.
	oneBreath, goingOn = 100 * time.Millisecond, 2 * time.Second
	// A traceback that is quoted keeps so many lines of its calls, and of its error.
	quotedCallLines, quotedErrorLines = 24, 4

	heading = "Traceback (most recent call last):"
)

var (
	// linePrefix is what PyTorch, torchrun and Open MPI put before a rank's lines.
	linePrefix = regexp.MustCompile(`^(\[(rank|default|trainer)\d+\]:|\[\d+,\d+\]<std(err|out)>:)+ ?`)
	colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// groupFrame is what Python draws around the tracebacks of an ExceptionGroup.
	groupFrame = regexp.MustCompile(`^( {2})+(\| ?|\+ |\+-[-+ \d.]*$)`)
	// launcherError only says that a rank has failed.
	launcherError = regexp.MustCompile(`ChildFailedError|SignalException|ProcessExitedException|^KeyboardInterrupt`)
)

// traceback is one that Python has printed.
type traceback struct {
	at     time.Time
	prefix string
	// calls has the lines between its heading and its error, and error that with the lines that follow.
	calls, error []string
	// handling has the errors that this one was raised in the handling of.
	handling []string
	// aside says that Python printed it and went on, as for a thread or a finalizer.
	aside bool
	// final says that it shows by itself to have ended its process.
	final bool
}

func (t *traceback) text() string {
	if t == nil {
		return ""
	}
	return strings.Join(slices.Concat(t.calls, t.error), "\n")
}

// errors holds its own, and then those that led to it.
func (t *traceback) errors() string { return strings.Join(slices.Concat(t.error, t.handling), "\n") }

// quoted keeps the user's own calls, and the last of a library's.
func (t *traceback) quoted() string {
	var kept []string
	skipping := false
	for i, line := range t.calls {
		if match := callLine.FindStringSubmatch(line); match != nil {
			was := skipping
			if skipping = isLibrary(match[1]) && slices.ContainsFunc(t.calls[i+1:], callLine.MatchString); skipping && !was {
				kept = append(kept, "  …")
			}
			line = strings.Replace(line, match[1], shortPath(match[1]), 1)
		}
		if !skipping && strings.Trim(line, " ^~") != "" {
			kept = append(kept, quote(line))
		}
	}
	kept = append([]string{heading}, kept[max(len(kept)-quotedCallLines, 0):]...)
	for _, line := range t.error {
		kept = append(kept, quote(line))
	}
	if len(t.handling) > 0 {
		kept = append(kept, quote("It was raised while handling "+t.handling[0]))
	}
	return strings.Join(kept, "\n")
}

var libraryPath = regexp.MustCompile(`-packages/|/lib/python\d|<frozen `)

func isLibrary(file string) bool { return libraryPath.MatchString(file) }

var callLine = regexp.MustCompile(`^\s*File "(.+)", line (\d+)`)

// ownPlace is the innermost call in the user's own code, or "".
func (t *traceback) ownPlace() string {
	for _, line := range slices.Backward(t.calls) {
		if match := callLine.FindStringSubmatch(line); match != nil && !isLibrary(match[1]) && !strings.HasPrefix(match[1], "<") {
			return shortPath(match[1]) + ":" + match[2]
		}
	}
	return ""
}

// pathStart leads to a replica's copy of the project, or to the installed packages.
var pathStart = regexp.MustCompile(`^(.*/work/[^/]+/[^/]+/[0-9a-f-]{36}/[^/]+|/trainyard(/[^/]+)?)/project/|^.*/(site|dist)-packages/`)

// shortPath is the part of a path that a person knows a file by.
func shortPath(file string) string { return pathStart.ReplaceAllString(file, "") }

// tracebacks returns the last one that each of a replica's processes printed as it ended, oldest first.
func tracebacks(log []Line) []*traceback {
	var all []*traceback
	var lastOrdinary time.Time
	open, leadIn, grouped := map[string]*traceback{}, map[string]string{}, map[string]bool{}
	for _, line := range log {
		text := colourCode.ReplaceAllString(line.Text, "")
		prefix := linePrefix.FindString(text)
		text, prefix = text[len(prefix):], strings.TrimSpace(prefix)
		if grouped[prefix] = strings.HasSuffix(text, "Exception Group "+heading) || grouped[prefix] && groupFrame.MatchString(text); grouped[prefix] {
			text = groupFrame.ReplaceAllString(text, "")
		}
		current, indented := open[prefix], strings.HasPrefix(text, " ")
		switch {
		case chainLine.MatchString(text) || asideLine.MatchString(text):
			leadIn[prefix] = text
			delete(open, prefix)
		// A file that does not parse has no heading, and a progress bar may have left its line open.
		case strings.HasSuffix(text, heading), current == nil && callLine.MatchString(text) && !strings.Contains(text, " in "):
			open[prefix] = follow(all, &traceback{at: line.At, prefix: prefix}, leadIn[prefix])
			delete(leadIn, prefix)
			if all = append(all, open[prefix]); indented {
				open[prefix].calls = []string{text}
			}
		case current == nil && text != "" && !logLine.MatchString(text):
			lastOrdinary = line.At
		case current == nil:
		case len(current.error) == 0 && indented:
			current.calls = append(current.calls, text)
		case len(current.error) == 0 && !errorLine.MatchString(text): // another process's line
		case len(current.error) == 0:
			current.error, current.at = []string{text}, line.At
		case len(current.error) < quotedErrorLines && text != "" && !logLine.MatchString(text) && line.At.Sub(current.at) < oneBreath:
			current.error = append(current.error, text)
		case text != "" && !logLine.MatchString(text):
			lastOrdinary = line.At
			fallthrough
		default:
			delete(open, prefix)
		}
	}
	all = slices.DeleteFunc(all, func(t *traceback) bool { return len(t.error) == 0 })
	// Other ranks may print on, under a launcher. PyTorch gives a prefix only to an error that ends its rank.
	launched := slices.ContainsFunc(all, func(t *traceback) bool { return launcherError.MatchString(t.error[0]) })
	all = slices.DeleteFunc(all, func(t *traceback) bool {
		t.final = !t.aside && (t.prefix != "" || launched || len(t.error) == 1 && lastOrdinary.Before(t.at))
		handled := t.prefix == "" && !launched && lastOrdinary.Sub(t.at) > goingOn
		return handled || launcherError.MatchString(t.error[0]) || log[len(log)-1].At.Sub(t.at) > lastWords
	})
	if slices.ContainsFunc(all, func(t *traceback) bool { return !t.aside }) {
		all = slices.DeleteFunc(all, func(t *traceback) bool { return t.aside })
	}
	return lastOfEach(all)
}

// follow relates a new traceback to the one before it, by the line between them.
func follow(all []*traceback, next *traceback, leadIn string) *traceback {
	next.aside = asideLine.MatchString(leadIn)
	for _, before := range slices.Backward(all) {
		if before.prefix == next.prefix && chainLine.MatchString(leadIn) {
			next.aside, next.handling = before.aside, slices.Concat(before.handling, before.error)
			next.handling = next.handling[:min(len(next.handling), 2*quotedErrorLines)]
			break
		}
	}
	return next
}

var (
	chainLine = regexp.MustCompile(`^(During handling of the above exception|The above exception was the direct cause)`)
	asideLine = regexp.MustCompile(`^(Exception ignored|Error in atexit|Exception in thread)`)
	errorLine = regexp.MustCompile(`^[A-Za-z_][\w.]*(: |:$|$)`)
	// logLine begins as those of glog, of logging and of the agent do.
	logLine = regexp.MustCompile(`^(\[?[IWEF]\d{3,4} |\d{4}-\d\d-\d\d[ T]|trainyard: |(INFO|WARNING|ERROR)\b)`)
)

// lastOfEach keeps the last traceback of each prefix. Ranks may share one, so a peer's error does not displace an own.
func lastOfEach(all []*traceback) (last []*traceback) {
	for _, t := range all {
		i := slices.IndexFunc(last, func(have *traceback) bool { return have.prefix == t.prefix })
		if i < 0 {
			last = append(last, t)
		} else if !blamesPeer(t) || blamesPeer(last[i]) {
			last[i] = t
		}
	}
	return last
}
