package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// At most maxLargeLists lists of outputs that are longer than largeList are read at once.
const (
	largeList     = 1 << 20
	maxLargeLists = 2
)

func (s *server) hasArchive(x *exchange) error {
	stored, err := s.files.HasArchive(x.ctx, x.Job.Namespace, x.digest)
	if err != nil {
		return err
	}
	return x.sendJSON(remote.ArchiveStatus{Stored: stored})
}

func (s *server) putArchive(x *exchange) error {
	blob, err := x.blob()
	if err != nil {
		return err
	}
	return s.files.ReceiveArchive(x.ctx, x.Job.Namespace, blob, x)
}

func (s *server) openArchive(x *exchange) error {
	return x.sendContent(s.files.OpenArchive(x.ctx, x.Job.Namespace, x.digest))
}

func (s *server) jobs(x *exchange) error {
	jobs, err := s.files.Jobs(x.ctx, x.Job.Namespace, x.request.URL.Query().Get("name"))
	if err != nil {
		return err
	}
	return x.sendJSON(append([]store.Usage{}, jobs...))
}

func (s *server) register(x *exchange) error {
	var record store.Record
	if err := x.receiveJSON(store.MaxRecordSize, &record); err != nil {
		return err
	}
	record.Job = x.Job // the path is what was authorised
	missing, err := s.files.Register(x.ctx, record)
	if err != nil {
		return err
	}
	return x.sendJSON(remote.Registration{Missing: missing})
}

// remove asks the gate again, now that the caller may learn the job's kind.
func (s *server) remove(x *exchange) error {
	record, err := s.files.Record(x.ctx, x.Job)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	x.Kind = record.Kind
	if err := s.gate.Admit(x.ctx, x.token, x.Request); err != nil {
		return err
	}
	return s.files.Remove(x.ctx, x.Job)
}

func (s *server) outputs(x *exchange) error {
	x.response.Header().Set("Content-Type", "application/json")
	separator := "["
	err := s.files.EachOutputs(x.ctx, x.Job, x.Replica, func(outputs store.Outputs) error {
		if _, err := io.WriteString(x, separator); err != nil {
			return err
		}
		separator = ","
		return x.sendJSON(outputs)
	})
	if err != nil {
		return err
	}
	if !x.begun {
		return x.sendJSON([]store.Outputs{})
	}
	_, err = io.WriteString(x, "]\n")
	return err
}

func (s *server) putOutput(x *exchange) error {
	blob, err := x.blob()
	if err != nil {
		return err
	}
	if err := s.registerForPod(x); err != nil {
		return err
	}
	return s.files.ReceiveOutput(x.ctx, x.Job, x.Replica, blob, x)
}

func (s *server) commitOutputs(x *exchange) error {
	var outputs store.Outputs
	return s.commit(x, &outputs, &outputs.Replica, func(ctx context.Context) error { return s.files.CommitOutputs(ctx, x.Job, outputs) })
}

// commit receives a list that names its replica, and has it stored unless its pod has been replaced by then.
func (s *server) commit(x *exchange, list any, replica *string, keep func(context.Context) error) error {
	release, err := s.awaitRoom(x)
	if err != nil {
		return err
	}
	defer release()
	if err := x.receiveJSON(store.MaxOutputsSize, list); err != nil {
		return err
	}
	if err := s.acceptFor(x, *replica); err != nil {
		return err
	}
	return keep(store.WithFence(x.ctx, func() error { return s.gate.Current(x.ctx, x.token) }))
}

// awaitRoom has a request with a long list wait its turn.
func (s *server) awaitRoom(x *exchange) (release func(), _ error) {
	if x.request.ContentLength <= largeList {
		return func() {}, nil
	}
	select {
	case s.largeLists <- struct{}{}:
		return func() { <-s.largeLists }, nil
	case <-x.ctx.Done():
		return nil, x.ctx.Err()
	}
}

// acceptFor prepares to store a body that names a replica, which must be the one that was authorised.
func (s *server) acceptFor(x *exchange, replica string) error {
	if replica != x.Replica {
		return fmt.Errorf("%w: the path names replica %.100q and the body %.100q; give the same", store.ErrInvalid, x.Replica, replica)
	}
	return s.registerForPod(x)
}

// registerForPod covers a job that kubectl made, whose pod saves before anybody has registered it.
func (s *server) registerForPod(x *exchange) error {
	if _, err := s.files.Record(x.ctx, x.Job); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	record, err := s.gate.JobOf(x.ctx, x.token)
	if err == nil {
		_, err = s.files.Register(x.ctx, record)
	}
	return err
}

func (s *server) openOutput(x *exchange) error {
	return x.sendContent(s.files.OpenOutput(x.ctx, x.Job, x.Replica, x.digest))
}

func (s *server) journals(x *exchange) error {
	journals, err := s.files.Journals(x.ctx, x.Job)
	if err != nil {
		return err
	}
	return x.sendJSON(append([]store.Journal{}, journals...))
}

func (s *server) commitJournal(x *exchange) error {
	var journal store.Journal
	return s.commit(x, &journal, &journal.Replica, func(ctx context.Context) error { return s.files.CommitJournal(ctx, x.Job, journal) })
}

func (s *server) putCheckpointFile(x *exchange) error {
	blob, err := x.blob()
	if err != nil {
		return err
	}
	if err := s.registerForPod(x); err != nil {
		return err
	}
	return s.files.ReceiveCheckpointFile(x.ctx, x.Job, x.Replica, blob, x)
}

func (s *server) openCheckpointFile(x *exchange) error {
	return x.sendContent(s.files.OpenCheckpointFile(x.ctx, x.Job, x.Replica, x.digest))
}

func (s *server) observations(x *exchange) error {
	reports, err := s.files.Reports(x.ctx, x.Job)
	if err != nil {
		return err
	}
	return x.sendJSON(append([]observe.Report{}, reports...))
}

// putObservation needs no fence, as a pod that was replaced writes under its own run's key.
func (s *server) putObservation(x *exchange) error {
	var report observe.Report
	if err := x.receiveJSON(observe.MaxReportSize, &report); err != nil {
		return err
	}
	if err := s.acceptFor(x, report.Replica); err != nil {
		return err
	}
	return s.files.PutReport(x.ctx, x.Job, report)
}

func (s *server) batches(x *exchange) error {
	after, err := strconv.Atoi(x.request.PathValue("after"))
	if err != nil {
		return fmt.Errorf("%w: give the number of the last batch that you have, or 0", store.ErrInvalid)
	}
	batches, err := s.files.Batches(x.ctx, x.Job, after)
	if err != nil {
		return err
	}
	return x.sendJSON(append([]store.Batch{}, batches...))
}

func (s *server) logs(x *exchange) error {
	logs, err := s.files.Logs(x.ctx, x.Job)
	if err != nil {
		return err
	}
	return x.sendJSON(append([]store.Log{}, logs...))
}

func (s *server) openLog(x *exchange) error {
	log, err := store.ParseLogID(x.request.PathValue("log"))
	if err != nil {
		return err
	}
	return x.sendContent(s.files.OpenLog(x.ctx, x.Job, log))
}

func (s *server) logChunks(x *exchange) error {
	log, err := store.ParseLogID(x.request.PathValue("log"))
	if err != nil {
		return err
	}
	numbers, err := s.files.LogChunks(x.ctx, x.Job, log)
	if err != nil {
		return err
	}
	return x.sendJSON(append([]int{}, numbers...))
}

func (s *server) openLogChunk(x *exchange) error {
	log, err := store.ParseLogID(x.request.PathValue("log"))
	if err != nil {
		return err
	}
	number, err := strconv.Atoi(x.request.PathValue("number"))
	if err != nil {
		return fmt.Errorf("%w: %.40q is not the number of a chunk", store.ErrInvalid, x.request.PathValue("number"))
	}
	return x.sendContent(s.files.OpenLogChunk(x.ctx, x.Job, log, number))
}
