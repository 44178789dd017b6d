package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const megabyte = 1 << 20

// change makes one difference to a rank.
type change func(place int, p *observe.Process)

// pairOf is two workers that have each taken 101 steps of a 1 MiB model in 20 s, with no group and no traffic.
func pairOf(changes ...change) Facts {
	facts := Facts{Job: Job{Ended: true}}
	for place := range 2 {
		p := observe.Process{
			Rank: new(place), Started: 100, At: 130, Device: "cpu",
			Progress: []observe.Point{{At: 110, Steps: 1, Sent: new(int64(5000))}, {At: 130, Steps: 101, Sent: new(int64(5000))}},
			Training: &observe.Training{Framework: "pytorch", ModelBytes: megabyte, Inputs: []observe.Input{{Source: "DistributedSampler", Sharded: true}}},
		}
		for _, apply := range changes {
			apply(place, &p)
		}
		facts.Replicas = append(facts.Replicas, Replica{Name: fmt.Sprint("worker-", place), Role: "worker", Report: &observe.Report{Processes: []observe.Process{p}}})
	}
	return facts
}

func (f Facts) whileRunning() Facts {
	f.Job.Ended = false
	return f
}

func (f Facts) withRoles(roles ...string) Facts {
	for i, role := range roles {
		f.Replicas[i].Role = role
	}
	return f
}

func (f Facts) together() Facts {
	f.Job.Together = true
	return f
}

// inOneReplica moves all processes into the first.
func (f Facts) inOneReplica() Facts {
	f.Replicas[0].Report.Processes = append(f.Replicas[0].Report.Processes, f.Replicas[1].Report.Processes...)
	f.Replicas = f.Replicas[:1]
	return f
}

// withCopies gives each replica a second process, changed from its first.
func (f Facts) withCopies(apply change) Facts {
	for place, r := range f.Replicas {
		second := r.Report.Processes[0]
		apply(place, &second)
		r.Report.Processes = append(r.Report.Processes, second)
	}
	return f
}

func inGroup(backend string, exchange observe.Exchange) change {
	return func(_ int, p *observe.Process) {
		p.Group, p.Training.Exchange = &observe.Group{Backend: backend, Size: 2}, &exchange
	}
}

func underStrategy(name string, workers int) change {
	return func(_ int, p *observe.Process) {
		p.Group, p.Training.Framework, p.Training.Wrapper = &observe.Group{Backend: name, Size: workers}, "tensorflow", name
	}
}

func sending(bytes int64) change {
	return func(_ int, p *observe.Process) { *p.Progress[1].Sent += bytes }
}

func lasting(steps int64, seconds float64) change {
	return func(_ int, p *observe.Process) {
		p.Progress[1].Steps, p.Progress[1].At = steps, p.Progress[0].At+seconds
	}
}

func onGPU(_ int, p *observe.Process)     { p.Device = "cuda" }
func unmetered(_ int, p *observe.Process) { p.Progress[0].Sent, p.Progress[1].Sent = nil, nil }
func inDDP(_ int, p *observe.Process)     { p.Training.Wrapper = "DistributedDataParallel" }

func onlyFirst(place int, p *observe.Process) {
	if place > 0 {
		p.Training, p.Progress = nil, nil
	}
}

var (
	idleGroup = inGroup("nccl", observe.Exchange{Hidden: new(int64(0))})
	busyGroup = inGroup("nccl", observe.Exchange{Hidden: new(int64(100))})
)

// ruling is what a rule must say of some facts: a part of its finding, a part of its doubt, or nothing.
type ruling struct {
	facts          Facts
	finding, doubt string
}

func checkRule(t *testing.T, rule func(*Facts) Diagnosis, cases map[string]ruling) {
	for name, want := range cases {
		t.Run(name, func(t *testing.T) {
			got := rule(&want.facts)
			findings, doubts := fmt.Sprint(got.Findings), fmt.Sprint(got.Unknown)
			if (len(got.Findings) > 0) != (want.finding != "") || !strings.Contains(findings, want.finding) ||
				(len(got.Unknown) > 0) != (want.doubt != "") || !strings.Contains(doubts, want.doubt) {
				t.Errorf("want finding %q and doubt %q, got %s and %s", want.finding, want.doubt, findings, doubts)
			}
		})
	}
}

func TestWorkersNotSynchronised(t *testing.T) {
	multiWorker := underStrategy(multiWorkerStrategy, 2)
	collectives := func(exchange observe.Exchange) change {
		exchange.Hidden = new(int64(0))
		return inGroup("nccl", exchange)
	}
	checkRule(t, workersNotSynchronised, map[string]ruling{
		"no group":                   {facts: pairOf(), finding: "in 100 steps of a 1.0 MiB model it sent 0 B over TCP; sharing gradients would take about 100 MiB"},
		"no group, while it runs":    {facts: pairOf().whileRunning(), finding: "init_process_group"},
		"no group, on a Mac":         {facts: pairOf(unmetered), finding: "began 0 collectives"},
		"uploads a checkpoint":       {facts: pairOf(lasting(1001, 20), sending(3*megabyte)), finding: "sent 3.0 MiB"},
		"MirroredStrategy on GPUs":   {facts: pairOf(underStrategy("MirroredStrategy", 1), onGPU), finding: "Replace MirroredStrategy"},
		"done before its peer began": {facts: pairOf(underStrategy("MirroredStrategy", 1), onlyFirst), finding: "without waiting for the others of the 2 workers"},
		"a strategy of one worker":   {facts: pairOf(underStrategy(multiWorkerStrategy, 1)), finding: "Leave TF_CONFIG"},
		"NCCL carries only the loss": {facts: pairOf(onGPU, collectives(observe.Exchange{Calls: 100, Bytes: 400, Reduced: 400})), finding: "no gradients go through it"},
		"the loss outweighs a tiny model": {finding: "no gradients go through it", facts: pairOf(
			collectives(observe.Exchange{Calls: 100, Bytes: 400}), sending(30000), func(_ int, p *observe.Process) { p.Training.ModelBytes = 400 },
		)},
		"DDP bypassed on GPUs":      {facts: pairOf(onGPU, idleGroup, inDDP).whileRunning(), finding: ".module"},
		"an idle group, for long":   {facts: pairOf(idleGroup, lasting(1000, 60)).whileRunning(), finding: "DistributedDataParallel(model)"},
		"tasks that restart as one": {facts: pairOf().withRoles("", "").together(), finding: "none has joined a process group"},
		"Keras 3": {finding: "TF_USE_LEGACY_KERAS", facts: pairOf(underStrategy("MirroredStrategy", 1), func(_ int, p *observe.Process) {
			p.Versions = map[string]string{"keras": "3.10.0"}
		})},
		"a plain Job in a group":  {facts: pairOf(idleGroup).withRoles("", ""), finding: "no gradients go through it"},
		"one replica's own group": {facts: pairOf(idleGroup).inOneReplica(), finding: "no gradients go through it"},
		"a group in each replica": {facts: pairOf(busyGroup, inDDP).withCopies(func(int, *observe.Process) {}), finding: "--standalone"},

		"DDP on GPUs":             {facts: pairOf(onGPU, busyGroup, inDDP)},
		"all-reduce by hand":      {facts: pairOf(onGPU, collectives(observe.Exchange{Calls: 400, Bytes: 100 * megabyte, Bulk: 99 * megabyte}))},
		"sockets of its own":      {facts: pairOf(sending(100 * megabyte))},
		"TensorFlow's ring":       {facts: pairOf(multiWorker, sending(100*megabyte))},
		"an evaluator that tunes": {facts: pairOf().withRoles("chief", "evaluator")},
		"one replica":             {facts: pairOf().inOneReplica()},
		"trains nothing":          {facts: pairOf(func(_ int, p *observe.Process) { p.Training, p.Progress = nil, nil })},
		"alone until a peer came": {facts: pairOf().withCopies(func(place int, p *observe.Process) {
			*p = pairOf(busyGroup, inDDP).Replicas[place].Report.Processes[0]
			p.Started, p.At = 140, 170
		})},

		"steps by hand": {doubt: "No training step", facts: pairOf(func(_ int, p *observe.Process) {
			p.Training, p.Progress, p.Versions = nil, nil, map[string]string{"torch": "2.10"}
		})},
		"independent tasks":      {facts: pairOf().withRoles("", ""), doubt: "may be meant"},
		"only one trains":        {facts: pairOf(onlyFirst), doubt: "Only worker-0"},
		"just begun":             {facts: pairOf(lasting(101, 5)).whileRunning(), doubt: "long enough"},
		"ended at once":          {facts: pairOf(lasting(2, 5)), doubt: "4 steps"},
		"may average later":      {facts: pairOf(idleGroup).whileRunning(), doubt: "may yet average"},
		"averages now and then":  {facts: pairOf(collectives(observe.Exchange{Calls: 2, Bytes: 2 * megabyte, Bulk: 2 * megabyte})), doubt: "periodic"},
		"compressed gradients":   {facts: pairOf(collectives(observe.Exchange{Calls: 100, Bytes: 100 << 10, Bulk: 100 << 10})), doubt: "100 KiB"},
		"NCCL from C++":          {facts: pairOf(onGPU, busyGroup), doubt: "NVLink"},
		"the MPI backend":        {facts: pairOf(inGroup("mpi", observe.Exchange{})), doubt: "shared memory"},
		"TensorFlow on GPUs":     {facts: pairOf(multiWorker, onGPU), doubt: "NVLink"},
		"TensorFlow on a Mac":    {facts: pairOf(multiWorker, unmetered), doubt: "cannot be measured"},
		"Horovod":                {facts: pairOf(func(_ int, p *observe.Process) { p.Training.Channels = []string{"Horovod"} }), doubt: "Horovod"},
		"a TPU":                  {facts: pairOf(func(_ int, p *observe.Process) { p.Device = "tpu" }), doubt: "tpu"},
		"a model of unseen size": {facts: pairOf(func(_ int, p *observe.Process) { p.Training.ModelBytes = 0 }), doubt: "size"},
		"JAX": {doubt: "uses jax", facts: pairOf(func(_ int, p *observe.Process) {
			p.Training, p.Progress, p.Versions = nil, nil, map[string]string{"jax": "0.10"}
		})},
	})
}

func TestDataNotSharded(t *testing.T) {
	// A % in a fingerprint stands for the rank.
	reading := func(inputs ...observe.Input) change {
		return func(place int, p *observe.Process) {
			own := strings.NewReplacer("%", fmt.Sprint(place))
			p.Training.Inputs = slices.Clone(inputs)
			for i, input := range inputs {
				p.Training.Inputs[i].Content, p.Training.Inputs[i].Order = own.Replace(input.Content), own.Replace(input.Order)
				p.Training.Inputs[i].First = strings.Fields(own.Replace(strings.Join(input.First, " ")))
			}
		}
	}
	same, own := []string{"a", "b", "c"}, []string{"a%", "b%", "c%"}
	whole := reading(observe.Input{Source: "SequentialSampler", First: same})
	shuffled := func(source, order string, samples int64) change {
		return reading(observe.Input{Source: source, Shuffled: true, Length: 1000, Samples: samples, Content: "x", Order: order})
	}
	multiWorker := underStrategy(multiWorkerStrategy, 2)
	checkRule(t, dataNotSharded, map[string]ruling{
		"the same batches":       {facts: pairOf(busyGroup, inDDP, whole).whileRunning(), finding: "DistributedSampler(dataset)"},
		"each trains alone":      {facts: pairOf(whole), finding: "first batches are the same"},
		"a pass in other orders": {facts: pairOf(busyGroup, inDDP, shuffled("RandomSampler", "", 992)), finding: "992 samples in 101 steps, from a data set of 1000"},
		"all-reduce by hand":     {facts: pairOf(inGroup("nccl", observe.Exchange{Bytes: 100 * megabyte, Bulk: 100 * megabyte, Reduced: 100 * megabyte}), whole), finding: "no DistributedSampler"},
		"auto-sharding off":      {facts: pairOf(multiWorker, shuffled(observe.SourceAutoShardOff, "", 500)), finding: "AutoShardPolicy.DATA"},
		"one seed for all":       {facts: pairOf(multiWorker, shuffled(observe.SourceFunction, "seed", 500)), finding: "input_pipeline_id"},
		"one shard for all":      {facts: pairOf(multiWorker, reading(observe.Input{Source: observe.SourceFunction, Sharded: true, Content: "x"})), finding: "the same shard"},

		"a sampler":          {facts: pairOf(busyGroup, inDDP)},
		"sharded by hand":    {facts: pairOf(reading(observe.Input{Shuffled: true, Length: 500, Samples: 5000, Content: "x%", First: own}))},
		"a sharded stream":   {facts: pairOf(reading(observe.Input{Source: observe.SourceIterable, First: own}))},
		"less than a pass":   {facts: pairOf(multiWorker, shuffled(observe.SourceFunction, "seed%", 500)), doubt: "If training goes by epochs"},
		"one of two inputs":  {facts: pairOf(reading(observe.Input{First: same}, observe.Input{First: own}))},
		"independent tasks":  {facts: pairOf(whole).withRoles("", "")},
		"just begun":         {facts: pairOf(whole, lasting(101, 5)).whileRunning()},
		"ranks still unseen": {facts: pairOf(busyGroup, inDDP, whole, func(_ int, p *observe.Process) { p.Group.Size = 4 }).whileRunning()},

		"a model in parts":  {facts: pairOf(onGPU, busyGroup, whole), doubt: "split over them"},
		"cut after loading": {facts: pairOf(reading(observe.Input{First: same, PartlyUsed: true})), doubt: "only a part"},
		"constant batches":  {facts: pairOf(reading(observe.Input{First: []string{"a", "a", "a"}})), doubt: "cannot be compared"},
		"a lazy data set":   {facts: pairOf(reading(observe.Input{Shuffled: true, Length: 10, Samples: 99, First: own})), doubt: "cannot be compared"},
		"another loader":    {facts: pairOf(reading()), doubt: "not seen"},
	})
}

func TestLossNotFinite(t *testing.T) {
	second := func(bad observe.BadLoss) Facts {
		return pairOf(func(place int, p *observe.Process) {
			if place == 1 {
				p.BadLoss = &bad
			}
		})
	}
	checkRule(t, lossNotFinite, map[string]ruling{
		"at the end":        {facts: second(observe.BadLoss{Value: "nan", Step: 90, Count: 5, Before: "3e+20"}), finding: "worker-1 (rank 1) has been NaN since step 90"},
		"from the start":    {facts: second(observe.BadLoss{Value: "-inf", Step: 1, Count: 20, Seconds: 10}).whileRunning(), finding: "Check the data"},
		"not taken back":    {facts: second(observe.BadLoss{Value: "inf", Step: 5, Count: 20, Seconds: 30, Over: true}), finding: "was infinite for 30s"},
		"finite":            {facts: pairOf()},
		"a last overflow":   {facts: second(observe.BadLoss{Value: "inf", Count: 2})},
		"may yet recover":   {facts: second(observe.BadLoss{Value: "inf", Count: 200, Seconds: 2}).whileRunning()},
		"a few, slow steps": {facts: second(observe.BadLoss{Value: "inf", Count: 8, Seconds: 80}).whileRunning()},
	})
}
