package web

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/kfp"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

func pipelineRoutes(s *server) {
	s.api("GET /pipelines", (*request).listPipelines)
	s.api("POST /pipelines/{namespace}", (*request).uploadPipeline)
	s.api("GET /pipelines/{namespace}/{name}", (*request).showPipeline)
	s.api("DELETE /pipelines/{namespace}/{name}", (*request).deletePipeline)
	s.api("GET /pipeline-versions/{namespace}/{name}", (*request).showVersion)
	s.api("DELETE /pipeline-versions/{namespace}/{name}", func(x *request) (any, error) { return x.deleteObject("version", &v1alpha1.PipelineVersion{}) })
	s.api("GET /pipeline-experiments", func(x *request) (any, error) {
		return listRows(x, &v1alpha1.PipelineExperimentList{}, nil, func(e *v1alpha1.PipelineExperiment) titled { return titledOf(e, e.Spec) })
	})
	s.api("GET /pipeline-experiments/{namespace}/{name}", func(x *request) (any, error) {
		e := &v1alpha1.PipelineExperiment{}
		err := x.readObject("experiment", x.PathValue("name"), e)
		return titledOf(e, e.Spec), err
	})
}

// titled is a pipeline, a version or an experiment.
type titled struct {
	Namespace   string    `json:"namespace"`
	Name        string    `json:"name"`
	Title       string    `json:"title"`
	Description string    `json:"description"`
	CreatedAt   time.Time `json:"createdAt"`
	Archived    bool      `json:"archived,omitempty"`
}

func titledOf(object metav1.Object, title v1alpha1.Title) titled {
	return titled{
		object.GetNamespace(), object.GetName(), cmp.Or(title.DisplayName, object.GetName()), title.Description,
		catalog.CreatedAt(object), object.GetAnnotations()[trainyard.Archived] == "true",
	}
}

func (x *request) listPipelines() (any, error) {
	type row struct {
		titled
		Versions  int       `json:"versions"`
		UpdatedAt time.Time `json:"updatedAt,omitzero"`
	}
	var versions metav1.PartialObjectMetadataList
	versions.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PipelineVersionList"))
	if err := x.Target.Client.List(x.ctx, &versions, client.InNamespace(x.namespace())); err != nil {
		return nil, err
	}
	sums := map[client.ObjectKey]row{}
	for _, v := range versions.Items {
		key := client.ObjectKey{Namespace: v.Namespace, Name: v.Labels[trainyard.Pipeline]}
		sum := sums[key]
		if sum.Versions++; catalog.CreatedAt(&v).After(sum.UpdatedAt) {
			sum.UpdatedAt = catalog.CreatedAt(&v)
		}
		sums[key] = sum
	}
	return listRows(x, &v1alpha1.PipelineDefinitionList{}, nil, func(d *v1alpha1.PipelineDefinition) row {
		sum := sums[client.ObjectKeyFromObject(d)]
		sum.titled = titledOf(d, d.Spec)
		return sum
	})
}

func (x *request) uploadPipeline() (any, error) {
	file, err := x.body(kfp.MaxUpload)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(x.query("file"), ".py") {
		return nil, refusal.Invalidf("this is a pipeline's Python, which the dashboard does not run; compile it with kfp's Compiler, and upload the result")
	}
	v, warnings, err := kfp.Store(x.ctx, x.Target.Client, kfp.Upload{
		Namespace: x.namespace(), Pipeline: x.query("pipeline"), Title: strings.TrimSpace(x.query("title")), Description: x.query("description"), File: file,
	})
	if err != nil && statusOf(err) == http.StatusConflict && x.query("pipeline") == "" {
		return nil, refusal.New(http.StatusConflict, err.Error()+", or open that pipeline and upload a version of it")
	} else if err != nil {
		return nil, err
	}
	return map[string]any{"namespace": v.Namespace, "name": v.Labels[trainyard.Pipeline], "version": v.Name, "warnings": warnings}, nil
}

func (x *request) showPipeline() (any, error) {
	d := &v1alpha1.PipelineDefinition{}
	if err := x.readObject("pipeline", x.PathValue("name"), d); err != nil {
		return nil, err
	}
	versions, err := listRows(x, &v1alpha1.PipelineVersionList{}, client.MatchingLabels{trainyard.Pipeline: d.Name}, func(v *v1alpha1.PipelineVersion) titled {
		return titledOf(v, v.Spec.Title)
	})
	return struct {
		titled
		Versions listing[titled] `json:"versions"`
	}{titledOf(d, d.Spec), versions}, err
}

func (x *request) deletePipeline() (any, error) {
	d := &v1alpha1.PipelineDefinition{}
	if err := x.readObject("pipeline", x.PathValue("name"), d); err != nil {
		return nil, err
	}
	return nil, kfp.Remove(x.ctx, x.Target.Client, d)
}

// formParameter has its values as text, as a browser's numbers would round a seed.
type formParameter struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Required bool     `json:"required"`
	Default  *string  `json:"default"`
	Choices  []string `json:"choices,omitempty"`
}

func (x *request) showVersion() (any, error) {
	v := &v1alpha1.PipelineVersion{}
	if err := x.readObject("version", x.PathValue("name"), v); err != nil {
		return nil, err
	}
	text, p, err := parseStored(v.Spec.Pipeline)
	if err != nil {
		return nil, err
	}
	answer := struct {
		titled
		Pipeline   string          `json:"pipeline"`
		Format     pipeline.Format `json:"format"`
		Parameters []formParameter `json:"parameters"`
		Nodes      []pipeline.Node `json:"nodes"`
		Text       string          `json:"text,omitempty"`
	}{titledOf(v, v.Spec.Title), v.Labels[trainyard.Pipeline], p.Format, formParameters(p), pipeline.Outline(p, nil, x.query("step")), ""}
	if x.query("text") != "" {
		answer.Text = text
	}
	return answer, nil
}

func parseStored(stored v1alpha1.PipelineSource) (string, *pipeline.Pipeline, error) {
	text, err := source.Text(stored)
	if err != nil {
		return "", nil, err
	}
	p, problems := source.Parse(text)
	if p == nil {
		return "", nil, errors.Join(errors.New("its pipeline cannot be read"), problems.Err())
	}
	return text, p, nil
}

func formParameters(p *pipeline.Pipeline) []formParameter {
	parameters := []formParameter{}
	for _, name := range pipeline.SortedNames(p.Root.Inputs) {
		port := p.Root.Inputs[name]
		each := formParameter{Name: name.Text, Type: string(cmp.Or(port.Spells, port.Type, pipeline.String)), Required: !port.Optional && port.Default == nil}
		if name.Artifact {
			each.Type = "artifact"
		}
		if value, err := port.Accept(nil); err == nil && value != nil {
			each.Default = new(pipeline.Text(value))
		}
		for _, choice := range port.Choices {
			each.Choices = append(each.Choices, pipeline.Text(choice))
		}
		parameters = append(parameters, each)
	}
	return parameters
}
