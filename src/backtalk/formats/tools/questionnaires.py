"""From a labelling tool's task and one person's answers to a record. The questions may have any names."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import code_for, side_of
from backtalk.formats.fields.named_rows import NamedRows
from backtalk.formats.fields.names import Names, column_flag
from backtalk.formats.fields.values import NUMBER, is_thumbs, parse_side
from backtalk.formats.rows import BadRow, ReadOptions, Row

_REMARK = re.compile(r"(?i)comment|note|remark|reason|explan|justif|feedback")


@dataclass
class ToolAnswers:
    """`given` has each question's value with the field that its type suggests, if any. `context` has fields too."""

    place: str
    task: Mapping[str, Any]
    context: dict[str, Any]
    given: dict[str, tuple[str | None, Any]] = field(default_factory=dict)


class Questionnaire:
    """`--column` names both the task's texts and the questions."""

    def __init__(self, name: str, tasks: Callable[[], Iterable[Mapping[str, Any]]], options: ReadOptions):
        self._names = Names(options.columns)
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
        found = next((task.get(key) for key, own in self.fields.items() if own == wanted), None)
        return found if isinstance(found, str) else None

    def kind_of_label(self, label: object) -> tuple[str | None, Any]:
        """A label may be a rating, a thumb, or the better of two translations."""
        side = self.fields.get(str(label), parse_side(str(label)))
        if "other" in self.fields.values() and side in ("translation", "other", "tie"):
            return "preferred", side
        return "rating" if is_thumbs(label) or re.fullmatch(NUMBER, str(label)) else None, label

    def row(self, answers: ToolAnswers) -> Row | BadRow:
        values = {own: answers.task.get(key) for key, own in self.fields.items()}
        extra = {key: value for key, value in answers.task.items() if key not in self.fields}
        named = {name: self._names.field(name) for name in answers.given}
        claimed, owners = set(named.values()), dict[str, str]()
        for name, (suggested, value) in answers.given.items():
            # The answer to a question called `translation` is what a person wrote.
            own = "correction" if named[name] == "translation" else named[name]
            if own is None and suggested not in claimed and not _REMARK.search(name):
                own = suggested
            if own is None or own == "extra":
                extra[name] = value
            elif owners.setdefault(own, name) != name:
                fix = f"choose one with {column_flag(name, own)}"
                return BadRow(answers.place, f"both `{owners[own]}` and `{name}` could be its `{own}`; {fix}")
            else:
                values[own] = value
        values = answers.context | {key: value for key, value in values.items() if value is not None}
        values["extra"] = extra or None
        return self._named.row(answers.place, values, {key: key for key in values})
