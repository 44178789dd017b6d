"""Train a classifier of spirals with MXNet's synchronous parameter server.

Every replica runs this script. The scheduler and the servers never get past importing
mxnet, which reads DMLC_ROLE and serves until the workers are done.
"""

import os

import mxnet as mx
from mxnet import autograd, gluon

import points

EPOCHS, BATCH_SIZE = 4, 200


def main() -> None:
    store = mx.kv.create("dist_sync" if "DMLC_ROLE" in os.environ else "local")
    rank, ranks = store.rank, store.num_workers
    features, arms = (mx.nd.array(array) for array in points.share(rank, ranks))
    mx.random.seed(0)
    model = gluon.nn.Sequential()
    model.add(gluon.nn.Dense(64, "relu"), gluon.nn.Dense(64, "relu"), gluon.nn.Dense(points.ARMS))
    model.initialize(mx.init.Xavier())
    trainer = gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 1e-2}, kvstore=store)
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()

    size, samples = max(1, BATCH_SIZE // ranks), 0
    for _ in range(EPOCHS):
        for start in range(0, len(arms) - size + 1, size):
            with autograd.record():
                scores = model(features[start : start + size])
                loss = cross_entropy(scores, arms[start : start + size])
            loss.backward()
            trainer.step(size * ranks)  # a server adds up the gradients, and returns new weights
            samples += size

    if rank == 0:
        model.save_parameters("model.params")
    scores = model(mx.nd.array(points.held_out()[0]))
    weights = [value.data().asnumpy() for value in model.collect_params().values()]
    points.report(rank, scores.asnumpy(), samples, weights)


if __name__ == "__main__":
    main()
