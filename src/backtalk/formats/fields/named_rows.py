"""Building records from rows of named values, with the checks that need to look at a whole column."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any, get_args

from backtalk.errors import InputError
from backtalk.feedback.record import Moderation
from backtalk.formats.fields.names import FieldNames, column_flag
from backtalk.formats.fields.parsing import PARSERS, row_from_values
from backtalk.formats.fields.values import orders_of, parse_date
from backtalk.formats.rows import BadRow, ReadOptions, Row

_SAMPLED_ROWS = 1000
_FLAGS = ("true", "false", "yes", "no", "y", "n", "x")


class NamedRows:
    """Builds the records of one file. `rows` reads the file's values again from the start, to examine a column."""

    def __init__(self, rows: Callable[[], Iterable[Mapping[str, Any]]], names: FieldNames, options: ReadOptions):
        self._rows, self._names, self._scale = rows, names, options.scale
        self._field = lru_cache(1000)(names.field)
        self._checked_moderation = False
        orders = cache(lambda: orders_of(time for (time,) in self._columns("time")))
        languages = options.source_language, options.target_language
        self._parsers = PARSERS | {"time": partial(parse_date, languages=languages, column=orders)}

    def assign(self, names: Collection[str]) -> dict[str, str]:
        """Map names to fields, as `FieldNames.assign` does.

        A `moderation` column counts as an unknown column unless Backtalk wrote it.
        """
        if not self._checked_moderation and any(self._names.field(name) == "moderation" for name in names):
            self._checked_moderation = True
            given = (each for each in self._columns("moderation", "origin") if _lowercase(each[0]))
            if any(
                _lowercase(value) not in get_args(Moderation) or _lowercase(origin) != "anonymous"
                for value, origin in given
            ):
                self._names.forget("moderation")
        return self._names.assign(names)

    def row(self, place: str, values: Mapping[str, Any], field_of: Mapping[str, str]) -> Row | BadRow:
        return row_from_values(place, values, field_of, self._scale, self._parsers)

    def require_texts_as_corrections(self, file_name: str) -> None:
        """Refuse the file if a column with a synonym of `correction`, such as `ref`, holds mostly numbers or flags."""
        assign = lru_cache(self.assign)
        columns: dict[str, list[str | None]] = {}
        for values in islice(self._rows(), _SAMPLED_ROWS):
            try:
                name_of = {field: name for name, field in assign(tuple(filter(values.get, values))).items()}
            except ValueError:
                continue
            if (name := name_of.get("correction")) and self._names.is_synonym(name):
                value, source = str(values[name]).strip(), str(values.get(name_of.get("source", ""), ""))
                columns.setdefault(name, []).append(value if _is_code_or_flag(source, value) else None)
        for name, column in columns.items():
            if 2 * len(found := list(filter(None, column))) > len(column):
                raise InputError(
                    f"{file_name}: `{name}` would be read as reference translations, but holds values such as "
                    f"{found[0]!r}. Rename it, or set it aside with {column_flag(name, 'extra')}. If those are "
                    f"translations, add {column_flag(name, 'correction')}."
                )

    def _columns(self, *fields: str) -> Iterator[list[Any]]:
        for values in self._rows():
            by_field = {self._field(name): value for name, value in values.items()}
            yield [by_field.get(field) for field in fields]


def _lowercase(value: object) -> str:
    return "" if value is None else str(value).strip().lower()


def _is_code_or_flag(source: str, value: str) -> bool:
    """Whether the value is a number, a code such as `A-1001`, or a yes/no flag beside a whole sentence."""
    if len(value) > 60 or not value.isascii():
        return False
    if value.lower() in _FLAGS:
        return len(source.split(maxsplit=3)) > 2
    if not re.search(r"\d", value) or (" " in value and re.search("[a-z]{3}", value)):
        return False
    # The translation of a number, a price or a date is about as long, and has the same digits in some order.
    return len(source) > len(value) + 10 or sorted(filter(str.isdigit, source)) != sorted(filter(str.isdigit, value))
