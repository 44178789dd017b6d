"""The model, input pipeline and report that both ways of distributing share."""

from __future__ import annotations

import argparse
import hashlib
from pathlib import Path

import numpy as np
import tensorflow as tf

# Keras 2. Keras 3's fit() fails under MultiWorkerMirroredStrategy.
import tf_keras as keras

import fashion_mnist


def parse_args(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="folder with Fashion-MNIST's .gz files")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=100, help="per worker")
    return parser.parse_args()


def build(learning_rate: float) -> keras.Model:
    """Return the compiled model. Call it in a strategy's scope."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.layers.Rescaling(1 / 255, input_shape=(28, 28)),
            keras.layers.Flatten(),
            keras.layers.Dense(128, activation="relu"),
            keras.layers.Dense(10),
        ]
    )
    model.compile(
        optimizer=keras.optimizers.Adam(learning_rate),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    return model


def fit(model: keras.Model, args: argparse.Namespace, *callbacks: keras.callbacks.Callback) -> int:
    """Train the model, and return how many samples went into the steps taken here."""
    images, labels = fashion_mnist.load("train", args.data)

    def batches(context: tf.distribute.InputContext) -> tf.data.Dataset:
        # Sharding gives each worker its own share. Without it all would train on the same data.
        return (
            tf.data.Dataset.from_tensor_slices((images, labels))
            .shard(context.num_input_pipelines, context.input_pipeline_id)
            .shuffle(len(labels))
            .repeat()
            .batch(args.batch_size)
            .prefetch(2)
        )

    strategy = model.distribute_strategy
    model.fit(
        keras.utils.experimental.DatasetCreator(batches),
        epochs=args.epochs,
        steps_per_epoch=len(labels) // (args.batch_size * strategy.num_replicas_in_sync),
        callbacks=list(callbacks),
        verbose=2,
    )
    return int(model.optimizer.iterations.numpy()) * int(args.batch_size)


def report(model: keras.Model, rank: int, samples: int, folder: Path | None) -> None:
    """Print the test accuracy and a fingerprint of the weights, as this replica has them."""
    images, labels = fashion_mnist.load("test", folder)
    accuracy = np.mean(np.argmax(model(images), axis=1) == labels)
    digest = hashlib.sha256(b"".join(weights.tobytes() for weights in model.get_weights()))
    print(
        f"rank={rank} accuracy={accuracy:.4f} samples={samples} weights={digest.hexdigest()[:16]}",
        flush=True,
    )
