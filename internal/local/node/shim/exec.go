package shim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	maxMessageBytes = 2 << 10
	// lateOutput is how long Exec waits for output after its command has exited.
	lateOutput = 100 * time.Millisecond
)

// Exec runs argv with the run's environment, folder and mounts, as probes and
// hooks need. If it fails, the error holds the end of its output.
func (r Run) Exec(ctx context.Context, executable string, argv []string) error {
	spec, err := readRecord[Spec](string(r), specFile)
	if err != nil {
		return err
	}
	if container := spec.Container; container != nil {
		_, err := Output(ctx, nil, container.Engine, append([]string{"exec", container.Name}, argv...)...)
		return err
	}
	if spec.Process == nil {
		return errors.New("there is nothing to run")
	}
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	spec.Process.Argv = argv
	// A session of its own, because a marked process takes its session with it.
	child, err := spawn(executable, r, spec.Process, &syscall.SysProcAttr{Setsid: true}, input)
	_ = input.Close()
	var text tail
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&text, output)
		_ = output.Close()
	}()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-child.Pid, syscall.SIGKILL) })()
	state, err := child.Wait()
	if err != nil || state.Success() {
		return err
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s did not finish in time", argv[0])
	}
	select {
	case <-drained:
	case <-time.After(lateOutput):
		_ = output.Close()
		<-drained
	}
	return errors.New(strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", argv[0], state, text.String()), ": "))
}

// tail keeps the last maxMessageBytes written to it.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-maxMessageBytes):]
	return len(data), nil
}

func (t *tail) String() string {
	return strings.TrimSpace(strings.ToValidUTF8(string(t.kept), "?"))
}
