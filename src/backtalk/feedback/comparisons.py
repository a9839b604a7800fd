"""The comparisons that arise when several translations of one source are rated or marked, as in a retry."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from backtalk.feedback.faults import qualities
from backtalk.feedback.record import Record

# Qualities run from 0 to 1, so one star of five is 0.25.
_MARGIN, _MIN_WINNER = 0.2, 0.5


@dataclass(frozen=True)
class Win:
    """A source's best translation. `record` and `losers` are the numbers of the latest record on each translation."""

    source: str
    translation: str
    quality: float
    record: int
    losers: tuple[int, ...]


def find_wins(feedback: Mapping[int, Record]) -> list[Win]:
    """Return each source's best translation, if it is at least middling and clearly better than another."""
    by_source: dict[str, dict[int, Record]] = {}
    for number, record in feedback.items():
        by_source.setdefault(record.source, {})[number] = record
    wins = []
    for source, records in by_source.items():
        if len(records) > 1 and (judged := qualities(records)):
            mean = {text: fmean(found.values()) for text, found in judged.items()}
            best = max(mean, key=lambda text: (mean[text], len(judged[text])))
            losers = tuple(max(judged[text]) for text in judged if mean[text] <= mean[best] - _MARGIN)
            if losers and mean[best] >= _MIN_WINNER:
                wins.append(Win(source, best, mean[best], max(judged[best]), losers))
    return wins


def with_inferred_choices(feedback: Mapping[int, Record]) -> dict[int, Record]:
    """Return the feedback, in which the latest record on each loser also prefers the winner, unless it has a choice."""
    return dict(feedback) | {
        number: feedback[number].model_copy(update={"other": win.translation, "preferred": "other"})
        for win in find_wins(feedback)
        for number in win.losers
        if feedback[number].preferred is None
    }
