package diagnose

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/python"
)

func TestWhatTheCodeSuggests(t *testing.T) {
	const (
		trains = "import torch\nloader = DataLoader(data)\nloss.backward()\n"
		joins  = "dist.init_process_group('gloo')\nrank = dist.get_rank()\nif rank == 0:\n    print('rank', rank)\n"
		wraps  = "model = DistributedDataParallel(model, device_ids=[local_rank])\n"
		keras  = "import tensorflow as tf\ns = tf.distribute.MultiWorkerMirroredStrategy()\nmodel.fit(data)\n"
	)
	for code, want := range map[string]string{
		trains:                 "[workers-not-synchronised:3 data-not-sharded:2]",
		trains + joins:         "[workers-not-synchronised:4 data-not-sharded:2]",
		trains + joins + wraps: "[data-not-sharded:2]",
		trains + joins + wraps + "s = DistributedSampler(data)\n":                                                                          "[]",
		trains + joins + wraps + "data = data[rank::world]\n":                                                                              "[]",
		trains + joins + "dist.all_reduce(p.grad)\ndata = load(f'{rank}.bin')\n":                                                           "[]",
		trains + joins + wraps + "data = X[rank::world].to(device)\n":                                                                      "[]",
		trains + joins + "from torch.nn.parallel import DistributedDataParallel as DDP\nfrom torch.utils.data import DistributedSampler\n": "[workers-not-synchronised:4 data-not-sharded:2]",
		trains + joins + "from torch.nn.parallel import DistributedDataParallel as DDP\nsetup(rank, world)\nDDP(model)\n":                  "[data-not-sharded:2]",
		"import tf_keras\n" + keras:                                           "[]",
		trains + "import lightning\n":                                         "[]",
		"import mxnet\nloss.backward()\n":                                     "[]",
		"import torch\ndist.init_process_group('nccl')\n":                     "[nccl-unavailable:2]",
		"import torch\ndist.init_process_group('nccl' if cuda else 'gloo')\n": "[]",
		"import tensorflow as tf\n# not MirroredStrategy\n":                   "[]",
		keras: "[keras3-multiworker:2]",
		"os.environ['TF_USE_LEGACY_KERAS'] = '1'\n" + keras: "[]",
	} {
		root := t.TempDir()
		if err := os.WriteFile(filepath.Join(root, "train.py"), []byte(code), 0o600); err != nil {
			t.Fatal(err)
		}
		clues, delegated, err := python.ReadClues(root, "train.py")
		var got []string
		for _, suspicion := range Suspect(Source{Clues: clues, Delegated: delegated, Workers: 2, Keras3: true}) {
			got = append(got, fmt.Sprintf("%s:%d", suspicion.ID, suspicion.Line))
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v (%v), want %s, for:\n%s", got, err, want, code)
		}
	}
}
