// Package dbmanager speaks the two calls that Katib's client makes to its database's service. Those are
// plain gRPC with no login, so they are only ever served on a loopback address.
package dbmanager

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/trainyard-ml/trainyard/internal/wire"
)

const (
	// Host and Port are where the client calls unless it is told otherwise.
	Host = "katib-db-manager.kubeflow"
	Port = 6789
	// maxRequest is gRPC's usual limit.
	maxRequest = 4 << 20
	service    = "/api.v1.beta1.DBManager/"
	// The codes of gRPC's status.
	ok, invalid, notFound, unimplemented = 0, 3, 5, 12
)

// Value is one report of a metric.
type Value struct{ Time, Name, Value string }

// Service has a function for each call that it serves.
type Service struct {
	Report func(values []Value)
	Get    func(ctx context.Context, trial string) ([]Value, error)
}

// Server returns one that is not yet listening.
func (s Service) Server() *http.Server {
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: -1, MaxHeaderBytes: 64 << 10, Protocols: &http.Protocols{}}
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}

func (s Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const prefix = 5 // a byte that says whether it is compressed, and its length
	w.Header().Set("Content-Type", "application/grpc")
	end := func(code int, message string) {
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", strconv.Itoa(code))
		w.Header().Set(http.TrailerPrefix+"Grpc-Message", url.PathEscape(message))
	}
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil || len(request) < prefix || request[0] != 0 {
		end(invalid, "send one uncompressed message of at most 4 MiB")
		return
	}
	var answer []byte
	switch request = request[prefix:]; {
	case r.URL.Path == service+"ReportObservationLog" && s.Report != nil:
		s.Report(decode(wire.Get(request, 2).Data))
	case r.URL.Path == service+"GetObservationLog" && s.Get != nil:
		values, err := s.Get(r.Context(), string(wire.Get(request, 1).Data))
		if err != nil {
			end(notFound, err.Error())
			return
		}
		answer = wire.Append(nil, 1, encode(values, string(wire.Get(request, 2).Data)))
	default:
		end(unimplemented, "a trial's pod takes only report_metrics, and trainyard endpoint --katib only get_trial_metrics")
		return
	}
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(answer))), answer...))
	end(ok, "")
}

func decode(log []byte) (values []Value) {
	for item := range wire.Fields(log) {
		values = append(values, Value{string(wire.Get(item.Data, 1).Data), string(wire.Get(item.Data, 2, 1).Data), string(wire.Get(item.Data, 2, 2).Data)})
	}
	return values
}

func encode(values []Value, only string) (log []byte) {
	for _, v := range values {
		if only == "" || v.Name == only {
			log = wire.Append(log, 1, wire.Append(wire.Append(nil, 1, v.Time), 2, wire.Append(wire.Append(nil, 1, v.Name), 2, v.Value)))
		}
	}
	return log
}
