package logpage

import (
	"bytes"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/internal/logstream"
)

// Fresh returns the last of the lines that a pod has printed after a place of its stored log, which is some seconds behind.
// Gap is set on the first if there may be more of them than a page holds.
func (l Log) Fresh(ctx context.Context, pods typedcorev1.PodsGetter, pod *corev1.Pod, container string, after Place) ([]Line, error) {
	lines := []Line{}
	reader := logstream.Container{Pods: pods, Name: container, Tail: new(int64(PageLines)), Emit: func(time.Time, []byte) {}}
	if len(l.chunks) > 0 {
		chunk, err := l.read(ctx, after.Chunk)
		if err != nil {
			return nil, err
		}
		_ = reader.Replay(bytes.NewReader(chunk[:min(len(chunk), after.Offset)])) // it cannot fail on bytes
	}
	reader.Emit = func(at time.Time, text []byte) {
		lines = append(lines[max(len(lines)+1-PageLines, 0):], Line{At: max(at.UnixMilli(), 0), Text: excerpt(plain(text), 0)})
	}
	err := reader.Print(ctx, pod)
	if len(lines) == PageLines {
		lines[0].Gap = true
	}
	return lines, err
}
