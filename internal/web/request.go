package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trainyard-ml/trainyard/internal/refusal"
)

const (
	apiPrefix = "/ui/api"
	// smallBody is the limit for a request that holds a few fields.
	smallBody = 64 << 10
	maxSearch = 800
	// stallTimeout is how long a browser may take over its request, or over each part of the answer.
	stallTimeout = 2 * time.Minute
)

// request is one that is being answered.
type request struct {
	*http.Request
	*server
	ctx      context.Context
	response http.ResponseWriter
}

// api adds a route, such as "GET /runs", that needs the token and answers in JSON.
func (s *server) api(route string, answer func(*request) (any, error)) {
	s.mux.Handle(strings.Replace(route, " ", " "+apiPrefix, 1), s.authenticated(answer))
}

func (s *server) authenticated(answer func(*request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &request{Request: r, server: s, ctx: r.Context(), response: w}
		if !s.hasToken(r) {
			x.finish(nil, errNoToken)
		} else if err := x.checkNamespaces(); err != nil {
			x.finish(nil, err)
		} else {
			x.finish(answer(x))
		}
	}
}

func (x *request) finish(value any, err error) {
	var data []byte
	if err == nil {
		data, err = json.Marshal(value)
	}
	status := http.StatusOK
	if err != nil {
		status = statusOf(err)
		data, _ = json.Marshal(map[string]string{"error": x.Target.Explain(err).Error()}) // text cannot fail
	}
	x.response.Header().Set("Content-Type", "application/json")
	x.response.WriteHeader(status)
	_, _ = patientWriter{x.response}.Write(data) // only the connection can fail
}

// patientWriter gives up on a browser that takes nothing.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(data []byte) (int, error) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(stallTimeout)) // a broken connection fails the write too
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return w.ResponseWriter.Write(data)
}

func (x *request) query(name string) string { return x.URL.Query().Get(name) }

// number reads a whole number of the query, from 0 to most.
func (x *request) number(name string, absent, most int) (int, error) {
	if x.query(name) == "" {
		return absent, nil
	}
	value, err := strconv.Atoi(x.query(name))
	if err != nil || value < 0 || value > most {
		return 0, refusal.Invalidf("%s must be a number from 0 to %d", name, most)
	}
	return value, nil
}

// namespace is the path's {namespace}, or else the query's. Empty is all.
func (x *request) namespace() string {
	if namespace := x.PathValue("namespace"); namespace != "" {
		return namespace
	}
	return x.query("namespace")
}

func (x *request) checkNamespaces() error {
	if namespace := x.namespace(); namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return refusal.Invalidf("%.80q cannot be a namespace: use lower-case letters, digits and hyphens", namespace)
	}
	return nil
}

// body reads the request's, of at most limit bytes.
func (x *request) body(limit int64) ([]byte, error) {
	control := http.NewResponseController(x.response)
	_ = control.SetReadDeadline(time.Now().Add(stallTimeout)) // a broken connection fails the read too
	defer func() { _ = control.SetReadDeadline(time.Time{}) }()
	data, err := io.ReadAll(http.MaxBytesReader(x.response, x.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusal.New(http.StatusRequestEntityTooLarge, "the request is larger than "+humanize.IBytes(uint64(limit))+"; send less")
	}
	return data, err
}

// decode reads a body of JSON, of at most limit bytes.
func (x *request) decode(value any, limit int64) error {
	data, err := x.body(limit)
	if err != nil {
		return err
	} else if err := json.Unmarshal(data, value); err != nil {
		return refusal.Invalidf("the request is not what this route takes: %v", err)
	}
	return nil
}

// searchText is the query's q.
func (x *request) searchText() (string, error) {
	if len(x.query("q")) > maxSearch {
		return "", refusal.Invalidf("a search takes at most %d bytes; shorten it", maxSearch)
	}
	return x.query("q"), nil
}
