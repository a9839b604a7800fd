"""All feedback, read once into columns, with each judgement reduced to a number (Kreutzer, 2020, §6.1.2)."""

import hashlib
import math
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from backtalk.evidence.audit.answers import UNNAMED, Answers, pair
from backtalk.evidence.audit.coefficients import Floats, Ints
from backtalk.feedback.queries import query_defect, query_recall
from backtalk.feedback.record import KINDS, Kind, Record, marked_errors, parse_time
from backtalk.results.audit import Level
from backtalk.text.edits import word_edits
from backtalk.text.words import mark_words

_WON = {"translation": 1.0, "other": -1.0, "tie": 0.0}


def wrong_words(record: Record, kind: Kind) -> bytes:
    """Return 1 for each word or punctuation mark that was marked or edited, else 0. Omissions do not count."""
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
    return None if query_defect(record) else query_recall(record.query or "", record.translation or "")


def ksmr(record: Record) -> float | None:
    """Return the keystroke and mouse-action ratio: keystrokes and clicks per character of the final text."""
    text = record.correction or record.translation
    if not text or (record.keystrokes is None and record.clicks is None):
        return None
    return ((record.keystrokes or 0) + (record.clicks or 0)) / len(text)


T = TypeVar("T", bound=Hashable)

_CODED = ("number", "rater", "source", "system", "other_system", "document", "origin", "mode", "scale", "swapped")
_MEASURED = ("time", "seconds", "ksmr")


class Numbering(Generic[T]):
    """Gives each distinct key a number, in order of first appearance. None gets `UNNAMED`."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}
        self.distinct: list[T] = []

    def __call__(self, key: T | None) -> int:
        if key is None:
            return UNNAMED
        if key not in self.numbers:
            self.numbers[key] = len(self.distinct)
            self.distinct.append(key)
        return self.numbers[key]

    def __len__(self) -> int:
        return len(self.distinct)

    def __getitem__(self, number: int) -> T:
        return self.distinct[number]


def normalise_text(text: str) -> str:
    """Normalise Unicode and whitespace, so that texts that look the same are equal."""
    return " ".join(unicodedata.normalize("NFC", text).split())


class FeedbackLog:
    """The records as columns, with one row per record, and the `answers` for each kind of feedback.

    Attributes:
        coded: the integer columns of `_CODED`. `labels` names the codes of systems, documents, origins, modes and
            scales. `swapped` is 1 if a choice showed its translations in the reverse of their `order_key` order.
        measured: the columns `time`, `seconds` and `ksmr`, with NaN for a missing value.
        items: numbers each pair of a source's number and a translation.
        wrong_words: the result of `wrong_words`, by kind and row.
        corrections: the corrected texts, by the number of their source.
        scales: the number of ratings on each scale.
    """

    def __init__(self, records: Iterable[tuple[int, Record]]):
        self.raters, self.sources, self.labels = Numbering[str](), Numbering[str](), Numbering[str]()
        self.items = Numbering[tuple[int, str]]()
        self.wrong_words: dict[Kind, dict[int, bytes]] = {"marking": {}, "correction": {}}
        self.corrections: defaultdict[int, list[str]] = defaultdict(list)
        self.scales: Counter[tuple[float, float]] = Counter()
        coded, measured = array("q"), array("d")
        collected = {kind: (array("q"), array("d")) for kind in KINDS}
        counts: Counter[Kind] = Counter()
        for row, (number, record) in enumerate(records):
            source, kinds = self.sources(normalise_text(record.source)), record.kinds
            item, other = (self._item(source, text) for text in (record.translation, record.other))
            swapped = other != UNNAMED and item != UNNAMED and self.order_key(item) > self.order_key(other)
            mode, scale = "+".join(kinds), str(record.scale)
            labels = record.system, record.other_system, record.document, record.origin, mode, scale
            coded.extend((number, self.raters(record.rater), source, *map(self.labels, labels), swapped))
            time = parse_time(record.time).timestamp() if record.time else None
            measured.extend(math.nan if each is None else each for each in (time, record.seconds, ksmr(record)))
            for kind in kinds:
                counts[kind] += 1
                value, about = self._value(row, source, record, kind), item
                if kind == "preference":
                    about = pair(other, item) if swapped else pair(item, other)
                    value = None if item == other or value is None else value * (1 - 2 * swapped)
                if value is not None:
                    collected[kind][0].extend((row, about))
                    collected[kind][1].append(value)
        self.coded: dict[str, Ints] = dict(zip(_CODED, np.array(coded).reshape(-1, len(_CODED)).T, strict=True))
        self.measured: dict[str, Floats] = dict(zip(_MEASURED, np.array(measured).reshape(-1, 3).T, strict=True))
        self.counts = {kind: counts[kind] for kind in KINDS if counts[kind]}
        self.answers = {kind: self._answers(kind, *map(np.array, collected[kind])) for kind in self.counts}

    def __len__(self) -> int:
        return len(self.coded["number"])

    def anonymous_numbers(self) -> set[int]:
        """Return the numbers of the visitors' records."""
        anonymous = self.coded["origin"] == self.labels.numbers.get("anonymous", UNNAMED)
        return set(self.coded["number"][anonymous].tolist())

    def order_key(self, item: int) -> int:
        """Return a hash that orders the two items of a pair pseudo-randomly, and equally in every project."""
        source, text = self.items[item]
        return int.from_bytes(hashlib.sha256(f"{self.sources[source]}\0{text}".encode()).digest()[:7])

    def texts(self, item: int) -> tuple[str, str]:
        source, text = self.items[item]
        return self.sources[source], text

    @cached_property
    def lengths(self) -> Floats:
        """The number of characters of each item's translation."""
        return np.array([len(text) for _, text in self.items.distinct], dtype=float)

    def as_shown(self, choices: Answers) -> Floats:
        """Return 1 for each choice that went to the translation shown first, -1 for the other, and 0 for a tie."""
        return choices.value * (1.0 - 2 * self.coded["swapped"][choices.row])

    def _item(self, source: int, text: str | None) -> int:
        return self.items(None if text is None else (source, normalise_text(text)))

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
        level: Level = "ordinal" if kind == "preference" else "interval"
        answers = Answers(rows, items, self.coded["rater"][rows], values, level)
        # NaN sorts last, so records without a time follow the others, in import order.
        return answers.where(np.argsort(self.measured["time"][rows], kind="stable"))
