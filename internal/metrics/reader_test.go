package metrics

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/trainyard-ml/trainyard/internal/logstream"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

const restart = "RESTART"

// read gives a log to a reader as it is kept: each line behind its time, with its bars sieved.
func read(t *testing.T, r *Reader, log string) string {
	t.Helper()
	var stamped, kept strings.Builder
	for i, line := range strings.Split(strings.ReplaceAll(log, restart, logstream.RestartMark), "\n") {
		fmt.Fprintf(&stamped, "%s %s\n", time.Unix(int64(i+1), 0).UTC().Format(time.RFC3339), line)
	}
	var sieve logstream.Sieve
	keeper := logstream.Container{Skipped: func(_ time.Time, text []byte) { sieve.Take(text, false) }, Emit: func(at time.Time, text []byte) {
		sieve.Take(text, true)
		fmt.Fprintf(&kept, "%s %s%s\n", at.Format(time.RFC3339), sieve.Kept, text)
		sieve.Kept = nil
	}}
	keeper.Restarted = func(at time.Time) { keeper.Emit(at, []byte(logstream.RestartMark)) }
	lines := logstream.Container{Emit: r.Line, Skipped: r.Line, Restarted: r.Restart}
	if err := cmp.Or(keeper.Replay(strings.NewReader(stamped.String())), lines.Replay(strings.NewReader(kept.String()))); err != nil {
		t.Fatal(err)
	}
	r.End()
	return describe(r.Series("m"))
}

func describe(all []Series) string {
	var parts []string
	for _, series := range all {
		text := series.Name + strings.TrimPrefix(series.Replica, "m") + " by " + string(series.Unit)
		for _, point := range series.Points {
			text += " " + Brief(point.Step) + ":" + Format(point.Value)
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}

func expectAll(t *testing.T, cases map[string]string) {
	t.Helper()
	for log, want := range cases {
		if got := read(t, &Reader{}, log); got != want {
			t.Errorf("%q\n gives %s\n want  %s", log, got, want)
		}
	}
}

func TestPairs(t *testing.T) {
	expectAll(t, map[string]string{
		"loss=0.5\nloss = -1E-3, Validation-accuracy=+.5":                 "loss by report 1:0.5 2:-0.001; Validation-accuracy by report 1:0.5",
		"epoch=1 loss=nan\nepoch=2 loss=-inf":                             "loss by epoch 1:NaN 2:-Inf",
		"Epoch 3/10\ntrain/loss=tensor(0.25, grad_fn=<Mean>)":             "train/loss by epoch 3:0.25",
		"Epoch [2/5], Step [100/600], Loss: 0.125":                        "loss by step 100:0.125",
		"iter 7: loss 4.5, time 12ms":                                     "loss by step 7:4.5",
		"Test accuracy: 0.98.\nlistening on port: 8080":                   "test/accuracy by report 1:0.98",
		"a=1|b=2 took=3.5s top@1=75%":                                     "a by report 1:1; b by report 1:2; took by report 1:3.5; top@1 by report 1:75",
		"\x1b[32mloss\x1b[0m=\x1b[1m2\x1b[0m":                             "loss by report 1:2",
		"weights=1c7c v=1.2.3 on=2026-01-02 at=12:30 n=3/4":               "",
		"python train.py --lr=0.1 http://h/?id=5&b=6 if a == 1":           "",
		"I1230 train.py:45] step=1 a=2\n__main__:train:42 - step=2 a=3":   "a by step 1:2 2:3",
		"`max_epochs=3` reached, tokens=1,234,567":                        "",
		"mode=info big=1e999 name=nancy":                                  "",
		"Traceback (most recent call last):\n    f(size=3)\nOSError\nx=1": "x by report 1:1",
	})
}

func TestSplitsAreKeptApart(t *testing.T) {
	expectAll(t, map[string]string{
		"Train Epoch: 1 [0/600 (0%)]\tLoss: 0.33\nTest set: Average loss: 0.05, Accuracy: 98/100 (98%)": "train/loss by epoch 1:0.33; test/loss by epoch 1:0.05; accuracy by epoch 1:0.98",
		"train Loss: 2 Acc: 0.7\nVal. Loss: 3 Acc: 0.9":                                                 "train/loss by report 1:2; train/acc by report 1:0.7; val/loss by report 1:3; val/acc by report 1:0.9",
		"Epoch 1: train loss = 1, val loss = 2, lr=3":                                                   "train/loss by epoch 1:1; val/loss by epoch 1:2; lr by epoch 1:3",
		"eval accuracy=0.5 val_loss=1\nloss: 4\nAvg loss: 9":                                            "accuracy by report 1:0.5; val_loss by report 1:1; loss by report 1:4; avg/loss by report 1:9",
		"[0]\ttrain-rmse:0.5\teval-auc:0.6\n[10]\ttrain-rmse:0.4":                                       "train-rmse by step 0:0.5 10:0.4; eval-auc by step 0:0.6",
		"[1]\ttraining's l2: 0.5\tvalid_1's l2: 0.6":                                                    "training/l2 by step 1:0.5; valid_1/l2 by step 1:0.6",
	})
	if got := read(t, &Reader{Wanted: []string{"val/loss"}}, "train loss=1 val loss=2 a=3"); got != "train/loss by report 1:1; val/loss by report 1:2" {
		t.Errorf("a name depends on what is wanted: %s", got)
	}
	if got := read(t, &Reader{Wanted: []string{"val/loss"}}, "train/loss=1\nval loss=2"); got != "val/loss by report 1:2" {
		t.Errorf("a name depends on what is wanted: %s", got)
	}
}

func TestObjects(t *testing.T) {
	expectAll(t, map[string]string{
		`{"step": 5, "loss": 0.5, "note": "loss=9", "acc": "0.75", "tag": "7up"}`:       "loss by step 5:0.5; acc by step 5:0.75",
		`INFO {"epoch": 1, "val": {"loss": NaN}, "sizes": [1, {"a": 2}], "ok": true}`:   "val/loss by epoch 1:NaN",
		`{"\u00e9": 1, "a\u202eb": 2}`:                                                  "é by report 1:1",
		`{'loss': 0.25, 'learning_rate': 5e-05, 'epoch': 0.5}`:                          "loss by epoch 0.5:0.25; learning_rate by epoch 0.5:0.00005",
		`{"global_step": "0", "timestamp": 1.6e9, "trial": "0", "loss": "1"}` + "\n{\"": "loss by step 0:1",
	})
}

func TestPlaces(t *testing.T) {
	expectAll(t, map[string]string{
		"epoch=1 step=1 a=1\nepoch=1 step=2 a=2\nepoch=2 step=1 a=3": "a by step 1:1 2:2 3:3",
		"epoch=1 a=1\nepoch=1 a=2\nepoch=2 a=3":                      "a by epoch 1:1 1.5:2 2:3",
		"epoch=0 a=1\nepoch=1 a=2\nepoch=0 a=3\nepoch=1 a=4":         "a by epoch 0:1 1:2 2:3 3:4",
		"step=1 a=1\nstep=1 a=1\nstep=3 a=3\nstep=2 a=2":             "a by step 1:1 2:2 3:3",
		"rank=1 step=1 a=5\nrank=0 step=1 a=4":                       "a by step 1:4; a.rank-1 by step 1:5",
		"[rank0]: step=1 a=4\n[rank1]: step=1 a=5":                   "a by step 1:4; a.rank-1 by step 1:5",
		"epoch=1 mrr=0.1 rank=40\nepoch=2 mrr=0.2 rank=20":           "mrr by epoch 1:0.1 2:0.2",
		"step=10 a=1\na=2": "a by step 10:1 11:2",
	})
}

func TestARestartDoublesNothing(t *testing.T) {
	expectAll(t, map[string]string{
		"step=1 a=1\nstep=2 a=2\nstep=3 a=3\nRESTART\nstep=2 a=7\nstep=3 a=8":                     "a by step 1:1 2:7 3:8",
		"epoch=1 a=1\nepoch=2 a=2\nRESTART\nepoch=1 a=5":                                          "a by epoch 1:5",
		"epoch=1 a=1\nRESTART\nepoch=2 a=2":                                                       "a by epoch 1:1 2:2",
		"epoch=1 step=9 a=1\nepoch=2 step=1 a=2\nepoch=2 step=2 a=3\nRESTART\nepoch=2 step=1 a=4": "a by step 9:1 10:4",
		"a=1\na=2\na=3\nRESTART\na=2\na=3\na=4":                                                   "a by report 1:1 2:2 3:3 4:4",
		"step=0 a=9\nstep=1 a=1\nstep=2 a=2\nRESTART\nstep=0 a=1\nstep=2 a=7":                     "a by step 0:9 1:1 2:7",
		"step=1 a=1\nstep=2 a=2\nRESTART\nresumed: a=1\nstep=2 a=7":                               "a by step 1:1 2:7",
		"a=1\na=2\nRESTART\na=5\na=6":                                                             "a by report 1:1 2:2 3:5 4:6",
	})
}

func keras(done, rest string) string {
	return "\r\x1b[1m" + done + "\x1b[0m \x1b[32m━━━━\x1b[0m\x1b[37m\x1b[0m \x1b[1m1s\x1b[0m 9ms/step - " + rest + "\b\b\b"
}

func lightning(epoch, percent, done int, postfix string) string {
	return fmt.Sprintf("\rEpoch %d: %3d%%|██  | %d/2 [00:00<00:00, 48.95it/s, v_num=0, %s]", epoch, percent, done, postfix)
}

func TestBars(t *testing.T) {
	expectAll(t, map[string]string{
		"Epoch 1/2\n" + keras("1/3", "loss: 9") + keras("3/3", "loss: 1.5 - val_loss: 2") + "\nEpoch 2/2\n" + keras("3/3", "loss: 1.0e-04") + "\n" + keras("3/3", "loss: 0.5"): "loss by epoch 1:1.5 2:0.0001; val_loss by epoch 1:2; eval_loss by epoch 2:0.5",
		keras("3/3", "loss: 9") + keras("3/3", "loss: 2") + "\n" + keras("3/3", "loss: 1") + "\n" + keras("1/1", "loss: 3"):                                                    "loss by epoch 1:2 2:1; eval_loss by epoch 2:3",
		"Epoch 4/5\n\r3/3 [====] - ETA: 0s - loss: 9\r3/3 [====] - 1s 2ms/step - loss: 0.25":                                                                                   "loss by epoch 4:0.25",
		"Epoch 1/2\n3/3 - 0s - 14ms/step - accuracy: 0.5\naccuracy=0.25":                                                                                                       "bar/accuracy by epoch 1:0.5; accuracy by epoch 1:0.25",
		lightning(0, 50, 1, "loss=9") + lightning(0, 100, 2, "loss=8") + lightning(0, 100, 2, "loss=3") + lightning(0, 0, 0, "loss=3") + lightning(1, 0, 0, "loss=3") +
			lightning(1, 100, 2, "loss=2") + lightning(2, 50, 1, "loss=2"): "loss by epoch 0:3 1:2",
		"\r 50%|█ | 5/10 [00:01<00:01, 5it/s, loss=2]\r100%|██| 10/10 [00:02<00:00, 5it/s, loss=1]\n100%|██| 10/10 [00:02<00:00, 5it/s, loss=0.5]": "loss by step 5:2 10:1 11:0.5",
		"Epoch 1/2\n6/6 - 0s - loss: 0.75 - 484ms/epoch - 81ms/step\n2/2 - 0s - loss: 0.5 - 9ms/epoch\n3/3 - 0s - loss: 0.25":                      "loss by epoch 1:0.75; eval_loss by epoch 1:0.5 1.5:0.25",
		"step=1 loss=3\rstep=2 loss=2\rstep=3 loss=1\r":          "loss by step 1:3 2:2 3:1",
		"Epoch 1 acc: 0.1\rEpoch 2 acc: 0.2\rEpoch 3 acc: 0.3\r": "acc by epoch 1:0.1 2:0.2 3:0.3",
		"7it [00:01,  2.50s/it, loss=2]acc=1":                    "loss by step 7:2; acc by report 1:1",
		"Downloading: 100%|██| 26/26 [00:01<00:00, 9.1MB/s]":     "",
		"Epoch 2/2  ━━━━ 2/2 0:00:00 • 0:00:00 279.51it/s v_num: 1.000\n                 val_acc: 0.700  \n│    test_acc    │    0.875    │": "val_acc by epoch 2:0.7; test_acc by report 1:0.875",
	})
}

func TestACallbackThatPrintsShiftsNoEpoch(t *testing.T) {
	const begun, quick, slow = "Epoch 1/1\n", "3/3 ━━ 0s 60ms/step - ", "900/900 ━━ 0s 60ms/step - "
	expectAll(t, map[string]string{
		begun + quick + "loss: 9\nsaved\n" + quick + "loss: 1 - val_loss: 2\n" + quick + "loss: 3":                           "loss by epoch 1:1; val_loss by epoch 1:2; eval_loss by epoch 1:3",
		begun + quick + "loss: 9\nEpoch 1: saving model to m\n" + quick + "loss: 1\n" + quick + "loss: 3":                    "loss by epoch 1:1; eval_loss by epoch 1:3",
		begun + quick + "loss: 9\nEpoch 1: loss improved from 9 to 1\n" + quick + "loss: 1":                                  "loss by epoch 1:1",
		begun + quick + "loss: 1\nEpoch 1: finished\n" + quick + "loss: 3":                                                   "loss by epoch 1:1; eval_loss by epoch 1:3",
		quick + "loss: 3\nEpoch 1: done\n" + quick + "loss: 2\nEpoch 1: LearningRateScheduler setting\n" + quick + "loss: 1": "loss by epoch 1:3 2:2 3:1",
		begun + quick + "loss: 1\nEpoch 1: early stopping\n" + quick + "loss: 3":                                             "loss by epoch 1:1; eval_loss by epoch 1:3",
		slow + "loss: 9\nsaved\n900/900 ━━ 54s 60ms/step - loss: 1\n" + "1/1 ━━ 0s 9ms/step - loss: 3":                       "loss by epoch 1:1; eval_loss by epoch 1:3",
	})
}

// tqdm draws a bar of 9 at each "DONE:LOSS", and blanks it at "-".
func tqdm(label, states string) (drawn string) {
	for state := range strings.FieldsSeq(states) {
		done, loss, _ := strings.Cut(state, ":")
		if loss != "" {
			loss = ", loss=" + loss
		}
		if state == "-" {
			drawn += "\r      \r"
		} else {
			drawn += fmt.Sprintf("\r%s %3s%%|█ | %s/9 [00:00<00:01,  5.00it/s%s]", label, strings.TrimPrefix(done+"0", "0"), done, loss)
		}
	}
	return drawn
}

func TestTqdmLosesAndDoublesNothing(t *testing.T) {
	expectAll(t, map[string]string{
		tqdm("", "0 0:5 0:999 0:3 3:3 3:2 9:2"):                                                   "loss by step 0:5 1:999 2:3 3:2",
		tqdm("", "0:5") + "\n" + tqdm("", "1:5 1:4"):                                              "loss by step 0:5 1:4",
		tqdm("", "0 0:5 1:4 -") + tqdm("", "0 0:3 2:2 -"):                                         "loss by step 0:5 1:4 9:3 11:2",
		tqdm("Epoch [1/2]:", "0 0:5 0:4 -") + "a=1\n" + tqdm("Epoch [2/2]:", "0 0:3 1:2 -"):       "loss by epoch 1:4 2:2; a by report 1:1",
		tqdm("Epoch 0:", "0 0:5 1:5") + tqdm("Epoch 1:", "1:5 1:4") + tqdm("Epoch 2:", "2:4 2:3"): "loss by epoch 0:5 1:4 2:3",
		tqdm("Epoch 0 train:", "0 9:1") + "\n" + tqdm("Epoch 0 val:", "0 9:2"):                    "train/loss by epoch 0:1; val/loss by epoch 0:2",
		tqdm("", "1:5 2:4 3:3") + "\nRESTART\n" + tqdm("", "2:7"):                                 "loss by step 1:5 2:7",
		tqdm("", "5:5") + "\n" + tqdm("", "1:4 5:3") + "\nRESTART\n" + tqdm("", "1:2"):            "loss by step 5:5 10:4 14:3 19:2",
	})
}

func TestAnEpochUnderWayDoesNotCountYet(t *testing.T) {
	r := &Reader{}
	r.Line(time.Time{}, []byte(tqdm("Epoch 1:", "1:5")[1:]))
	if got := describe(r.Series("m")); got != "" {
		t.Error(got)
	}
}

func TestOnlyAFileFromAfterARestartRedoesSteps(t *testing.T) {
	r := &Reader{}
	r.Restart(time.Unix(10, 0))
	for i, written := range []int64{8, 9, 11} {
		if err := r.Table(time.Unix(written, 0), strings.NewReader(fmt.Sprintf("step,a\n%d,%d\n2,%[2]d\n", 1+i/2, i))); err != nil {
			t.Fatal(err)
		}
	}
	if got := describe(r.Series("m")); got != "a by step 1:0 2:0 3:1 4:2" {
		t.Error(got)
	}
}

func TestARestartMayBeginWithTheLastEntry(t *testing.T) {
	var series track
	for run, steps := range [][]float64{{1, 2}, {2, 3}} {
		for _, step := range steps {
			series.add(entry{place{absent, step}, 7, 0}, run, counted)
		}
	}
	if _, points := series.number(); len(points) != 3 {
		t.Error(points)
	}
}

func TestPatternsAndRelayedLines(t *testing.T) {
	r := &Reader{Patterns: []*regexp.Regexp{regexp.MustCompile(`{name: (\w+), value: ([^}]+)}`)}}
	if got, want := read(t, r, "loss=9\n50%trainyard-metrics: {name: loss, value: 2};{name: acc, value: x}\n{name: loss, value: 3}"), "loss by report 1:2; printed/loss by report 1:3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestATableOfLightnings(t *testing.T) {
	r := &Reader{}
	if err := r.Table(time.Time{}, strings.NewReader("epoch,step,loss,val_acc\n0,49,0.5,\n0,49,,0.75\n1,99,0.")); err != nil || describe(r.Series("m")) != "loss by step 49:0.5; val_acc by step 49:0.75" {
		t.Errorf("%v: %s", err, describe(r.Series("m")))
	}
}

func TestATableIsNotMisread(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffstep, loss\r\n1, 0.5\r\n":                     "loss by step 1:0.5 <nil>",
		"step,loss,day\n1,0.5,2020-01-02\n\"1,099\",0.25,\n": "loss by step 1:0.5 <nil>",
		"step;loss\n1;0,5\n":                                 `no column "step"`,
	} {
		r := &Reader{}
		err := r.Table(time.Time{}, strings.NewReader(text))
		if got := fmt.Sprint(describe(r.Series("m")), " ", err); got != want && (err == nil || !strings.Contains(got, want)) {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestOneOfKFPsMetricsCostsNoOther(t *testing.T) {
	all, err := ReadKFP([]byte(`{"metrics": [{"name": "a", "numberValue": NaN}, {"name": "b", "numberValue": "n/a"}, {"name": "c", "number_value": 0.5}]}`))
	if got := fmt.Sprint(all, err); got != `[{a  NaN} {c  0.5}] "b" has the value "n/a"; give a number` {
		t.Error(got)
	}
}

func TestATableEndsAtARowThatDoesNot(t *testing.T) {
	for _, row := range []string{"2," + strings.Repeat("0", 2*maxRow), `2,"` + strings.Repeat("0\n", maxRow)} {
		r, file := &Reader{}, strings.NewReader("step,loss\n1,0.5\n"+row)
		if err := r.Table(time.Time{}, file); !strings.Contains(fmt.Sprint(err), "more than 1 MiB") || file.Len() == 0 || describe(r.Series("m")) != "loss by step 1:0.5" {
			t.Errorf("%v, with %d bytes left: %s", err, file.Len(), describe(r.Series("m")))
		}
	}
}

func TestLimitsKeepSpikesAndSaySo(t *testing.T) {
	r := &Reader{Limit: 10_000}
	for i := range 100_000 {
		value := map[int]float64{33_333: 1e6, 50_001: -1e6, 70_000: math.NaN(), 99_999: 7}[i]
		r.Line(time.Time{}, fmt.Appendf(nil, "step=%d a=%v name%d=1", i, value, i))
	}
	all := r.Series("m")
	if sum := all[0].Summarize(); sum != (Summary{-1e6, 1e6, 7}) || len(all[0].Points) > 10_000 || len(all) != MaxSeries || len(r.Warnings()) != 2 {
		t.Errorf("%v of %d points in %d series: %q", sum, len(all[0].Points), len(all), r.Warnings())
	}
}

func TestAnyLogGivesSeriesInOrder(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"Epoch ", "epoch=", "step=", "rank=", "loss", "=", ": ", "1", "2/2", "-3e308", "nan", " ", "{\"a\":", "{'", "}", "[", "\\", "\x1b[", "100%|█| 2/2 [0, 1it/s, ", "]", " - ", "│", "\xff", "\n", restart})
	rapid.Check(t, func(t *rapid.T) {
		r := &Reader{}
		for line := range strings.SplitSeq(strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "log"), ""), "\n") {
			if r.Line(time.Time{}, []byte(line)); strings.Contains(line, restart) {
				r.Restart(time.Time{})
			}
		}
		for _, series := range r.Series("m") {
			for i, point := range series.Points {
				if !IsFinite(point.Step) || i > 0 && point.Step < series.Points[i-1].Step {
					t.Fatalf("%v", series)
				}
			}
			series.Summarize()
		}
	})
}

func TestExports(t *testing.T) {
	runs := []Run{{"a", []Series{{"=x\"", "m", Steps, []Point{{1, 0.5, 1500}, {2, math.Inf(1), 0}}}}}, {Name: "b"}}
	var asJSON, asCSV strings.Builder
	if err := WriteJSON(&asJSON, runs); err != nil || strings.Join(strings.Fields(asJSON.String()), "") != `{"a":{"=x\"":[{"step":1,"value":0.5},{"step":2,"value":null,"text":"+Inf"}]},"b":{}}` {
		t.Errorf("%v: %s", err, &asJSON)
	}
	if err := WriteCSV(&asCSV, runs); err != nil || asCSV.String() != "run,replica,metric,unit,step,value,time\na,m,\"'=x\"\"\",step,1,0.5,1970-01-01T00:00:01.500Z\na,m,\"'=x\"\"\",step,2,Inf,\n" {
		t.Errorf("%v: %s", err, &asCSV)
	}
}

func TestANumberIsTheNearestToItsDigits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{1,12}\.[0-9]{1,12}(e-?[0-9])?`).Draw(t, "number")
		want, _ := strconv.ParseFloat(text, 64)
		if got, n := number([]byte(text)); got != want || n != len(text) {
			t.Fatalf("%s gives %v", text, got)
		}
	})
}
