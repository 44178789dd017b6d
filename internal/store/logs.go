package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
)

// DroppedMiddle starts the line that stands for what a long log has lost.
const DroppedMiddle = "[trainyard: the middle of this log was dropped"

// MaxLogChunk is the size of the pieces that a log is kept in.
const MaxLogChunk = 256 << 10

// Logs implements Files.
func (s *Store) Logs(ctx context.Context, job Job) ([]Log, error) {
	if err := s.begin(ctx, job.Validate()); err != nil {
		return nil, err
	}
	chunks, err := s.backend.List(ctx, job.logsFolder())
	if err != nil {
		return nil, err
	}
	var logs []Log
	seen := map[Log]bool{}
	for _, chunk := range chunks {
		if log, err := ParseLogID(path.Base(path.Dir(chunk.Key))); err == nil && !seen[log] {
			logs, seen[log] = append(logs, log), true
		}
	}
	return logs, nil
}

// OpenLog implements Files.
func (s *Store) OpenLog(ctx context.Context, job Job, log Log) (io.ReadCloser, error) {
	if err := s.begin(ctx, job.Validate(), log.Validate()); err != nil {
		return nil, err
	}
	numbers, err := s.chunkNumbers(ctx, job, log)
	if err != nil {
		return nil, err
	}
	if len(numbers) == 0 {
		return nil, fmt.Errorf("the log of %s, attempt %d, is %w: it printed nothing, or its job was removed", log.Replica, log.Attempt, ErrNotFound)
	}
	return io.NopCloser(&logReader{store: s, ctx: ctx, job: job, log: log, numbers: numbers}), nil
}

// LogChunks implements Files.
func (s *Store) LogChunks(ctx context.Context, job Job, log Log) ([]int, error) {
	if err := s.begin(ctx, job.Validate(), log.Validate()); err != nil {
		return nil, err
	}
	return s.chunkNumbers(ctx, job, log)
}

// OpenLogChunk implements Files.
func (s *Store) OpenLogChunk(ctx context.Context, job Job, log Log, number int) (io.ReadCloser, error) {
	if err := s.begin(ctx, job.Validate(), log.Validate()); err != nil {
		return nil, err
	}
	content, err := s.backend.Open(ctx, job.chunkKey(log, number))
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("chunk %d of the log of %s is %w: it was dropped, or is yet to be written", number, log.Replica, ErrNotFound)
	}
	return content, err
}

func (s *Store) chunkNumbers(ctx context.Context, job Job, log Log) ([]int, error) {
	chunks, err := s.backend.List(ctx, job.logFolder(log))
	var numbers []int
	for _, chunk := range chunks {
		if number, err := strconv.Atoi(path.Base(chunk.Key)); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// logReader joins a log's chunks, holding one at a time.
type logReader struct {
	store *Store
	ctx   context.Context
	job   Job
	log   Log

	numbers []int
	// next is the chunk that follows if none was dropped.
	next           int
	chunk, pending bytes.Buffer
}

func (r *logReader) Read(buffer []byte) (int, error) {
	for r.pending.Len() == 0 && len(r.numbers) > 0 {
		number := r.numbers[0]
		chunk, err := r.store.readInto(r.ctx, &r.chunk, r.job.chunkKey(r.log, number), r.store.chunkSize)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return 0, err
		}
		r.numbers = r.numbers[1:]
		if err != nil {
			continue // dropped since it was listed
		}
		if number != r.next {
			timestamp, _, _ := bytes.Cut(chunk, []byte(" "))
			fmt.Fprintf(&r.pending, "%s "+DroppedMiddle+"; a log keeps %d MiB, from its beginning and its end]\n",
				timestamp, r.store.chunkSize*r.store.logChunks>>20)
		}
		r.pending.Write(chunk)
		r.next = number + 1
	}
	return r.pending.Read(buffer)
}
