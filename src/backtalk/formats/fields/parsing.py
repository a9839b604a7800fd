"""Building a record from the named values of a JSON object or a table row."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from backtalk.feedback.record import THUMBS_SCALE
from backtalk.formats.fields.values import (
    is_thumbs,
    parse_date,
    parse_json,
    parse_number,
    parse_scale,
    parse_side,
    parse_spans,
    parse_thumbs,
)
from backtalk.formats.rows import BadRow, Row, make_row

TAG = re.compile(r"(</?v>)", re.IGNORECASE)
_INSTRUCTION = re.compile(
    r"\s*(?i:(please\s)?translate)\b[^:\n]{0,80}\b(to|into)\s[A-Z]\w+[^:\n]{0,60}(:\s|\n)\s*(?=\S)"
)


def unmark(marked: str, *, close_at_end: bool = False) -> tuple[str, list[tuple[int, int]]]:
    """Return the text without its tags, and each span's start and end in code points.

    Raises ValueError if the tags do not pair up. With `close_at_end`, an open span runs to the end.
    """
    text, *rest = TAG.split(marked)
    spans = []
    opened = []
    for tag, following in zip(rest[::2], rest[1::2], strict=True):
        if tag.lower() == "<v>":
            opened.append(len(text))
        elif opened:
            spans.append((opened.pop(), len(text)))
        else:
            raise ValueError("has a </v> with no <v> before it")
        text += following
    if opened and not close_at_end:
        raise ValueError("has a <v> with no </v> after it")
    return text, sorted(spans + [(start, len(text)) for start in opened])


Parser = Callable[[str], object]
# How to parse each field that is not free text, when its value is given as a string.
PARSERS: dict[str, Parser] = {
    "rating": parse_number,
    "log_prob": parse_number,
    "seconds": partial(parse_number, grouping=","),
    "keystrokes": partial(parse_number, grouping=".,"),
    "clicks": partial(parse_number, grouping=".,"),
    "scale": parse_scale,
    "errors": parse_spans,
    "preferred": parse_side,
    "origin": str.lower,
    "moderation": str.lower,
    "time": parse_date,
}


def row_from_values(
    place: str,
    values: Mapping[str, Any],
    field_of: Mapping[str, str],
    scale: tuple[float, float] | None,
    parsers: Mapping[str, Parser],
) -> Row | BadRow:
    """Build a row. Values whose names are not in `field_of` go to `extra`, and None counts as absent."""
    fields: dict[str, Any] = {}
    unknown = {}
    try:
        for name, value in values.items():
            if field_of.get(name) == "rating" and is_thumbs(value):
                fields["thumbs"] = value
            elif name in field_of:
                fields[field_of[name]] = _parse(field_of[name], value, parsers)
            elif value is not None:
                unknown[name] = value
        fields = {field: value for field, value in fields.items() if value is not None}
        if "marked" in fields:
            _read_marks(fields)
        if "thumbs" in fields:
            _read_thumbs(fields)
        if "chosen" in fields:
            unknown |= _read_choice(fields)
        fields["extra"] = _extra(fields.get("extra"), unknown)
    except ValueError as error:
        return BadRow(place, str(error))
    if "rating" in fields:
        fields.setdefault("scale", scale)
    return make_row(place, fields)


def _parse(field: str, value: object, parsers: Mapping[str, Parser]) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)  # pandas writes the id 7 as 7.0 when some are missing
    if field not in parsers or not isinstance(value, str):
        return value
    try:
        return parsers[field](value.strip()) if value.strip() else None
    except ValueError as error:
        raise ValueError(f"`{field}` {error}") from None


def _read_marks(fields: dict[str, Any]) -> None:
    marked = fields.pop("marked")
    if not isinstance(marked, str):
        raise ValueError("`marked` must be the translation, with <v>...</v> around each error")
    if not marked:
        return
    if "errors" in fields:
        raise ValueError("has both `marked` and `errors`; keep one")
    try:
        text, spans = unmark(marked)
    except ValueError as error:
        raise ValueError(f"`marked` {error}") from None
    if fields.setdefault("translation", text) != text:
        raise ValueError("`marked` differs from `translation` in more than its <v> tags")
    fields["errors"] = [{"start": start, "end": end} for start, end in spans]


def _read_thumbs(fields: dict[str, Any]) -> None:
    if (thumbs := fields.pop("thumbs")) == "":
        return
    if "rating" in fields:
        raise ValueError("has both a `rating` and `thumbs`; set one aside with --column NAME=extra")
    try:
        fields |= {"rating": parse_thumbs(thumbs), "scale": THUMBS_SCALE}
    except ValueError as error:
        raise ValueError(f"`thumbs` {error}") from None


def _read_choice(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert `chosen` to the record's fields, and remove any instruction to translate from the prompt.

    Returns the values to add to `extra`: the original prompt, if an instruction was removed.
    """
    chosen = fields.pop("chosen")
    if "translation" in fields:
        raise ValueError("has both `chosen` and `translation`. If it names the winner, add --column chosen=preferred")
    if "other" not in fields:
        raise ValueError("`chosen` needs the `rejected` translation")
    prompt = _message_text(fields.get("source", chosen if isinstance(chosen, list) else None), "user", "prompt")
    instruction = _INSTRUCTION.match(prompt)
    fields |= {
        "source": prompt[instruction.end() :] if instruction else prompt,
        "translation": _message_text(chosen, "assistant", "chosen"),
        "other": _message_text(fields["other"], "assistant", "rejected"),
        "preferred": "translation",
    }
    return {"prompt": prompt} if instruction else {}


def _message_text(value: object, role: str, name: str) -> str:
    """Return the value if it is a text, or the last message from `role` if it is a conversation."""
    if isinstance(value, list):
        turns = [each.get("content") for each in value if isinstance(each, dict) and each.get("role") == role]
        value = turns[-1] if turns else None
    if not isinstance(value, str):
        raise ValueError(f"`{name}` must be a text, or a list of messages with one from the {role}")
    return value


def _extra(given: object, unknown: dict[str, Any]) -> dict[str, Any] | None:
    """Merge an exported `extra` object with the unknown values. Any other `extra` counts as an unknown value."""
    if given is None and not unknown:
        return None
    if isinstance(given, str) and given.startswith("{"):
        with suppress(ValueError):
            given = parse_json(given)
    if not isinstance(given, dict):
        given = {} if given is None else {"extra": given}
    if twice := given.keys() & unknown.keys():
        raise ValueError(f"has `{min(twice)}` both inside and outside `extra`; keep one")
    return given | unknown
