"""Train a Fashion-MNIST classifier with Keras and MultiWorkerMirroredStrategy.

Workers find each other through TF_CONFIG, which a TFJob sets. Without it the script
trains alone.
"""

import os

import tensorflow as tf
import tf_keras as keras

import classifier


def main() -> None:
    args = classifier.parse_args(__doc__)
    # Not MirroredStrategy: that ignores TF_CONFIG, and each worker would train its own model.
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        model = classifier.build(learning_rate=2e-3)
    callbacks = []
    if folder := os.environ.get("TRAINYARD_CHECKPOINT_DIR"):
        # It saves after each epoch, and goes on from there after a restart.
        callbacks.append(keras.callbacks.BackupAndRestore(folder, delete_checkpoint=False))
    samples = classifier.fit(model, args, *callbacks)
    classifier.report(model, strategy.cluster_resolver.task_id or 0, samples, args.data)


if __name__ == "__main__":
    main()
