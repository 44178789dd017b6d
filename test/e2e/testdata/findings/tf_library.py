"""A library that distributes over the devices of one machine only."""

import time

import tensorflow as tf
import tf_keras as keras


def fit(data: tf.data.Dataset, seconds: float) -> None:
    with tf.distribute.MirroredStrategy().scope():
        layers = [keras.layers.Dense(64, "relu", input_shape=(32,)), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        model.compile(keras.optimizers.SGD(0.01), "mse")
    pause = keras.callbacks.LambdaCallback(on_batch_end=lambda *_, **__: time.sleep(seconds / 64))
    model.fit(data.shuffle(512).batch(16), epochs=2, callbacks=[pause], verbose=0)
