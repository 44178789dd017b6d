package metrics

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/metrics/events"
)

const (
	// KFPArtifact is the output in which a step of kfp 1.8 gives its metrics.
	KFPArtifact = "mlpipeline-metrics"
	// MaxKFPFile is the most bytes in that.
	MaxKFPFile = 64 << 10
	// maxRow is the most bytes in a row of a table, give or take what is read ahead.
	maxRow = 1 << 20
)

// IsTable reports whether a path is that of Lightning's log, when it has no TensorBoard.
func IsTable(name string) bool {
	return path.Base(name) == "metrics.csv" && strings.HasPrefix(path.Base(path.Dir(name)), "version_")
}

// Began is Restart for files alone, as a start at which nothing was printed is in no log.
func (r *Reader) Began(at time.Time) { r.restarts = append(r.restarts, at) }

// nextFile lets a file redo the steps of those from before a restart. Otherwise it is a further fit.
func (r *Reader) nextFile(written time.Time) {
	r.run = len(slices.DeleteFunc(slices.Clone(r.restarts), written.Before))
}

// Events reads one of TensorBoard's files. Call it after the logs have been read, and for the oldest file first.
func (r *Reader) Events(prefix string, written time.Time, file io.Reader) error {
	r.nextFile(written)
	name := []byte(prefix)
	_, err := events.Read(file, func(scalar events.Scalar) {
		if name = append(name[:len(prefix)], scalar.Tag...); roleOf(name[len(prefix):]) == isValue {
			r.add(tensorBoard, label{name: name}, entry{place{absent, float64(scalar.Step)}, scalar.Value, scalar.At.UnixMilli()}, asSaid)
		}
	})
	return err
}

// Table is Events for a file of IsTable.
func (r *Reader) Table(written time.Time, file io.Reader) error {
	r.nextFile(written)
	room := &io.LimitedReader{R: file}
	rows := csv.NewReader(room)
	rows.FieldsPerRecord = -1
	next := func() ([]string, error) {
		room.N = maxRow
		row, err := rows.Read()
		if room.N == 0 {
			return nil, fmt.Errorf("a row has more than %d MiB, or a quote that is not closed", maxRow>>20)
		}
		return row, err
	}
	names, err := next()
	stepColumn := slices.Index(names, "step")
	for rows.ReuseRecord = true; err == nil && stepColumn >= 0; {
		var row []string
		if row, err = next(); len(row) != len(names) { // the last may be half written
			continue
		}
		step, stepLength := number([]byte(row[stepColumn]))
		for i, cell := range row {
			if value, n := number([]byte(cell)); n > 0 && stepLength > 0 && IsFinite(step) && roleOf([]byte(names[i])) == isValue {
				r.add(table, label{name: []byte(names[i])}, entry{place{absent, step}, value, 0}, asSaid)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Result takes a value that a pipeline's step gave as its result, so that it outranks what the step printed.
func (r *Reader) Result(name string, value float64) {
	r.add(relayed, label{name: []byte(name)}, entry{nowhere, value, 0}, asSaid)
}

// KFPMetric is one in a KFPArtifact.
type KFPMetric struct {
	Name, Format string
	Value        json.Number
}

// ReadKFP reads a KFPArtifact.
func ReadKFP(data []byte) (all []KFPMetric, _ error) {
	var file struct {
		Metrics []struct {
			Name, Format string
			Camel        json.Number `json:"numberValue"`
			Snake        json.Number `json:"number_value"`
		}
	}
	err := json.Unmarshal(data, &file)
	for _, metric := range file.Metrics {
		all = append(all, KFPMetric{metric.Name, metric.Format, cmp.Or(metric.Camel, metric.Snake)})
	}
	return all, err
}
