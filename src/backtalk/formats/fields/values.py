"""Parsing numbers, scales, dates and JSON as people and spreadsheets write them. A mistake raises ValueError."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Any

from babel import Locale
from babel.localedata import exists

from backtalk.feedback.record import parse_time
from backtalk.text.languages import base_language

NUMBER = r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
SCALE = re.compile(rf"\[?\s*({NUMBER})(?<!,)\s*(?:[-–:;,]|to)\s*({NUMBER})\s*\]?")
THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_UP, _DOWN = ("up", "👍", "1", "+1", "true", "yes", "like"), ("down", "👎", "0", "-1", "false", "no", "dislike")
_SIDES = {"translation": ("a", "left", "first"), "other": ("b", "right", "second"), "tie": ("equal", "same")}


def parse_number(text: str, *, grouping: str = "") -> float:
    """Parse a number with a decimal point or comma. `grouping` lists the marks that might separate thousands."""
    if not re.fullmatch(NUMBER, text):
        raise ValueError(f"must be a number, not {text[:60]!r}")
    if (match := THOUSANDS.fullmatch(text)) and match[1] in grouping:
        whole, fraction = text.replace(match[1], ""), text.replace(",", ".")
        raise ValueError(f"is {text!r}, which could mean {whole} or {fraction}; write it without grouping")
    return float(text.replace(",", ".").replace("−", "-"))


def parse_scale(text: str) -> tuple[float, float]:
    """Read `[1, 5]`, `1:5`, `1-5` or `1 to 5`."""
    if not (match := SCALE.fullmatch(text)):
        raise ValueError(f"must be the lowest and highest rating, such as [1, 5], not {text[:60]!r}")
    return parse_number(match[1]), parse_number(match[2])


def parse_spans(text: str) -> object:
    if not isinstance(spans := parse_json(text), list | None):
        raise ValueError('must be a list such as [{"start": 4, "end": 9}], or [] for none')
    return spans


def parse_json(text: str) -> Any:
    """Parse JSON. NaN, which pandas writes for a missing value, becomes None."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        cause = error.msg.removesuffix(" at")
        raise ValueError(f"is not valid JSON ({cause} at {line}column {error.colno})") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"has the key {key!r} twice; keep one")
    return members


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique_keys, parse_constant=lambda name: None if name == "NaN" else float(name)
)


def parse_thumbs(value: object) -> int:
    """Return 1 for up, and 0 for down."""
    text = re.sub(r"thumbs?|[\s_:-]+(?!1)|[\ufe0f\U0001f3fb-\U0001f3ff]", "", str(value).strip().casefold())
    if text not in _UP + _DOWN:
        raise ValueError(f"must be up or down, not {str(value)[:60]!r}")
    return int(text in _UP)


def is_thumbs(value: object) -> bool:
    """Whether a rating is unambiguously a thumbs up or down. `1`, for example, is ambiguous."""
    return (
        isinstance(value, str)
        and re.fullmatch(r"(?i)\W*(thumbs?[ _-]?)?(up|down)\W*|\s*[👍👎].?\s*", value) is not None
    )


def parse_side(text: str) -> str:
    """Parse which of two translations was preferred. Unknown text is passed on, for the record to validate."""
    word = re.sub(r"^translation[ _-]?(?=.)", "", text.lower())
    return next((side for side, words in _SIDES.items() if word in words), text.lower())


Orders = frozenset[str]
"""Possible orders of the day, month and year in a date, such as `dmy`."""

_MAX_LENGTH = 80
_CLOCK = r"(?:,?(?:\s+|T)(?:at\s+)?(?P<clock>\d\d?:.*))?"
_NUMBERS = re.compile(
    rf"(?P<first>\d{{4}}|\d\d?)(?P<mark>[./-]) ?(?P<second>\d\d?)(?P=mark) ?(?P<third>\d{{4}}|\d\d?){_CLOCK}"
)
_WEEKDAY, _DAY, _MONTH = r"(?:[^\W\d_]+\.?,?\s+)?", r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?", r"(?P<month>[^\W\d_]+)\.?"
_NAMED = [
    re.compile(rf"{_WEEKDAY}{first}(?:\s+de\s+|[\s/-]+){second}(?:\s+de\s+|[\s,/-]+)(?P<year>\d{{4}}|\d\d){_CLOCK}")
    for first, second in ((_DAY, _MONTH), (_MONTH, _DAY))
]
_TWELVE_HOURS = re.compile(r"(?i)(0?[1-9]|1[0-2])(:[\d:.]+)\s*([ap])\.?m\.?(.*)")


def parse_date(text: str, languages: Iterable[str] = (), column: Callable[[], Orders] = frozenset) -> str:
    """Convert a date such as `31.03.2026 9:05`, `14/03/2026` or `21 Mar 2026` to ISO 8601.

    Any other text is returned unchanged, for the record to validate.

    Args:
        languages: the languages in which a month may be named, besides English.
        column: returns the orders that fit the whole column. It is called only for an ambiguous date (`03/04/2026`).
    """
    if len(text) > _MAX_LENGTH:
        return text
    with suppress(ValueError):
        parse_time(text)
        return text
    if match := _NUMBERS.fullmatch(text):
        readings = _readings(match)
        days = set(readings.values())
        if len(days) > 1:
            fitting = {day for order, day in readings.items() if order in column()}
            if len(fitting) != 1:
                raise ValueError(
                    f"is {text!r}, which could mean {' or '.join(map(str, sorted(days)))}, and the column's other "
                    "dates do not settle which; write the dates as YYYY-MM-DD, or add --column time=extra"
                )
            days = fitting
        return _with_clock(days.pop(), match["clock"]) if days else text
    for match in filter(None, (pattern.fullmatch(text) for pattern in _NAMED)):
        months = (_months(base_language(language)).get(match["month"].casefold()) for language in ("en", *languages))
        if (month := next(filter(None, months), None)) and (day := _date(match["year"], str(month), match["day"])):
            return _with_clock(day, match["clock"])
    return text


def orders_of(column: Iterable[object]) -> Orders:
    """Return the orders that fit all dates of a column. Only dates that could be ambiguous are considered."""
    orders = frozenset({"dmy", "mdy", "ymd"})
    for value in column:
        match = _NUMBERS.fullmatch(value.strip()[:_MAX_LENGTH]) if isinstance(value, str) else None
        # A dotted date, or one that begins with its year, says nothing about how the others are written.
        if match and match["mark"] != "." and len(match["first"]) < 4:
            orders &= _readings(match).keys() or orders
    return frozenset(orders)


def _readings(match: re.Match[str]) -> dict[str, date]:
    """Return the date that the three numbers mean in each order in which they are a valid date."""
    numbers = match.group("first", "second", "third")
    # Nobody writes the month first with dots.
    orders = ["ymd"] if len(numbers[0]) == 4 else ["dmy"] if match["mark"] == "." else ["dmy", "mdy", "ymd"]
    days = {order: _date(*(numbers[order.index(part)] for part in "ymd")) for order in orders}
    return {order: day for order, day in days.items() if day}


def _date(year: str, month: str, day: str) -> date | None:
    """Return the date, or None if it does not exist. A year of two digits is taken to be in this century."""
    try:
        return date(int(year) + 2000 * (len(year) == 2), int(month), int(day)) if len(year) > 1 else None
    except ValueError:
        return None


def _with_clock(day: date, clock: str | None) -> str:
    clock = clock or ""
    if match := _TWELVE_HOURS.fullmatch(clock):
        clock = f"{int(match[1]) % 12 + 12 * (match[3] in 'pP')}{match[2]}{match[4]}"
    clock = re.sub(r"\s*(?:UTC|GMT)$", "Z", re.sub(r"^(?=\d:)", "0", clock))
    return f"{day} {clock}".rstrip()


@cache
def _months(language: str) -> dict[str, int]:
    contexts = Locale(language).months.values() if exists(language) else ()
    names = (each for widths in contexts for width in ("wide", "abbreviated") for each in widths[width].items())
    return {"sept": 9} | {name.casefold().rstrip("."): number for number, name in names}
