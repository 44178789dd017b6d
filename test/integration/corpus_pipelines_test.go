package integration

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// corpusRun is how one of Kubeflow's pipelines must end, as worked out from its code.
type corpusRun struct {
	parameters []string
	// succeeded and failed count its steps. One that tosses a coin may have up to more beyond succeeded.
	succeeded, more, failed int
	// shows are patterns for the lines of its logs, and for "PATH=CONTENT" of each of its outputs.
	shows []string
}

var corpusRuns = map[string]corpusRun{
	"add_numbers":                        {parameters: []string{"a=2", "b=40"}, succeeded: 1, shows: []string{`Output=42$`}},
	"artifact_cache":                     {succeeded: 2, shows: []string{`input:  foo$`}},
	"artifacts_complex":                  {succeeded: 12, shows: []string{`add/out_dataset=12$`, `add-2/out_dataset=30$`, `add-two-ints/out_dataset=42$`}},
	"collected_parameters":               {succeeded: 9, shows: []string{`^\[consume-ids\] +Consuming: model_id_s1\n.*model_id_s2\n.*model_id_s3$`}},
	"component_with_env_variable":        {succeeded: 1, shows: []string{`Output=env_var_value$`}},
	"conditional_producer_and_consumers": {succeeded: 3, shows: []string{`add/Output=10$`}},
	"container_component_with_no_inputs": {succeeded: 1, shows: []string{`hello world$`}},
	"container_with_artifact_output":     {parameters: []string{"num_epochs=3"}, succeeded: 1, shows: []string{`/model=3$`, `/model_config_path=\{\}$`}},
	"cross_loop_after_topology":          {succeeded: 19, shows: []string{`\] +four$`, `\] +six$`, `\] +eight$`}},
	"fail_v2":                            {failed: 1},
	"flip_coin":                          {succeeded: 3, shows: []string{`\] +(heads and ([6-9] > 5|[0-5] <= 5)|tails and (1[6-9] > 15|1[0-5] <= 15))!$`}},
	"if_elif_else_complex":               {succeeded: 14, shows: []string{`Adding drumroll`, `\] +Got a (low|high) (even|odd) number!$`, `\] +\[\d+, \d+, \d+\]$`}},
	"if_elif_else_with_oneof_parameters": {succeeded: 3, shows: []string{`^print-and-return/Output=(Got heads|Got tails|Draw)!$`}},
	"lightweight_python_functions_pipeline": {parameters: []string{"message=hi"}, succeeded: 2, shows: []string{
		`dataset_one_contents: hi \|\| dataset_two_contents: hi \|\| message: hi \|\| input_bool: True, type <class 'bool'> \|\| input_dict: \{'A': 1, 'B': 2\}.*\['a', 'b', 'c'\]`,
	}},
	"local_execution_pipeline_with_exit_handler":            {succeeded: 2, shows: []string{`echo/Output=hello$`, `record-exit/Output=exit:SUCCEEDED$`}},
	"local_execution_pipeline_with_ignore_upstream_failure": {parameters: []string{"marker_path=marker"}, succeeded: 1, failed: 1, shows: []string{`Output=cleanup_ran$`}},
	"local_execution_pipeline_with_retry":                   {parameters: []string{"counter_path=counter"}, succeeded: 1, shows: []string{`Output=attempt=2$`}},
	"loop_consume_upstream":                                 {succeeded: 8, shows: []string{`1\.read-file\] +component2$`, `Input item: component3$`}},
	"mixed_parameters":                                      {succeeded: 2, shows: []string{`sum : 3$`}},
	"multiple_artifacts_namedtuple":                         {succeeded: 2, shows: []string{`ds1:  foo$`, `ds2:  bar$`}},
	"multiple_parameters_namedtuple":                        {succeeded: 2, shows: []string{`val1:  foo$`, `val2:  bar$`}},
	// The steps of those without patterns check their own inputs.
	"nested_pipeline_opt_inputs_nil_compiled":          {succeeded: 3},
	"nested_pipeline_opt_inputs_parent_level_compiled": {succeeded: 6},
	"pipeline_with_concat_placeholder":                 {succeeded: 1},
	"pipeline_with_placeholders":                       {succeeded: 1},
	"parameter_oneof":                                  {succeeded: 3, shows: []string{`crust-comp\] +input : Got (heads|tails)!$`}},
	"parameters_complex":                               {succeeded: 23, shows: []string{`^for-loop-2\.2\.simple-add/Output=30$`, `^nested-add/Output=90$`, `^add-two-numbers/Output=306$`}},
	"pipeline_in_pipeline":                             {succeeded: 3, shows: []string{`^\[print-op1\] +Hello$`, `print-op2\] +world$`}},
	"pipeline_in_pipeline_complex":                     {succeeded: 5, shows: []string{`\] +world$`, `\] +Bye!$`}},
	"pipeline_with_after":                              {succeeded: 3, shows: []string{`(?s)\] +1st task.*\] +2nd task.*\] +3rd task`}},
	"pipeline_with_artifact_custom_path":               {succeeded: 2, shows: []string{`out_dataset=Hello, World!$`, `Output=true$`}},
	"pipeline_with_collected_artifacts":                {succeeded: 4, shows: []string{`Output=0,1,2$`}},
	"pipeline_with_env":                                {succeeded: 2, shows: []string{`\] +val0$`, `\] +val3$`, `ENV1 val1$`, `ENV2 None$`}},
	"pipeline_with_loops":                              {succeeded: 15, shows: []string{`1\.print-text\] +b$`, `1\.print-text-3\] +20$`, `0\.print-struct-2\] +\{'A_a': '1', 'B_b': '2'\}$`}},
	"pipeline_with_loops_and_conditions":               {succeeded: 29, more: 2, shows: []string{`msg: 222, msg2: None$`, `msg: .*tails.*, msg2: 10$`, `msg: B, msg2: None$`}},
	"pipeline_with_metrics_outputs":                    {succeeded: 3, shows: []string{`^output-metrics/metrics.metadata.json=\{"accuracy":\d+\}$`}},
	"pipeline_with_multiple_exit_handlers": {succeeded: 6, failed: 1, shows: []string{
		`First exit handler has worked!$`, `Second exit handler has worked!$`, `Third exit handler has worked!$`,
	}},
	"pipeline_with_nested_loops": {succeeded: 12, shows: []string{`msg: 22, msg2: None$`, `msg: 2, msg2: 300$`}},
	"pipeline_with_outputs":      {succeeded: 3, shows: []string{`print-op2/data=world$`}},
	"pipeline_with_parallelfor_parallelism": {parameters: []string{`loop_parameter=["p","q"]`}, succeeded: 41, shows: []string{
		`1\.print-text-2\] +q$`, `1\.print-text-6\] +200$`, `2\.print-int-6\] +3$`,
	}},
	"pipeline_with_parallelfor_pipeline_param": {parameters: []string{`loop_parameter=["p","q"]`, "prefix=x"}, succeeded: 9, shows: []string{
		`1\.print-with-prefix/Output=x: q$`, `0\.print-with-prefix-2/Output=dynamic-prefix: p$`,
	}},
	"pipeline_with_task_final_status":                  {succeeded: 2, failed: 1, shows: []string{`Pipeline status:  FAILED$`, `Error message: .*fail-op.*code 1`}},
	"pipeline_with_task_using_ignore_upstream_failure": {succeeded: 1, failed: 1, shows: []string{`print-op\] +default$`}},
	"producer_consumer_param_pipeline":                 {succeeded: 2, shows: []string{`consumer\] +Hello world, this is an output parameter$`}},
	"pythonic_artifacts_with_list_of_artifacts":        {succeeded: 5, shows: []string{`join-datasets/Output=Hello, world!$`}},
	"pythonic_artifacts_with_multiple_returns":         {succeeded: 2, shows: []string{`dataset1=Hello,$`, `dataset2= world$`}},
}

func corpusFolder(t *testing.T) string {
	folder := os.Getenv("TRAINYARD_CORPUS")
	if folder == "" {
		t.Skip("set TRAINYARD_CORPUS to a folder of Kubeflow's examples; see docs/testing.md")
	}
	return folder
}

func TestCorpusOfPipelinesPassesCheck(t *testing.T) {
	folder, m := corpusFolder(t), newMachine(t)
	for _, pattern := range []string{"pipelines-v1/*.yaml", "pipelines-v2/*.yaml", "components/*.yaml", "field/*/*.yaml", "field/*/*/*.yaml"} {
		paths := must(filepath.Glob(filepath.Join(folder, pattern)))
		if len(paths) == 0 {
			t.Fatalf("%s has no %s", folder, pattern)
		}
		_, stderr := m.run(0, append([]string{"check"}, paths...)...)
		t.Logf("%d of %s pass\n%s", len(paths), pattern, stderr)
	}
}

// The active Python needs kfp 2.
func TestCorpusOfPipelinesRuns(t *testing.T) {
	folder := corpusFolder(t)
	for name, want := range corpusRuns {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			// These stand in for what two of the images have: a script, and a shell that knows [[.
			m.write("run.sh", `printf %s "$2" > "$4"; printf %s "$6" > "$8"`)
			check(t, os.Symlink(must(exec.LookPath("bash")), filepath.Join(m.dir, "sh")))
			m.flags, m.env = []string{"-n", "corpus"}, []string{"PATH=" + m.dir + ":" + os.Getenv("PATH"), "PIP_NO_INDEX=1"}
			run := pipeline.Label(name, 60) + "-1"
			args := []string{"run", filepath.Join(folder, "pipelines-v2", name+".yaml"), "--name", run}
			for _, parameter := range want.parameters {
				args = append(args, "-p", parameter)
			}
			m.run(min(want.failed, 1), args...)

			var got struct{ Steps []pipeline.Step }
			check(t, json.Unmarshal([]byte(m.output("get", run, "-o", "json")), &got))
			steps := pipeline.Steps{}
			for _, step := range got.Steps {
				steps[step.Name] = step
			}
			if count := steps.Count(); int(count.Failed) != want.failed || int(count.Succeeded) < want.succeeded || int(count.Succeeded) > want.succeeded+want.more {
				t.Errorf("the steps are %+v, want %d that succeed and %d that fail", count, want.succeeded, want.failed)
			}
			shown := m.output("logs", run) + m.outputsAsLines(run)
			for _, pattern := range want.shows {
				if !regexp.MustCompile("(?m)" + pattern).MatchString(shown) {
					t.Errorf("no match for %s in:\n%s", pattern, shown)
				}
			}
		})
	}
}

func (m *machine) outputsAsLines(run string) string {
	var lines strings.Builder
	folder := m.t.TempDir()
	_ = m.command("outputs", run, folder).Run() // a run may have none
	check(m.t, fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			lines.WriteString(path + "=" + string(must(os.ReadFile(filepath.Join(folder, path)))) + "\n")
		}
		return err
	}))
	return lines.String()
}
