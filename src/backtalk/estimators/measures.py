"""How well an estimator agrees with people on translations that it was not fitted to (Kreutzer, 2020, Table 13)."""

from collections.abc import Callable, Sequence

import numpy as np

from backtalk.estimators.data import Judgements
from backtalk.estimators.network import Pair
from backtalk.metrics.agreement import pearson, spearman


def measure(estimate: Callable[[Sequence[Pair]], list[float]], data: Judgements) -> dict[str, float]:
    measures: dict[str, float | None] = {}
    if data.rated:
        reward = np.array([rated.reward for rated in data.rated])
        estimates = np.array(estimate([(rated.source, rated.translation) for rated in data.rated]))
        measures |= {
            "mse": float(np.mean((estimates - reward) ** 2)),
            "macro_distance": float(abs(estimates.mean() - reward.mean())),
            "micro_distance": float(np.mean(abs(estimates - reward))),
            "pearson": pearson(estimates, reward),
            "spearman": spearman(estimates, reward),
        }
    if duels := [duel for duel in data.duels if duel.decided]:
        winners = np.array(estimate([(duel.source, duel.winner) for duel in duels]))
        losers = np.array(estimate([(duel.source, duel.loser) for duel in duels]))
        measures["preference_accuracy"] = float(np.mean(np.sign(winners - losers) + 1) / 2)
    return {name: value for name, value in measures.items() if value is not None}


def histogram(values: Sequence[float]) -> list[int]:
    """Return how many values fall into each tenth from 0 to 1."""
    return [int(count) for count in np.histogram(values, bins=10, range=(0, 1))[0]]
