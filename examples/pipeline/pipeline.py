"""Preprocess, train on two workers, and evaluate, with kfp 2.

The training step is train.py, as a component. Make that first:

    trainyard component train.py --workers 2 -p epochs=4 --input data --output model > train.yaml
"""

from pathlib import Path

from kfp import components, dsl

train = components.load_component_from_file(str(Path(__file__).with_name("train.yaml")))


@dsl.component(base_image="python:3.12-slim")
def preprocess(
    count: int, train_data: dsl.Output[dsl.Dataset], test_data: dsl.Output[dsl.Dataset]
) -> None:
    """Draw points on three spirals, and hold a fifth of them out."""
    import json
    import math
    import random
    from pathlib import Path

    random.seed(0)
    rows = []
    for index in range(count):
        arm, radius = index % 3, random.uniform(0.1, 1)
        angle = 2 * math.pi * (radius + arm / 3) + random.gauss(0, 0.25)
        rows.append([radius * math.cos(angle), radius * math.sin(angle), arm])
    for data, part in (test_data, rows[: count // 5]), (train_data, rows[count // 5 :]):
        Path(data.path).write_text(json.dumps(part))
        data.metadata["rows"] = len(part)


@dsl.component(base_image="python:3.12-slim", packages_to_install=["torch"])
def evaluate(
    model: dsl.Input[dsl.Artifact], data: dsl.Input[dsl.Dataset], metrics: dsl.Output[dsl.Metrics]
) -> float:
    """Return the share of the held-out points that the model gets right."""
    import json
    from pathlib import Path

    import torch

    rows = torch.tensor(json.loads(Path(data.path).read_text()))
    network = torch.load(model.path, weights_only=False)
    accuracy = float((network(rows[:, :2]).argmax(dim=1) == rows[:, 2]).float().mean())
    metrics.log_metric("accuracy", accuracy)
    print(f"accuracy={accuracy:.4f} of {data.metadata['rows']} held-out points")
    return accuracy


@dsl.pipeline(name="spirals")
def spirals(count: int = 7500, epochs: int = 4) -> float:
    data = preprocess(count=count)
    trained = train(data=data.outputs["train_data"], epochs=epochs)
    scored = evaluate(model=trained.outputs["model"], data=data.outputs["test_data"])
    accuracy: float = scored.outputs["Output"]
    return accuracy
