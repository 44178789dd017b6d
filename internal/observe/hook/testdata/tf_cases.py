"""Right and wrong ways to train with TensorFlow on several replicas."""

from __future__ import annotations

import atexit
import gc
import os
import time
from pathlib import Path
from typing import Any

import cases
import keras as keras3
import numpy as np
import tensorflow as tf
import tf_keras as keras

SAMPLES, BATCH = 256, 16
INPUTS = np.random.default_rng(0).random((SAMPLES, 8), dtype=np.float32)
TARGETS = INPUTS.sum(axis=1, keepdims=True)
CASES: dict[str, cases.Case] = {}


def case(function: cases.Case) -> cases.Case:
    CASES[function.__name__] = function
    return function


def dataset() -> Any:
    return tf.data.Dataset.from_tensor_slices((INPUTS, TARGETS))


def unsharded(data: Any) -> Any:
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return data.batch(BATCH).with_options(options)


def network(library: Any = keras, rate: float = 0.01) -> Any:
    layers = [library.Input((8,)), library.layers.Dense(64, "relu"), library.layers.Dense(1)]
    model = library.Sequential(layers)
    model.compile(library.optimizers.SGD(rate), "mse")
    return model


def shared_network(rate: float = 0.01) -> Any:
    with tf.distribute.MultiWorkerMirroredStrategy().scope():
        return network(rate=rate)


def loop(make: Any) -> None:
    model = shared_network()
    strategy = model.distribute_strategy

    def update(inputs: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(inputs) - targets) ** 2)
        model.optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))
        return loss

    step = tf.function(lambda batch: strategy.run(update, batch))
    for batch in strategy.distribute_datasets_from_function(make):
        step(batch)


@case
def no_strategy_with_keras3(rank: int) -> None:
    network(keras3).fit(INPUTS, TARGETS, batch_size=BATCH, verbose=0)


@case
def outside_the_scope(rank: int) -> None:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    network().fit(dataset().shard(2, rank).batch(BATCH), verbose=0)
    strategy.reduce("sum", strategy.run(lambda: tf.constant(1.0)), axis=None)


@case
def auto_sharding_off(rank: int) -> None:
    shared_network().fit(unsharded(dataset().shuffle(SAMPLES)), epochs=2, verbose=0)


@case
def function_without_shard(rank: int) -> None:
    loop(lambda _: dataset().shuffle(SAMPLES, seed=1).take(SAMPLES // 2).batch(BATCH))


@case
def diverges(rank: int) -> None:
    shared_network(rate=1e6).fit(INPUTS, TARGETS, batch_size=BATCH, epochs=2, verbose=0)


@case
def diverges_with_keras3(rank: int) -> None:
    network(keras3, rate=1e6).fit(dataset().shard(2, rank).batch(BATCH), epochs=4, verbose=0)


@case
def function_with_filter(rank: int) -> None:
    def make(_: object) -> Any:
        own = tf.data.Dataset.range(SAMPLES).filter(lambda i: i % 2 == rank)
        return own.map(lambda i: (tf.gather(INPUTS, i), tf.gather(TARGETS, i))).batch(BATCH)

    loop(make)


@case
def sharded_by_hand(rank: int) -> None:
    model = shared_network()
    share = tf.data.Dataset.from_tensor_slices((INPUTS[rank::2], TARGETS[rank::2]))
    whole = unsharded(dataset())
    model.fit(unsharded(share), validation_data=whole, epochs=2, verbose=0)


@case
def parameter_server(place: int) -> None:
    cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    done = Path(os.environ["TRAINYARD_OBSERVE_DIR"], "done")
    if cluster.task_type == "evaluator":
        network().evaluate(dataset().batch(BATCH), verbose=0)
        return
    if cluster.task_type == "chief":
        try:
            with tf.distribute.ParameterServerStrategy(cluster).scope():
                model = network()
            creator = keras.utils.experimental.DatasetCreator(
                lambda _: dataset().repeat().batch(BATCH)
            )
            model.fit(creator, steps_per_epoch=16, verbose=0)
            atexit._run_exitfuncs()
        finally:
            done.touch()
    else:
        tf.distribute.Server(cluster.cluster_spec(), cluster.task_type, cluster.task_id)
        while not done.exists():
            time.sleep(0.05)
    os._exit(0)  # a server cannot be stopped


if __name__ == "__main__":
    gc.freeze()  # or each replica spends a second on its way out
    cases.run(CASES, {"parameter_server": ["chief", "worker", "ps", "evaluator"]})
