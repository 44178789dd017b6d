"""Observe a training process without changing it.

This runs in every Python that starts, so it loads only the two modules below. The rest come
with a framework, or after two seconds. None imports anything that a user's file could shadow:
only what is built into Python, has a private name, or has been loaded by the framework.
"""

from . import imports, ticker

imports.watch({})
ticker.begin()
