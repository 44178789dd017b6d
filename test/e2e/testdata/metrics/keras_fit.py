"""Trains with Keras as usual, and keeps the numbers that its bars and event files should give."""

import json
import time
from pathlib import Path

import numpy as np
from tensorflow import keras

x = np.random.default_rng(0).normal(size=(96, 4)).astype("float32")
y = (x[:, 0] > 0).astype("int32")
model = keras.Sequential([keras.layers.Dense(2, activation="softmax")])
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
board = keras.callbacks.TensorBoard("logs", write_graph=False)
# After a slow last batch the bar is drawn full, and again below what the checkpoint prints.
slow = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: time.sleep(0.06))
saver = keras.callbacks.ModelCheckpoint("last.weights.h5", save_weights_only=True, verbose=1)
callbacks = [board, slow, saver]
history = model.fit(x, y, epochs=3, validation_data=(x[:32], y[:32]), callbacks=callbacks).history
loss, _ = model.evaluate(x, y)
logged = {"train/epoch_loss": history["loss"], "validation/epoch_accuracy": history["val_accuracy"]}
Path("truth.json").write_text(json.dumps({**history, **logged, "eval_loss": [loss]}))
