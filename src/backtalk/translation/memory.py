"""The translation memory: the project's corrections, found by an equal or a similar source."""

import hashlib
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from sqlalchemy import Connection

from backtalk.progress import Progress
from backtalk.storage.database import Database, corrections
from backtalk.storage.database.corrections import Correction, LogState
from backtalk.storage.database.records import erased_numbers
from backtalk.storage.memory_index import FILE_NAME, IndexEntry, MemoryIndex, open_index
from backtalk.text.masking import mask_source
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.sentences import pair_sentences, split_sentences
from backtalk.text.variables import carry_over, plain_spacing, template
from backtalk.text.words import CharRange
from backtalk.translation.similarity import SimilarityIndex, hash_terms

# A sentence resembles nothing unless one example is this similar, or all examples together cover this share of it.
_MIN_SIMILARITY, _MIN_COVERAGE = 0.15, 0.3
# The most examples for one sentence. A large memory has closer ones, and its examples' states are seldom cached.
_MOST_EXAMPLES, _FEWEST_EXAMPLES, _EXAMPLES_TIMES_SIZE = 64, 2, 160_000
_MOST_EXAMPLE_CHARACTERS = 3000
# At most this many corrections with the same template are tried, so that a very common line is found quickly.
_MOST_TRIED = 200
_RECORDS_AT_ONCE, _MOST_CACHED_RECORDS = 5000, 20_000
_find_placeholders = PlaceholderFinder()


@dataclass(frozen=True)
class Remembered:
    """A source with its corrected translation. `similarity` is that to the sentence that was looked up, from 0 to 1."""

    number: int
    handle: str
    source: str
    translation: str
    similarity: float = 1.0


class Memory:
    """Every lookup first catches up with the database, so a change by any process holds at once.

    `hides` takes a remembered source, and says whether its correction must be ignored, as for a verdict.
    """

    def __init__(
        self,
        database: Database,
        folder: Path,
        languages: tuple[str, str],
        progress: Progress,
        hides: Callable[[str], bool] = lambda source: False,
    ):
        self._database, self._folder, self._languages = database, folder, languages
        self._progress, self._hides, self._lock = progress, hides, threading.RLock()
        self._state = LogState(None, -1)
        self._withdrawn: set[int] = set()
        self._sentences: dict[int, dict[int, Remembered]] = {}
        self._forget_similar()

    @property
    def revision(self) -> tuple[str | None, int]:
        """Differs whenever `similar` has found that the corrections have changed."""
        with self._lock:
            return self._state.changes, self._last_id

    def catch_up(self) -> None:
        """Bring the index up to date now. After a large import, that takes a while."""
        self.exact([])

    def exact(self, lines: Sequence[str]) -> list[dict[CharRange, Remembered | None]]:
        """Return each line's sentences with their exact matches, or the whole line with its match.

        Numbers and placeholders are carried over. The newest correction wins, whether of the line or of a sentence.
        """
        with self._lock, self._database.reading() as connection, open_index(self._folder) as index:
            self._catch_up(connection, index)
            found = {line: self._exact_parts(connection, index, line) for line in dict.fromkeys(lines)}
        return [found[line] for line in lines]

    def similar(self, sentences: Sequence[str]) -> list[list[Remembered]]:
        """Return the examples for each masked sentence, the most similar first; none if it resembles nothing."""
        with self._lock, self._database.reading() as connection, open_index(self._folder) as index:
            self._catch_up(connection, index)
            self._load_similar(index)
            count = min(_MOST_EXAMPLES, max(_FEWEST_EXAMPLES, _EXAMPLES_TIMES_SIZE // max(1, len(self._similar))))
            return [self._examples(connection, sentence, count) for sentence in sentences]

    def first_sentences(self, count: int) -> list[Remembered]:
        """Return the oldest sentences. Call `similar` first."""
        with self._lock, self._database.reading() as connection:
            places = [self._places[row] for row in np.flatnonzero(self._usable)[: 4 * count]]
            return list(islice(filter(None, self._load(connection, places)), count))

    def _exact_parts(self, connection: Connection, index: MemoryIndex, line: str) -> dict[CharRange, Remembered | None]:
        ranges = split_sentences(line, self._languages[0], _find_placeholders(line))
        whole = len(line) - len(line.lstrip()), len(line.rstrip())
        parts = {place: self._exact(connection, index, line[slice(*place)]) for place in ranges}
        match = self._exact(connection, index, line) if ranges != [whole] and line.strip() else None
        if match and all(part is None or part.number <= match.number for part in parts.values()):
            return {whole: match}
        return parts

    def _exact(self, connection: Connection, index: MemoryIndex, source: str) -> Remembered | None:
        places = (place for place in index.with_key(_key(source)) if place[0] not in self._withdrawn)
        for place in islice(places, _MOST_TRIED):
            [old] = self._load(connection, [place])
            if old is None or template(old.source) != template(source):
                continue
            if (text := carry_over(old.source, old.translation, source, self._languages[1])) is not None:
                return Remembered(old.number, old.handle, source, text)
        return None

    def _examples(self, connection: Connection, sentence: str, count: int) -> list[Remembered]:
        found = self._similar.search(sentence, count, self._usable)
        examples: dict[str, Remembered] = {}
        characters = 0
        for old, (_, similarity) in zip(
            self._load(connection, [self._places[row] for row, _ in found]), found, strict=True
        ):
            if old and characters < _MOST_EXAMPLE_CHARACTERS:
                characters += len(old.source)
                examples.setdefault(plain_spacing(old.source), replace(old, similarity=similarity))
        similar = any(each.similarity >= _MIN_SIMILARITY for each in examples.values())
        return list(examples.values()) if similar or self._similar.coverage(sentence, examples) >= _MIN_COVERAGE else []

    def _load(self, connection: Connection, places: Sequence[tuple[int, int]]) -> list[Remembered | None]:
        """Return the sentence at each record and position, unless it is hidden or its record is gone."""
        if len(self._sentences) > _MOST_CACHED_RECORDS:
            self._sentences.clear()
        lacking = {record for record, _ in places} - self._sentences.keys()
        self._sentences |= {record: {} for record in lacking}
        for each in corrections.find_corrections(connection, lacking):
            if not self._hides(each.source):
                self._sentences[each.number] = {
                    position: Remembered(each.number, each.handle, source, text)
                    for position, source, text, _ in sentence_pairs(each.source, each.text, self._languages)
                    if not self._hides(source)
                }
        return [self._sentences[record].get(position) for record, position in places]

    def _entries(self, correction: Correction) -> Iterator[IndexEntry]:
        for position, source, _, certain in sentence_pairs(correction.source, correction.text, self._languages):
            masked = "" if position < 0 else mask_source(source, 0, len(source), _find_placeholders(source)).text
            yield IndexEntry(correction.number, position, _key(source) if certain else None, hash_terms(masked))

    def _catch_up(self, connection: Connection, index: MemoryIndex) -> None:
        """Index the corrections that are new or newly approved, and note which are withdrawn."""
        state, (indexed, fingerprint) = corrections.log_state(connection), index.progress()
        if state == self._state and indexed >= state.newest:
            return
        if not indexed or self._is_outdated(connection, indexed, fingerprint):
            # The index is new, or the database was restored from a backup.
            index.remove(None, (indexed := 0, None))
            self._state = LogState(None, -1)
            self._forget_similar()
        self._index_new(connection, index, indexed, state.newest)
        if state.changes != self._state.changes or self._state.newest < 0:
            approved = [number for number in corrections.approved_numbers(connection) if not index.has(number)]
            index.add(
                entry for each in corrections.find_corrections(connection, approved) for entry in self._entries(each)
            )
            self._withdrawn = corrections.withdrawn_numbers(connection) | set(erased_numbers(connection))
            self._sentences.clear()
            self._usable = np.zeros(0, dtype=bool)
        self._state = state

    def _is_outdated(self, connection: Connection, indexed: int, fingerprint: str | None) -> bool:
        if corrections.fingerprint_at(connection, indexed) == fingerprint:
            return False
        # Another process may have indexed records that were stored after this transaction began.
        with self._database.reading() as now:
            return corrections.fingerprint_at(now, indexed) != fingerprint

    def _index_new(self, connection: Connection, index: MemoryIndex, indexed: int, newest: int) -> None:
        many = newest - indexed > _RECORDS_AT_ONCE
        with (self._progress if many else Progress()).task("Indexing the corrections") as advance:
            for first in range(indexed, newest, _RECORDS_AT_ONCE):
                last = min(first + _RECORDS_AT_ONCE, newest)
                new = corrections.corrections_between(connection, first, last)
                entries = [entry for each in new for entry in self._entries(each)]
                index.add(entries, (last, corrections.fingerprint_at(connection, last)))
                advance((last - indexed) / (newest - indexed))

    def _forget_similar(self) -> None:
        self._similar, self._last_id = SimilarityIndex(), 0
        self._places: list[tuple[int, int]] = []
        self._usable = np.zeros(0, dtype=bool)

    def _load_similar(self, index: MemoryIndex) -> None:
        new = index.sentences_after(self._last_id - 1)
        if self._places and (not new or new.pop(0)[:3] != (self._last_id, *self._places[-1])):
            # The last known entry is gone, so another process may have rebuilt the index with other ids.
            self._forget_similar()
            new = index.sentences_after(0)
        if new:
            self._last_id = new[-1][0]
            self._places += [(record, position) for _, record, position, _ in new]
            self._similar.add([terms for *_, terms in new])
        unknown = self._places[len(self._usable) :]
        self._usable = np.append(self._usable, np.array([record not in self._withdrawn for record, _ in unknown], bool))


def sentence_pairs(line: str, translation: str, languages: tuple[str, str]) -> Iterator[tuple[int, str, str, bool]]:
    """Yield the position, source and translation of each pair of sentences, and whether the pairing is certain.

    A line of several sentences is also yielded whole, at position -1.
    """
    whole = line.strip(), translation.strip()
    sources = split_sentences(whole[0], languages[0], _find_placeholders(whole[0]))
    if len(sources) < 2:
        yield 0, *whole, True
        return
    yield -1, *whole, True
    targets = split_sentences(whole[1], languages[1], _find_placeholders(whole[1]))
    source_texts, target_texts = (
        [text[slice(*place)] for place in ranges] for text, ranges in zip(whole, (sources, targets), strict=True)
    )
    pairs = pair_sentences(source_texts, target_texts, len(whole[1]) / len(whole[0]), omissions=False)
    for position, (left, right) in enumerate(pairs):
        source = whole[0][sources[left[0]][0] : sources[left[-1]][1]]
        target = whole[1][targets[right[0]][0] : targets[right[-1]][1]]
        yield position, source, target, len(pairs) == len(sources) == len(targets)


def forget_erased(connection: Connection, folder: Path, numbers: Collection[int]) -> None:
    """Delete erased records from the index. `connection` must already lack them."""
    if not numbers or not (folder / FILE_NAME).exists():
        return
    with open_index(folder) as index:
        indexed, _ = index.progress()
        index.remove(numbers, (indexed, corrections.fingerprint_at(connection, indexed)))


def _key(source: str) -> int:
    return int.from_bytes(hashlib.sha256(template(source).encode(errors="replace")).digest()[:8], signed=True)
