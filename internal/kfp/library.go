package kfp

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

// MaxUpload is the most bytes in an uploaded file.
const MaxUpload = maxBody

// Upload is a compiled pipeline, or a package of one.
type Upload struct {
	Namespace string
	// Pipeline, if set, names the PipelineDefinition that it is a new version of.
	Pipeline string
	// Title and Description default to the pipeline's own.
	Title, Description string
	File               []byte
}

// Store makes what an upload of Kubeflow's client makes, for a caller that is no such client.
func Store(ctx context.Context, api client.Client, upload Upload) (_ *v1alpha1.PipelineVersion, warnings []string, _ error) {
	x := &request{Caller: &Caller{API: api}, ctx: ctx}
	v, err := x.store(upload)
	return v, x.warnings, err
}

func (x *request) store(upload Upload) (*version, error) {
	text, err := uploadedText(upload.File)
	if err != nil {
		return nil, err
	}
	p, packed, err := x.parse(text)
	if err != nil {
		return nil, err
	}
	title := newTitle(cmp.Or(upload.Title, p.Name), "", cmp.Or(upload.Description, p.Description))
	if upload.Pipeline == "" {
		_, v, err := x.createPipeline(upload.Namespace, title, packed)
		return v, err
	}
	d, err := getDefinition(x, upload.Namespace+"."+upload.Pipeline)
	if err != nil {
		return nil, err
	}
	return x.createVersion(d, title, packed)
}

// Remove deletes an uploaded pipeline with its versions. Its runs stay.
func Remove(ctx context.Context, api client.Client, d *v1alpha1.PipelineDefinition) error {
	x := &request{Caller: &Caller{API: api}, ctx: ctx}
	return x.deleteDefinition(d, true)
}
