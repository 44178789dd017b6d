package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// console writes data to standard output and everything else to standard error.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	colour         bool
	// reword adapts our own sentences, but no logs, manifests or JSON, to how the program was started.
	reword func(string) string

	mu     sync.Mutex
	failed error
	said   map[string]bool
	// pinned are the lines that stay below all that is said.
	pinned []string
}

func newConsole(stdin io.Reader, stdout, stderr io.Writer) *console {
	colour := isTerminal(stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &console{stdin: stdin, stdout: stdout, stderr: stderr, colour: colour, reword: func(text string) string { return text }, said: map[string]bool{}}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Write writes data, and remembers a failure such as a full disk for the exit status.
func (c *console) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.stdout.Write(data)
	c.failed = cmp.Or(c.failed, err)
	return n, err
}

func (c *console) writeError() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failed
}

func (c *console) printf(format string, args ...any) {
	_, _ = io.WriteString(c, printable(c.reword(fmt.Sprintf(format, args...))))
}

// say reports progress.
func (c *console) say(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(printable(c.reword(text))+"\n", c.pinned)
}

// pin replaces the pinned lines, which must fit the terminal.
func (c *console) pin(lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw("", lines)
}

func (c *console) redraw(above string, pinned []string) {
	if len(c.pinned) > 0 {
		above = fmt.Sprintf("\x1b[%dF\x1b[J%s", len(c.pinned), above)
	}
	if c.pinned = pinned; len(pinned) > 0 {
		above += printable(strings.Join(pinned, "\n")) + "\n"
	}
	_, _ = io.WriteString(c.stderr, above)
}

func (c *console) sayf(format string, args ...any) { c.say(fmt.Sprintf(format, args...)) }

// sayOnce reports something that may come up again and again.
func (c *console) sayOnce(text string) {
	c.mu.Lock()
	repeated := c.said[text]
	c.said[text] = true
	c.mu.Unlock()
	if !repeated {
		c.say(text)
	}
}

// HandleWarningHeader shows the API server's warnings.
func (c *console) HandleWarningHeader(_ int, _, text string) { c.sayOnce("warning: " + text) }

// printable keeps text from files and objects from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// maxNamed is how many names a summary gives before it counts the rest.
const maxNamed = 8

// listSome words the names of files in one line.
func listSome(names []string) string {
	return strings.ReplaceAll(wording.SomeNames(names, maxNamed), "\n", string(unicode.ReplacementChar))
}

// interactive reports whether there is a person to ask.
func (c *console) interactive() bool { return isTerminal(c.stdin) && isTerminal(c.stderr) }

// confirm asks a question whose answer is no by default.
func (c *console) confirm(ctx context.Context, question string) bool {
	_, _ = fmt.Fprint(c.stderr, printable(question)+" [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(c.stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		c.say("")
		return false
	}
}

func (c *console) printJSON(value any) error {
	encoder := json.NewEncoder(c)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (c *console) printTable(rows [][]string) error {
	c.printf("%s", formatTable(rows))
	return c.writeError()
}

func formatTable(rows [][]string) string {
	var text, trimmed strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.Join(strings.Fields(cell), " ")
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // to memory
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// printLine shows a line of a log behind its replica's name.
func (c *console) printLine(scope string, line follow.Line) {
	prefix := "[" + scope + strings.TrimSuffix(line.Replica+"/"+line.Container, "/") + "]"
	if prefix = printable(prefix); c.colour {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(prefix))
		prefix = fmt.Sprintf("\x1b[%dm%s\x1b[0m", 32+hash.Sum32()%5, prefix)
	}
	_, _ = c.Write(fmt.Appendf(nil, "%s %s\n", prefix, line.Text))
}

// format is the value of --output.
type format struct{ json bool }

func (f *format) addFlag(command *cobra.Command) {
	command.Flags().VarP(f, "output", "o", "text or json")
	completeFlag(command, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *format) String() string { return "" }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "text" {
		return errors.New("use text or json")
	}
	f.json = value == "json"
	return nil
}
