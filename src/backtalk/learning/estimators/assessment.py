"""Testing an estimator: its agreement with people, and whether it notices damaged text (Kreutzer, 2020, Fig. 10)."""

import random
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from backtalk.evidence.metrics.correlation import pearson, spearman
from backtalk.learning.estimators.data import Judgements
from backtalk.learning.estimators.network import TranslationPair
from backtalk.results import Probe


def measure(estimate: Callable[[Sequence[TranslationPair]], list[float]], data: Judgements) -> dict[str, float]:
    """Return how well the estimates agree with people's ratings and preferences."""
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
    if decided := [pair for pair in data.comparisons if pair.decided]:
        winners = np.array(estimate([(pair.source, pair.winner) for pair in decided]))
        losers = np.array(estimate([(pair.source, pair.loser) for pair in decided]))
        measures["preference_accuracy"] = float(np.mean(np.sign(winners - losers) + 1) / 2)
    return {name: value for name, value in measures.items() if value is not None}


def histogram(values: Sequence[float]) -> list[int]:
    """Return how many values fall into each tenth from 0 to 1."""
    return [int(count) for count in np.histogram(values, bins=10, range=(0, 1))[0]]


_DROP_RATE = 0.2
_MIN_NOTICED, _MIN_SCORE_DROP = 0.75, 0.05


def _rearranged(translation: str, change: Callable[[list[str]], list[str]]) -> str:
    """Apply `change` to the words; in a script without spaces, to the characters."""
    if " " not in translation and not translation.isascii():
        return "".join(change(list(translation)))
    return " ".join(change(translation.split()))


def damage_pairs(
    pairs: Sequence[TranslationPair], seed: int
) -> dict[str, list[tuple[TranslationPair, TranslationPair]]]:
    """Return, for each way to damage a translation, the pairs that it changes, before and after the change."""
    rng = random.Random(seed)

    def drop(words: list[str]) -> list[str]:
        return [word for word in words if rng.random() >= _DROP_RATE]

    probes: dict[str, Callable[[str, str], str]] = {
        "copy": lambda source, _: source,
        "drop": lambda _, text: _rearranged(text, drop),
        "permute": lambda _, text: _rearranged(text, lambda words: rng.sample(words, len(words))),
        "delete": lambda *_: "",
    }
    return {
        name: [(pair, (pair[0], text)) for pair in pairs if (text := probe(*pair)).split() != pair[1].split()]
        for name, probe in probes.items()
    }


def run_probes(
    estimate: Callable[[Sequence[TranslationPair]], list[float]], pairs: Sequence[TranslationPair], seed: int
) -> list[Probe]:
    """Score damaged translations. A probe passes if 3 in 4 of them score lower, and the mean drops by 0.05."""
    results = []
    for name, changed in damage_pairs(pairs, seed).items():
        if changed:
            before, after = estimate([pair for pair, _ in changed]), estimate([pair for _, pair in changed])
            noticed = fmean(low < high for high, low in zip(before, after, strict=True))
            passed = noticed >= _MIN_NOTICED and fmean(before) - fmean(after) >= _MIN_SCORE_DROP
            results.append(Probe(name, len(changed), fmean(before), fmean(after), noticed, passed))
    return results
