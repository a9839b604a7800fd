"""Retry: showing another of the model's translations of a line that people have found fault with."""

from collections import OrderedDict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from backtalk.errors import BacktalkError, ServiceError
from backtalk.feedback.faults import finds_fault, is_about, marked_words, rejects
from backtalk.feedback.record import Record
from backtalk.progress import ProgressCallback
from backtalk.storage.database.line_feedback import LineFeedback
from backtalk.translation.alternatives import find_alternatives
from backtalk.translation.bandit import choose
from backtalk.translation.engine import Objections
from backtalk.translation.pipeline import MatchedTranslation, Pipeline
from backtalk.translation.winners import Winners

_MAX_LENGTH = 500
_CANDIDATES, _CANDIDATES_PER_MARKING, _MAX_MARKINGS = 10, 3, 6
_MAX_CACHED_SEARCHES = 5000
# Once greedy search has disappointed, the best outputs of a wider search are the better guesses.
_USUAL_RANK = 3

_Ranked = dict[str, tuple[MatchedTranslation, int]]


def is_retriable(source: str, translation: MatchedTranslation) -> bool:
    """A correction always stays. A long text seldom recurs, and searching it again would hold up other requests."""
    return len(source) <= _MAX_LENGTH and not translation.is_exact


class Retry:
    """Chooses what a version shows for the lines that have feedback. `system` is the version's name in records.

    Nothing is stored: the same feedback gives the same translation in every process. Only the searches are cached.
    """

    def __init__(self, feedback: LineFeedback, system: str, languages: tuple[str, str]):
        self._feedback, self._system, self._winners = feedback, system, Winners(feedback, languages)
        self._searches = OrderedDict[object, list[MatchedTranslation]]()

    def translate(
        self, pipeline: Pipeline, texts: Sequence[str], html: Sequence[bool], beam: int, advance: ProgressCallback
    ) -> list[MatchedTranslation]:
        """`pipeline` has no retry. A line follows its own feedback, or else the winners on similar lines."""
        feedback = self._records({text for text in texts if len(text) <= _MAX_LENGTH})
        steered, shown = self._with_winners(pipeline), dict[int, MatchedTranslation]()
        judged = [at for at, text in enumerate(texts) if text in feedback and steered is not pipeline]
        others = sorted(set(range(len(texts))).difference(judged))
        for some, places, report in ((steered, others, advance), (pipeline, judged, lambda share: None)):
            if places:
                given, formats = [texts[at] for at in places], [html[at] for at in places]
                shown |= dict(zip(places, some.translate(given, html=formats, beam=beam, advance=report), strict=True))
        for at, text in enumerate(texts):
            records, usual = feedback.get(text, ()), shown[at]
            if not usual.is_exact and any(self._is_doubt(record, usual.text) for record in records):
                with suppress(ServiceError):
                    shown[at] = _chosen(self._candidates(pipeline, steered, text, html[at], usual, records), records)
        return [shown[at] for at in range(len(texts))]

    def another(self, pipeline: Pipeline, text: str, html: bool, rejected: str) -> MatchedTranslation | None:
        """Return the best translation but `rejected`, if there is one and the feedback does reject that translation."""
        records, pipeline = self._records([text]).get(text, []), replace(pipeline, retry=None)
        if not any(rejects(record, rejected) for record in records):
            return None
        [usual] = pipeline.translate([text], html=[html])
        if usual.is_exact:
            return usual if usual.text != rejected else None
        candidates = self._candidates(pipeline, self._with_winners(pipeline), text, html, usual, records)
        candidates.pop(rejected, None)
        return _chosen(candidates, records) if candidates else None

    def _records(self, texts: Collection[str]) -> dict[str, list[Record]]:
        """If the database cannot be read, nothing is retried."""
        with suppress(BacktalkError):
            return {text: [each.record for each in found] for text, found in self._feedback.of(texts).items()}
        return {}

    def _with_winners(self, pipeline: Pipeline) -> Pipeline:
        with suppress(BacktalkError):
            self._winners.catch_up()
            if self._winners:
                return replace(pipeline, knowledge=lambda: replace(pipeline.knowledge(), winners=self._winners))
        return pipeline

    def _is_doubt(self, record: Record, usual: str) -> bool:
        """Whether the record faults the usual translation, or is about something else that this version has shown."""
        return finds_fault(record, usual) if is_about(record, usual) else record.system == self._system

    def _candidates(
        self,
        pipeline: Pipeline,
        steered: Pipeline,
        text: str,
        html: bool,
        usual: MatchedTranslation,
        records: Sequence[Record],
    ) -> _Ranked:
        """Return the usual translation, the model's next best, and its best without the words of each marking."""
        markings = {words: each.translation or "" for each in records if (words := marked_words(each))}
        searches = [Objections((old,), tuple(sorted(words))) for words, old in markings.items()][:_MAX_MARKINGS]
        found, glossary = {usual.text: (usual, _USUAL_RANK)}, pipeline.knowledge().glossary
        for objections in (Objections((usual.text,)), *searches):
            if (alternatives := self._searches.get(key := (text, html, usual.text, objections, glossary))) is None:
                count = _CANDIDATES_PER_MARKING if objections.words else _CANDIDATES
                alternatives = self._searches[key] = find_alternatives(pipeline, text, html, usual, count, objections)
                if len(self._searches) > _MAX_CACHED_SEARCHES:
                    self._searches.popitem(last=False)
            for rank, each in enumerate(alternatives, 1):
                found.setdefault(each.text, (each, rank))
        # Before the line had feedback, the winners may have steered it to a translation that was then liked.
        unknown = (each for each in records if each.system == self._system and each.translation not in found)
        if steered is not pipeline and not all(rejects(each, each.translation or "") for each in unknown):
            [guided] = steered.translate([text], html=[html])
            found.setdefault(guided.text, (guided, 1))
        return found


def _chosen(candidates: _Ranked, records: Sequence[Record]) -> MatchedTranslation:
    text = choose({text: rank for text, (_, rank) in candidates.items()}, records)
    return replace(candidates[text][0], retried=True)
