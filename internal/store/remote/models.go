package remote

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const toKeepModels = "to keep models"

func modelRoute(ref store.ModelRef) route {
	return namespaceRoute(ref.Namespace, "models").below(ref.Name, ref.Validate())
}

func versionRoute(ref store.ModelRef) route {
	return modelRoute(ref).below(strconv.Itoa(ref.Version), nil)
}

// SaveModel implements store.Models.
func (c *Client) SaveModel(ctx context.Context, draft store.Draft) (model store.Model, _ error) {
	// JSON would quietly change a path that is not UTF-8.
	if err := (store.Outputs{Replica: "model", Files: draft.Files}).Validate(); err != nil {
		return model, err
	}
	var answer struct {
		store.Model
		LateFailure
	}
	to := modelRoute(draft.ModelRef)
	to.path += "?" + AskLateFailure
	err := c.call(ctx, http.MethodPut, to, draft, &answer)
	if answer.Code != "" {
		return model, errorOf(answer.Code, printable(answer.Message))
	}
	return answer.Model, explainOldServer(err, toKeepModels)
}

// Models implements store.Models.
func (c *Client) Models(ctx context.Context, namespace, name string) ([]store.Model, error) {
	to := namespaceRoute(namespace, "models")
	if name != "" {
		to = modelRoute(store.ModelRef{Namespace: namespace, Name: name})
	}
	models, err := list[store.Model](ctx, c, to)
	return models, explainOldServer(err, toKeepModels)
}

// Model implements store.Models.
func (c *Client) Model(ctx context.Context, ref store.ModelRef) (model store.Model, _ error) {
	err := c.call(ctx, http.MethodGet, versionRoute(ref), nil, &model)
	return model, cmp.Or(explainOldServer(err, toKeepModels), model.Validate()) // callers write to its paths
}

// OpenModelFile implements store.Models.
func (c *Client) OpenModelFile(ctx context.Context, ref store.ModelRef, digest store.Digest) (io.ReadCloser, error) {
	return c.open(ctx, versionRoute(ref).below(string(digest), digest.Validate()), digest)
}

// RemoveModel implements store.Models.
func (c *Client) RemoveModel(ctx context.Context, ref store.ModelRef) error {
	return explainOldServer(c.call(ctx, http.MethodDelete, versionRoute(ref), nil, nil), toKeepModels)
}
