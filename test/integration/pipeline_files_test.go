package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
)

// importing is what kfp 2 compiles for an importer of the parameter uri, and a step that prints its files.
const importing = `schemaVersion: 2.1.0
pipelineInfo: {name: importing}
components:
  importer:
    executorLabel: importer
    inputDefinitions: {parameters: {uri: {parameterType: STRING}}}
    outputDefinitions: {artifacts: {artifact: {artifactType: {schemaTitle: system.Dataset}}}}
  show:
    executorLabel: show
    inputDefinitions: {artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}}
deploymentSpec:
  executors:
    importer: {importer: {artifactUri: {runtimeParameter: uri}, typeSchema: {schemaTitle: system.Dataset}}}
    show: {container: {image: 'example.invalid/sh:1', command: [sh, -ec, 'find "$0" -type f | sort | while read -r file; do cat "$file"; done', "{{$.inputs.artifacts['data'].path}}"]}}
root:
  inputDefinitions: {parameters: {uri: {parameterType: STRING}}}
  dag:
    tasks:
      importer: {componentRef: {name: importer}, inputs: {parameters: {uri: {componentInputParameter: uri}}}}
      show:
        componentRef: {name: show}
        cachingOptions: {enableCache: true}
        inputs: {artifacts: {data: {taskOutputArtifact: {producerTask: importer, outputArtifactKey: artifact}}}}
`

// serveBucket answers as S3 does for a bucket named data, whose objects hold their own names.
func serveBucket(t *testing.T, keys ...string) string {
	routes := http.NewServeMux()
	routes.HandleFunc("/data/{$}", func(w http.ResponseWriter, r *http.Request) {
		listing := ""
		for _, key := range keys {
			if strings.HasPrefix(key, r.FormValue("prefix")) {
				listing += "<Contents><Key>" + key + "</Key></Contents>"
			}
		}
		fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", listing)
	})
	for _, key := range keys {
		routes.HandleFunc("/data/"+key, func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Now(), strings.NewReader("I am "+key+"\n"))
		})
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAStepReadsWhatIsImported(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"AWS_ENDPOINT_URL=" + serveBucket(t, "set/a", "set/deep/b", "settings"), "AWS_REGION=test", "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret"}
	show := func(uri string) string { return m.output("run", m.write("p.yaml", importing), "-p", "uri="+uri) }
	expectEqual(t, show("s3://data/set"), "[show] I am set/a\n[show] I am set/deep/b\n")
	expectEqual(t, show("minio://data/settings"), "[show] I am settings\n")
	expectIn(t, m.refusal("run", "p.yaml", "-p", "uri=s3://data/other"), "s3://data/other cannot be fetched", "check the URI")
	outside := filepath.Join(t.TempDir(), "rows")
	for _, text := range []string{"old\n", "new\n"} {
		check(t, os.WriteFile(outside, []byte(text), 0o600))
		expectEqual(t, show(outside), "[show] "+text)
	}
}

func TestAStepLeavesNoSourceBehind(t *testing.T) {
	m, temporary := newMachine(t), t.TempDir()
	m.env = []string{"TMPDIR=" + temporary}
	stdout := m.output("run", m.write("w.yaml", workflow("", "{name: s, template: s}", shellStep("s", "", "program_path=$(mktemp -d)\n"+`ls -d "$program_path"`))))
	if left := must(os.ReadDir(temporary)); len(left) > 0 || !strings.Contains(stdout, "tmp.") {
		t.Errorf("the step printed %q and left %v", stdout, left)
	}
}

// Each step and each replica of a script would otherwise start a tenth of a second later.
func TestTheAgentStartsBeforeKubernetesDoes(t *testing.T) {
	m := newMachine(t)
	m.flags, m.env = nil, []string{"GODEBUG=inittrace=1"}
	_, trace := m.run(0, "__agent", "version")
	if !strings.Contains(trace, "init net/http ") || strings.Contains(trace, "k8s.io/client-go/kubernetes/scheme") {
		t.Errorf("the agent waited for %d packages; find the import that holds up its side door in:\n%s", strings.Count(trace, "\n"), trace)
	}
}

// twoSteps is what kfp 2 compiles for two scripts. The first gets the path of an artifact to write, and the second to read.
func twoSteps(write, read string) string {
	return fmt.Sprintf(`schemaVersion: 2.1.0
pipelineInfo: {name: two}
components:
  write: {executorLabel: write, outputDefinitions: {artifacts: {model: {artifactType: {schemaTitle: system.Model}}}}}
  read: {executorLabel: read, inputDefinitions: {artifacts: {model: {artifactType: {schemaTitle: system.Model}}}}}
deploymentSpec:
  executors:
    write: {container: {image: 'example.invalid/sh:1', command: %s, args: ["{{$.outputs.artifacts['model'].path}}"]}}
    read: {container: {image: 'example.invalid/sh:1', command: [sh, -ec, %q, "{{$.inputs.artifacts['model'].path}}"]}}
root:
  dag:
    tasks:
      write: {componentRef: {name: write}}
      read: {componentRef: {name: read}, inputs: {artifacts: {model: {taskOutputArtifact: {producerTask: write, outputArtifactKey: model}}}}}
`, write, read)
}

func TestFilesBesideAnArtifactGoWithIt(t *testing.T) {
	m := newMachine(t)
	const write = `[sh, -ec, 'echo a > "$0.pt"; mkdir "$0_more"; echo b > "$0_more/file"; echo c > "${0%/*}/stray"']`
	stdout := m.output("run", m.write("p.yaml", twoSteps(write, `cat "$0.pt" "$0_more/file"`)), "--name", "r")
	expectIn(t, stdout, "[read] a\n[read] b\n", "/stray is not kept")
	expectIn(t, m.outputsAsLines("r"), "write/model.pt=a", "write/model_more/file=b")
}

func TestAJobThatWritesNoOutputFailsItsStep(t *testing.T) {
	m := newMachine(t)
	component := must(source.Documents(m.output("component", m.write("job.yaml", torchJob(1, "", "Never", ": '{{model}}'")), "--output", "model")))[0]
	command, _, _ := unstructured.NestedSlice(component, "implementation", "container", "command")
	expectIn(t, m.refusal("run", m.write("p.yaml", twoSteps(pipeline.JSON(append(command, "model")), "true"))), `Step write failed: output "model": the step wrote no file`)
}

func TestProcessesTakeTurnsAtASharedPath(t *testing.T) {
	m := newMachine(t)
	shared := filepath.Join(t.TempDir(), "out")
	m.env = []string{"OUT=" + shared}
	m.run(0, "run", "--name", "r", m.write("w.yaml", workflow("", "{name: s, template: s, withParam: '[1.0, 2, 18446744073709551615]', arguments: {parameters: [{name: i, value: '{{item}}'}]}}",
		shellStep("s", "inputs: {parameters: [{name: i}]}, outputs: {parameters: [{name: o, valueFrom: {path: '"+shared+"'}}]},", `echo "$1" > "$OUT"; sleep 0.2`, "{{inputs.parameters.i}}"))))
	expectEqual(t, m.outputsAsLines("r"), "s.0/o=1.0\ns.1/o=2\ns.2/o=18446744073709551615\n")
}
