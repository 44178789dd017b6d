package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesFile = "THIRD_PARTY_NOTICES"

var legalFile = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice|patents)([-_.].*)?$`)

// noticesOf gathers the licences and notices of all that is linked into some programs.
// A package may have its own, so every folder up to its module's root is searched.
func noticesOf(platform string, programs []string) ([]byte, error) {
	const perPackage = `{{if .Standard}}Go	{{.Root}}	{{.Dir}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Version}}	{{.Module.Dir}}	{{.Dir}}{{end}}`
	listed, err := output(goFor(platform, append([]string{"list", "-deps", "-f", perPackage}, programs...)...))
	if err != nil {
		return nil, err
	}
	folders := map[string][]string{}
	for line := range strings.Lines(listed) {
		if fields := strings.Split(strings.TrimSpace(line), "\t"); len(fields) == 3 {
			for dir := fields[2]; len(dir) >= len(fields[1]); dir = filepath.Dir(dir) {
				folders[fields[0]] = append(folders[fields[0]], dir)
			}
		}
	}
	holders := map[string][]string{} // of each text, as many modules have the same
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		texts, err := legalTexts(slices.Compact(slices.Sorted(slices.Values(folders[module]))))
		if err != nil {
			return nil, err
		}
		// Some distributions keep Go's own licence elsewhere.
		if len(texts) == 0 && module != "Go" {
			return nil, fmt.Errorf("%s has no licence file, so it cannot be shipped; find its terms, or do without it", module)
		}
		for _, text := range texts {
			holders[text] = slices.Compact(append(holders[text], module))
		}
	}
	notices := []byte("Trainyard's programs hold the software below. The source of each module is found by its path and version, with go mod download.\n")
	for _, text := range slices.Sorted(maps.Keys(holders)) {
		notices = fmt.Appendf(notices, "\n%s\n%s\n\n%s\n", strings.Repeat("=", 80), strings.Join(holders[text], "\n"), text)
	}
	return notices, nil
}

func legalTexts(folders []string) (texts []string, err error) {
	for _, folder := range folders {
		files, err := os.ReadDir(folder)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if file.IsDir() || !legalFile.MatchString(file.Name()) || strings.HasSuffix(file.Name(), ".go") {
				continue
			}
			text, err := os.ReadFile(filepath.Join(folder, file.Name()))
			if err != nil {
				return nil, err
			}
			texts = append(texts, strings.TrimSpace(string(text)))
		}
	}
	return texts, nil
}
