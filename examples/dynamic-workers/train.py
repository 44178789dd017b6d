"""Train a classifier of spirals with TensorFlow workers that come and go.

Under enableDynamicWorker a worker knows the parameter servers and no other worker. Each
builds a graph of its own around the servers' variables, and updates them without waiting.
That takes TensorFlow's session API: ParameterServerStrategy needs a fixed list of workers.
"""

import argparse
import json
import os
import time
from typing import Any

import numpy as np
import tensorflow as tf

import points

v1 = tf.compat.v1
BATCH_SIZE, MOST_WORKERS = 200, 64


class Graph:
    """One worker's view of the model, and of how many steps each worker has taken."""

    def __init__(self, index: int) -> None:
        self.features, self.arms = v1.placeholder(tf.float32, [None, 2]), v1.placeholder(tf.int64)
        self.scores, self.weights = self.features, []
        for layer, shape in enumerate([(2, 64), (64, 64), (64, points.ARMS)]):
            weight = v1.get_variable(f"weight{layer}", shape)
            bias = v1.get_variable(f"bias{layer}", initializer=tf.zeros(shape[1]))
            self.scores = (tf.nn.relu(self.scores) if layer else self.scores) @ weight + bias
            self.weights += [weight, bias]
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(self.arms, self.scores)
        update = v1.train.AdamOptimizer(3e-3).minimize(tf.reduce_mean(losses))
        steps = v1.get_variable("steps", initializer=tf.zeros(MOST_WORKERS, tf.int32))
        with tf.control_dependencies([update]):
            self.step = v1.scatter_add(steps, [index], [1], use_locking=True)
        self.initialize = v1.global_variables_initializer()
        self.uninitialized = v1.report_uninitialized_variables()


def train(session: Any, graph: Graph, index: int, args: argparse.Namespace) -> None:
    # Worker 0 sets the variables up, unless it is a replacement that finds them there.
    while len(session.run(graph.uninitialized)) > 0:
        if index == 0:
            session.run(graph.initialize)
        else:
            time.sleep(0.2)
    features, arms = points.share(0, 1)
    random, own = np.random.default_rng(index), 0
    while True:
        batch = random.integers(len(arms), size=BATCH_SIZE)
        feed = {graph.features: features[batch], graph.arms: arms[batch]}
        steps = session.run(graph.step, feed)
        own += 1
        if own == 1:
            print(f"training as worker {index} from step {steps.sum() - 1}", flush=True)
        if steps.sum() >= args.steps:
            if np.count_nonzero(steps) >= args.await_workers:
                break
            time.sleep(0.2)  # a worker that is starting may need this CPU
    if index == 0:
        print("steps by worker:", *np.trim_zeros(steps, "b"), flush=True)
        scores = session.run(graph.scores, {graph.features: points.held_out()[0]})
        points.report(index, scores, own * BATCH_SIZE, session.run(graph.weights))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400, help="of all workers together")
    parser.add_argument(
        "--await-workers",
        type=int,
        default=1,
        help="train on until this many workers have taken part, to leave time for scaling",
    )
    args = parser.parse_args()
    config = json.loads(os.environ["TF_CONFIG"])
    role, index = config["task"]["type"], config["task"]["index"]
    # A role is a list of addresses, or some of them by index, which JSON can only write as text.
    cluster = tf.train.ClusterSpec(
        {
            name: {int(i): at for i, at in tasks.items()} if isinstance(tasks, dict) else tasks
            for name, tasks in config["cluster"].items()
        }
    )
    v1.disable_eager_execution()
    server = tf.distribute.Server(cluster, job_name=role, task_index=index)
    if role == "ps":
        server.join()  # until the job ends and the pod is stopped

    # The servers know no worker, so each session tells them where its own is. That needs a
    # name that no other worker has, and that this one did not start with.
    own, address = f"own{index}", cluster.task_address(role, index)
    view = tf.train.ClusterSpec({"ps": cluster.job_tasks("ps"), own: [address]})
    with v1.device(v1.train.replica_device_setter(cluster=view, worker_device=f"/job:{own}")):
        graph = Graph(index)
    settings = v1.ConfigProto(cluster_def=view.as_cluster_def())
    settings.experimental.share_session_state_in_clusterspec_propagation = True
    with v1.Session(server.target, config=settings) as session:
        train(session, graph, index, args)


if __name__ == "__main__":
    main()
