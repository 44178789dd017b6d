package python

import (
	"cmp"
	"fmt"
	"strings"
)

// Framework says how a script's replicas find each other.
type Framework string

// The frameworks.
const (
	PyTorch    Framework = "pytorch"
	Lightning  Framework = "lightning"
	TensorFlow Framework = "tensorflow"
	None       Framework = "none"
)

// The packages that show each framework.
var (
	lightningPackages = []string{"lightning", "pytorch_lightning", "lightning_fabric"}
	torchPackages     = []string{
		"torch", "torchvision", "torchaudio", "torchtext", "torchmetrics", "torch_geometric", "torchtune",
		"accelerate", "deepspeed", "timm", "fastai", "ignite", "peft", "trl",
	}
	kerasPackages = []string{"keras", "tf_keras"}
)

// ParseFramework reads the value of --framework.
func ParseFramework(name string) (Framework, error) {
	switch strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-") {
	case "pytorch", "torch":
		return PyTorch, nil
	case "lightning", "pytorch-lightning", "pl":
		return Lightning, nil
	case "tensorflow", "tf", "keras", "tf-keras":
		return TensorFlow, nil
	case "none":
		return None, nil
	}
	return "", fmt.Errorf("unknown framework %q; choose pytorch, lightning, tensorflow or none", name)
}

// Framework tells the framework from the imports. It fails if they could mean two.
func (i *Imports) Framework() (Framework, error) {
	torchKind, torch := PyTorch, i.find(torchPackages...)
	if lightning := i.find(lightningPackages...); lightning != nil {
		torchKind = Lightning
		if torch == nil || lightning.certainty >= torch.certainty {
			torch = lightning
		}
	}
	tensorflow := i.find("tensorflow")
	if torch == nil {
		// Keras and Transformers run on either, so they count only when alone.
		if cmp.Or(tensorflow, i.find(kerasPackages...)) != nil {
			return TensorFlow, nil
		}
		if i.find("transformers", "diffusers", "sentence_transformers") != nil {
			return PyTorch, nil
		}
		return None, nil
	}
	distributesTorch := i.distributesTorch || torchKind == Lightning || i.find("accelerate", "deepspeed") != nil
	switch {
	case tensorflow == nil, distributesTorch && !i.distributesTensorFlow:
		return torchKind, nil
	case i.distributesTensorFlow && !distributesTorch:
		return TensorFlow, nil
	case torch.certainty > tensorflow.certainty:
		return torchKind, nil
	case tensorflow.certainty > torch.certainty:
		return TensorFlow, nil
	}
	return "", fmt.Errorf("%s imports %s and %s imports tensorflow; say which one trains with --framework %s or --framework tensorflow",
		torch.place, torch.topLevel(), tensorflow.place, torchKind)
}

// frameworkModules returns the modules of a framework that the script cannot do
// without. Each has the name of the package that provides it.
func (i *Imports) frameworkModules() []string {
	if i == nil {
		return nil
	}
	needs := func(packages ...string) bool {
		statement := i.find(packages...)
		return statement != nil && statement.certainty > optional
	}
	var modules []string
	for _, module := range append([]string{"torch", "tensorflow", "keras", "tf_keras"}, lightningPackages...) {
		if needs(module) {
			modules = append(modules, module)
		}
	}
	// Keras does not bring the framework that it runs on.
	if needs("keras") && !needs("tensorflow") && i.find("torch", "jax") == nil {
		modules = append(modules, "tensorflow")
	}
	return modules
}

// DefaultImage is the official image that a script runs in on a cluster.
//
// PyTorch publishes no image without CUDA. Its CUDA image also runs on CPUs, and
// a node pulls it once, whereas every pod of a plain image would download the same
// gigabytes as wheels.
func DefaultImage(f Framework, gpu bool) string {
	switch {
	case f == PyTorch, f == Lightning:
		return "pytorch/pytorch:2.7.1-cuda12.6-cudnn9-runtime"
	case f == TensorFlow && gpu:
		return "tensorflow/tensorflow:2.19.0-gpu"
	case f == TensorFlow:
		return "tensorflow/tensorflow:2.19.0"
	}
	return "python:3.12.11-slim-bookworm"
}
