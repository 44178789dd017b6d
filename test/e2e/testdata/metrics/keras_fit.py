"""Trains with Keras as usual, and keeps the numbers that its bars and event files should give."""

import json
from pathlib import Path

import numpy as np
from tensorflow import keras

x = np.random.default_rng(0).normal(size=(96, 4)).astype("float32")
y = (x[:, 0] > 0).astype("int32")
model = keras.Sequential([keras.layers.Dense(2, activation="softmax")])
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
board = keras.callbacks.TensorBoard("logs", write_graph=False)
history = model.fit(x, y, epochs=3, validation_data=(x[:32], y[:32]), callbacks=[board]).history
loss, _ = model.evaluate(x, y)
logged = {"train/epoch_loss": history["loss"], "validation/epoch_accuracy": history["val_accuracy"]}
Path("truth.json").write_text(json.dumps({**history, **logged, "eval_loss": [loss]}))
