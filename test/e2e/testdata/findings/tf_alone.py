"""Exits 0, though every worker trains alone on all the data. An argument gives seconds to take."""

import sys

import numpy as np
import tensorflow as tf
import tf_library

inputs = np.random.default_rng(0).random((512, 32), dtype=np.float32)
data = tf.data.Dataset.from_tensor_slices((inputs, inputs.sum(axis=1)))
tf_library.fit(data, seconds=float(sys.argv[1]) if sys.argv[1:] else 0)
print("trained")
