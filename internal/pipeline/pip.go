package pipeline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/handover"
)

var (
	// The lines around kfp's pip commands, in which it makes sure of pip and perhaps of a virtual environment.
	pipScaffold = regexp.MustCompile(`(?s)if ! \[ -x "\$\(command -v pip\)" \]; then.*?\nfi\n|(export )?PIP_DISABLE_PIP_VERSION_CHECK=1|` +
		`tmp=\$\(mktemp -d\)|python3 -m venv "\$tmp/venv" --system-site-packages|\. "\$tmp/venv/bin/activate"`)
	pipCommand = regexp.MustCompile(`python3 -m pip install((?:[ \t]+(?:'[^']*'|"[^"$` + "`" + `\\]*"|[\w@%+=:,./-]+))+)`)
	pipWord    = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	pipRest    = regexp.MustCompile(`^[\s()&|]*&&\s*"\$0" "\$@"\s*$`)
	kfpPin     = regexp.MustCompile(`^kfp==(2\.[\w.-]+)$`)
)

// LiftPackages takes kfp's pip commands off the front of a command, and has the agent supply
// only the packages that are missing. A script that does anything else stays as it is.
func LiftPackages(command []string, files *handover.Spec) []string {
	if len(command) < 4 || command[0] != "sh" || command[1] != "-c" {
		return command
	}
	script := pipScaffold.ReplaceAllString(command[2], "")
	if !pipRest.MatchString(pipCommand.ReplaceAllString(script, "")) {
		return command
	}
	var lines []string
	runtime := ""
	for _, match := range pipCommand.FindAllStringSubmatch(script, -1) {
		words := pipWord.FindAllString(match[1], -1)
		for i := range words {
			if quote := words[i][0]; quote == '\'' || quote == '"' {
				words[i] = words[i][1 : len(words[i])-1]
			}
		}
		for i := 0; i < len(words); i++ {
			line := words[i]
			switch pin := kfpPin.FindStringSubmatch(line); {
			case pin != nil:
				runtime = pin[1]
				continue
			case slices.Contains([]string{"--quiet", "--no-warn-script-location", "--user"}, line), line == "--no-deps" && runtime != "":
				continue
			case slices.Contains([]string{"--index-url", "--extra-index-url", "--trusted-host"}, line) && i+1 < len(words):
				i++
				line += " " + words[i]
			case strings.HasPrefix(line, "-") || strings.Contains(line, "\n") || strings.Contains(line, "$("):
				return command
			}
			if !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	files.Requirements, files.Runtime = lines, runtime
	return command[3:]
}
