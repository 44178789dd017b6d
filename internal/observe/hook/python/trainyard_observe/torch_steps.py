"""Follow PyTorch's backward passes and optimizer steps."""

from __future__ import annotations

import sys
from time import time

from . import record, ticker, torch_data, torch_group, wrap
from .inputs import FIRST_BATCHES
from .program import attribute
from .torch_compile import KEY, compiling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The optimizer of the last step, and the number of backward passes by then.
last_step = (0, 0)
passes = measured = 0


def backward(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    global passes
    passes += 1
    progress = record.current.progress
    if progress.resting:
        # No step would end the rest if a gradient scaler skipped them all.
        if time() < progress.rest_until + 1:
            return
        progress.resting = False
    if len(args) > 1 and args[1] is not None:
        return  # it continues another pass, as for activation checkpoints
    seen, loss, value = record.current, args[0], None
    try:
        # Reading from a GPU waits for it, so that is done only now and then.
        plain = type(loss) is sys.modules["torch"].Tensor
        if plain and (loss.is_cpu or (seen.loss.due() and torch_data.readable(loss))):
            value = loss.item()
            seen.loss.read(value, seen.progress.steps + 1)
            if seen.loss.bad:
                ticker.wake()
    finally:
        torch_data.feed.backward(value)


def measure(optimizer: Any) -> None:
    seen = record.current
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    trained = [
        weight for weight in weights if weight.is_leaf and weight.grad is not None
    ] or weights
    seen.model_bytes = sum(weight.numel() * weight.element_size() for weight in trained)
    seen.device = trained[0].device.type
    plain = type(trained[0]) is sys.modules["torch"].nn.Parameter
    if plain and seen.device == "cpu" and trained[0].is_shared():
        seen.channels.add("shared memory")


def step(optimizer: Any) -> None:
    global last_step, measured
    this = id(optimizer), passes
    # A second optimizer after one backward pass, or one within another, makes no second step.
    if this[0] != last_step[0] and this[1] == last_step[1] > 0:
        return
    last_step, seen = this, record.current
    if seen.progress.resting:
        seen.progress.rest()
        return
    closely = seen.progress.step(may_rest=not seen.loss.bad)
    if seen.group is not None:
        torch_group.tally.settle(closely)
    if seen.progress.steps <= FIRST_BATCHES:
        torch_data.feed.probe()
    if not closely:
        return
    ticker.wake()
    seen.framework, seen.threads = "pytorch", sys.modules["torch"].get_num_threads()
    rpc_started: Any = attribute("torch.distributed.rpc.api", "_is_current_rpc_agent_set")
    if rpc_started and rpc_started():
        seen.channels.add("RPC")
    if measured != id(optimizer) or not seen.model_bytes:
        measured = id(optimizer)
        measure(optimizer)


def stepped(optimizer: Any, args: object, kwargs: object) -> None:
    if not compiling():
        try:
            step(optimizer)
        except Exception:
            pass


def follow_backward(autograd: Any) -> None:
    wrap.patch(autograd, "backward", before=backward, unless=compiling)


def follow_optimizers(module: Any) -> None:
    # Registering it would use up a handle's number, and those are saved with a model's own hooks.
    module._global_optimizer_post_hooks[KEY] = stepped
