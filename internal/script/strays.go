package script

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Strays warns of the words of the command that name something here, and not the
// same thing in the job. Those at or under one of the mounts are provided for.
func (s *Source) Strays(words, mounts []string, remote bool) (warnings []string) {
	home, _ := os.UserHomeDir()
	for _, word := range words {
		word = word[strings.IndexByte(word, '=')+1:]
		under := func(folder string) bool { return strings.HasPrefix(filepath.Clean(word)+"/", folder+"/") }
		path, err := filepath.Abs(word)
		if _, statErr := os.Stat(word); err != nil || statErr != nil || !strings.ContainsAny(word, "/.") || slices.ContainsFunc(mounts, under) {
			continue
		}
		if folder, err := resolve(filepath.Dir(path)); err == nil {
			path = filepath.Join(folder, filepath.Base(path))
		}
		start := filepath.Join(s.Root, s.Start)
		_, inside := s.relative(path)
		fromStart, _ := filepath.Rel(start, path)
		switch {
		case inside && (filepath.IsAbs(word) || filepath.Join(start, word) != path):
			warnings = append(warnings, fmt.Sprintf("%s is not the job's copy, as the job starts in a snapshot of %s; write %s", word, start, fromStart))
		case !inside && (!filepath.IsAbs(word) || remote && home != "" && under(home)):
			warnings = append(warnings, fmt.Sprintf("%s is outside the project, so the job will not find it; pass its folder with --data, or widen --project", word))
		}
	}
	return warnings
}
