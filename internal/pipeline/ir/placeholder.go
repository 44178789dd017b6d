package ir

import (
	"regexp"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// placeholder matches {{$}}, {{$.KIND}}, {{$.KIND['NAME']}}, and that with .FIELD or .FIELD['KEY'].
var placeholder = regexp.MustCompile(`\{\{\$(?:\.([\w.]+)(?:\[['"]([^'"]*)['"]\](?:\.(\w+)(?:\[['"]([^'"]*)['"]\])?)?)?)?\}\}`)

var variables = map[string]string{
	"pipeline_job_name": pipeline.RunTitle, "pipeline_job_resource_name": pipeline.RunName, "pipeline_job_uuid": pipeline.RunUID,
	"pipeline_task_name": pipeline.TaskName, "pipeline_task_uuid": pipeline.TaskUID, "workspace_path": pipeline.WorkspacePath,
	"pipeline_job_create_time_utc": pipeline.CreatedAt, "pipeline_job_schedule_time_utc": pipeline.ScheduledAt,
}

type placeholderRef struct{ text, kind, name, field, key string }

// variable is unset unless the placeholder is about the run or the task.
func (p placeholderRef) variable() pipeline.Expr {
	if p.kind == "pipeline_root" { // steps share no folder, so each has its own
		return pipeline.Constant(handover.Folder)
	} else if name, found := variables[p.kind]; found {
		return pipeline.Variable(name)
	}
	return pipeline.Expr{}
}

// interpolate leaves alone the placeholders that resolve gives nothing for. expanded is for the fields in which Kubernetes expands $(NAME).
func interpolate(text string, expanded bool, resolve func(placeholderRef) pipeline.Expr) pipeline.Expr {
	var parts []pipeline.Expr
	rest := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		match := placeholder.FindStringSubmatch(text[at[0]:at[1]])
		if value := resolve(placeholderRef{match[0], match[1], match[2], match[3], match[4]}); value.IsSet() {
			if expanded {
				value = value.Verbatim()
			}
			parts, rest = append(parts, pipeline.Constant(text[rest:at[0]]), value), at[1]
		}
	}
	if len(parts) == 0 {
		return pipeline.Constant(text)
	}
	if parts = append(parts, pipeline.Constant(text[rest:])); expanded {
		return pipeline.Concat(pipeline.Splice(parts...))
	}
	return pipeline.Join(parts...)
}
