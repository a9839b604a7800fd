"""Simulated raters of made-up items, whose true quality is known. They need no model and no data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from backtalk import Record


@dataclass(frozen=True)
class Crowd:
    """Quality is uniform from 0 to 1, raised to `skew`. An honest rater adds a bias of their own and `noise`.

    The first rater is honest, and a star and a half too strict. The last ones have the `faults`.
    """

    raters: int = 12
    items: int = 300
    per_item: int = 4
    faults: tuple[str, ...] = ()
    noise: float = 0.12
    skew: float = 1.0
    kind: str = "rating"

    def names(self) -> dict[str, str]:
        """Return each rater's fault, or "honest"."""
        sorts = ["honest"] * (self.raters - len(self.faults)) + list(self.faults)
        return {f"rater-{number}": sort for number, sort in enumerate(sorts)}

    def records(self, seed: int) -> Iterator[Record]:
        rng, raters = np.random.default_rng(seed), list(self.names().items())
        biases, noises = rng.normal(0, 0.08, self.raters), self.noise * rng.uniform(0.6, 1.4, self.raters)
        biases[0] = -0.3
        for item in range(self.items):
            quality, texts = rng.random(2) ** self.skew, [f"Fassung {item}a", f"Fassung {item}b"]
            for rater in rng.choice(self.raters, self.per_item, replace=False):
                name, sort = raters[rater]
                order = rng.permutation(2) if self.kind == "preference" else np.arange(2)
                seen = quality[order] + biases[rater] + rng.normal(0, noises[rater], 2)
                seen = {"honest": seen, "random": rng.random(2), "constant": (0.9, 0), "contrary": 1 - seen}[sort]
                if self.kind == "preference":
                    said = {"other": texts[order[1]], "preferred": "translation" if seen[0] > seen[1] else "other"}
                else:
                    said = {"rating": int(np.clip(1 + 5 * seen[0], 1, 5))}
                yield Record(source=f"Item {item}", translation=texts[order[0]], rater=name, **said)
