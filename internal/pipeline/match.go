package pipeline

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/spelling"
)

// Match returns the name of the step of a run that somebody means: by its whole name, the name that its
// logs have, its title, or an end of its name that no other has.
func (s Steps) Match(run, wanted string) (string, error) {
	const mostListed = 8
	var ends, known []string
	for _, step := range s.Sorted("") {
		if step.Name == wanted || ID(step.Name) == wanted {
			return step.Name, nil
		} else if strings.HasSuffix(step.Name, "."+wanted) || step.Title == wanted {
			ends = append(ends, step.Name)
		}
		known = append(known, step.Task())
	}
	switch len(ends) {
	case 0:
		return "", fmt.Errorf("%s has not reached a step %q%s", run, wanted, cmp.Or(spelling.Hint(wanted, known), "; trainyard get "+run+" lists them"))
	case 1:
		return ends[0], nil
	}
	return "", fmt.Errorf("%d steps of %s are named %s; use a whole name, such as: %s", len(ends), run, wanted, strings.Join(ends[:min(len(ends), mostListed)], ", "))
}
