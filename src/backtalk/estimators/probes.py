"""Four ways to damage a translation, which a reward must notice (Kreutzer, 2020, Fig. 10)."""

import random
from collections.abc import Callable, Sequence
from statistics import fmean

from backtalk.estimators.network import Pair
from backtalk.results import Probe

_DROPPED = 0.2
_LEAST_NOTICED, _LEAST_LOSS = 0.75, 0.05


def _rearranged(translation: str, change: Callable[[list[str]], list[str]]) -> str:
    """Apply `change` to the words; in a script without spaces, to the characters."""
    if " " not in translation and not translation.isascii():
        return "".join(change(list(translation)))
    return " ".join(change(translation.split()))


def damage(pairs: Sequence[Pair], seed: int) -> dict[str, list[tuple[Pair, Pair]]]:
    """Return, for each probe, the pairs that it changes, each with its damaged form."""
    rng = random.Random(seed)

    def drop(words: list[str]) -> list[str]:
        return [word for word in words if rng.random() >= _DROPPED]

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


def run_probes(estimate: Callable[[Sequence[Pair]], list[float]], pairs: Sequence[Pair], seed: int) -> list[Probe]:
    """A probe is passed if 3 in 4 damaged texts score lower, and they lose 0.05 on average."""
    results = []
    for name, changed in damage(pairs, seed).items():
        if changed:
            before, after = estimate([pair for pair, _ in changed]), estimate([pair for _, pair in changed])
            noticed = fmean(low < high for high, low in zip(before, after, strict=True))
            passed = noticed >= _LEAST_NOTICED and fmean(before) - fmean(after) >= _LEAST_LOSS
            results.append(Probe(name, len(changed), fmean(before), fmean(after), noticed, passed))
    return results
