package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// defaultPatience is how long the server may neither take nor give a byte.
const defaultPatience = time.Minute

// transfer is one request and its answer. It ends when it stops making progress.
type transfer struct {
	caller, ctx context.Context
	cancel      context.CancelCauseFunc
	patience    time.Duration
	watchdog    *time.Timer
	answered    atomic.Bool
}

func newTransfer(caller context.Context, patience time.Duration) *transfer {
	t := &transfer{caller: caller, patience: patience}
	t.ctx, t.cancel = context.WithCancelCause(caller)
	t.watchdog = time.AfterFunc(patience, func() { t.cancel(unavailable(fmt.Sprintf("it was silent for %s", patience))) })
	return t
}

func (t *transfer) end() {
	t.watchdog.Stop()
	t.cancel(nil)
}

// explain finds out whose fault a broken transfer is.
func (t *transfer) explain(err error) error {
	if t.caller.Err() != nil {
		return t.caller.Err()
	}
	if cause := context.Cause(t.ctx); cause != nil {
		return cause
	}
	if wrapper := (*url.Error)(nil); errors.As(err, &wrapper) {
		err = wrapper.Err
	}
	return unavailable(err.Error())
}

func (t *transfer) outgoing(body payload) io.ReadCloser {
	return io.NopCloser(&outgoing{transfer: t, payload: body})
}

type outgoing struct {
	*transfer
	payload
	sent int64
}

func (o *outgoing) Read(buffer []byte) (int, error) {
	if o.sent == o.blob.Size {
		return 0, io.EOF
	}
	buffer = buffer[:min(int64(len(buffer)), o.blob.Size-o.sent)]
	n, err := o.content.ReadAt(buffer, o.sent)
	o.sent += int64(n)
	if n < len(buffer) {
		if errors.Is(err, io.EOF) {
			err = store.ErrChanged(o.blob)
		}
		o.cancel(err)
		return 0, err
	}
	if !o.answered.Load() {
		o.watchdog.Reset(o.patience)
	}
	return n, nil
}

func (t *transfer) incoming(body io.ReadCloser) io.ReadCloser {
	t.answered.Store(true)
	t.watchdog.Stop()
	return incoming{t, body}
}

type incoming struct {
	*transfer
	body io.ReadCloser
}

// Read counts only the time spent waiting: a slow caller is not the server's fault.
func (i incoming) Read(buffer []byte) (int, error) {
	i.watchdog.Reset(i.patience)
	n, err := i.body.Read(buffer)
	i.watchdog.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = i.explain(err)
	}
	return n, err
}

func (i incoming) Close() error {
	defer i.end()
	return i.body.Close()
}
