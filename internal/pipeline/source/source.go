// Package source reads a pipeline in any of its formats and packages.
package source

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/argo"
	"github.com/trainyard-ml/trainyard/internal/pipeline/component"
	"github.com/trainyard-ml/trainyard/internal/pipeline/ir"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

const (
	// MaxSize is the most text in a pipeline.
	MaxSize = 16 << 20
	// MaxPacked is the most that it may compress to, as an object holds that.
	MaxPacked = 700 << 10
	// maxParameterBytes keeps a run's object small.
	maxParameterBytes = 256 << 10
)

// Is reports whether a file's first document, of which only the top is needed, is a pipeline.
func Is(document map[string]any) bool {
	return argo.Is(document) || ir.Is(document) || component.Is(document)
}

// Parse reads a pipeline's text. It returns no pipeline if any problem is an error.
func Parse(text string) (*pipeline.Pipeline, pipeline.Problems) {
	var problems pipeline.Problems
	var p *pipeline.Pipeline
	documents, err := Documents(text)
	switch {
	case err != nil:
		problems.Refusef("", "%v", err)
	case len(documents) == 0 || !Is(documents[0]):
		problems.Refusef("", "this is no pipeline; give what kfp compiles, or a component.yaml")
	case ir.Is(documents[0]) && len(documents) <= 2:
		p = ir.Read(documents[0], append(documents, nil)[1], &problems)
	case len(documents) > 1:
		problems.Refusef("", "the file holds more than its pipeline; put each in a file of its own")
	case argo.Is(documents[0]):
		p = argo.Read(documents[0], &problems)
	default:
		p = component.Read(documents[0], &problems)
	}
	if p != nil {
		p.Validate(&problems)
	}
	if problems.Err() == nil {
		check(p, &problems)
	}
	if problems.Err() != nil {
		return nil, problems
	}
	return p, problems
}

// Documents reads the YAML documents of a text, or its JSON.
func Documents(text string) (documents []map[string]any, err error) {
	if excess := new(treesize.Meter).Text(text); excess != nil {
		return nil, excess
	}
	var whole map[string]any
	if pipeline.Unmarshal([]byte(text), &whole) == nil { // YAML lacks some of JSON's escapes
		if treesize.Deeper(whole, treesize.MaxNesting) {
			return nil, treesize.TooDeep(0)
		}
		return []map[string]any{whole}, nil
	}
	var meter treesize.Meter
	for reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		var value any
		if err == nil {
			value, err = pipeline.ParseYAML(string(part), &meter)
		}
		if _, excessive := errors.AsType[*treesize.Excess](err); excessive {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("it cannot be read: %w; compile the pipeline again", err)
		}
		if document, isObject := value.(map[string]any); isObject {
			documents = append(documents, document)
		} else if value != nil {
			return nil, errors.New("this is no pipeline; give what kfp compiles, or a component.yaml")
		}
	}
}

// Pack returns a pipeline's text as an object holds it.
func Pack(text string) (v1alpha1.PipelineSource, error) {
	if len(text) > MaxSize {
		return v1alpha1.PipelineSource{}, errLongText
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text) // a buffer takes all
	if _ = writer.Close(); packed.Len() > MaxPacked {
		return v1alpha1.PipelineSource{}, fmt.Errorf("the pipeline compresses to %d KiB, and a run holds at most %d; move large code or data into an image or a volume", packed.Len()>>10, MaxPacked>>10)
	}
	return v1alpha1.PipelineSource{Gzip: base64.StdEncoding.EncodeToString(packed.Bytes())}, nil
}

// Text is the reverse of Pack.
func Text(stored v1alpha1.PipelineSource) (string, error) {
	if stored.Gzip == "" {
		return stored.Text, nil
	}
	text, err := base64.StdEncoding.DecodeString(stored.Gzip)
	if err == nil {
		text, err = gunzip(text, MaxSize, errLongText)
	}
	if errors.Is(err, errLongText) {
		return "", err
	} else if err != nil {
		return "", fmt.Errorf("spec.pipeline.gzip cannot be read: %w; give the compressed text in base64", err)
	}
	return string(text), nil
}

// Load reads what an object says to run: its pipeline, and the inputs that its parameters give that.
func Load(template v1alpha1.RunTemplate) (*pipeline.Pipeline, pipeline.Values, error) {
	text, err := Text(template.Pipeline)
	if err != nil {
		return nil, pipeline.Values{}, err
	}
	p, problems := Parse(text)
	if p == nil {
		return nil, pipeline.Values{}, problems.Err()
	}
	inputs, err := p.Bind(Arguments(template))
	return p, inputs, err
}

// SetArguments adds parameters to a template, or replaces them.
func SetArguments(template *v1alpha1.RunTemplate, arguments map[string]any) error {
	for name, value := range arguments {
		if template.Parameters == nil {
			template.Parameters = map[string]apiextensionsv1.JSON{}
		}
		template.Parameters[name] = apiextensionsv1.JSON{Raw: []byte(pipeline.JSON(value))}
	}
	if size := len(pipeline.JSON(template.Parameters)); size > maxParameterBytes {
		return fmt.Errorf("the parameters take %d KiB, and a run holds at most %d; pass the path of a file instead", size>>10, maxParameterBytes>>10)
	}
	return nil
}

// Arguments reads a template's parameters.
func Arguments(template v1alpha1.RunTemplate) map[string]any {
	arguments := map[string]any{}
	for name, given := range template.Parameters {
		var value any
		_ = pipeline.Unmarshal(given.Raw, &value) // it was JSON to the API server, and null has no text
		arguments[name] = value
	}
	return arguments
}
