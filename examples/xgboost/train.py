"""Grow one XGBoost model on points that are split between the ranks.

Rank 0 starts XGBoost's tracker at MASTER_ADDR and MASTER_PORT, and all ranks meet through it.
"""

import os
import socket
import time

import numpy as np
import xgboost
from xgboost import collective
from xgboost.tracker import RabitTracker

import points


def resolve(host: str, patience: float = 300) -> str:
    """Return the host's address. Its name may be unknown until its pod has started."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return socket.gethostbyname(host)
        except socket.gaierror:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def train() -> None:
    rank = collective.get_rank()
    features, arms = points.share(rank, collective.get_world_size())
    # Each split of a tree is chosen from the histograms of all ranks together.
    model = xgboost.train(
        {"objective": "multi:softprob", "num_class": points.ARMS, "max_depth": 8},
        xgboost.DMatrix(features, arms),
        num_boost_round=20,
    )
    total = collective.allreduce(np.array([len(arms)]), collective.Op.SUM)
    print(f"all ranks together saw {total[0]} samples", flush=True)
    if rank == 0:
        model.save_model("model.json")
    scores = model.inplace_predict(points.held_out()[0])
    points.report(rank, scores, len(arms), [np.frombuffer(model.save_raw(), np.uint8)])


def main() -> None:
    rank, ranks = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    if ranks == 1:
        train()
        return
    host, port = resolve(os.environ["MASTER_ADDR"]), int(os.environ["MASTER_PORT"])
    if rank == 0:
        tracker = RabitTracker(n_workers=ranks, host_ip=host, port=port, sortby="task")
        tracker.start()
    # The tracker sorts tasks as text. The retries give it time to start.
    with collective.CommunicatorContext(
        dmlc_tracker_uri=host, dmlc_tracker_port=port, dmlc_task_id=f"{rank:05}", dmlc_retry=9
    ):
        train()
    if rank == 0:
        tracker.wait_for()


if __name__ == "__main__":
    main()
