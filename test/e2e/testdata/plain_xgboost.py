"""Meets its peers by the variables of a TrainJob."""

import os
import socket

import numpy as np
from xgboost import collective
from xgboost.tracker import RabitTracker

host, port = os.environ["DMLC_TRACKER_URI"], int(os.environ["DMLC_TRACKER_PORT"])
task, workers = os.environ["DMLC_TASK_ID"], int(os.environ["DMLC_NUM_WORKER"])
if task == "0":
    tracker = RabitTracker(workers, socket.gethostbyname(host), port, sortby="task")
    tracker.start()
with collective.CommunicatorContext(
    dmlc_tracker_uri=host, dmlc_tracker_port=port, dmlc_task_id=task, dmlc_retry=9
):
    rank = collective.get_rank()
    total = collective.allreduce(np.array([rank + 1]), collective.Op.SUM)[0]
    place = f"local={os.environ['LOCAL_RANK']} rank={rank} world={workers}"
    print(f"{place} sum={total}\n", end="")  # in one write, as two ranks share the log
if task == "0":
    tracker.wait_for()
