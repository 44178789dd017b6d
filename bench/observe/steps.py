"""Take the CPU time of steps in pairs, one with the hook's wrappers in place and one without."""

from __future__ import annotations

import itertools
import json
import random
import sys
import time
from collections.abc import Callable
from typing import Any

BATCH, WARM_UP = 128, 20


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


def switch(framework: str) -> Callable[[bool], None]:
    """Return what puts in, or takes out, all of the hook that a step passes through."""
    modules: Any = sys.modules
    if framework == "pytorch":
        places = [
            (modules["torch.autograd"], "backward"),
            (modules["torch.utils.data.dataloader"]._BaseDataLoaderIter, "__next__"),
        ]
        hooks = modules["torch.optim.optimizer"]._global_optimizer_post_hooks
    else:
        functions = modules["tensorflow.python.eager.polymorphic_function.polymorphic_function"]
        places, hooks = [(functions.Function, "__call__")], {}
    wrappers, saved = [getattr(*place) for place in places], dict(hooks)

    def turn(on: bool) -> None:
        for (owner, name), wrapper in zip(places, wrappers):
            setattr(owner, name, wrapper if on else wrapper.__wrapped__)
        hooks.clear()
        hooks.update(saved if on else {})

    return turn


def main() -> None:
    framework, width, seconds = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    step = {"pytorch": pytorch, "tensorflow": tensorflow}[framework](width)
    turn = switch(framework)
    for _ in range(WARM_UP):
        step()
    pairs, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        took = {}
        for on in random.sample([False, True], 2):
            turn(on)
            began = time.process_time()
            step()
            took[on] = time.process_time() - began
        pairs.append([took[False], took[True]])
    seen = sys.modules["trainyard_observe.record"].current.progress.steps
    assert seen == WARM_UP + len(pairs), "the hook must see every observed step, and no other"
    print(json.dumps(pairs))


main()
