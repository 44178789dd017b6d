package diagnose

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/python"
)

var noModule = regexp.MustCompile(`(?m)(?:^(?:ModuleNotFound|Import)Error|python[\d.]*): No module named '?([\w.]+)`)

func missingModule(f *Facts, first *failure) *Finding {
	match := first.says(noModule)
	if match == nil || first.traceback == nil && !noModule.MatchString(first.lastLines(1)) {
		return nil
	}
	module := match[1]
	finding := &Finding{ID: "missing-module", Message: fmt.Sprintf("%s could not import %s.", first.who(), module), Evidence: first.lastWords()}
	top, _, isPart := strings.Cut(module, ".")
	name := python.PackageOf(top)
	switch {
	case isPart:
		finding.Fix = fmt.Sprintf("%s is there, but not that part. Install the package that adds it, or the release that the code was written for; "+
			"and check that no file of yours is named %s.py.", top, top)
	case f.Job.Script:
		finding.Fix = fmt.Sprintf("Add %s to requirements.txt or pyproject.toml. If it is your own code, put it in the project's folder, and see that no ignore file leaves it out.", name)
	case f.Job.Local:
		finding.Fix = fmt.Sprintf("Install it in the image or, for a job that runs as a process, in the active Python: pip install %s. If it is your own code, put its folder on PYTHONPATH.", name)
	default:
		finding.Fix = fmt.Sprintf("Add `RUN pip install %s` to the image. If it is your own code, copy it there and put its folder on PYTHONPATH.", name)
	}
	return finding
}
