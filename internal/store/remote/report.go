package remote

import (
	"context"
	"net/http"
)

// Report reads one of the server's reports into result, for a caller who may view a namespace.
func (c *Client) Report(ctx context.Context, namespace, name string, result any) error {
	return c.call(ctx, http.MethodGet, namespaceRoute(namespace, "reports").below(name, nil), nil, result)
}
