"""All feedback, read once into columns, with the number that each record comes down to (Kreutzer, 2020, §6.1.2)."""

import hashlib
import math
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from backtalk.evidence.audit.answers import NOBODY, Answers, pair
from backtalk.evidence.audit.coefficients import Floats, Ints
from backtalk.feedback.queries import query_fault, query_recall
from backtalk.feedback.record import KINDS, Kind, Record, marked_errors, parse_time
from backtalk.text.edits import word_edits
from backtalk.text.words import mark_words

_WON = {"translation": 1.0, "other": -1.0, "tie": 0.0}


def wrong_words(record: Record, kind: Kind) -> bytes:
    """Return 1 for each word or sign that was marked or edited, and 0 for the others. Omissions do not count."""
    text = record.translation or ""
    if kind == "marking":
        spans = marked_errors(record)
    else:
        spans = [before for before, _ in word_edits(text, record.correction or "")]
    return bytes(marked for _, marked in mark_words(text, [(start, end) for start, end in spans if start < end]))


def correction_rate(wrong: bytes) -> float | None:
    return sum(wrong) / len(wrong) if wrong else None


def preference(record: Record) -> float | None:
    """Return 1 if `translation` won, -1 if `other` did, and 0 for a tie (eq. 76)."""
    return _WON.get(record.preferred or "")


def recall(record: Record) -> float | None:
    return None if query_fault(record) else query_recall(record.query or "", record.translation or "")


def ksmr(record: Record) -> float | None:
    """Return keystrokes and clicks for each character of the text that resulted."""
    text = record.correction or record.translation
    if not text or (record.keystrokes is None and record.clicks is None):
        return None
    return ((record.keystrokes or 0) + (record.clicks or 0)) / len(text)


T = TypeVar("T", bound=Hashable)

_CODED = ("number", "rater", "source", "system", "other_system", "document", "origin", "mode", "scale", "turned")
_MEASURED = ("time", "seconds", "ksmr")


class Index(Generic[T]):
    """Numbers things in the order in which they come."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}
        self.things: list[T] = []

    def __call__(self, thing: T | None) -> int:
        if thing is None:
            return NOBODY
        if thing not in self.numbers:
            self.numbers[thing] = len(self.things)
            self.things.append(thing)
        return self.numbers[thing]

    def __len__(self) -> int:
        return len(self.things)

    def __getitem__(self, number: int) -> T:
        return self.things[number]


def plain(text: str) -> str:
    """Return a text without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", text).split())


class FeedbackLog:
    """Attributes:
    coded: a column for each of `_CODED`, with a row for each record. `labels` names the systems, documents, origins,
        modes and scales. `turned` is 1 if a choice was shown in the other order than its pair's.
    measured: the columns `time`, `seconds` and `ksmr`, NaN where a record has none.
    items: the number of a source, and a translation of it.
    wrong_words: by kind and row, what `measures.wrong_words` returns.
    corrections: the texts, by their source.
    scales: how many ratings were given on each.
    """

    def __init__(self, records: Iterable[tuple[int, Record]]):
        self.raters, self.sources, self.labels = Index[str](), Index[str](), Index[str]()
        self.items = Index[tuple[int, str]]()
        self.wrong_words: dict[Kind, dict[int, bytes]] = {"marking": {}, "correction": {}}
        self.corrections: defaultdict[int, list[str]] = defaultdict(list)
        self.scales: Counter[tuple[float, float]] = Counter()
        coded, measured = array("q"), array("d")
        said = {kind: (array("q"), array("d")) for kind in KINDS}
        counts: Counter[Kind] = Counter()
        for row, (number, record) in enumerate(records):
            source, kinds = self.sources(plain(record.source)), record.kinds
            item, other = (self._item(source, text) for text in (record.translation, record.other))
            turned = other != NOBODY and item != NOBODY and self.lot(item) > self.lot(other)
            labels = (
                record.system,
                record.other_system,
                record.document,
                record.origin,
                "+".join(kinds),
                str(record.scale),
            )
            coded.extend((number, self.raters(record.rater), source, *map(self.labels, labels), turned))
            time = parse_time(record.time).timestamp() if record.time else None
            measured.extend(math.nan if each is None else each for each in (time, record.seconds, ksmr(record)))
            for kind in kinds:
                counts[kind] += 1
                value, about = self._value(row, source, record, kind), item
                if kind == "preference":
                    about = pair(other, item) if turned else pair(item, other)
                    value = None if item == other or value is None else value * (1 - 2 * turned)
                if value is not None:
                    said[kind][0].extend((row, about))
                    said[kind][1].append(value)
        self.coded: dict[str, Ints] = dict(zip(_CODED, np.array(coded).reshape(-1, len(_CODED)).T, strict=True))
        self.measured: dict[str, Floats] = dict(zip(_MEASURED, np.array(measured).reshape(-1, 3).T, strict=True))
        self.counts = {kind: counts[kind] for kind in KINDS if counts[kind]}
        self.answers = {kind: self._answers(kind, *map(np.array, said[kind])) for kind in self.counts}

    def __len__(self) -> int:
        return len(self.coded["number"])

    def anonymous_numbers(self) -> set[int]:
        """Return the numbers of the visitors' records."""
        anonymous = self.coded["origin"] == self.labels.numbers.get("anonymous", NOBODY)
        return set(self.coded["number"][anonymous].tolist())

    def lot(self, item: int) -> int:
        """Return a number that puts the two of a pair in order, by chance and yet alike in every project."""
        source, text = self.items[item]
        return int.from_bytes(hashlib.sha256(f"{self.sources[source]}\0{text}".encode()).digest()[:7])

    def texts(self, item: int) -> tuple[str, str]:
        source, text = self.items[item]
        return self.sources[source], text

    @cached_property
    def lengths(self) -> Floats:
        """Each item's number of characters."""
        return np.array([len(text) for _, text in self.items.things], dtype=float)

    def as_shown(self, choices: Answers) -> Floats:
        """Return 1 for each choice that went to the translation shown first, -1 for the other, and 0 for a tie."""
        return choices.value * (1.0 - 2 * self.coded["turned"][choices.row])

    def _item(self, source: int, text: str | None) -> int:
        return self.items(None if text is None else (source, plain(text)))

    def _value(self, row: int, source: int, record: Record, kind: Kind) -> float | None:
        if kind == "rating":
            assert record.scale is not None
            self.scales[record.scale] += 1
            return record.unit_rating
        if kind == "preference":
            return preference(record)
        if kind == "query":
            return recall(record)
        if kind == "correction":
            self.corrections[source].append(record.correction or "")
        if wrong := wrong_words(record, kind):
            self.wrong_words[kind][row] = wrong
        return correction_rate(wrong)

    def _answers(self, kind: Kind, places: Ints, values: Floats) -> Answers:
        rows, items = places.reshape(-1, 2).T
        answers = Answers(
            rows, items, self.coded["rater"][rows], values, "ordinal" if kind == "preference" else "interval"
        )
        # NaN sorts last, so records without a time follow the others, in import order.
        return answers.where(np.argsort(self.measured["time"][rows], kind="stable"))
