"""Gathering what is known about each line: how often it occurs, what was shown, and the feedback on it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from backtalk.storage.database.review import Feedback, Shown
from backtalk.text.source_keys import source_key


@dataclass(slots=True)
class Line:
    """The sources that differ only in case, punctuation and spacing.

    Attributes:
        source: the commonest of those sources.
        count: how often any of them occurs in the traffic or the file.
        shown: the latest translation of `source`, by the current version if possible.
        waiting: the visitors' records that wait for approval, newest first.
        votes: the ratings and markings, newest first.
    """

    source: str
    count: int = 0
    shown: Shown | None = None
    waiting: Sequence[Feedback] = ()
    votes: Sequence[Feedback] = ()


def gather_lines(
    traffic: Iterable[Shown],
    file: Sequence[str] | None,
    waiting: Iterable[Feedback],
    votes: Iterable[Feedback],
    version: int,
) -> dict[str, Line]:
    """Return the lines by their keys. With the sources of a `file`, return only its lines."""
    counts: Counter[str] = Counter(file or ())
    keys, latest = {source: source_key(source) for source in counts}, dict[str, Shown]()

    def is_served(each: Shown) -> bool:
        return each.version == version and each.log_prob is None

    for each in traffic:
        if file is None:
            counts[each.source] += 1
            keys[each.source] = each.key
        if (known := latest.setdefault(each.source, each)) is not each and not is_served(known) and is_served(each):
            latest[each.source] = each
    lines: dict[str, Line] = {}
    for source, count in counts.most_common():
        if source.strip():
            lines.setdefault(keys[source], Line(source, shown=latest.get(source))).count += count
    waiting_by_key, votes_by_key = _by_key(waiting), _by_key(votes)
    for key, found in (votes_by_key | waiting_by_key).items():
        if file is None:
            lines.setdefault(key, Line(found[0].record.source))
        if line := lines.get(key):
            line.waiting, line.votes = waiting_by_key.get(key, ()), votes_by_key.get(key, ())
    return lines


def _by_key(feedback: Iterable[Feedback]) -> dict[str, list[Feedback]]:
    grouped = defaultdict(list)
    for each in feedback:
        grouped[each.key].append(each)
    return grouped
