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
	"github.com/trainyard-ml/trainyard/internal/pyjson"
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
	for i, name := range names {
		names[i] = strings.Trim(name, " \ufeff")
	}
	stepColumn := slices.Index(names, "step")
	if err == nil && stepColumn < 0 {
		return errors.New(`its first line has no column "step" between commas, as Lightning writes it`)
	}
	for rows.ReuseRecord = true; err == nil; {
		var row []string
		if row, err = next(); len(row) != len(names) { // the last may be half written
			continue
		}
		step, hasStep := cellNumber(row[stepColumn])
		for i, cell := range row {
			if value, found := cellNumber(cell); found && hasStep && IsFinite(step) && roleOf([]byte(names[i])) == isValue {
				r.add(table, label{name: []byte(names[i])}, entry{place{absent, step}, value, 0}, asSaid)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// cellNumber reads a cell that is all one number, so that a date or "1,099" is not taken for its first digits.
func cellNumber(cell string) (float64, bool) {
	cell = strings.TrimSpace(cell)
	value, n := number([]byte(cell))
	return value, n > 0 && n == len(cell)
}

// Result takes a value that a pipeline's step gave as its result, so that it outranks what the step printed.
func (r *Reader) Result(name string, value float64) {
	r.add(relayed, label{name: []byte(name)}, entry{nowhere, value, 0}, asSaid)
}

// KFPMetric is one in a KFPArtifact.
type KFPMetric struct {
	Name, Format string
	// Value is a json.Number, or the text of one that is not finite.
	Value any
}

// ReadKFP reads a KFPArtifact.
func ReadKFP(data []byte) (all []KFPMetric, _ error) {
	var file struct {
		Metrics []struct {
			Name, Format string
			Camel        json.RawMessage `json:"numberValue"`
			Snake        json.RawMessage `json:"number_value"`
		}
	}
	err := json.Unmarshal(pyjson.Standard(data), &file)
	for _, metric := range file.Metrics {
		var value json.Number
		switch text := cmp.Or(string(metric.Camel), string(metric.Snake), "null"); {
		case text == `"NaN"`, text == `"Infinity"`, text == `"-Infinity"`:
			all = append(all, KFPMetric{metric.Name, metric.Format, strings.Trim(text, `"`)})
		case json.Unmarshal([]byte(text), &value) == nil:
			all = append(all, KFPMetric{metric.Name, metric.Format, value})
		default:
			err = fmt.Errorf("%.100q has the value %.100s; give a number", metric.Name, text)
		}
	}
	return all, err
}
