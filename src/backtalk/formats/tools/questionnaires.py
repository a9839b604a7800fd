"""Turning an annotation tool's task and one person's answers into a record. The questions may have any names."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from backtalk.errors import InputError
from backtalk.feedback.record import MAX_TEXT_LENGTH
from backtalk.formats.bilingual.languages import code_for, side_of
from backtalk.formats.fields.named_rows import NamedRows
from backtalk.formats.fields.names import FieldNames, column_flag
from backtalk.formats.fields.values import NUMBER, is_thumbs, parse_side
from backtalk.formats.rows import BadRow, ReadOptions, Row


def from_utf16(text: str, start: int, end: int) -> tuple[int, int]:
    """Convert a span from UTF-16 units to code points. A span that covers half a character is widened to all of it."""
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"has a translation of {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    units = text.encode("utf-16-le", "surrogatepass")
    if not 0 <= start <= end <= len(units) // 2:
        raise ValueError(f"has a span, {start} to {end}, that lies outside its translation")
    before, after = (units[part].decode("utf-16-le", "ignore") for part in (slice(2 * start), slice(2 * end, None)))
    return len(before), len(text) - len(after)


_REMARK = re.compile(r"(?i)comment|note|remark|reason|explan|justif|feedback")


@dataclass
class ToolAnswers:
    """One annotator's answers to one task.

    Attributes:
        context: further fields of the record, such as the rater.
        given: for each question, the field that its type suggests (or None), and the answer.
    """

    place: str
    task: Mapping[str, Any]
    context: dict[str, Any]
    given: dict[str, tuple[str | None, Any]] = field(default_factory=dict)


class Questionnaire:
    """Maps the texts and questions of one file's tasks to the record's fields. `--column` applies to both."""

    def __init__(self, name: str, tasks: Callable[[], Iterable[Mapping[str, Any]]], options: ReadOptions):
        self._names = FieldNames(options.columns)
        self._names.forget("moderation")
        self._named = NamedRows(tasks, self._names, options)
        keys = list({key: None for task in tasks() for key in task})
        try:
            self.fields = self._names.assign(keys)
        except ValueError as error:
            raise InputError(f"{name} {error}.") from None
        for key in keys:
            side = {"source": "source", "target": "translation"}.get(side_of(code_for(key), options) or "")
            if side and key not in self.fields and side not in self.fields.values():
                self.fields[key] = side
        if "source" not in self.fields.values():
            shown = ", ".join(f"`{key[:40]}`" for key in keys[:20]) or "nothing"
            raise InputError(
                f"{name} holds no translations: its tasks have {shown}, and no source. If one of those is the source "
                "text, add --column NAME=source."
            )
        self._named.require_texts_as_corrections(name)

    def text(self, task: Mapping[str, Any], wanted: str) -> str | None:
        """Return the task's text for the field `wanted`, if it has one."""
        found = next((task.get(key) for key, field_name in self.fields.items() if field_name == wanted), None)
        return found if isinstance(found, str) else None

    def kind_of_label(self, label: object) -> tuple[str | None, Any]:
        """Return the field that a label suggests, and its value. A label may be a rating, a thumb or a preference."""
        side = self.fields.get(str(label), parse_side(str(label)))
        if "other" in self.fields.values() and side in ("translation", "other", "tie"):
            return "preferred", side
        return "rating" if is_thumbs(label) or re.fullmatch(NUMBER, str(label)) else None, label

    def row(self, answers: ToolAnswers) -> Row | BadRow:
        values = {field_name: answers.task.get(key) for key, field_name in self.fields.items()}
        extra = {key: value for key, value in answers.task.items() if key not in self.fields}
        named = {name: self._names.field(name) for name in answers.given}
        claimed, owners = set(named.values()), dict[str, str]()
        for name, (suggested, value) in answers.given.items():
            # The answer to a question called `translation` is what a person wrote.
            field_name = "correction" if named[name] == "translation" else named[name]
            if field_name is None and suggested not in claimed and not _REMARK.search(name):
                field_name = suggested
            if field_name is None or field_name == "extra":
                extra[name] = value
            elif owners.setdefault(field_name, name) != name:
                fix = f"choose one with {column_flag(name, field_name)}"
                return BadRow(
                    answers.place, f"both `{owners[field_name]}` and `{name}` could be its `{field_name}`; {fix}"
                )
            else:
                values[field_name] = value
        values = answers.context | {key: value for key, value in values.items() if value is not None}
        values["extra"] = extra or None
        return self._named.row(answers.place, values, {key: key for key in values})
