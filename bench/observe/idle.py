"""Print the share of a core that threads beside the main one use, while that one keeps moving."""

import time


def rest(depth: int) -> None:
    # A stack that stood still would have the hook look closer.
    return rest(depth - 1) if depth else time.sleep(0.1)


def others(ticks: int) -> float:
    before, began = time.process_time() - time.thread_time(), time.monotonic()
    for tick in range(ticks):
        rest(tick % 37)
    return (time.process_time() - time.thread_time() - before) / (time.monotonic() - began)


others(30)
print(others(100))
