package python

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/ipynb"
)

// Clue is something in a script's code that bears on how it trains.
type Clue int

// The clues.
const (
	OneMachineStrategy Clue = iota
	MultiWorkerStrategy
	OtherStrategy
	CallsFit
	LegacyKeras
	// CallsBackward is PyTorch's.
	CallsBackward
	ProcessGroup
	WrapsModel
	ExchangesTensors
	LoadsData
	// SplitsData is a sampler or the like, or any use of the rank that may choose data.
	SplitsData
	NamesNCCL
	NamesGloo
)

// Sighting is where a clue first shows.
type Sighting struct {
	// File is relative to the project's root.
	File string
	Line int
	Text string
}

// Clues holds those that a script and its own modules show.
type Clues map[Clue]Sighting

var clueWords = map[string]Clue{
	"MirroredStrategy": OneMachineStrategy, "MultiWorkerMirroredStrategy": MultiWorkerStrategy, "ParameterServerStrategy": OtherStrategy, "TPUStrategy": OtherStrategy,
	"fit": CallsFit, "TF_USE_LEGACY_KERAS": LegacyKeras, "backward": CallsBackward,
	"init_process_group": ProcessGroup, "init_device_mesh": ProcessGroup, "init_rpc": ExchangesTensors,
	"DistributedDataParallel": WrapsModel, "DistributedDataParallelCPU": WrapsModel, "FullyShardedDataParallel": WrapsModel, "fully_shard": WrapsModel,
	"all_reduce": ExchangesTensors, "reduce_scatter_tensor": ExchangesTensors, "broadcast": ExchangesTensors, "send": ExchangesTensors, "isend": ExchangesTensors,
	"parallelize_module": ExchangesTensors, "PipelineStage": ExchangesTensors, "DataLoader": LoadsData,
	"DistributedSampler": SplitsData, "sampler": SplitsData, "batch_sampler": SplitsData, "IterableDataset": SplitsData, "Subset": SplitsData, "shard": SplitsData,
	"nccl": NamesNCCL, "gloo": NamesGloo,
}

var (
	namesRank = regexp.MustCompile(`(?i)rank|completion_index`)
	// plainUseOfRank is a line that reads the rank, prints it, branches on it or chooses a device by it.
	plainUseOfRank = regexp.MustCompile(`^(if|elif|print|log\w*|def)\b|^[\w ,.]+ = (int \( )?(os \. (environ|getenv)|[\w .]*get_rank)|init_process_group|device|cuda|add_argument|^setup \(`)
	indexesByRank  = regexp.MustCompile(`(?i)[\w)\]] \[ [^\]"']*rank`)
)

// note adds the clues of one logical line.
func (c Clues) note(file string, tokens []token, aliases map[string]string) {
	if isImport(tokens) { // a name counts where it is used
		for i, t := range tokens[:len(tokens)-1] {
			if t.text == "as" {
				aliases[tokens[i+1].text] = tokens[i-1].text
			} else if t.text == "tf_keras" || tokens[i+1].text == "tf_keras" {
				c[LegacyKeras] = Sighting{File: file, Line: t.line}
			}
		}
		return
	}
	see := func(clue Clue, line int) {
		if _, seen := c[clue]; !seen {
			c[clue] = Sighting{File: file, Line: line}
		}
	}
	for _, t := range tokens {
		if clue, found := clueWords[cmp.Or(aliases[t.text], strings.Trim(t.text, `"'`))]; found {
			see(clue, t.line)
		}
	}
	if !slices.ContainsFunc(tokens, func(t token) bool { return namesRank.MatchString(t.text) && !strings.Contains(t.text, " ") }) {
		return
	}
	words := make([]string, len(tokens))
	for i, t := range tokens {
		words[i] = t.text
	}
	if text := strings.Join(words, " "); indexesByRank.MatchString(text) || !plainUseOfRank.MatchString(text) {
		see(SplitsData, tokens[0].line)
	}
}

func isImport(tokens []token) bool { return tokens[0].text == "import" || tokens[0].text == "from" }

// ReadClues follows a script's imports as ReadImports does. It also reports whether
// a library is among them that distributes training itself, out of sight.
func ReadClues(root, script string) (clues Clues, delegated bool, err error) {
	clues = Clues{}
	module, aliases := "", map[string]string{}
	imports, err := readImports(root, script, func(file, text string) {
		if ipynb.FileOf(file) != module { // a notebook's cells share their names
			module, aliases = ipynb.FileOf(file), map[string]string{}
		}
		for line := range logicalLines(text) {
			clues.note(file, line.tokens, aliases)
		}
		for clue, sighting := range clues {
			if sighting.File == file {
				sighting.Text = strings.Split(text, "\n")[sighting.Line-1]
				clues[clue] = sighting
			}
		}
	})
	if err != nil {
		return nil, false, err
	}
	if framework, _ := imports.Framework(); framework != PyTorch { // others have a backward too, and ways of their own
		delete(clues, CallsBackward)
	}
	distributors := []string{"accelerate", "deepspeed", "horovod", "mpi4py", "transformers", "trl", "ray", "ignite", "fastai", "composer", "colossalai", "megatron", "fairscale", "apex", "mmengine"}
	return clues, imports.find(slices.Concat(distributors, lightningPackages)...) != nil, nil
}
