package store

import (
	"bytes"
	"context"
	"errors"
)

// LogWriter adds lines to a log. A bucket cannot append, so a log is numbered
// chunks, of which the last is rewritten until it is full. It is for one goroutine.
type LogWriter struct {
	store *Store
	job   Job
	log   Log

	number int
	chunk  []byte
	// unstored says that chunk has lines that the backend lacks.
	unstored bool
	last     []byte
}

// AppendLog starts a log, or takes it up where it ends.
func (s *Store) AppendLog(ctx context.Context, job Job, log Log) (*LogWriter, error) {
	if err := s.begin(ctx, job.Validate(), log.Validate()); err != nil {
		return nil, err
	}
	if err := s.requireRecord(ctx, job); err != nil {
		return nil, err
	}
	writer := &LogWriter{store: s, job: job, log: log}
	numbers, err := s.chunkNumbers(ctx, job, log)
	if err != nil {
		return nil, err
	}
	if len(numbers) > 0 {
		writer.number = numbers[len(numbers)-1]
		if writer.chunk, err = s.read(ctx, job.chunkKey(log, writer.number), s.chunkSize); errors.Is(err, ErrNotFound) {
			return nil, unregistered(job)
		} else if err != nil {
			return nil, err
		}
		writer.last = writer.chunk
	}
	return writer, nil
}

// Last returns the stored end of the log: whole lines, and none for a new log.
// The caller must not change it.
func (w *LogWriter) Last() []byte { return w.last }

// Write takes one line, with or without its newline, and cuts it at 256 KiB. If
// a full chunk cannot be stored it does not take the line, so memory stays bounded.
func (w *LogWriter) Write(ctx context.Context, line []byte) error {
	line = bytes.TrimSuffix(line, []byte("\n"))
	line = line[:min(len(line), w.store.chunkSize-1)]
	if len(w.chunk)+len(line)+1 > w.store.chunkSize {
		if err := w.Flush(ctx); err != nil {
			return err
		}
		w.number, w.chunk = w.number+1, nil
	}
	w.chunk, w.unstored = append(append(w.chunk, line...), '\n'), true
	return nil
}

// Flush stores the lines that were written since it last did.
func (w *LogWriter) Flush(ctx context.Context) error {
	if !w.unstored {
		return nil
	}
	s, key := w.store, w.job.chunkKey(w.log, w.number)
	err := s.whileRegistered(ctx, w.job, key, func() error {
		// The first half of the chunks stays, and the second half follows the end.
		if w.number >= s.logChunks {
			if err := s.backend.Delete(ctx, w.job.chunkKey(w.log, w.number-s.logChunks/2)); err != nil {
				return err
			}
		}
		return s.putBytes(ctx, key, w.chunk)
	})
	if err == nil {
		w.last, w.unstored = w.chunk, false
	}
	return err
}
