package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/bounded"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// maxAnswer is the most JSON that is read from the server.
const maxAnswer = 1 << 30

// payload is the body of a request, which can be sent more than once.
type payload struct {
	content io.ReaderAt
	blob    store.Blob
}

func (c *Client) put(ctx context.Context, to route, blob store.Blob, content io.ReaderAt) error {
	to.err = cmp.Or(to.err, blob.Validate())
	answer, err := c.send(ctx, http.MethodPut, to, payload{content, blob})
	if err != nil {
		return err
	}
	return answer.Close()
}

func (c *Client) open(ctx context.Context, to route, digest store.Digest) (io.ReadCloser, error) {
	content, err := c.send(ctx, http.MethodGet, to, payload{})
	if err != nil {
		return nil, err
	}
	return store.Verify(content, digest), nil
}

func list[T any](ctx context.Context, c *Client, to route) ([]T, error) {
	var items []T
	if err := c.call(ctx, http.MethodGet, to, nil, &items); err != nil || len(items) == 0 {
		return nil, err
	}
	return items, nil
}

// call exchanges JSON. Either of question and result may be nil.
func (c *Client) call(ctx context.Context, method string, to route, question, result any) error {
	var body payload
	if question != nil {
		data, err := json.Marshal(question)
		if err != nil {
			return err
		}
		body = payload{bytes.NewReader(data), store.Blob{Size: int64(len(data))}}
	}
	answer, err := c.send(ctx, method, to, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	data, err := bounded.ReadAll(answer, maxAnswer)
	if errors.Is(err, bounded.ErrTooLarge) {
		return fmt.Errorf("the file store's answer has more than %d GiB; remove jobs or models that are no longer needed", maxAnswer>>30)
	} else if err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(data, result); err != nil {
		return unavailable(fmt.Sprintf("its answer is not the JSON expected (%v)", err))
	}
	return nil
}

// send returns the body of a successful answer. It renews a refused token once.
func (c *Client) send(ctx context.Context, method string, to route, body payload) (io.ReadCloser, error) {
	if to.err != nil {
		return nil, to.err
	}
	answer, err := c.sendOnce(ctx, method, to, body, false)
	if errors.Is(err, ErrUnauthenticated) {
		answer, err = c.sendOnce(ctx, method, to, body, true)
	}
	if errors.Is(err, ErrUnauthenticated) {
		err = fmt.Errorf("%w: %w", store.ErrDenied, err)
	}
	return answer, err
}

func (c *Client) sendOnce(ctx context.Context, method string, to route, body payload, fresh bool) (io.ReadCloser, error) {
	token, err := c.Token(ctx, fresh)
	if err != nil {
		return nil, err
	}
	transfer := newTransfer(ctx, cmp.Or(c.patience, defaultPatience))
	request, err := http.NewRequestWithContext(transfer.ctx, method, strings.TrimSuffix(c.URL, "/")+to.path, nil)
	if err != nil {
		transfer.end()
		return nil, fmt.Errorf("%q is not the address of a file store: %w", c.URL, err)
	}
	request.Header.Set(TokenHeader, token)
	if body.blob.Size > 0 {
		request.Body, request.ContentLength = transfer.outgoing(body), body.blob.Size
		request.GetBody = func() (io.ReadCloser, error) { return transfer.outgoing(body), nil }
	}
	client := *cmp.Or(c.HTTP, http.DefaultClient)
	// A redirect would carry the token to a stranger.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request) //nolint:bodyclose // closing the answer closes it
	if err != nil {
		defer transfer.end()
		return nil, transfer.explain(err)
	}
	answer := transfer.incoming(response.Body)
	if response.StatusCode/100 != 2 {
		defer answer.Close()
		return nil, refusal(response, answer)
	}
	return answer, nil
}
