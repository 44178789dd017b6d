"""Knows nothing of where it runs."""

import os

import jax
import numpy as np
from jax.experimental import multihost_utils

jax.distributed.initialize()
total = multihost_utils.process_allgather(np.array(jax.process_index() + 1)).sum()
place = f"local={os.environ['LOCAL_RANK']} rank={jax.process_index()} world={jax.process_count()}"
print(f"{place} sum={total}\n", end="")  # in one write, as two ranks share the log
