package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

// chartSource is the part of the chart that applies its values. The objects come from the install package.
//
//go:embed chart
var chartSource embed.FS

// writeYAML writes what "trainyard install --dry-run" prints.
func (r release) writeYAML() error {
	objects, err := install.Manifest(install.Options{Image: r.image})
	if err != nil {
		return err
	}
	var documents [][]byte
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		documents = append(documents, document)
	}
	return os.WriteFile(filepath.Join(r.dir, "trainyard-install.yaml"), bytes.Join(documents, []byte("---\n")), 0o644)
}

// chartVersion is the release's version as Helm wants it. A commit that follows no tag comes before every release.
func (r release) chartVersion() string {
	if parsed, err := version.ParseSemantic(r.version); err == nil {
		return parsed.String()
	}
	return "0.0.0-g" + strings.NewReplacer(".", "-", "+", "-").Replace(r.version)
}

func (r release) chartFile() string {
	return filepath.Join(r.dir, "trainyard-"+r.chartVersion()+".tgz")
}

func (r release) writeChart() error {
	objects, err := install.Manifest(install.Options{Image: r.image})
	if err != nil {
		return err
	}
	// Helm keeps the chart and its rendering in one Secret of at most 1 MiB, and JSON is far smaller than YAML.
	var lines []byte
	for _, object := range objects {
		// Helm needs the release's namespace before it can make anything.
		if object.GetKind() == "Namespace" && object.GetName() == deploy.Namespace {
			continue
		}
		keepIfItOutlasts(object)
		line, err := json.Marshal(object.Object)
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
	}
	entries := []entry{{name: "objects.jsonl", data: lines}}
	blanks := strings.NewReplacer("@VERSION@", r.chartVersion(), "@APP_VERSION@", r.version, "@IMAGE@", r.image, "@IMAGE_KEYS@", strings.Join(settings.ImageKeys, "|"))
	err = fs.WalkDir(chartSource, "chart", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		data, err := chartSource.ReadFile(name)
		entries = append(entries, entry{name: strings.TrimPrefix(name, "chart/"), data: []byte(blanks.Replace(string(data)))})
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the chart: %w", err)
	}
	return writeTarball(r.chartFile(), "trainyard", r.time, entries)
}

const resourcePolicy = "helm.sh/resource-policy"

// keepIfItOutlasts has "helm uninstall" keep what "trainyard uninstall" keeps.
func keepIfItOutlasts(object *unstructured.Unstructured) {
	if install.OutlastsOperator(object) {
		annotations := map[string]string{resourcePolicy: "keep"}
		maps.Copy(annotations, object.GetAnnotations())
		object.SetAnnotations(annotations)
	}
}
