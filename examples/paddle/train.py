"""Train a classifier of spirals with Paddle's DataParallel.

It is an ordinary script for paddle.distributed.launch. Without a launcher it trains alone.
"""

import paddle
import paddle.distributed as dist
from paddle import nn

import points

EPOCHS, BATCH_SIZE = 4, 200


def main() -> None:
    dist.init_parallel_env()
    rank, ranks = dist.get_rank(), dist.get_world_size()
    features, arms = (paddle.to_tensor(array) for array in points.share(rank, ranks))
    paddle.seed(0)
    model = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, points.ARMS)
    )
    parallel = paddle.DataParallel(model)
    optimizer = paddle.optimizer.Adam(learning_rate=1e-2, parameters=parallel.parameters())

    size, samples = max(1, BATCH_SIZE // ranks), 0
    for _ in range(EPOCHS):
        for start in range(0, len(arms) - size + 1, size):
            scores = parallel(features[start : start + size])
            loss = nn.functional.cross_entropy(scores, arms[start : start + size])
            loss.backward()  # averages the gradients across ranks
            optimizer.step()
            optimizer.clear_grad()
            samples += size

    total = paddle.to_tensor([samples])
    if ranks > 1:
        dist.all_reduce(total)
    print(f"all ranks together saw {total.item()} samples", flush=True)
    if rank == 0:
        paddle.save(model.state_dict(), "model.pdparams")
    scores = model(paddle.to_tensor(points.held_out()[0]))
    points.report(rank, scores.numpy(), samples, [value.numpy() for value in model.parameters()])


if __name__ == "__main__":
    main()
