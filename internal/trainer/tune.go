package trainer

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
)

// RendezvousVariable holds the first node's host and port for torchtune, which takes them as an argument.
const RendezvousVariable = "TRAINYARD_RENDEZVOUS"

var (
	// tuneCommand, as a job's whole command, asks for torchtune's recipe to be chosen.
	tuneCommand = []string{"tune", "run"}
	// tuneModels maps the end of a runtime's name to torchtune's name for the model's configs.
	tuneModels = map[string]string{"llama3.2-1b": "llama3_2/1B", "llama3.2-3b": "llama3_2/3B", "llama3.3-70b": "llama3_3/70B", "qwen2.5-1.5b": "qwen2_5/1.5B"}
	// tunePaths are settings that follow from where the runtime's initializers write.
	tunePaths = []string{"output_dir", "tokenizer.path", "tokenizer.merges_file", "checkpointer.checkpoint_dir"}
)

// completeTune gives "tune run" the recipe and config that suit the job's size and method.
func (l *Layout) completeTune(spec *trainerv1.TrainJobSpec, runtimeCommand []string) {
	_, name, _ := strings.Cut(spec.RuntimeRef.Name, "-")
	model := tuneModels[name]
	if model == "" {
		l.refuse(field.Invalid(field.NewPath("spec", "runtimeRef", "name"), spec.RuntimeRef.Name,
			`the command "tune run" takes its model from the runtime's name, such as torchtune-llama3.2-1b; use such a runtime, or write the whole command`))
		return
	}
	settings := map[string]string{}
	for i, arg := range spec.Trainer.Args {
		key, value, _ := strings.Cut(arg, "=")
		if settings[key] = strings.ToLower(strings.TrimSpace(value)); slices.Contains(tunePaths, key) {
			l.forbid(trainerPath.Child("args").Index(i), "sets "+key+", which the runtime sets; remove it")
		}
	}
	recipe, method := "full_finetune", "full"
	if settings["model.quantize_base"] == "true" && settings["model.use_dora"] != "true" {
		recipe, method = "lora_finetune", "qlora"
	} else if _, lora := settings["model.lora_attn_modules"]; lora {
		recipe, method = "lora_finetune", "lora"
	}
	nodes, config := l.Nodes().Pods, model+"_"+method
	single := nodes == 1 && (l.Processes() == "1" || l.GPUs() == 1)
	switch {
	case nodes > 1 && (method != "full" || name != "llama3.3-70b"):
		l.refuse(field.Invalid(trainerPath.Child("numNodes"), nodes, fmt.Sprintf("torchtune has no config for %s fine-tuning of %s on several nodes; use 1", method, model)))
	case method == "qlora" && !single && name != "llama3.3-70b":
		l.forbid(trainerPath.Child("args"), fmt.Sprintf("ask for QLoRA, and torchtune has no config for that of %s on several devices; use one GPU", model))
	}
	command := slices.Clone(tuneCommand)
	if single {
		command = append(command, recipe+"_single_device", "--config", config+"_single_device")
	} else {
		if nodes > 1 {
			config += "_multinode"
		}
		command = append(command, "--rdzv_endpoint=$("+RendezvousVariable+")", recipe+"_distributed", "--config", config)
	}
	for _, arg := range runtimeCommand {
		if key, _, _ := strings.Cut(arg, "="); slices.Contains(tunePaths, key) {
			command = append(command, arg)
		}
	}
	l.Nodes().Main().Command, l.Tunes = command, true
}
