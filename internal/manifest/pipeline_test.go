package manifest_test

import (
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/manifest"
)

func TestAPipelineIsToldFromAManifestInYAMLAndJSON(t *testing.T) {
	const component = `{"name": "say", "implementation": {"container": {"image": "sh:1", "command": ["echo", "\ud83d\ude82"]}}}`
	for _, text := range []string{component, "\ufeff" + component + "\r\n", "# A comment\nname: say\nimplementation: {container: {image: 'sh:1', command: [echo]}}"} {
		if file := manifest.Read("c", strings.NewReader(text), nil); file.Pipeline == nil || file.Pipeline.Name != "say" {
			t.Errorf("%+v for %s", file.Findings(), text)
		}
	}
}
