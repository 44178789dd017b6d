"""Train with TensorFlow, and print all that must not depend on a hook."""

import hashlib

import tensorflow as tf
import tf_keras as keras

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((8,)), keras.layers.Dropout(0.1), keras.layers.Dense(1)])
model.compile("sgd", "mse")
inputs = tf.random.uniform((64, 8))
data = tf.data.Dataset.from_tensor_slices((inputs, inputs[:, :1])).shuffle(64).batch(8)
model.fit(data, verbose=0)


def step(batch: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(batch, training=True) ** 2)
    model.optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))
    return loss


traced = tf.function(step)


@tf.function
def epoch() -> None:
    for batch, _ in data:
        traced(batch)


for batch, _ in data:
    step(batch)
    traced(batch)
epoch()
print([operation.type for operation in epoch.get_concrete_function().graph.get_operations()])
print(traced.experimental_get_tracing_count(), tf.random.uniform(()).numpy())
print(hashlib.sha256(b"".join(weights.tobytes() for weights in model.get_weights())).hexdigest())
