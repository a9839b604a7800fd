"""Simulated raters of made-up items, whose true quality is known. They need no model and no data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from backtalk import Record


@dataclass(frozen=True)
class Crowd:
    """A group of simulated raters, and the items that they judge.

    An item's true quality is drawn uniformly from 0 to 1, and raised to the power `skew`. An honest rater perceives
    the quality plus a personal bias and `noise`. The first rater is honest, but rates 1.5 stars too low. The last
    raters have the `faults`, one fault each.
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
        faults = ["honest"] * (self.raters - len(self.faults)) + list(self.faults)
        return {f"rater-{number}": fault for number, fault in enumerate(faults)}

    def records(self, seed: int) -> Iterator[Record]:
        rng, raters = np.random.default_rng(seed), list(self.names().items())
        biases, noises = rng.normal(0, 0.08, self.raters), self.noise * rng.uniform(0.6, 1.4, self.raters)
        biases[0] = -0.3
        for item in range(self.items):
            quality, texts = rng.random(2) ** self.skew, [f"Fassung {item}a", f"Fassung {item}b"]
            for rater in rng.choice(self.raters, self.per_item, replace=False):
                name, fault = raters[rater]
                order = rng.permutation(2) if self.kind == "preference" else np.arange(2)
                perceived = quality[order] + biases[rater] + rng.normal(0, noises[rater], 2)
                perceived = {
                    "honest": perceived,
                    "random": rng.random(2),
                    "constant": (0.9, 0),
                    "contrary": 1 - perceived,
                }[fault]
                if self.kind == "preference":
                    feedback = {
                        "other": texts[order[1]],
                        "preferred": "translation" if perceived[0] > perceived[1] else "other",
                    }
                else:
                    feedback = {"rating": int(np.clip(1 + 5 * perceived[0], 1, 5))}
                yield Record(source=f"Item {item}", translation=texts[order[0]], rater=name, **feedback)
