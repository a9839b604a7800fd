"""JSON Lines, with one object per line. A single JSON array of objects can be read too."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import Any, TextIO

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.fields.named_rows import NamedRows
from backtalk.formats.fields.names import FieldNames
from backtalk.formats.fields.values import parse_json
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.registry import FORMATS
from backtalk.formats.rows import BadRow, Languages, Need, ReadOptions, Row

Entry = tuple[str, dict[str, Any]] | BadRow


def starts_like_json(file: TextFile) -> bool:
    """Whether the text starts like a JSON object, or like an array of objects."""
    return re.match(r'\s*+(\[\s*+)?\{\s*+"', file.head) is not None


def detect(file: TextFile, options: ReadOptions) -> bool:
    return file.extension in FORMATS["jsonl"].extensions or starts_like_json(file)


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield a row for each object."""
    names = FieldNames(options.columns)
    entries = rereadable_entries(file)
    _require_feedback(file, entries(), names, options.needs)
    named = NamedRows(lambda: objects_of(entries()), names, options)
    named.require_texts_as_corrections(file.name)
    assign = lru_cache(named.assign)
    keys: dict[str, Any] = {}
    for entry in entries():
        if isinstance(entry, BadRow):
            yield entry
            continue
        place, values = entry
        keys.update(values)
        try:
            field_of = assign(tuple(key for key, value in values.items() if value is not None))
        except ValueError as error:
            yield BadRow(place, str(error))
        else:
            yield named.row(place, values, field_of)
    file.notes.extend(names.notes(file.name, keys))


def write(records: Iterable[Record], stream: TextIO, languages: Languages) -> int:
    """Write one object per line, with the fields that are set."""
    for record in records:
        stream.write(json.dumps(record.to_dict(), ensure_ascii=False) + "\n")
    return 0


def first_object(file: TextFile) -> dict[str, Any]:
    """Return the file's first object, or an empty dictionary if that object is not valid JSON."""
    try:
        first = json.JSONDecoder().raw_decode(file.head, max(0, file.head.find("{")))[0]
    except (ValueError, RecursionError):
        return {}
    return first if isinstance(first, dict) else {}


def entries_of(file: TextFile) -> Iterator[Entry]:
    """Yield each object with its place in the file, or a bad row."""
    return _items(file) if _is_array(file) else _lines(file)


def rereadable_entries(file: TextFile) -> Callable[[], Iterable[Entry]]:
    """Return a function that iterates over the entries from the start. An array is parsed only once."""
    return cache(lambda: list(_items(file))) if _is_array(file) else partial(_lines, file)


def objects_of(entries: Iterable[Entry]) -> Iterator[dict[str, Any]]:
    return (entry[1] for entry in entries if not isinstance(entry, BadRow))


def _is_array(file: TextFile) -> bool:
    return re.match(r"\s*\[", file.head) is not None


def _lines(file: TextFile) -> Iterator[Entry]:
    if re.match(r"\s*+\{[ \t]*[\r\n]", file.head):
        raise InputError(
            f"{file.name} spreads an object over several lines. Write one object per line, or one array of objects."
        )
    for number, line in enumerate(file.lines(), 1):
        # Files joined with `cat` keep their byte-order marks.
        if line := line.removeprefix("\ufeff").rstrip():
            place = f"{file.name}, line {number}"
            try:
                yield _entry(place, parse_json(line))
            except ValueError as error:
                yield BadRow(place, str(error))


def _items(file: TextFile) -> Iterator[Entry]:
    try:
        items = parse_json(file.whole())
    except ValueError as error:
        raise InputError(f"{file.name} {error}. It must be one array, or one object per line.") from None
    return (_entry(f"{file.name}, item {number}", item) for number, item in enumerate(items, 1))


def _entry(place: str, value: object) -> Entry:
    if isinstance(value, dict):
        return place, value
    return BadRow(place, 'must be an object, such as {"source": "...", "correction": "..."}')


def _require_feedback(file: TextFile, entries: Iterable[Entry], names: FieldNames, needs: Need) -> None:
    """Refuse the whole file if no object could be feedback. The first object usually decides this."""
    keys: dict[str, Any] = {}
    fields: set[str | None] = set()
    first_bad = None
    for entry in entries:
        if isinstance(entry, BadRow):
            first_bad = first_bad or entry
            continue
        # A `chosen` that is a conversation contains the prompt.
        values = {"prompt": None} | entry[1] if isinstance(entry[1].get("chosen"), list) else entry[1]
        new_fields = {names.field(key) for key in values if key not in keys} - fields
        keys.update(values)
        fields |= new_fields
        if new_fields and names.describe_missing(keys, needs) is None:
            return
    if keys:
        raise InputError(f"{file.name} {names.describe_missing(keys, needs)}.")
    if first_bad:
        raise InputError(f"{first_bad.place} {first_bad.cause}, and no object follows. Check the --format.")
