"""The n-best lists of Moses and cdec: `id ||| translation ||| features ||| total`."""

import math
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from backtalk.errors import InputError
from backtalk.formats.files.textfile import TextFile
from backtalk.learning.loglinear.readers.weights import number, parse_features
from backtalk.learning.loglinear.space import MAX_CANDIDATES, Candidates, FeatureIndex

TOTAL, RANK = "total", "rank"


class _NbestLine(NamedTuple):
    place: str
    id: int
    text: str
    values: dict[str, float]


def read_lists(file: TextFile, features: FeatureIndex) -> Iterator[Candidates]:
    """Yield the lists. The decoder's total score is a feature too; without a total, the rank takes its place."""
    last = None
    for id, group in groupby(_lines(file), key=lambda line: line.id):
        lines = list(islice(group, MAX_CANDIDATES + 1))
        if last is not None and id != last + 1:
            raise InputError(
                f"{lines[0].place}: list {id} follows list {last}. The lists must be in order and none may be "
                "missing, or they would not match the lines of the other files."
            )
        if last is None and id:
            file.notes.append(f"{file.name} begins with list {id}, which is taken to be the first sentence.")
        if len(lines) > MAX_CANDIDATES:
            raise InputError(f"{lines[-1].place}: list {id} is over the limit of {MAX_CANDIDATES:,} candidates.")
        rows = [line.values if TOTAL in line.values else line.values | rank(at) for at, line in enumerate(lines)]
        yield Candidates([line.text for line in lines], list(map(features.row, rows)))
        last = id


def rank(place: int) -> dict[str, float]:
    return {RANK: -math.log1p(place)}


def _lines(file: TextFile) -> Iterator[_NbestLine]:
    expected = None
    for at, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        place, fields = f"{file.name}, line {at}", [field.strip() for field in line.split("|||")]
        if len(fields) < 3 or not (fields[0].isdecimal() and len(fields[0]) < 15):
            raise InputError(
                f"{place}: must be `id ||| translation ||| features ||| total`, not {line[:60]!r}. "
                "For sentences to be parsed, give --grammar."
            )
        values, counts = parse_features(fields[2], place, "feature")
        # Moses leaves out only sparse features, whose names have an underscore. cdec leaves out any that is 0.
        dense = {label.rstrip(":="): count for label, count in counts.items() if "_" not in label or count > 1}
        if any(fields[3:4]):
            values[TOTAL], dense[TOTAL] = number(fields[3], "the total", place), 1
        if not values:
            raise InputError(f"{place}: has no features. Give candidates without features as JSON Lines.")
        expected = dense if expected is None else expected
        if dense != expected:
            name = next(name for name in expected | dense if expected.get(name) != dense.get(name))
            raise InputError(
                f"{place}: has {dense.get(name, 0)} values for `{name}`, where the first line has "
                f"{expected.get(name, 0)}. A feature is missing."
            )
        yield _NbestLine(place, int(fields[0]), fields[1], values)
