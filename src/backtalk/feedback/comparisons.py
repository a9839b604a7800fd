"""The comparisons that arise when several translations of one source are rated or marked, as in a retry."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from backtalk.feedback.faults import labelled_words
from backtalk.feedback.record import Record, marked_errors

# Qualities run from 0 to 1, so one star of five is 0.25.
_MARGIN, _MIN_WINNER, _BEST_WITH_ERRORS = 0.2, 0.5, 0.75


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
    judged: dict[str, dict[str, list[int]]] = {}
    for number, record in feedback.items():
        if record.translation and (record.rating is not None or record.errors is not None):
            judged.setdefault(record.source, {}).setdefault(record.translation, []).append(number)
    wins = []
    for source, numbers in judged.items():
        if len(numbers) > 1:
            quality = {text: fmean(_quality(feedback[each]) for each in some) for text, some in numbers.items()}
            best = max(quality, key=lambda text: (quality[text], len(numbers[text])))
            losers = tuple(max(numbers[text]) for text in numbers if quality[text] <= quality[best] - _MARGIN)
            if losers and quality[best] >= _MIN_WINNER:
                wins.append(Win(source, best, quality[best], max(numbers[best]), losers))
    return wins


def with_inferred_choices(feedback: Mapping[int, Record]) -> dict[int, Record]:
    """Return the feedback, in which the latest record on each loser also prefers the winner, unless it has a choice."""
    return dict(feedback) | {
        number: feedback[number].model_copy(update={"other": win.translation, "preferred": "other"})
        for win in find_wins(feedback)
        for number in win.losers
        if feedback[number].preferred is None
    }


def _quality(record: Record) -> float:
    """Return the rating, or else a quality that falls with the share of marked words."""
    if record.unit_rating is not None:
        return record.unit_rating
    if not marked_errors(record):
        return 1.0
    return max(0.0, _BEST_WITH_ERRORS - fmean([marked for _, marked in labelled_words(record)] or [0]))
