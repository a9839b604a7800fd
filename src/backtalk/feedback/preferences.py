"""From single A/B choices to a frequency for each pair of translations (Kreutzer, 2020, eq. 80)."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from backtalk.feedback.record import Record

_WON = {"translation": 1.0, "other": 0.0, "tie": 0.5}


@dataclass(frozen=True)
class Duel:
    """Two translations of a source. `share` of the choices went to `winner`: 0.5 to 1, with a tie as a half."""

    source: str
    winner: str
    loser: str
    share: float
    records: tuple[int, ...]

    @property
    def decided(self) -> bool:
        return self.share > 0.5 and self.winner != self.loser


def tally_choices(feedback: Mapping[int, Record]) -> list[Duel]:
    """Return each pair once, in whichever order it was shown."""
    votes: dict[tuple[str, str, str], dict[int, float]] = {}
    for number, record in feedback.items():
        if record.preferred is not None:
            first, second = sorted((record.translation or "", record.other or ""))
            won = _WON[record.preferred]
            votes.setdefault((record.source, first, second), {})[number] = (
                won if first == record.translation else 1 - won
            )
    duels = []
    for (source, first, second), own in votes.items():
        share = fmean(own.values())
        winner, loser = (first, second) if share >= 0.5 else (second, first)
        duels.append(Duel(source, winner, loser, max(share, 1 - share), tuple(own)))
    return duels
