"""Parsing numbers, scales and JSON as people and spreadsheets write them. Invalid values raise ValueError."""

import json
import re
from collections import Counter
from typing import Any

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
