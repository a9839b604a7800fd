"""Searching the feedback records, a page at a time."""

import json
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from sqlalchemy import ColumnElement, Connection, select

from backtalk.feedback.record import Kind, Record, system_name
from backtalk.feedback.visitors import UNDECIDED
from backtalk.storage.database.records import HANDLE, IS_RETRACTED, StoredRecord, load_record
from backtalk.storage.database.schema import records
from backtalk.storage.database.visitors import IS_VISITORS, has_status

Group = Literal["trusted", "visitors", "waiting", "retracted"]
_SEARCHED = ("source", "translation", "other", "correction", "query", "query_translation", "id", "rater", "document")
_ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Search:
    """The conditions that a record must meet. Retracted records are found only in the group `retracted`.

    Attributes:
        text: words that must all occur in the record's texts, id, rater or document, in any case.
        version: the version that wrote one of the record's translations.
    """

    text: str = ""
    kind: Kind | None = None
    group: Group | None = None
    version: int | None = None
    import_number: int | None = None


@dataclass(frozen=True)
class SearchPage:
    """Records, newest first, and whether the search has newer and older ones."""

    records: list[StoredRecord]
    has_newer: bool
    has_older: bool


def search_records(
    connection: Connection, search: Search, size: int, before: int | None = None, after: int | None = None
) -> SearchPage:
    """Return the newest records that are numbered below `before`, or else the oldest that are above `after`."""
    backwards = before is not None or after is None
    found = list(islice(_matches(connection, search, before if backwards else after, backwards), size + 1))
    if backwards:
        return SearchPage(found[:size], before is not None, len(found) > size)
    return SearchPage(found[:size][::-1], len(found) > size, True)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _matches(connection: Connection, search: Search, start: int | None, backwards: bool) -> Iterator[StoredRecord]:
    """Yield the matching records. Text is compared here, because SQLite ignores case in ASCII letters only."""
    words, number = _fold(search.text).split(), records.c.number
    system = None if search.version is None else system_name(search.version)
    # Looking at the stored JSON first saves parsing nearly all records.
    needles = [json.dumps(word, ensure_ascii=False)[1:-1] for word in words] + ([f'"{system}"'] if system else [])
    query = select(number, records.c.data, HANDLE).where(*_conditions(search))
    query = query.order_by(number.desc() if backwards else number).limit(_ROWS_AT_ONCE if needles else 100)
    while rows := connection.execute(
        query if start is None else query.where(number < start if backwards else number > start)
    ).all():
        for start, data, handle in rows:
            if not all(map(_fold(data).__contains__, needles)):
                continue
            if (record := load_record(connection, start, data)) and _is_match(record, words, system):
                yield StoredRecord(start, record, search.group == "retracted", handle)


def _is_match(record: Record, words: list[str], system: str | None) -> bool:
    texts = _fold("\n".join(getattr(record, name) or "" for name in _SEARCHED))
    return all(word in texts for word in words) and (system is None or system in (record.system, record.other_system))


def _conditions(search: Search) -> Iterator[ColumnElement[bool]]:
    groups = {"trusted": ~IS_VISITORS, "visitors": IS_VISITORS, "waiting": has_status(*UNDECIDED)}
    yield IS_RETRACTED if search.group == "retracted" else ~IS_RETRACTED
    if search.group in groups:
        yield groups[search.group]
    if search.kind:
        yield records.c.kinds.contains(search.kind)
    if search.import_number is not None:
        yield records.c.import_number == search.import_number
