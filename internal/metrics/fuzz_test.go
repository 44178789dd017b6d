package metrics

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
	"github.com/trainyard-ml/trainyard/internal/metrics/events"
)

func expectSound(t *testing.T, all []Series) {
	t.Helper()
	if len(all) > MaxSeries {
		t.Errorf("there are %d series", len(all))
	}
	for _, series := range all {
		if series.Name == "" || !utf8.ValidString(series.Name) || strings.ContainsFunc(series.Name, unicode.IsControl) || len(series.Points) == 0 {
			t.Errorf("%q has %d points", series.Name, len(series.Points))
		}
		for i, point := range series.Points {
			if !IsFinite(point.Step) || i > 0 && point.Step < series.Points[i-1].Step {
				t.Fatalf("the steps are out of order: %v", series)
			}
		}
	}
}

func FuzzLines(f *testing.F) {
	fuzztest.Texts(f, "epoch=1 step 2/5 loss: 0.5, acc=90% lr=tensor(1e-3)\nRESTART\n[rank1] val loss = nan", `{"step": 1, "eval": {"a": 2}} {'b': -inf}`,
		"Epoch 1/2\n"+keras("2/2", "loss: 0.3 - val_loss: 0.2"), lightning(0, 100, 4, "loss=0.5"), "\x1b[1m│ test_acc │ 0.9 │", events.RelayMark+"a=1",
		"train: 50%|█ | 1/2 [00:01<00:01, 1.0it/s, loss=2]")
	f.Fuzz(func(t *testing.T, log string) {
		r := &Reader{}
		for line := range strings.SplitSeq(log, "\n") {
			text := []byte(line)
			if r.Line(time.Time{}, text); string(text) != line {
				t.Errorf("the line was changed to %q", text)
			} else if line == restart {
				r.Restart(time.Time{})
			}
		}
		r.End()
		expectSound(t, r.Series("m"))
	})
}

func FuzzNumber(f *testing.F) {
	fuzztest.Texts(f, "0.1", "-1.5e-3x", "+.5", "1.e", "123456789012345.6", "-Infinity", "NaN")
	f.Fuzz(func(t *testing.T, text string) {
		got, n := number([]byte(text))
		if want, err := strconv.ParseFloat(text[:n], 64); n > 0 && !math.IsNaN(got) && (err != nil || got != want) {
			t.Errorf("%q is read as %v, and by Go as %v, %v", text[:n], got, want, err)
		}
	})
}

func FuzzTable(f *testing.F) {
	fuzztest.Texts(f, "epoch,step,loss,val_acc\r\n0,49,0.5,\r\n0,49,,0.75\r\n1,99,0.", "\"a,b\",step\n1,nan\n2,1e3\n")
	f.Fuzz(func(t *testing.T, text string) {
		whole, piecemeal := &Reader{}, &Reader{}
		err, piecemealErr := whole.Table(time.Time{}, strings.NewReader(text)), piecemeal.Table(time.Time{}, iotest.OneByteReader(strings.NewReader(text)))
		expectSound(t, whole.Series("m"))
		if got, want := fmt.Sprint(piecemeal.Series("m"), piecemealErr), fmt.Sprint(whole.Series("m"), err); got != want {
			t.Errorf("byte by byte it is %s, and at once %s", got, want)
		}
	})
}

func FuzzReadKFP(f *testing.F) {
	fuzztest.Texts(f, `{"metrics": [{"name": "a", "numberValue": 0.5, "format": "RAW"}, {"name": "b", "number_value": "1"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		all, _ := ReadKFP([]byte(text))
		if _, err := json.Marshal(all); err != nil {
			t.Errorf("%+v cannot be passed on: %v", all, err)
		}
	})
}
