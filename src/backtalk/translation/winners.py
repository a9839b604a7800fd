"""The translations that have clearly won a retry, as examples for similar sentences."""

import threading
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from backtalk.feedback.comparisons import find_wins
from backtalk.feedback.faults import GOOD
from backtalk.storage.database.corrections import LogState
from backtalk.storage.database.line_feedback import LineFeedback
from backtalk.storage.database.records import StoredRecord
from backtalk.text.masking import mask_source
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.translation.memory import Remembered, sentence_pairs
from backtalk.translation.similarity import SimilarityIndex, hash_terms

# A winner is the model's own text, so it counts for less than a correction.
_WEIGHT = 0.9
_MIN_SIMILARITY, _MOST_EXAMPLES = 0.5, 4
_find_placeholders = PlaceholderFinder()


class Winners:
    def __init__(self, feedback: LineFeedback, languages: tuple[str, str]):
        self._feedback, self._languages = feedback, languages
        self._lines: dict[str, tuple[list[StoredRecord], list[tuple[Remembered, bytes]]]] = {}
        self._examples: list[tuple[Remembered, bytes]] = []
        self._index = SimilarityIndex()
        self._state: LogState | None = None
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._examples)

    def catch_up(self) -> None:
        with self._lock:
            self._catch_up()

    def _catch_up(self) -> None:
        self._state, compared = self._feedback.compared_lines(self._state)
        if compared is None:
            return
        known, self._lines = self._lines, {}
        for source, records in sorted(compared.items()):
            is_same = source in known and known[source][0] == records
            self._lines[source] = known[source] if is_same else (records, list(self._winner(records)))
        examples = [each for _, found in self._lines.values() for each in found]
        if [terms for _, terms in examples] != [terms for _, terms in self._examples]:
            self._index = SimilarityIndex()
            self._index.add([terms for _, terms in examples])
        self._examples = examples

    def similar(self, sentence: str) -> list[Remembered]:
        """Return the examples for a masked sentence. Their similarity is reduced by the weight of a winner."""
        with self._lock:
            examples = self._examples
            found = self._index.search(sentence, _MOST_EXAMPLES, np.ones(len(examples), dtype=bool))
        return [
            replace(examples[row][0], similarity=_WEIGHT * similarity)
            for row, similarity in found
            if similarity >= _MIN_SIMILARITY
        ]

    def _winner(self, records: list[StoredRecord]) -> Iterator[tuple[Remembered, bytes]]:
        """Yield each sentence of the line's winner, with its terms. Other systems' translations never win."""
        own = {each.number: each for each in records if (each.record.system or "").startswith("version ")}
        for win in find_wins({number: each.record for number, each in own.items()}):
            for position, source, text, is_certain in sentence_pairs(win.source, win.translation, self._languages):
                if win.quality >= GOOD and position >= 0 and is_certain:
                    masked = mask_source(source, 0, len(source), _find_placeholders(source)).text
                    yield Remembered(win.record, own[win.record].handle, source, text), hash_terms(masked)
