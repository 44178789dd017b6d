package web

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/lineage"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// mostModelFiles is how many of a version's files are listed. Its archive has all.
const mostModelFiles = 1000

func modelRoutes(s *server) {
	s.api("GET /models", (*request).listModels)
	s.api("GET /models/{namespace}/{ref}", (*request).showModel)
	s.api("DELETE /models/{namespace}/{ref}", func(x *request) (any, error) {
		ref, err := x.modelRef()
		if err != nil {
			return nil, err
		}
		return nil, x.Target.Files().RemoveModel(x.ctx, ref)
	})
	s.file("/models/{namespace}/{ref}", (*request).openModel)
}

type modelRow struct {
	lineage.Details
	Headline string `json:"headline"`
}

// modelRef reads NAME, which is the latest or all versions, or NAME:VERSION.
func (x *request) modelRef() (store.ModelRef, error) {
	ref, err := store.ParseModelRef(x.namespace(), x.PathValue("ref"))
	if err != nil {
		return ref, refusal.Invalidf("%v", err)
	}
	return ref, nil
}

// listModels answers with every version of a name, or else of all.
func (x *request) listModels() (any, error) {
	namespaces, err := x.modelNamespaces()
	if err != nil {
		return nil, err
	}
	rows := []modelRow{}
	for _, namespace := range namespaces {
		models, err := x.Target.Files().Models(x.ctx, namespace, x.query("name"))
		if err != nil {
			return nil, err
		}
		for _, model := range models {
			row := modelRow{Details: lineage.Of(model)}
			row.Headline, row.Files, row.Metrics = row.About.Headline(), nil, nil
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// modelNamespaces are all only on this machine, as the store lists one at a time and a cluster may have thousands.
func (x *request) modelNamespaces() (names []string, _ error) {
	if x.namespace() != "" || !x.Target.IsLocal() {
		return []string{cmp.Or(x.namespace(), x.Target.Namespace)}, nil
	}
	var list corev1.NamespaceList
	err := x.Target.Client.List(x.ctx, &list)
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names, err
}

func (x *request) readModel() (store.Model, error) {
	ref, err := x.modelRef()
	if err != nil {
		return store.Model{}, err
	}
	return x.Target.Files().Model(x.ctx, ref)
}

func (x *request) showModel() (any, error) {
	model, err := x.readModel()
	details := lineage.Of(model)
	details.Files = details.Files[:min(len(details.Files), mostModelFiles)]
	return struct {
		lineage.Details
		FileCount int `json:"fileCount"`
	}{details, len(model.Files)}, err
}

// openModel gives the file at a path, or without one all of them as a tar.gz.
func (x *request) openModel() (File, error) {
	model, err := x.readModel()
	if err != nil {
		return File{}, err
	}
	tree, path := outputs.OfModel(x.Target.Files(), model), x.query("path")
	if path == "" {
		name := fmt.Sprintf("%s-%d", model.Name, model.Version)
		top := name
		if own := tree.TopLevel(); len(own) == 1 { // the archive would rename it
			top += "/" + own[0]
		}
		content, writer := io.Pipe()
		go func() { writer.CloseWithError(tree.Archive(x.ctx, writer, top)) }()
		return File{Name: name + ".tar.gz", Size: -1, Content: content}, nil
	}
	i := slices.IndexFunc(model.Files, func(file store.File) bool { return file.Path == path })
	if i < 0 {
		return File{}, refusal.NotFoundf("%s has no file %.300q; its page lists them", model.ModelRef, path)
	}
	content, err := tree.Open(x.ctx, path)
	return File{Name: path, Size: model.Files[i].Size, Content: content}, err
}
