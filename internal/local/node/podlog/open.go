package podlog

import (
	"errors"
	"os"
	"sync"
	"time"
)

// maxWaiting bounds the disk that a stalled reader can pin.
const maxWaiting = 4 * Segments

type segment struct {
	*os.File
	number int
}

// opener opens a log's new segments for one reader.
type opener struct {
	dir string

	mu      sync.Mutex
	last    int // the highest segment number seen
	waiting []segment
}

func (o *opener) open() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	numbers, err := segmentsAfter(o.dir, o.last)
	for _, number := range numbers[:min(len(numbers), maxWaiting-len(o.waiting))] {
		file, err := os.Open(segmentPath(o.dir, number))
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		o.waiting, o.last = append(o.waiting, segment{file, number}), number
	}
	return err
}

// take hands over the segments opened so far.
func (o *opener) take() []segment {
	o.mu.Lock()
	defer o.mu.Unlock()
	files := o.waiting
	o.waiting = nil
	return files
}

// keepUp opens segments as they appear, until the log has ended or stop is called.
// A reader that is behind then still gets the end of a log whose pod is deleted.
func (o *opener) keepUp(ended <-chan struct{}) (stop func()) {
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for last := false; !last; _ = o.open() { // the reader meets any error itself
			select {
			case <-stopped:
				return
			case <-ended:
				last = true
			case <-time.After(idlePoll):
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}
