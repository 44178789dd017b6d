"""Run the spirals example, and disturb each attempt in the middle of its second epoch.

The arguments say how, one for each attempt: "kill" kills rank 1, and "hold" has all ranks wait.
"""

import os
import signal
import sys
import time

import train
from torch.optim.optimizer import register_optimizer_step_post_hook

STEPS_IN_EPOCH = 30

plan, attempt, steps = sys.argv[1:], int(os.environ["TRAINYARD_ATTEMPT"]), 0
del sys.argv[1:]


def after_step(*_: object) -> None:
    global steps
    steps += 1
    if steps != STEPS_IN_EPOCH * 3 // 2 or attempt >= len(plan):
        return
    if plan[attempt] == "hold":
        print(f"holding in attempt {attempt}", flush=True)
        signal.pause()
    elif os.environ["RANK"] == "1":
        time.sleep(1)  # a checkpoint counts only if its writer outlives it, and epochs are tiny
        os.kill(os.getpid(), signal.SIGKILL)


register_optimizer_step_post_hook(after_step)
train.main()
