package python

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Framework says how a script's replicas find each other.
type Framework string

// The frameworks.
const (
	PyTorch    Framework = "pytorch"
	Lightning  Framework = "lightning"
	TensorFlow Framework = "tensorflow"
	JAX        Framework = "jax"
	XGBoost    Framework = "xgboost"
	Paddle     Framework = "paddle"
	MXNet      Framework = "mxnet"
	MPI        Framework = "mpi"
	None       Framework = "none"
)

// FrameworkNames are the values that --framework offers.
var FrameworkNames = []string{"pytorch", "lightning", "tensorflow", "jax", "xgboost", "paddle", "mxnet", "mpi", "none"}

// The packages that show each framework.
var (
	lightningPackages = []string{"lightning", "pytorch_lightning", "lightning_fabric"}
	torchPackages     = []string{
		"torch", "torchvision", "torchaudio", "torchtext", "torchmetrics", "torch_geometric", "torchtune",
		"accelerate", "deepspeed", "timm", "fastai", "ignite", "peft", "trl",
	}
	kerasPackages = []string{"keras", "tf_keras"}
	jaxLibraries  = []string{"flax", "optax", "equinox", "haiku"}
	// ownModels are the frameworks whose scripts often import PyTorch or TensorFlow just to load data.
	ownModels = []struct {
		framework Framework
		packages  []string
		joins     signs
	}{
		{JAX, append([]string{"jax"}, jaxLibraries...), joinsJAX},
		{Paddle, []string{"paddle", "paddlenlp"}, joinsPaddle},
		{MXNet, []string{"mxnet"}, joinsMXNet},
	}
)

// ParseFramework reads the value of --framework.
func ParseFramework(name string) (Framework, error) {
	plain := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
	if slices.Contains(FrameworkNames, plain) {
		return Framework(plain), nil
	}
	if framework, known := map[string]Framework{
		"torch": PyTorch, "pytorch-lightning": Lightning, "pl": Lightning, "tf": TensorFlow, "keras": TensorFlow, "tf-keras": TensorFlow,
		"flax": JAX, "xgb": XGBoost, "paddlepaddle": Paddle, "horovod": MPI, "mpi4py": MPI,
	}[plain]; known {
		return framework, nil
	}
	return "", fmt.Errorf("unknown framework %q; choose from %s", name, strings.Join(FrameworkNames, ", "))
}

// Framework tells the framework from the imports. It fails if they could mean two.
func (i *Imports) Framework() (Framework, error) {
	torch := i.find(slices.Concat(torchPackages, lightningPackages)...)
	tensorflow := i.find("tensorflow")
	sure := func(statement *importStatement) certainty {
		if statement == nil {
			return optional - 1
		}
		return statement.certainty
	}
	// Horovod wraps the other frameworks, so its scripts look like theirs.
	if sure(i.find("horovod")) == unconditional {
		return MPI, nil
	}
	// Code that joins its peers in one framework's way leaves no doubt.
	if torch != nil && i.signs&joinsTorch != 0 || tensorflow != nil && i.signs&joinsTensorFlow != 0 ||
		sure(i.find(append([]string{"accelerate", "deepspeed"}, lightningPackages...)...)) > optional {
		return i.torchOrTensorFlow()
	}
	for _, own := range ownModels {
		if i.signs&own.joins != 0 && i.find(own.packages...) != nil {
			return own.framework, nil
		}
	}
	xgboost := i.find("xgboost")
	if xgboost != nil && i.signs&joinsXGBoost != 0 {
		return XGBoost, nil
	}
	// An import in some function may be one backend of several.
	if mpi := sure(i.find("horovod", "mpi4py")); mpi > optional && mpi >= max(sure(torch), sure(tensorflow)) {
		return MPI, nil
	}
	// Otherwise the surest import counts, and of equals the one that is no mere loader of data.
	best, surest := None, max(sure(torch), sure(tensorflow), sure(i.find(kerasPackages...))-1)
	for _, own := range ownModels {
		if found := i.find(own.packages...); found != nil && (found.certainty > surest || found.certainty == surest && best == None && !i.hasTorchModel()) {
			best, surest = own.framework, found.certainty
		}
	}
	if best != None {
		return best, nil
	}
	framework, err := i.torchOrTensorFlow()
	if framework == None && xgboost != nil { // beside a neural network, it is a baseline or a last stage
		return XGBoost, nil
	}
	return framework, err
}

// hasTorchModel reports whether PyTorch is there for more than loading data.
func (i *Imports) hasTorchModel() bool {
	return i.find("torch") != nil && i.find("transformers", "timm", "peft", "trl", "fastai", "ignite") != nil && i.find(jaxLibraries...) == nil ||
		slices.ContainsFunc(i.external, func(statement importStatement) bool {
			return strings.HasPrefix(statement.module, "torch.nn") || strings.HasPrefix(statement.module, "torch.optim") ||
				statement.module == "torch" && (slices.Contains(statement.names, "nn") || slices.Contains(statement.names, "optim"))
		})
}

// NamesParameterServer reports whether a word asks for one of MXNet's distributed key-value stores.
func NamesParameterServer(word string) bool {
	_, rest, _ := strings.Cut(word, "dist_")
	rest = strings.TrimPrefix(rest, "device_")
	return strings.HasPrefix(rest, "sync") || strings.HasPrefix(rest, "async")
}

// Assume settles which framework's packages the code cannot do without.
func (i *Imports) Assume(framework Framework) {
	if i != nil {
		i.assumed = framework
	}
}

// PlaceOfMPI says where the code imports mpi4py or Horovod, unless it can do without them.
func (i *Imports) PlaceOfMPI() string {
	if i == nil {
		return ""
	}
	if statement := i.find("horovod", "mpi4py"); statement != nil && statement.certainty > optional {
		return statement.String()
	}
	return ""
}

// NeedsMPI4Py reports whether the code cannot do without that package.
func (i *Imports) NeedsMPI4Py() bool { return slices.Contains(i.frameworkModules(), "mpi4py") }

// NamesParameterServer reports whether the code does.
func (i *Imports) NamesParameterServer() bool { return i != nil && i.signs&joinsMXNet != 0 }

func (i *Imports) torchOrTensorFlow() (Framework, error) {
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
	distributesTorch := i.signs&(joinsTorch|samplesTorch) != 0 || torchKind == Lightning || i.find("accelerate", "deepspeed") != nil
	distributesTensorFlow := i.signs&joinsTensorFlow != 0
	switch {
	case tensorflow == nil, distributesTorch && !distributesTensorFlow:
		return torchKind, nil
	case distributesTensorFlow && !distributesTorch:
		return TensorFlow, nil
	case torch.certainty > tensorflow.certainty:
		return torchKind, nil
	case tensorflow.certainty > torch.certainty:
		return TensorFlow, nil
	}
	return "", fmt.Errorf("%s imports %s and %s imports tensorflow; say which one trains with --framework %s or --framework tensorflow",
		torch.place, torch.topLevel(), tensorflow.place, torchKind)
}

// frameworkModules returns the modules of a framework that the script cannot do without.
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
	// Beside another framework, a function that imports one of these may never be called.
	detected, _ := i.Framework()
	framework := cmp.Or(i.assumed, detected)
	for _, module := range []string{"jax", "xgboost", "paddle", "mxnet", "mpi4py"} {
		if own, _ := ParseFramework(module); needs(module) && (own == framework || i.find(module).certainty == unconditional) {
			modules = append(modules, module)
		}
	}
	// Keras does not bring the framework that it runs on.
	if needs("keras") && !needs("tensorflow") && i.find("torch", "jax") == nil {
		modules = append(modules, "tensorflow")
	}
	return modules
}

// providers returns what to install for one of the frameworkModules, the module's own package first.
func providers(module string) []requirement {
	switch module {
	case "paddle":
		return []requirement{{name: "paddlepaddle"}, {name: "setuptools"}} // which it imports without declaring
	case "mxnet":
		older, _ := parseRequirement("numpy<1.24") // it allows later ones, and cannot be imported with them
		return []requirement{{name: "mxnet"}, older}
	}
	return []requirement{{name: normalize(module)}}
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
	case f == JAX && gpu:
		return "nvcr.io/nvidia/jax:25.04-py3"
	case f == Paddle && gpu:
		return "paddlepaddle/paddle:3.0.0-gpu-cuda12.6-cudnn9.5-trt10.5"
	case f == Paddle: // the slim images lack libgomp
		return "python:3.12.11-bookworm"
	case f == MXNet && gpu:
		return "mxnet/python:1.9.1_gpu_cu112_py3"
	case f == MXNet:
		return "python:3.10.18-bookworm"
	}
	return "python:3.12.11-slim-bookworm"
}
