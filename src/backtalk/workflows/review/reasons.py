"""What the feedback on a line says, in words for the reviewer."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from backtalk.feedback.record import THUMBS_SCALE, Record, marked_errors
from backtalk.results.serving import Suggestion
from backtalk.storage.database.review import Feedback

_POOR = 0.5
_MAX_SUGGESTIONS, _MAX_QUOTED, _MAX_IDS = 9, 10, 1000


@dataclass(frozen=True)
class Complaint:
    """`votes` are the poor ratings and the markings of one translation."""

    votes: list[Feedback]
    reasons: list[str]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def count_senders(feedback: Sequence[Feedback]) -> int:
    """Count the people who sent the records. All who are not named count as one."""
    return len({each.visitor or each.record.rater for each in feedback})


def group_suggestions(waiting: Sequence[Feedback]) -> list[Suggestion]:
    """Group the records that say the same. Corrections come first, and then what most visitors sent."""
    groups: dict[tuple[str | None, ...], list[Feedback]] = {}
    for each in waiting:
        record = each.record
        texts = record.source, record.translation, record.correction, record.other, record.query
        groups.setdefault((*texts, record.query_translation, *_describe(record)), []).append(each)
    ordered = sorted(groups.values(), key=lambda group: (group[0].record.correction is None, -count_senders(group)))
    return list(map(_suggestion, ordered[:_MAX_SUGGESTIONS]))


def _suggestion(group: Sequence[Feedback]) -> Suggestion:
    record, ids = group[0].record, list(dict.fromkeys(each.handle for each in group))[:_MAX_IDS]
    texts = record.translation, record.correction, record.other, record.query, record.query_translation
    return Suggestion(record.source, *texts, _describe(record, count_senders(group)), ids)


def _describe(record: Record, visitors: int = 1) -> list[str]:
    """Say why the record awaits approval, and which other feedback in it an approval would release to `learn`."""
    who = "a visitor" if visitors == 1 else plural(visitors, "visitor")
    if record.correction is not None:
        reasons = [f"{who} suggest{'s' * (visitors == 1)} this correction"]
    elif record.query is not None:
        reasons = [f"{who} searched for this query"]
    else:
        reasons = [f"{who} judged a translation that no version is known to have written"]
    if record.rating is not None:
        reasons.append(_rated(record))
    if record.preferred is not None:
        reasons.append(f"preferred: {record.preferred}")
    if record.errors is not None:
        reasons.append(_marked([record]))
    return reasons


def _rated(record: Record) -> str:
    if record.scale is None or (record.scale == THUMBS_SCALE and record.rating in THUMBS_SCALE):
        return f"rated with a thumb {'up' if record.rating else 'down'}"
    return f"rated {record.rating} on a scale from {record.scale[0]} to {record.scale[1]}"


def _marked(records: Sequence[Record]) -> str:
    words = ((each.translation or "")[start:end][:40] for each in records for start, end in marked_errors(each))
    quoted = [repr(text) if text else "an omission" for text in dict.fromkeys(words)]
    return f"marked as wrong: {', '.join(quoted[:_MAX_QUOTED]) or 'nothing'}"


def has_complaint(votes: Sequence[Feedback]) -> bool:
    """Whether any vote, on any translation, is a poor rating or marks an error."""
    return any(_is_poor(each.record) or marked_errors(each.record) for each in votes)


def _is_poor(record: Record) -> bool:
    return record.unit_rating is not None and record.unit_rating < _POOR


def find_complaint(votes: Sequence[Feedback], translation: str) -> Complaint | None:
    """Return what is held against this translation: a mean rating under the middle of the scale, or marked errors.

    Only each person's newest rating and newest marking count. `votes` must be sorted with the newest first.
    """
    ratings: dict[str | int, Feedback] = {}
    markings: dict[str | int, Feedback] = {}
    for each in votes:
        if (each.record.translation or "").strip() == translation.strip():
            person = each.visitor or each.record.rater or each.number
            if each.record.rating is not None:
                ratings.setdefault(person, each)
            if each.record.errors is not None:
                markings.setdefault(person, each)
    marked, poor, reasons = [each for each in markings.values() if marked_errors(each.record)], [], []
    if ratings and fmean(each.record.unit_rating or 0 for each in ratings.values()) < _POOR:
        poor = [each for each in ratings.values() if _is_poor(each.record)]
        reasons.append(
            _rated(poor[0].record) if len(ratings) == 1 else f"{len(poor):,} of {len(ratings):,} ratings are poor"
        )
    if marked:
        reasons.append(_marked([each.record for each in marked]))
    return Complaint(poor + marked, reasons) if reasons else None
