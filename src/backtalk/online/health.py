"""Noticing that a policy collapses, from what it shows."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import fmean, median

from backtalk.text.identity import normalise
from backtalk.text.symptoms import find_defect

# A model that is changing its style may stumble for a few steps, so a collapse must last longer than an ailment.
_FEW, _WINDOW = 16, 64
# How far the share of broken lines may rise above that of the first ones.
_AILING, _COLLAPSED = 0.25, 0.7
_SHRUNK, _SLACK = 0.3, 5
_REPEATED = 4


@dataclass
class Health:
    """A model that writes badly from the start is held against that start.

    Attributes:
        first: the first lines, as source and translation. `recent` are the latest.
    """

    language: str
    first: list[tuple[str, str]] = field(default_factory=list)
    recent: list[tuple[str, str]] = field(default_factory=list)

    def watch(self, source: str, translation: str) -> None:
        (self.first if len(self.first) < _FEW else self.recent).append((source, translation))
        del self.recent[:-_WINDOW]

    def ailing(self) -> bool:
        return self._rise(self.recent[-_FEW:]) > _AILING

    def collapse(self) -> str | None:
        """Return the symptom, if most of the latest lines are broken in a way that the first were not."""
        if len(self.recent) < _WINDOW or self._rise(self.recent) <= _COLLAPSED:
            return None
        [(defect, count)] = Counter(filter(None, self._defects(self.recent))).most_common(1)
        return f"in {count} of the last {_WINDOW} lines, the translation {defect}"

    def _rise(self, latest: list[tuple[str, str]]) -> float:
        if not latest:
            return 0.0
        now, before = (fmean(map(bool, self._defects(lines))) for lines in (latest, self.first))
        return now - before

    def _defects(self, lines: list[tuple[str, str]]) -> list[str | None]:
        ratio = median(len(translation) / len(source) for source, translation in self.first)
        distinct = {normalise(source): translation for source, translation in lines}
        counts = Counter(distinct.values())

        def defect(source: str, translation: str) -> str | None:
            if translation and counts[translation] >= _REPEATED:
                return "is the same for different sources"
            if len(translation) + _SLACK < _SHRUNK * ratio * len(source):
                return "is far too short"
            return find_defect(source, translation, self.language)

        return [defect(*line) for line in lines]
