package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// exchange is one request and its answer. It reads the one and writes the other,
// each for as long as the client makes progress.
type exchange struct {
	access.Request
	ctx    context.Context
	token  string
	digest store.Digest

	request  *http.Request
	response http.ResponseWriter
	control  *http.ResponseController
	stall    time.Duration
	// received says that the body has ended, and begun that the answer has started.
	received, begun bool
}

func newExchange(w http.ResponseWriter, r *http.Request, action access.Action, stall time.Duration) *exchange {
	x := &exchange{
		Request: access.Request{
			Action: action, Replica: r.PathValue("replica"),
			Job: store.Job{Namespace: r.PathValue("namespace"), Name: r.PathValue("name"), UID: r.PathValue("uid")},
		},
		ctx: r.Context(), token: r.Header.Get(remote.TokenHeader), digest: store.Digest(r.PathValue("digest")),
		request: r, response: w, control: http.NewResponseController(w), stall: stall, received: r.ContentLength == 0,
	}
	// The content is users' own, and comes from the API server's origin.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	x.extendReading() // for a body that is refused, which net/http reads some of
	return x
}

// extendReading does nothing after the body, when a deadline would cancel the request's context.
func (x *exchange) extendReading() {
	if !x.received {
		_ = x.control.SetReadDeadline(time.Now().Add(x.stall)) // a broken connection fails the read too
	}
}

func (x *exchange) Read(buffer []byte) (int, error) {
	x.extendReading()
	n, err := x.request.Body.Read(buffer)
	if x.received = errors.Is(err, io.EOF); err != nil && !x.received {
		err = fmt.Errorf("%w: the upload broke off (%s); send it again", store.ErrUnavailable, err.Error())
	}
	return n, err
}

func (x *exchange) Write(data []byte) (int, error) {
	x.begun = true
	_ = x.control.SetWriteDeadline(time.Now().Add(x.stall))
	return x.response.Write(data)
}

// size is that of the body, which must be stated and within a limit.
func (x *exchange) size(limit int64) (int64, error) {
	size := x.request.ContentLength
	if size < 0 || size > limit {
		return 0, fmt.Errorf("%w: the request needs a Content-Length of at most %d bytes; send less at a time", store.ErrInvalid, limit)
	}
	return size, nil
}

func (x *exchange) blob() (store.Blob, error) {
	size, err := x.size(store.MaxBlobSize)
	return store.Blob{Digest: x.digest, Size: size}, err
}

func (x *exchange) receiveJSON(limit int64, value any) error {
	if _, err := x.size(limit); err != nil {
		return err
	}
	data, err := io.ReadAll(x)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%w: the request is not the JSON that this route takes: %s", store.ErrInvalid, err.Error())
	}
	return nil
}

func (x *exchange) sendJSON(value any) error {
	x.response.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(x).Encode(value)
}

// sendContent takes the results of one of the store's Open methods.
func (x *exchange) sendContent(content io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(x, content)
	return err
}
