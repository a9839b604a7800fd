"""Retry: showing another of the model's translations of a line that people have found fault with."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from backtalk.errors import BacktalkError
from backtalk.feedback.faults import finds_fault, is_about, marked_words, rejects
from backtalk.feedback.record import Record
from backtalk.storage.database.line_feedback import LineFeedback
from backtalk.translation.alternatives import find_alternatives
from backtalk.translation.bandit import choose
from backtalk.translation.engine import Objections
from backtalk.translation.pipeline import MatchedTranslation, Pipeline

_MAX_LENGTH = 500
_CANDIDATES, _CANDIDATES_PER_MARKING, _MAX_MARKINGS = 10, 3, 6
_MAX_CACHED_SEARCHES = 5000


def is_retriable(source: str, translation: MatchedTranslation) -> bool:
    """A correction always stays. A long text seldom recurs, and searching it again would hold up other requests."""
    return len(source) <= _MAX_LENGTH and not translation.is_exact


class Retry:
    """Chooses what a version shows for the lines that have feedback. `system` is the version's name in records.

    Nothing is stored: the same feedback gives the same translation in every process. Only the searches are cached.
    """

    def __init__(self, feedback: LineFeedback, system: str):
        self._feedback, self._system = feedback, system
        self._searches: dict[object, list[MatchedTranslation]] = {}

    def __call__(
        self, pipeline: Pipeline, texts: Sequence[str], html: Sequence[bool], usual: Sequence[MatchedTranslation]
    ) -> list[MatchedTranslation]:
        """Return the translation to show for each text, given its usual translation."""
        feedback = self._records({text for text, each in zip(texts, usual, strict=True) if is_retriable(text, each)})
        shown = list(usual)
        for at, (text, best) in enumerate(zip(texts, usual, strict=True)):
            if any(self._is_doubt(record, best.text) for record in feedback.get(text, ())):
                shown[at] = _chosen(self._candidates(pipeline, text, html[at], best, feedback[text]), feedback[text])
        return shown

    def another(self, pipeline: Pipeline, text: str, html: bool, rejected: str) -> MatchedTranslation | None:
        """Return the best translation but `rejected`, if there is one and the feedback does reject that translation."""
        records = self._records([text]).get(text, [])
        if not any(rejects(record, rejected) for record in records):
            return None
        [best] = replace(pipeline, retry=None).translate([text], html=[html])
        found = [best] if best.is_exact else self._candidates(pipeline, text, html, best, records)
        others = [each for each in found if each.text != rejected]
        return _chosen(others, records) if others else None

    def _records(self, texts: Collection[str]) -> dict[str, list[Record]]:
        """If the database cannot be read, nothing is retried."""
        with suppress(BacktalkError):
            return {text: [each.record for each in found] for text, found in self._feedback.of(texts).items()}
        return {}

    def _is_doubt(self, record: Record, usual: str) -> bool:
        """Whether the record faults the usual translation, or is about something else that this version has shown."""
        return finds_fault(record, usual) if is_about(record, usual) else record.system == self._system

    def _candidates(
        self, pipeline: Pipeline, text: str, html: bool, best: MatchedTranslation, records: Sequence[Record]
    ) -> list[MatchedTranslation]:
        """Return the usual translation, the model's next best, and its best without the words of each marking."""
        markings = {words: each.translation or "" for each in records if (words := marked_words(each))}
        searches = [Objections((best.text,)), *(Objections((old,), tuple(sorted(words))) for words, old in markings.items())]
        found, glossary = {best.text: best}, pipeline.knowledge().glossary
        for objections in searches[: 1 + _MAX_MARKINGS]:
            if (key := (text, html, best.text, objections, glossary)) not in self._searches:
                if len(self._searches) >= _MAX_CACHED_SEARCHES:
                    del self._searches[next(iter(self._searches))]
                count = _CANDIDATES_PER_MARKING if objections.words else _CANDIDATES
                self._searches[key] = find_alternatives(pipeline, text, html, best, count, objections)
            found |= {each.text: each for each in self._searches[key]}
        return list(found.values())


def _chosen(candidates: Sequence[MatchedTranslation], records: Sequence[Record]) -> MatchedTranslation:
    return replace(candidates[choose([each.text for each in candidates], records)], retried=True)
