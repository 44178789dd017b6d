package python

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestImportsOfOneFile(t *testing.T) {
	// Each import is its module, its line, and ? if optional or ~ if deferred.
	for source, want := range map[string]string{
		"import a, b.c as d, e":                                                     "a1 b.c1 e1",
		"x = 1; import a; from b import (c as d,\n e)\nimport f":                    "a1 b1 f3",
		"import a, \\\n  b\nfrom \\\n c import *":                                   "a1 b1 c3",
		"'''\nimport no\n'''\n# import no\nx = 'import no\\'; import no'\nimport a": "a6",
		"x = r'\\''; import a\ny = f'{d['#']} {{ {x:\">{w}}'; import b\nimport c":   "a1 b2 c3",
		"\ufeffimport a\r\nimport b\rimport c":                                      "a1 b2 c3",
		utf16("import a\r\n"):                                                       "a1",
		"# coding: euc-kr\nx = '\xc7\xd0\xbd\xc0'\nimport a":                        "a3",
		"try:\n\timport a\nexcept E: import b\nimport c":                            "a2? b3? c4",
		"if X:\n  def f():\n    import a\ndef g(\n x):\n  import b\n\n  import c":   "a3? b6~ c8~",
		"if __name__ == '__main__':\n  import a\nelse:\n  import b":                 "a2~ b4?",
		"important = reimport = 1\nraise A from b\nx = 'open\nimport a":             "a4",
		"import\nfrom import x\nfrom . import\nimport .\nf'{\\":                     "",
	} {
		var got []string
		for _, s := range (tree{"train.py": source}).request(t).Imports.external {
			got = append(got, fmt.Sprint(s.module, s.line, [...]string{"?", "~", ""}[s.certainty]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", source, got, want)
		}
	}
}

func TestOwnModulesAreFollowed(t *testing.T) {
	r := tree{
		"train.py":            "def f():\n  import pkg.a\nfrom pkg import a\nimport loose.x\ntry: import extra\nexcept: pass\nimport lib",
		"pkg/__init__.py":     "import one\nimport train",
		"pkg/a.py":            "from .sub.b import c",
		"pkg/sub/b.py":        "from .. import a, d\nimport two",
		"pkg/d.py":            "import three",
		"pkg/unused.py":       "import no",
		"loose/x.py":          "import four",
		"extra.py":            "import optional",
		"src/lib/__init__.py": "import torch",
	}.request(t)
	if got := r.modulesToCheck(); !slices.Equal(got, []string{"one", "three", "two", "four"}) {
		t.Errorf("would check %q", got)
	}
	if framework, _ := r.Imports.Framework(); framework != PyTorch {
		t.Errorf("got %s", framework)
	}
}

func TestNothingIsCheckedIfImportsAreAltered(t *testing.T) {
	for _, trick := range []string{"sys.path.insert(0, '..')", "from sys import path", "site.addsitedir(x)", "os.system('pip install a')", "run([python, '-m', 'pip'])"} {
		if got := (tree{"train.py": "import setup_paths\nimport a", "setup_paths.py": trick}).request(t).modulesToCheck(); got != nil {
			t.Errorf("after %s, would check %q", trick, got)
		}
	}
}

func TestFramework(t *testing.T) {
	for source, want := range map[string]Framework{
		"import numpy":                                    None,
		"from torch import nn":                            PyTorch,
		"def main():\n  import timm":                      PyTorch,
		"import transformers":                             PyTorch,
		"import transformers, tensorflow":                 TensorFlow,
		"import torch, pytorch_lightning":                 Lightning,
		"import tf_keras":                                 TensorFlow,
		"import keras, torch":                             PyTorch,
		"import torch.distributed, tensorflow":            PyTorch,
		"import torch, tensorflow as tf\ntf.distribute.x": TensorFlow,
		"import tensorflow\ntry:\n  import torch\nexcept ImportError:\n  pass\n": TensorFlow,

		"import torch\ndef f():\n  import horovod.torch, mpi4py": PyTorch,
		"def f():\n  import torch, mpi4py":                       MPI,
		"import flax, torch, transformers":                       JAX,
		"import jax, torch, transformers":                        PyTorch,
		"import jax\nfrom torch import nn":                       PyTorch,
		"import jax.numpy":                                       JAX,
		"import keras, jax":                                      JAX,
		"import flax, transformers":                              JAX,
		"import jax, torch, tensorflow":                          JAX,
		"import jax, torch\nDistributedSampler(data)":            JAX,
		"import jax, torch\ninit_process_group()":                PyTorch,
		"import jax, lightning":                                  Lightning,
		"import jax, tensorflow as tf\ntf.distribute.x":          TensorFlow,
		"import torch\ndef f():\n  import jax":                   PyTorch,
		"import keras\nif x:\n  import jax":                      TensorFlow,
		"import torch\ndef f():\n  import jax.distributed":       JAX,
		"import paddle, torchvision":                             Paddle,
		"import jax, paddle\ninit_parallel_env()":                Paddle,
		"import mxnet":                                           MXNet,
		"import xgboost":                                         XGBoost,
		"import xgboost, torch":                                  PyTorch,
		"import xgboost, transformers":                           PyTorch,
		"import xgboost, torch\nRabitTracker()":                  XGBoost,
		"from mpi4py import MPI":                                 MPI,
		"import mpi4py, torch":                                   MPI,
		"import mpi4py, torch.distributed":                       PyTorch,
		"import mpi4py, jax.distributed":                         JAX,
		"import horovod.torch, torch.distributed":                MPI,
		"import torch\nif x:\n  import horovod.torch, mpi4py":    PyTorch,
	} {
		if got, err := (tree{"train.py": source}).request(t).Imports.Framework(); got != want || err != nil {
			t.Errorf("%q: got %s, %v; want %s", source, got, err, want)
		}
	}
	_, err := tree{"train.py": "import data\nimport torch", "data.py": "import tensorflow"}.request(t).Imports.Framework()
	wantError(t, err, "train.py:2 imports torch and data.py:1 imports tensorflow", "--framework")

	if got, err := ParseFramework("PyTorch_Lightning"); got != Lightning || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	_, err = ParseFramework("caffe")
	wantError(t, err, "choose from pytorch")
}

func TestUndeclaredFrameworksInAPod(t *testing.T) {
	for _, test := range []struct{ module, declared, want string }{
		{"jax", "", "jax"},
		{"paddle", "", "paddlepaddle setuptools"},
		{"paddle", "paddlepaddle-gpu", "paddlepaddle-gpu"},
		{"xgboost", "xgboost_cpu", "xgboost-cpu"},
		{"xgboost", "xgboost-ray", "xgboost-ray xgboost"},
		{"mxnet", "", "mxnet numpy"},
		{"mxnet", "mxnet-cu112", "mxnet-cu112"},
	} {
		r := tree{"train.py": "import " + test.module, "requirements.txt": test.declared}.request(t)
		r.InPod = true
		var got []string
		for _, wish := range r.wishes(&interpreter{lacks: r.modulesToCheck()}).requirements {
			got = append(got, wish.name)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: would install %q", test, got)
		}
	}
}

func TestAnAssumedFrameworkIsNeededThoughImportedLate(t *testing.T) {
	imports := tree{"train.py": "import torch\ndef main():\n  from mpi4py import MPI"}.request(t).Imports
	if place := imports.PlaceOfMPI(); imports.NeedsMPI4Py() || place != "train.py:3" {
		t.Errorf("as PyTorch's, needs %q and has MPI at %q", imports.frameworkModules(), place)
	}
	if imports.Assume(MPI); !imports.NeedsMPI4Py() {
		t.Errorf("as MPI's, needs only %q", imports.frameworkModules())
	}
}
