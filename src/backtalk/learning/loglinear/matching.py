"""Matching references and feedback records to the sentences and candidates that they are about."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.metrics.metric import Floats
from backtalk.feedback.aggregation import rate_translations, tally_choices
from backtalk.feedback.record import Record
from backtalk.formats.detect import EXTENSIONS
from backtalk.formats.files import textfile
from backtalk.formats.files.file import unzipped_name
from backtalk.learning.loglinear.logged import LogEntry
from backtalk.learning.loglinear.space import Candidates, OutputSpace

# A side is lower-cased if at most `_FEW` of its texts have a capital letter, and cased if `_MOST` of them do.
_FEW, _MOST = 0.05, 0.5
_CASED_SAMPLE = 200


def lines_for(spaces: Sequence[OutputSpace], name: Path, path: Path, noun: str, encoding: str | None) -> list[str]:
    """Return the lines of `path`, one per sentence of the candidates file `name`. Messages call them `noun`."""
    lines = list(textfile.load(path, encoding).lines())
    while len(lines) > len(spaces) and not lines[-1].strip():
        lines.pop()
    _check_count(len(spaces), name, len(lines), path, noun)
    return lines


def references_for(
    spaces: Sequence[OutputSpace], name: Path, path: Path, options: formats.ReadOptions
) -> list[list[str]]:
    """Read each sentence's references from a test set, or from a line per sentence with `|||` between them."""
    if unzipped_name(path).suffix.lower() not in EXTENSIONS:
        lines = lines_for(spaces, name, path, "references", options.encoding)
        return [[each.strip() for each in line.split("|||")] for line in lines]
    pairs = formats.read_references(path, options)
    if None in (sources := _sources(spaces)):
        _check_count(len(spaces), name, len(pairs), path, "references")
        return [[reference] for _, reference in pairs]
    known: dict[str | None, list[str]] = {}
    for source, reference in pairs:
        known.setdefault(_match_key(source), []).append(reference)
    for at, key in enumerate(sources):
        if key not in known:
            raise InputError(f"{path} has no reference for sentence {at + 1} of {name}.")
    return [known[source] for source in sources]


def casing_differs(spaces: Sequence[OutputSpace], weights: Floats, references: Sequence[Sequence[str]]) -> str | None:
    """Return "candidates" or "references" if only that side is lower-cased, and None otherwise."""
    sides = {
        "candidates": [space.translate(weights) for space in spaces[:_CASED_SAMPLE]],
        "references": [each[0] for each in references[:_CASED_SAMPLE]],
    }
    shares = {name: sum(text != text.lower() for text in texts) / len(texts) for name, texts in sides.items()}
    lower = min(shares, key=shares.__getitem__)
    return lower if shares[lower] <= _FEW and max(shares.values()) >= _MOST else None


class RecordMatcher:
    """Matches records to candidates, ignoring case and spacing. Without sources, a match must be unique."""

    def __init__(self, spaces: Sequence[OutputSpace]):
        self._places: dict[tuple[str | None, str], dict[int, int]] = {}
        self._sources = _sources(spaces)
        for at, (space, source) in enumerate(zip(spaces, self._sources, strict=True)):
            if not isinstance(space, Candidates):
                raise InputError("A record cannot be placed in a forest. Use n-best lists, or --references.")
            for row, text in enumerate(space.texts):
                self._places.setdefault((source, _match_key(text)), {}).setdefault(at, row)

    def ratings(self, feedback: Mapping[int, Record]) -> Iterator[tuple[LogEntry, tuple[int, ...]]]:
        """Yield a log entry for each rated candidate, with the numbers of its records."""
        for rated in rate_translations(feedback, "shrunk"):
            if found := self._find(rated.source, rated.translation):
                yield LogEntry(found[0], found[1:], rated.reward), rated.records

    def choices(self, feedback: Mapping[int, Record]) -> Iterator[tuple[LogEntry, tuple[int, ...]]]:
        for pair in tally_choices(feedback):
            if found := self._find(pair.source, pair.winner, pair.loser):
                yield LogEntry(found[0], found[1:2], pair.share, found[2:]), pair.records

    def corrections(self, feedback: Mapping[int, Record]) -> Iterator[tuple[int, str, int]]:
        """Yield the sentence number, the corrected text and the record number of each matching correction."""
        numbers = {source: at for at, source in enumerate(self._sources)}
        for number, record in feedback.items():
            found = self._find(record.source, record.translation) if record.translation else []
            if record.correction and (at := found[0] if found else numbers.get(_match_key(record.source))) is not None:
                yield at, record.correction, number

    def _find(self, source: str, *texts: str) -> list[int]:
        """Return the sentence number followed by the row of each text, or an empty list if there is no match."""
        key = None if self._sources[0] is None else _match_key(source)
        places = [self._places.get((key, _match_key(text)), {}) for text in texts]
        shared = [at for at in places[0] if all(at in each for each in places)]
        return [shared[0], *(each[shared[0]] for each in places)] if len(shared) == 1 or (shared and key) else []


def _sources(spaces: Sequence[OutputSpace]) -> list[str | None]:
    return [
        _match_key(each.source) if isinstance(each, Candidates) and each.source is not None else None for each in spaces
    ]


def _match_key(text: str) -> str:
    return "".join(text.casefold().split())


def _check_count(sentences: int, name: Path, count: int, path: Path, noun: str) -> None:
    if count != sentences:
        lacking = f"Sentence {count + 1} has none" if count < sentences else f"Line {sentences + 1} has no sentence"
        raise InputError(
            f"{name} has {sentences:,} sentences, but {path} has {count:,} {noun}. {lacking}; the files must match."
        )
