"""Follow TensorFlow's training steps, in Keras or in a loop of the user's.

A step is a gradient with respect to variables, or a call of a tf.function that holds one.
Nothing is added to any graph.
"""

from __future__ import annotations

import os
import sys
import weakref  # TensorFlow has loaded it

from . import record, tf_data, tf_strategy, ticker, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CHECKED_WEIGHTS = 4

training: weakref.WeakSet[Any] = weakref.WeakSet()
# It counts the gradients traced, so a function during whose call it grows has one.
traced = 0
smallest: list[weakref.ref[Any]] = []


def measure(sources: Any) -> bool:
    """Note the model that the sources of a gradient make up, if they are variables."""
    tf, seen = sys.modules["tensorflow"], record.current
    # Keras 3 has variables of its own around TensorFlow's.
    given = [getattr(source, "_value", source) for source in tf.nest.flatten(sources)]
    weights = [source for source in given if isinstance(source, tf.Variable)]
    if not weights:
        return False
    sizes = {id(weight): weight.shape.num_elements() * weight.dtype.size for weight in weights}
    weights.sort(key=lambda weight: sizes[id(weight)])
    local = [getattr(weight, "_primary", weight) for weight in weights[:CHECKED_WEIGHTS]]
    smallest[:] = map(weakref.ref, local)
    seen.model_bytes = sum(sizes.values())
    kind = tf.DeviceSpec.from_string(local[0].device).device_type or "CPU"
    seen.device = "cuda" if kind == "GPU" else kind.lower()
    if tf.distribute.has_strategy():
        seen.wrapper = tf_strategy.name_of(tf.distribute.get_strategy())
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    seen.threads = threads or int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0) or cores
    return True


def weights_spoilt() -> bool:
    isfinite = sys.modules["numpy"].isfinite
    weights = (weight() for weight in smallest)
    return any(not isfinite(weight.numpy()).all() for weight in weights if weight is not None)


def read_loss(result: Any, due: bool) -> None:
    if type(result).__name__ == "_OptionalImpl":
        # Keras 3 returns this. Opening it runs operations, so that is done less often.
        if not (due or record.current.loss.calls % 8 == 0) or not result.has_value():
            return
        result = result.get_value()
    if isinstance(result, dict):
        result = result.get("loss")
    elif type(result) in (list, tuple) and result:
        result = result[0]
    if type(result).__name__ == "PerReplica":
        result = result.values[0]
    if type(result).__name__ != "EagerTensor" or result.shape.rank or not result.dtype.is_floating:
        return
    seen, value = record.current, float(result.numpy())
    # Keras gives the epoch's mean, which one overflow spoils though its step was skipped.
    if value - value == 0 or seen.loss.bad or weights_spoilt():
        seen.loss.read(value, seen.progress.steps)


def step(args: tuple[Any, ...], loss: object) -> None:
    seen = record.current
    if seen.progress.resting:
        seen.progress.rest()
        return
    try:
        tf_data.feed(args)
    finally:
        if seen.progress.step(may_rest=not seen.loss.bad):
            ticker.wake()
            seen.framework = "tensorflow"
    # Reading from a GPU waits for it, so that is done only now and then.
    due = seen.loss.due()
    if due or seen.device == "cpu":
        read_loss(loss, due)


def gradient(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    global traced
    given = {**dict(zip(("tape", "target", "sources"), args)), **kwargs}
    if tf_data.tracing():
        traced += measure(given["sources"])
        return
    first = sys.modules["tensorflow"].nest.flatten(given["sources"])[0]
    known = record.current.model_bytes and hasattr(first, "trainable")
    if known or measure(given["sources"]):
        step((), given["target"])


def called(args: tuple[Any, ...], traced_before: int, result: object) -> None:
    global traced
    if traced != traced_before:
        training.add(args[0])
    elif args[0] not in training:
        return
    if tf_data.tracing():
        traced += 1
    else:
        step(args[1:], result)


def follow_gradients(module: Any) -> None:
    wrap.patch(module.GradientTape, "gradient", before=gradient)


def follow_functions(module: Any) -> None:
    wrap.patch(module.Function, "__call__", before=lambda *_: traced, after=called)
