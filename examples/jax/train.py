"""Train a classifier of spirals with JAX, on batches that are split between the processes."""

import os

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import points

EPOCHS, BATCH_SIZE = 10, 200
Layers = list[tuple[jax.Array, jax.Array]]


def join_processes() -> None:
    """Meet the others by a JAXJob's variables. Run as a script, initialize() needs no arguments."""
    if "COORDINATOR_ADDRESS" in os.environ:
        jax.distributed.initialize(
            f"{os.environ['COORDINATOR_ADDRESS']}:{os.environ['COORDINATOR_PORT']}",
            num_processes=int(os.environ["NUM_PROCESSES"]),
            process_id=int(os.environ["PROCESS_ID"]),
        )


def build() -> Layers:
    shapes = [(2, 64), (64, 64), (64, points.ARMS)]
    keys = jax.random.split(jax.random.key(0), len(shapes))
    return [
        (jax.random.normal(keys[i], shape) * (2 / shape[0]) ** 0.5, jnp.zeros(shape[1]))
        for i, shape in enumerate(shapes)
    ]


def predict(layers: Layers, features: jax.Array) -> jax.Array:
    for weight, bias in layers[:-1]:
        features = jax.nn.relu(features @ weight + bias)
    return features @ layers[-1][0] + layers[-1][1]


def loss(layers: Layers, features: jax.Array, arms: jax.Array) -> jax.Array:
    likelihoods = jax.nn.log_softmax(predict(layers, features))
    return -(likelihoods * jax.nn.one_hot(arms, points.ARMS)).sum(axis=1).mean()


@jax.jit
def step(
    layers: Layers, speeds: Layers, features: jax.Array, arms: jax.Array
) -> tuple[Layers, Layers]:
    """Descend with momentum. The batch is sharded, so its mean makes JAX add up the gradients."""
    gradients = jax.grad(loss)(layers, features, arms)
    speeds = jax.tree.map(lambda speed, gradient: 0.9 * speed + gradient, speeds, gradients)
    return jax.tree.map(lambda value, speed: value - 0.1 * speed, layers, speeds), speeds


def main() -> None:
    join_processes()
    rank, ranks = jax.process_index(), jax.process_count()
    by_rows = NamedSharding(Mesh(np.array(jax.devices()), "rows"), PartitionSpec("rows"))
    features, arms = points.share(rank, ranks)
    size = max(1, BATCH_SIZE // jax.device_count()) * jax.local_device_count()

    layers, samples = jax.device_get(build()), 0
    speeds = jax.tree.map(np.zeros_like, layers)
    for _ in range(EPOCHS):
        for start in range(0, len(arms) - size + 1, size):
            batch = (features[start : start + size], arms[start : start + size])
            whole = [jax.make_array_from_process_local_data(by_rows, part) for part in batch]
            layers, speeds = jax.block_until_ready(step(layers, speeds, *whole))
            samples += size

    total = multihost_utils.process_allgather(np.array(samples)).sum()
    print(f"all ranks together saw {total} samples", flush=True)
    layers = jax.device_get(layers)
    if rank == 0:
        np.savez("model.npz", *jax.tree.leaves(layers))
    scores = predict(layers, jnp.asarray(points.held_out()[0]))
    points.report(rank, np.asarray(scores), samples, jax.tree.leaves(layers))


if __name__ == "__main__":
    main()
