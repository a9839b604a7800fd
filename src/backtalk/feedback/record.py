"""The feedback record, which holds what one person said about one translation, and the limits of its fields."""

import json
import re
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    model_validator,
)

T = TypeVar("T")

Kind = Literal["rating", "preference", "marking", "correction", "query"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DEFAULT_SCALE, THUMBS_SCALE = (1, 5), (0, 1)
Moderation = Literal["approved", "rejected", "exempt"]
"""The decision on a visitor's record. `exempt` means that the server wrote all of its translations."""
VISITOR_PREFIX = "anonymous:"
"""The server puts this before the `rater` that a visitor gives."""

MAX_TEXT_LENGTH = 50_000
MAX_LABEL_LENGTH = 1000
MAX_SPANS = 1000
MAX_NUMBER = 10**15
MAX_EXTRA_LENGTH = 1_000_000
MAX_EXTRA_DEPTH = 32
_MAX_TIME_LENGTH = 64
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def parse_time(text: str) -> datetime:
    """Parse an ISO 8601 date or time. A time without a zone is taken to be UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"must be a time such as 2026-03-31 or 2026-03-31T14:05Z, not {text[:80]!r}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _time(value: object) -> object:
    """Validate ISO 8601 text and keep it as given. Convert Unix seconds or milliseconds to ISO 8601."""
    if isinstance(value, str | int | float) and re.fullmatch(r"\d{9,13}(\.\d+)?", str(value)):
        number = float(value)
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC).isoformat()
    if isinstance(value, str):
        parse_time(_storable(_at_most(_MAX_TIME_LENGTH, "characters", value)))
    return value


def _at_most(limit: int, unit: str, value: T) -> T:
    if isinstance(value, str | list | tuple) and len(value) > limit:
        raise ValueError(f"has {len(value):,} {unit}; the limit is {limit:,}")
    return value


def is_storable(text: str) -> bool:
    return not _NOT_TEXT.search(text)


def _storable(value: str) -> str:
    if broken := _NOT_TEXT.search(value):
        raise ValueError(f"holds U+{ord(broken[0]):04X}, which is not text; check the file's encoding")
    return value


def _bounded_number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    if isinstance(value, int) and abs(value) > MAX_NUMBER:
        raise ValueError(f"is too large; the limit is {MAX_NUMBER:,}")
    return value


def _bounded_extra(extra: object) -> object:
    """Check the limits of `extra`. The depth is checked first, so that no recursion can overflow the stack."""
    if not isinstance(extra, dict):
        return extra
    level: list[Any] = [extra]
    for _ in range(MAX_EXTRA_DEPTH):
        inner = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            break
    else:
        raise ValueError(f"is nested more than {MAX_EXTRA_DEPTH} levels deep")
    try:
        text = json.dumps(extra, ensure_ascii=False, allow_nan=False)
        text.encode()
    except (ValueError, TypeError):
        raise ValueError("holds an infinite number, broken Unicode or another value that JSON does not have") from None
    _at_most(MAX_EXTRA_LENGTH, "characters as JSON", text)
    return extra


Storable = Annotated[str, AfterValidator(_storable)]
Text = Annotated[Storable, AfterValidator(partial(_at_most, MAX_TEXT_LENGTH, "characters"))]
Name = Annotated[Text, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Label = Annotated[Name, AfterValidator(partial(_at_most, MAX_LABEL_LENGTH, "characters"))]
# Whole numbers become int, so that 4 and 4.0 are one record and both are written as 4.
Number = Annotated[
    float,
    Field(allow_inf_nan=False, ge=-MAX_NUMBER, le=MAX_NUMBER),
    BeforeValidator(_bounded_number),
    AfterValidator(lambda value: int(value) if value.is_integer() else value),
    PlainSerializer(lambda value: value, return_type=int | float),
]
Count = Annotated[int, Field(ge=0, le=MAX_NUMBER), BeforeValidator(_bounded_number)]
Seconds = Annotated[Number, Field(ge=0)]


class Span(BaseModel):
    """An error in a translation, in code points, end exclusive. `start == end` marks an omission."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    start: Count
    end: Count
    severity: Label | None = None
    category: Label | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"ends at {self.end}, before its start at {self.start}")
        return self


Spans = Annotated[tuple[Span, ...], Field(fail_fast=True), BeforeValidator(partial(_at_most, MAX_SPANS, "spans"))]


class Record(BaseModel):
    """One piece of feedback, of one or several kinds. `docs/feedback.md` describes the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    source: Text
    translation: Text | None = None
    rating: Number | None = None
    scale: tuple[Number, Number] | None = None
    other: Text | None = None
    other_system: Name | None = None
    preferred: Literal["translation", "other", "tie"] | None = None
    errors: Spans | None = None
    correction: Text | None = Field(None, validation_alias=AliasChoices("correction", "reference"))
    query: Text | None = None
    query_translation: Text | None = None
    id: Name | None = None
    rater: Name | None = None
    time: Annotated[str, BeforeValidator(_time)] | None = None
    system: Name | None = None
    document: Name | None = None
    origin: Literal["trusted", "anonymous", "simulated"] = "trusted"
    seconds: Seconds | None = None
    keystrokes: Count | None = None
    clicks: Count | None = None
    log_prob: Annotated[Number, Field(le=0)] | None = None
    extra: Annotated[dict[str, JsonValue], BeforeValidator(_bounded_extra)] | None = None
    moderation: Moderation | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in_scale(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("rating") in ("up", "down"):
            return {**fields, "rating": int(fields["rating"] == "up"), "scale": THUMBS_SCALE}
        if isinstance(fields, dict) and fields.get("rating") is not None and fields.get("scale") is None:
            return {**fields, "scale": DEFAULT_SCALE}
        return fields

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.source.strip():
            raise ValueError("`source` is empty")
        for name in ("rating", "preferred", "errors", "query"):
            if getattr(self, name) is not None and self.translation is None:
                raise ValueError(f"`{name}` needs the `translation` that it is about")
        if self.preferred is not None and self.other is None:
            raise ValueError("`preferred` needs the `other` translation")
        if self.scale is not None:
            low, high = self.scale
            if low >= high:
                raise ValueError(f"`scale` must be [low, high], not [{low}, {high}]")
            if self.rating is not None and not low <= self.rating <= high:
                raise ValueError(
                    f"the rating {self.rating} is off the scale {low} to {high}; "
                    "give the real one as `scale`, or with --scale LOW:HIGH"
                )
        if self.moderation is not None and self.origin != "anonymous":
            raise ValueError("`moderation` is only for records whose `origin` is `anonymous`")
        for span in self.errors or ():
            if span.end > len(self.translation or ""):
                raise ValueError(
                    f"the error span {span.start}..{span.end} runs past the translation's "
                    f"{len(self.translation or '')} characters; count code points, not bytes or UTF-16 units"
                )
        return self

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """The kinds of feedback that this record carries."""
        carried = (self.rating, self.preferred, self.errors, self.correction, self.query)
        return tuple(kind for kind, value in zip(KINDS, carried, strict=True) if value is not None)

    @property
    def unit_rating(self) -> float | None:
        """The rating, mapped from its scale to 0..1."""
        if self.rating is None or self.scale is None:
            return None
        low, high = self.scale
        return (self.rating - low) / (high - low)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that are set, as JSON values. Aliases such as `reference` are not used."""
        return self.model_dump(mode="json", exclude_defaults=True)


def marked_errors(record: Record) -> list[tuple[int, int]]:
    """Return the start and end of each error. A span with neutral severity is only a remark, and is left out."""
    return [(span.start, span.end) for span in record.errors or () if (span.severity or "").lower() != "neutral"]


def system_name(version: int) -> str:
    """Return the `system` of a record about one of the project's versions."""
    return f"version {version}"
