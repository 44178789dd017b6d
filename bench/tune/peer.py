"""Optuna's TPE, with its defaults, on regret.go's functions. It takes SEEDS TRIALS FIRST_SEED."""

import json
import math
import sys
from collections.abc import Callable

import optuna

Point = list[float]

HARTMANN_A = [
    [10, 3, 17, 3.5, 1.7, 8],
    [0.05, 10, 17, 0.1, 8, 14],
    [3, 3.5, 1.7, 10, 17, 8],
    [17, 8, 0.05, 10, 0.1, 14],
]
HARTMANN_P = [
    [1312, 1696, 5569, 124, 8283, 5886],
    [2329, 4135, 8307, 3736, 1004, 9991],
    [2348, 1451, 3522, 2883, 3047, 6650],
    [4047, 8828, 8732, 5743, 1091, 381],
]


def branin(x: Point) -> float:
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * math.pi**2) + 5 * x[0] / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10 - 0.397887


def hartmann(x: Point) -> float:
    return 3.32237 - sum(
        weight * math.exp(-sum(a[j] * (x[j] - p[j] / 1e4) ** 2 for j in range(6)))
        for weight, a, p in zip([1, 1.2, 3, 3.2], HARTMANN_A, HARTMANN_P, strict=True)
    )


def rosenbrock(x: Point) -> float:
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(len(x) - 1))


def regret(function: Callable[[Point], float], box: list[tuple[int, int]], seed: int) -> float:
    def objective(trial: optuna.Trial) -> float:
        return function([trial.suggest_float(f"x{i}", *ends) for i, ends in enumerate(box)])

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=trials)
    return float(study.best_value)


seeds, trials, first = map(int, sys.argv[1:])
optuna.logging.set_verbosity(optuna.logging.ERROR)
problems = {branin: [(-5, 10), (0, 15)], hartmann: [(0, 1)] * 6, rosenbrock: [(-5, 10)] * 4}
regrets = {
    function.__name__: [regret(function, box, first + seed) for seed in range(seeds)]
    for function, box in problems.items()
}
json.dump({"version": optuna.__version__, "regrets": regrets}, sys.stdout)
