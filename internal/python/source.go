package python

import (
	"slices"
	"strings"
)

// certainty is how sure it is that an import runs.
type certainty int

const (
	// optional is under try or if, so the code may do without it.
	optional certainty = iota
	// deferred is in a function, a class or the script's main block.
	deferred
	unconditional
)

// signs is a set of the signs of distributed training that code shows.
type signs uint

const (
	joinsTorch signs = 1 << iota
	// samplesTorch is PyTorch's splitting of data, which other frameworks' scripts borrow.
	samplesTorch
	joinsTensorFlow
	joinsJAX
	joinsPaddle
	joinsMXNet
	joinsXGBoost
)

// importStatement is `import module` or `from module import names`.
type importStatement struct {
	place
	// module starts with dots if it is relative.
	module    string
	names     []string
	certainty certainty
}

// source is what one Python file shows without being run.
type source struct {
	imports []importStatement
	// altersImports says that the code may change what can be imported.
	altersImports bool
	signs         signs
}

func parseSource(file, text string) source {
	type block struct {
		indent    int
		certainty certainty
	}
	var parsed source
	blocks := []block{{-1, unconditional}}
	for line := range logicalLines(text) {
		for line.indent <= blocks[len(blocks)-1].indent {
			blocks = blocks[:len(blocks)-1]
		}
		sure := min(blocks[len(blocks)-1].certainty, certaintyUnder(line.tokens))
		if line.tokens[len(line.tokens)-1].text == ":" {
			blocks = append(blocks, block{line.indent, sure})
		}
		start := 0
		for i, t := range line.tokens {
			switch t.text {
			case ";", ":":
				start = i + 1
			case "import":
				parsed.addImports(file, line.tokens[start:i], line.tokens[i+1:], t.line, sure)
			default:
				parsed.notice(line.tokens, i)
			}
		}
	}
	return parsed
}

// certaintyUnder returns how sure the code is to run that a line governs.
func certaintyUnder(line []token) certainty {
	switch line[0].text {
	case "if":
		if len(line) > 1 && line[1].text == "__name__" {
			return deferred
		}
		return optional
	case "elif", "else", "try", "except", "finally", "while", "for", "with", "case":
		return optional
	case "def", "class", "async":
		return deferred
	}
	return unconditional
}

// addImports takes the tokens of a statement before and after the word import.
func (s *source) addImports(file string, before, after []token, line int, sure certainty) {
	names := importedNames(after)
	if len(before) == 0 {
		for _, name := range names {
			s.imports = append(s.imports, importStatement{place{file, line}, name, nil, sure})
		}
	} else if module := importedNames(before[1:]); before[0].text == "from" && len(module) == 1 {
		s.imports = append(s.imports, importStatement{place{file, before[0].line}, module[0], names, sure})
		if module[0] == "sys" && (slices.Contains(names, "path") || slices.Contains(names, "modules")) {
			s.altersImports = true
		}
	}
}

// importedNames reads `a.b as c, (d, e)` as a.b, d and e.
func importedNames(tokens []token) []string {
	var names []string
	var name strings.Builder
	isAlias := false
	for i := 0; ; i++ {
		ended := i == len(tokens) || tokens[i].text == ";"
		switch {
		case ended || tokens[i].text == ",":
			if name.Len() > 0 {
				names = append(names, name.String())
			}
			if ended {
				return names
			}
			name.Reset()
			isAlias = false
		case tokens[i].text == "as":
			isAlias = true
		case !isAlias && (tokens[i].text == "." || isNameByte(tokens[i].text[0])):
			name.WriteString(tokens[i].text)
		}
	}
}

// notice looks at one token for signs of distributed training and of tricks with imports.
func (s *source) notice(tokens []token, i int) {
	owner := ""
	if i >= 2 && tokens[i-1].text == "." {
		owner = tokens[i-2].text
	}
	switch text := tokens[i].text; text {
	case "init_process_group", "DistributedDataParallel", "FullyShardedDataParallel", "init_device_mesh":
		s.signs |= joinsTorch
	case "DistributedSampler":
		s.signs |= samplesTorch
	case "distributed":
		s.signs |= map[string]signs{"torch": joinsTorch, "jax": joinsJAX, "paddle": joinsPaddle}[owner]
	case "distribute":
		if owner == "tf" || owner == "tensorflow" {
			s.signs |= joinsTensorFlow
		}
	case "MultiWorkerMirroredStrategy", "ParameterServerStrategy":
		s.signs |= joinsTensorFlow
	case "init_parallel_env":
		s.signs |= joinsPaddle
	case "RabitTracker", "CommunicatorContext":
		s.signs |= joinsXGBoost
	case "path", "modules":
		s.altersImports = s.altersImports || owner == "sys"
	case "insert", "append", "extend":
		s.altersImports = s.altersImports || owner == "path"
	case "meta_path", "path_hooks", "addsitedir", "rootutils", "pyrootutils", "autoroot", "pyximport",
		"install_aliases", "AppLauncher", "SimulationApp", `"pip"`, `'pip'`:
		s.altersImports = true
	default:
		if NamesParameterServer(text) {
			s.signs |= joinsMXNet
		}
		// Some scripts install what they need. A docstring or a hint only says how.
		if (text == "system" || owner == "subprocess") && !s.altersImports {
			s.altersImports = slices.ContainsFunc(tokens[i:], func(t token) bool { return strings.Contains(t.text, "install") })
		}
	}
}
