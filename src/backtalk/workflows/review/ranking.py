"""`review`: the lines that a reviewer should look at first, each with its reasons."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from backtalk.errors import InputError
from backtalk.results.serving import Review, ReviewItem, Suggestion
from backtalk.storage.database import review as queries
from backtalk.storage.database.review import Feedback
from backtalk.storage.database.version_history import load_history
from backtalk.workflows.feedback.moderation import count_awaiting
from backtalk.workflows.review.coverage import by_reach
from backtalk.workflows.review.lines import Line, gather_lines
from backtalk.workflows.review.reasons import count_senders, find_complaint, group_suggestions, has_complaint, plural
from backtalk.workflows.review.remembered import ExactMatches, Recalled
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.translation.pipeline import MatchedTranslation

Translate = Callable[[list[str]], Sequence["MatchedTranslation"]]

MAX_REVIEWED = 1000
_MAX_RANKED, _MAX_CORRECTED, _MAX_FLAGGED = 10_000, 5000, 20_000
_SUGGESTION, _COMPLAINT, _WARNING, _OTHER_TEXT, _HELPFUL = range(5)


@dataclass(frozen=True)
class _Entry:
    """A line for the list. `feedback` is what put it there, and `kind` sorts it."""

    kind: int
    line: Line
    translation: str | None
    reasons: Sequence[str]
    feedback: Sequence[Feedback] = ()
    suggestions: Sequence[Suggestion] = ()


def review(
    workspace: Workspace, top: int, translate: Translate | None = None, file: Sequence[str] | None = None
) -> Review:
    """Review the recent traffic and feedback, or else the sources of a `file`.

    Without `translate`, a line's translation is the memory's, or else the one that was shown or judged last.
    """
    if not 1 <= top <= MAX_REVIEWED:
        raise InputError(f"--top must be from 1 to {MAX_REVIEWED:,}, not {top}.")
    with workspace.database.reading() as connection:
        version, awaiting = load_history(connection).current, count_awaiting(workspace, connection)
        dealt_with = queries.last_dealt_with(connection)
        corrected = queries.corrected_sources(connection, _MAX_CORRECTED)
        waiting = queries.waiting_feedback(connection) if awaiting else []
        votes = [each for each in queries.ratings_and_marks(connection) if each.number > dealt_with.get(each.key, 0)]
        lines = gather_lines(queries.recent_traffic(connection), file, waiting, votes, version)
    recall = ExactMatches(workspace)
    flagged = _flagged(lines, dealt_with, recall)
    first, later = _cap_visitors(flagged, top)
    # A line that recurs can still earn a place by that. Otherwise a visitor could hide it, by complaining too much.
    taken = {entry.line.source for entry in first} | {entry.line.source for entry in later if entry.line.count < 2}
    open_lines = [line for key, line in lines.items() if line.count and key not in dealt_with]
    listed_first = [entry.line.source for entry in first[:top]]
    helpful = _helpful([line for line in open_lines if line.source not in taken], corrected + listed_first, recall, top)
    # Feedback and warnings leave a quarter of the list to the lines that a correction helps most.
    rest = list(islice(helpful, max(top // 4, top - len(first))))
    capped = {entry.line.source: entry for entry in later}
    rest = [capped.pop(entry.line.source, entry) for entry in rest]
    entries = [*first[: top - len(rest)], *rest, *capped.values()][:top]
    served = translate([entry.line.source for entry in entries]) if translate and entries else [None] * len(entries)
    return Review([_item(*each, version, file is None) for each in zip(entries, served, strict=True)], awaiting)


def _flagged(lines: Mapping[str, Line], dealt_with: Collection[str], recall: ExactMatches) -> list[_Entry]:
    """Return the lines that have waiting texts, complaints or warnings, the most urgent first."""
    suspects = [
        line
        for key, line in lines.items()
        if line.waiting or has_complaint(line.votes) or (line.shown and line.shown.warnings and key not in dealt_with)
    ]
    suspects.sort(key=lambda line: (not line.waiting, not line.votes, -line.count))
    suspects = suspects[:_MAX_FLAGGED]
    entries = filter(None, map(_flag, suspects, recall([line.source for line in suspects])))
    return sorted(entries, key=lambda entry: (entry.kind, -count_senders(entry.feedback), -entry.line.count))


def _flag(line: Line, recalled: Recalled) -> _Entry | None:
    judged = next((each.record.translation for each in (*line.waiting, *line.votes) if each.record.translation), None)
    translation = recalled.translation or (line.shown.translation if line.shown else judged)
    suggestions, complaint = group_suggestions(line.waiting), find_complaint(line.votes, translation or "")
    reasons = complaint.reasons if complaint else []
    if suggestions and suggestions[0].correction is not None:
        return _Entry(_SUGGESTION, line, translation, reasons, line.waiting, suggestions)
    if complaint:
        return _Entry(_COMPLAINT, line, translation, reasons, complaint.votes, suggestions)
    if line.shown and line.shown.warnings and recalled.translation is None:
        return _Entry(_WARNING, line, translation, reasons, (), suggestions)
    return _Entry(_OTHER_TEXT, line, translation, reasons, line.waiting, suggestions) if suggestions else None


def _cap_visitors(entries: Sequence[_Entry], top: int) -> tuple[list[_Entry], list[_Entry]]:
    """Split off the entries that only one visitor is behind, once that visitor has a quarter of the list.

    The visitors who cannot be told apart share half of the list.
    """
    within, past, used = list[_Entry](), list[_Entry](), Counter[str | None]()
    for entry in entries:
        visitors = {each.visitor for each in entry.feedback}
        if len(visitors) == 1 and all(each.status for each in entry.feedback):
            used[visitor := visitors.pop()] += 1
            if used[visitor] > max(1, top // (4 if visitor else 2)):
                past.append(entry)
                continue
        within.append(entry)
    return within, past


def _helpful(lines: Sequence[Line], corrected: Sequence[str], recall: ExactMatches, top: int) -> Iterator[_Entry]:
    """Yield the lines that the memory cannot translate, in the order in which their corrections help most."""
    ranked = {line.source: line for line in sorted(lines, key=lambda line: -line.count)[:_MAX_RANKED]}
    reaches = by_reach({source: line.count for source, line in ranked.items()}, corrected)
    while some := list(islice(reaches, top)):
        for reach, recalled in zip(some, recall([each.source for each in some]), strict=True):
            if recalled.translation is None:
                line = ranked[reach.source]
                reasons = [f"{reach.occurrences - line.count:,} more with other numbers"] * (
                    reach.occurrences > line.count
                )
                reasons += [f"shares phrases with {plural(reach.similar, 'other line')}"] * bool(reach.similar)
                reasons += ["new: most of its words are in no corrected line"] * reach.is_new
                yield _Entry(_HELPFUL, line, line.shown and line.shown.translation, reasons)


def _item(entry: _Entry, served: "MatchedTranslation | None", version: int, is_traffic: bool) -> ReviewItem:
    line, translation = entry.line, served.text if served else entry.translation
    lead = entry.suggestions[0] if entry.suggestions else Suggestion(line.source, None, None, None, None, None, [], [])
    reasons = list(lead.reasons)
    if others := len(entry.suggestions[1:]):
        reasons.append(f"{plural(others, 'other suggestion')} for this line")
    changed = (translation or "").strip() != (entry.translation or "").strip()
    if entry.kind != _HELPFUL:
        reasons += [reason + ", in another translation" * changed for reason in entry.reasons]
    if served and served.warnings:
        reasons += [f"warning: {warning}" for warning in served.warnings]
    elif line.shown and (entry.kind == _WARNING or line.shown.translation == translation):
        reasons += [f"{'earlier ' * changed}warning: {warning}" for warning in line.shown.warnings.splitlines()]
    if line.count:
        times = "once" if line.count == 1 else f"{line.count:,} times"
        reasons.append(f"shown {times}" if is_traffic else f"occurs {times} in the file")
    if entry.kind == _HELPFUL:
        reasons += entry.reasons
    if not served and line.shown and line.shown.translation == translation and line.shown.version != version:
        reasons.append(f"this translation is by version {line.shown.version}, and version {version} is current")
    texts = lead.correction, lead.other, lead.query, lead.query_translation
    return ReviewItem(line.source, translation, *texts, list(dict.fromkeys(reasons)), lead.ids, list(entry.suggestions))
