package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/trainyard-ml/trainyard/internal/treesize"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// maxSearchSize is the size up to which a syntax error's line is searched for.
const maxSearchSize = 1 << 20

// documents parses the file, or refuses it and returns nothing.
func (f *File) documents() []*yaml.Node {
	var meter treesize.Meter
	if f.refuseExcess(meter.Text(f.text)) {
		return nil
	}
	text := jsonAsYAML(f.text)
	documents, err := parse(text)
	if err != nil {
		f.refuseSyntax(text, err)
		return nil
	}
	if text != f.text && len(documents) == 1 { // the list around JSON's values is not the file's own
		documents = documents[0].Content
	}
	for _, document := range documents {
		if f.refuseExcess(meter.Document(document)) {
			return nil
		}
	}
	return documents
}

func (f *File) refuseExcess(excess *treesize.Excess) bool {
	if excess != nil {
		f.refuse("too-large", excess.Line, excess.Cause, excess.Fix)
	}
	return excess != nil
}

func parse(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) == 1 && !isNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
}

var jsonEscape = regexp.MustCompile(`\\\\|\\/|(?i)\\ud[89ab]..\\ud[c-f]..`)

// jsonAsYAML rewrites what JSON allows and YAML does not: two escapes, and one
// value after another. It keeps the lines, and leaves anything else as it is.
func jsonAsYAML(text string) string {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return text
	}
	var values []string
	for decoder, start := json.NewDecoder(strings.NewReader(text)), int64(0); ; start = decoder.InputOffset() {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return text
		}
		values = append(values, text[start:decoder.InputOffset()])
	}
	return jsonEscape.ReplaceAllStringFunc("["+strings.Join(values, ",")+"]", func(escape string) string {
		var character string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &character) != nil {
			return escape
		}
		return character
	})
}

var syntaxError = regexp.MustCompile(`^(?s)yaml: (?:line (\d+): )?(.*)$`)

func (f *File) refuseSyntax(text string, err error) {
	line, problem := 1, err.Error()
	if match := syntaxError.FindStringSubmatch(problem); match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = match[2]
	}
	// The parser names the line where the enclosing block began. The shortest
	// start of the file that fails alike ends on the line at fault.
	if lines := strings.SplitAfter(text, "\n"); len(text) <= maxSearchSize && !strings.Contains(problem, "end of stream") {
		line = 1 + sort.Search(len(lines)-1, func(i int) bool {
			_, partial := parse(strings.Join(lines[:i+1], ""))
			return partial != nil && partial.Error() == err.Error()
		})
	}
	if line = max(line, 1); strings.Contains(problem, "exceeded max depth") {
		f.refuseExcess(treesize.TooDeep(line))
		return
	}
	message, fix := f.explainSyntax(line, problem)
	f.refuse("syntax", line, message, fix)
}

// placeholder matches a value such as "[your image]:latest".
var placeholder = regexp.MustCompile(`^[-\w ]+: +\[[^\]"']*\] *[^\s#]`)

func (f *File) explainSyntax(number int, problem string) (message, fix string) {
	line := f.line(number)
	content := strings.TrimLeft(line, " \t")
	switch {
	case strings.Contains(problem, "control characters") || strings.Contains(problem, "UTF-8"):
		return "the file holds a character that is not text", "give a YAML or JSON manifest, saved as UTF-8"
	case strings.Contains(line[:len(line)-len(content)], "\t") && !strings.Contains(problem, "','"):
		return "the line is indented with a tab, which YAML does not allow", "indent with spaces"
	case strings.HasPrefix(content, "```"):
		return "the line is a Markdown fence", "remove it"
	case strings.HasPrefix(content, "–") || strings.HasPrefix(content, "—") || strings.HasPrefix(content, "•"):
		return "the list item starts with a typographic dash or bullet", "retype it as a plain hyphen (-)"
	case strings.Contains(line, "{{"):
		return "the line holds a template's {{ placeholder }}", "render the template first, or put the value in quotes"
	case placeholder.MatchString(content):
		key, _, _ := strings.Cut(content, ":")
		return fmt.Sprintf("%s holds a placeholder, or text that starts with a bracket", strings.TrimLeft(key, "- ")), "replace the placeholder with a real value, or put the text in quotes"
	case strings.Contains(problem, "unknown anchor"):
		return problem, "define the anchor (&name) above its use, or put a value that starts with * in quotes"
	case strings.Contains(problem, "end of stream"), strings.Contains(problem, "document indicator"):
		return "a quoted value is not closed", "add the closing quote"
	case strings.Contains(problem, "escape"), strings.Contains(problem, "hexdecimal"):
		return "a backslash in double quotes starts an escape that YAML does not know", "use single quotes, or double the backslash"
	case strings.Contains(problem, "','"), strings.Contains(problem, "node content"):
		return "a comma or a closing bracket is missing on or before this line (" + problem + ")", "add it"
	case strings.Contains(problem, "mapping values") && strings.Count(content, ": ") > 1:
		return `the value holds ": ", which YAML reads as another key`, "put the value in quotes"
	case strings.Contains(problem, "expected ':'"):
		return "a key on or just before this line has no colon and space after it", "write it as key: value"
	case strings.Contains(problem, "expected key"), strings.Contains(problem, "'-' indicator"),
		strings.Contains(problem, "mapping values"), strings.Contains(problem, "sequence entries"):
		above := number - 1
		for above > 1 && above > number-100 && strings.Trim(strings.SplitN(f.line(above), "#", 2)[0], " ") == "" {
			above--
		}
		previous := f.line(above)
		key, _, _ := strings.Cut(strings.TrimSpace(previous), ":")
		return fmt.Sprintf("the line (indented %d) does not fit under %q on line %d (indented %d)",
				len(line)-len(content), wording.Shorten(key, 40)+":", above, len(previous)-len(strings.TrimLeft(previous, " "))),
			"one of the two is wrongly indented or lacks a space after its colon: keys of one block start in the same column, and what belongs to a key starts further right"
	}
	return "the file is not valid YAML: " + problem, "correct this line, or put its value in quotes"
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// entry is a key of a mapping and its value.
type entry struct{ key, value *yaml.Node }

// entries lists a mapping with its merge keys applied, and refuses repeated keys.
func (f *File) entries(mapping *yaml.Node) []entry {
	var own, merged []entry
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := resolve(mapping.Content[i]), resolve(mapping.Content[i+1])
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			f.refuse("syntax", key.Line, "a key must be plain text", "if this is a template's {{ placeholder }}, render the template first")
		case key.ShortTag() == "!!merge":
			merged = append(merged, f.mergedEntries(value)...)
		case repeated:
			f.refuse("duplicate-key", key.Line, fmt.Sprintf("%q is already set on line %d", key.Value, first), "remove one, or put --- between two objects")
		default:
			lines[key.Value] = key.Line
			own = append(own, entry{key, value})
		}
	}
	for _, e := range merged {
		if _, overridden := lines[e.key.Value]; !overridden {
			lines[e.key.Value] = e.key.Line
			own = append(own, e)
		}
	}
	return own
}

func (f *File) mergedEntries(value *yaml.Node) []entry {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var merged []entry
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			f.refuse("syntax", value.Line, "<< merges only mappings", "give it an alias of a mapping, as in <<: *name")
			continue
		}
		merged = append(merged, f.entries(source)...)
	}
	return merged
}
