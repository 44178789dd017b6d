package agent

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
)

const (
	// barrierFailure is all that torchrun says when it gives up waiting for the others to finish. It then exits with 0.
	barrierFailure = "Error waiting on exit barrier"
	// drainPatience is how long a process that outlives torchrun may keep its output open.
	drainPatience = 2 * time.Second
)

// runElastic runs torchrun, and returns a status that tells the controller what its end means for the job.
func (r *replica) runElastic(ctx context.Context, start launch) (int, error) {
	if !r.isLead() {
		status, err := runRanks(ctx, start, os.Stderr)
		if status != 0 && status < signalled {
			// Perhaps it only lost the lead. If the script is at fault, the lead fails too, and with it the job.
			sayf("torchrun ended with code %d; this worker is replaced, unless %s fails too", status, r.Lead)
			status = cmdline.Replaceable
		}
		return status, err
	}
	said, stderr, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _ = said.Close() }()
	gaveUp := make(chan bool)
	go func() { gaveUp <- relayAndFind(said, barrierFailure) }()
	status, err := runRanks(ctx, start, stderr)
	_ = stderr.Close()
	_ = said.SetReadDeadline(time.Now().Add(drainPatience))
	if <-gaveUp && status == 0 {
		return failure, errors.New("the script ended well here, but had failed or was still running on another worker when torchrun stopped waiting; see the others' logs, and let slow ranks meet at a barrier() before they end")
	}
	return status, err
}

// relayAndFind copies a stream to our standard error, and reports whether it held a phrase.
func relayAndFind(stream *os.File, phrase string) (found bool) {
	buffer, kept := make([]byte, 32<<10), 0
	for {
		n, err := stream.Read(buffer[kept:])
		seen := buffer[:kept+n]
		_, _ = os.Stderr.Write(seen[kept:])
		found = found || bytes.Contains(seen, []byte(phrase))
		if err != nil {
			return found
		}
		kept = copy(buffer, seen[max(0, len(seen)-len(phrase)):])
	}
}
