"""Take a few training steps for each line of input, and answer with the seconds that they took."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable

BATCH = 128


def pytorch(width: int) -> Callable[[], object]:
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    torch.manual_seed(0)
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    layers = nn.Sequential(nn.Linear(784, width), nn.ReLU(), nn.Linear(width, 10))
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    data = TensorDataset(torch.rand(100 * BATCH, 784), torch.randint(10, (100 * BATCH,)))
    batches = itertools.chain.from_iterable(itertools.repeat(DataLoader(data, BATCH, shuffle=True)))

    def step() -> None:
        images, labels = next(batches)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def tensorflow(width: int) -> Callable[[], object]:
    import tensorflow as tf
    import tf_keras as keras

    layers = [keras.Input((784,)), keras.layers.Dense(width, "relu"), keras.layers.Dense(10)]
    model = keras.Sequential(layers)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    samples = tf.random.uniform((100 * BATCH, 784)), tf.zeros(100 * BATCH, tf.int32)
    batches = iter(tf.data.Dataset.from_tensor_slices(samples).repeat().batch(BATCH))
    function = model.make_train_function()
    return lambda: function(batches)


def main() -> None:
    step = {"pytorch": pytorch, "tensorflow": tensorflow}[sys.argv[1]](int(sys.argv[2]))
    for line in sys.stdin:
        began = time.perf_counter()
        for _ in range(int(line)):
            step()
        print("took", time.perf_counter() - began, flush=True)


main()
