//go:build e2e

package hook_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	alone = "workers-not-synchronised"
	whole = "data-not-sharded"
	nan   = "loss-not-finite"
)

// training is a function in a script of cases, and what must be said of it.
type training struct {
	name string
	// findings are ids, and says a part of their text.
	findings []string
	says     string
	// open is the id that must be left unknown, and samples what each rank must be seen to train on, if set.
	open    string
	samples int64
}

func TestHookJudgesPyTorch(t *testing.T) {
	t.Parallel()
	judge(t, "torch_cases.py", []training{
		{name: "no_group", findings: []string{alone}, says: "none has joined a process group"},
		{name: "groups_of_one", findings: []string{alone}, says: "a process group of one"},
		{name: "only_loss_and_barrier", findings: []string{alone}, says: "began 30 collectives carrying 60 B"},
		{name: "ddp_bypassed", findings: []string{alone}, says: "go around the wrapper"},
		{name: "no_sampler", findings: []string{whole}, says: "512 samples in 32 steps, from a data set of 256"},
		{name: "no_sampler_shuffled_and_augmented", findings: []string{whole}, says: "hold the same samples"},
		{name: "no_sampler_after_a_random_split", findings: []string{whole}, says: "from a data set of 224"},
		{name: "sampler_with_one_rank", findings: []string{whole}, says: "the same rank"},
		{name: "whole_stream", findings: []string{whole}, says: "islice"},
		{name: "whole_tensors", findings: []string{whole}, says: "inputs[rank::ranks]"},
		{name: "lightning_without_sampler", findings: []string{whole}, says: "DistributedSampler"},
		{name: "diverges", findings: []string{nan}, says: "clip_grad_norm_"},
		{name: "diverges_late_under_a_scaler", findings: []string{alone, nan}, says: "NaN since step 301"},
		{name: "many_short_steps", findings: []string{alone, whole}, says: "in 767 steps", samples: 1536},
		{name: "ends_in_a_rest", findings: []string{alone, whole}, says: "about 256 samples in 128 steps", samples: 256},
		{name: "rests_until_a_short_batch", findings: []string{alone, whole}, says: "about 1201 samples in 151 steps", samples: 1201},

		{name: "validates_on_everything", samples: 256},
		{name: "sharded_by_hand", samples: 256},
		{name: "sharded_by_subset"},
		{name: "sharded_in_getitem", open: whole},
		{name: "sharded_after_loading", open: whole},
		{name: "sharded_after_a_transform", open: whole},
		{name: "sharded_with_time_first", open: whole},
		{name: "sharded_in_collate", open: whole},
		{name: "made_up_samples"},
		{name: "averages_at_the_end", open: alone},
		{name: "sharded_by_skipping", open: whole},
		{name: "sharded_stream", samples: 256},
		{name: "sharded_tensors", samples: 256},
		{name: "random_draws", open: whole},
		{name: "manual_all_reduce"},
		{name: "averages_each_epoch", open: alone},
		{name: "accumulates", samples: 384},
		{name: "fsdp"},
		{name: "fsdp2"},
		{name: "split_by_layer", open: whole},
		{name: "overflows_in_mixed_precision"},
		{name: "only_infers", open: alone + " " + whole},
		{name: "lightning_sampler", samples: 256},
	})
}

func TestHookJudgesTensorFlow(t *testing.T) {
	t.Parallel()
	judge(t, "tf_cases.py", []training{
		{name: "no_strategy_with_keras3", findings: []string{alone, whole}, says: "under no distribution strategy", samples: 256},
		{name: "outside_the_scope", findings: []string{alone}, says: "outside the MultiWorkerMirroredStrategy"},
		{name: "auto_sharding_off", findings: []string{whole}, says: "auto-sharding is off", samples: 256},
		{name: "function_without_shard", findings: []string{whole}, says: "context.input_pipeline_id", samples: 128},
		{name: "diverges", findings: []string{nan}, says: "global_clipnorm", samples: 256},
		{name: "diverges_with_keras3", findings: []string{alone, nan}, says: "global_clipnorm"},

		{name: "function_with_filter", samples: 128},
		{name: "sharded_by_hand", samples: 128},
		{name: "parameter_server", open: alone + " " + whole},
	})
}

// outcome is what cases.py prints of one case.
type outcome struct {
	Log    string
	Roles  []string
	PIDs   []int
	Failed bool
}

func judge(t *testing.T, script string, cases []training) {
	o := newObserved(t)
	args := []string{testdata(t, script)}
	for _, c := range cases {
		args = append(args, c.name)
	}
	var stderr bytes.Buffer
	cmd := o.python(nil, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, output, &stderr)
	}
	processes, decoder := o.processes(), json.NewDecoder(bytes.NewReader(output))
	for _, c := range cases {
		var ran outcome
		o.check(decoder.Decode(&ran))
		t.Run(c.name, func(t *testing.T) {
			if ran.Failed {
				t.Fatal(ran.Log)
			}
			facts := factsOf(ran, processes)
			c.check(t, facts)
			if t.Failed() {
				for _, replica := range facts.Replicas {
					text, _ := json.Marshal(replica.Report)
					t.Logf("%s: %s", replica.Name, text)
				}
			}
		})
	}
}

func factsOf(ran outcome, processes []observe.Process) *diagnose.Facts {
	facts := &diagnose.Facts{Job: diagnose.Job{Ended: true, Succeeded: true}}
	for i, pid := range ran.PIDs {
		own := slices.DeleteFunc(slices.Clone(processes), func(p observe.Process) bool { return p.PID != pid && p.Parent != pid })
		facts.Replicas = append(facts.Replicas, diagnose.Replica{
			Name: fmt.Sprintf("%s-%d", ran.Roles[i], i), Role: ran.Roles[i], Report: &observe.Report{Processes: own},
		})
	}
	return facts
}

func (c training) check(t *testing.T, facts *diagnose.Facts) {
	diagnosis := diagnose.Diagnose(facts)
	var ids []string
	var text, open string
	for _, finding := range diagnosis.Findings {
		ids, text = append(ids, finding.ID), text+finding.Message+"\n"+finding.Evidence+"\n"+finding.Fix+"\n"
	}
	for _, unknown := range diagnosis.Unknown {
		if !slices.Contains(unknown.IDs, "hang") { // which comes of a replica with nothing to report
			open += strings.Join(unknown.IDs, " ")
		}
	}
	if !slices.Equal(ids, c.findings) || !strings.Contains(text, c.says) || open != c.open {
		t.Errorf("want %v with %q, and %q unknown; got:\n%s%+v", c.findings, c.says, c.open, text, diagnosis.Unknown)
	}
	for _, replica := range facts.Replicas {
		own := replica.Report.Processes
		if len(own) > 1 {
			t.Errorf("%s has reports of its helpers", replica.Name)
		}
		if c.samples > 0 && (len(own) == 0 || len(own[0].Progress) == 0 || own[0].Progress[len(own[0].Progress)-1].Samples != c.samples) {
			t.Errorf("%s was not seen to train on %d samples", replica.Name, c.samples)
		}
	}
}
