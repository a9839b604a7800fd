"""Mapping the names of columns and JSON keys to the fields of the record."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats.rows import Need

# These are not fields of the record, but are converted to fields when a row is read.
_OTHER_FORMS = ("marked", "thumbs", "chosen")
FIELDS = (
    {name: name for name in Record.model_fields} | {"reference": "correction"} | {name: name for name in _OTHER_FORMS}
)
FEEDBACK_FIELDS = ("rating", "correction", "marked", "errors", "preferred", "query", "thumbs", "chosen")
_ABOUT_A_TRANSLATION = ("rating", "errors", "preferred", "query", "thumbs")
# Synonyms of the fields. A column that has the field's exact name takes precedence over a synonym.
SYNONYMS = {
    name: field
    for field, names in {
        "source": "src source_text source_segment prompt",
        "translation": "mt mt_output machine_translation hypothesis hyp translation_a translation_1",
        "other": "translation_b translation_2 rejected",
        "correction": "post_edit postedit post_edited pe corrected corrected_translation ref",
        "rating": "stars star_rating",
        "thumbs": "thumb thumbs_up thumbs_up_down liked",
        "preferred": "preference winner",
        "rater": "annotator",
    }.items()
    for name in names.split()
}
# These names are only suggested in messages: `target` is a reference in some files and machine output in others.
_TARGETS = ("target", "tgt")
LIKELY_FIELDS = {
    **dict.fromkeys(["original", "input", "text"], "source"),
    **dict.fromkeys(["output", "translated"], "translation"),
    **dict.fromkeys(["score", "quality"], "rating"),
    **dict.fromkeys(_TARGETS, "correction"),
}
# `moderation` is never suggested, because only Backtalk writes that field.
_SUGGESTED = [name for name in FIELDS if name != "moderation"]


def fold(name: str) -> str:
    """Normalise a name: remove its case and surrounding space, and join its words with underscores."""
    return re.sub(r"[\s_/-]+", "_", name.strip("\ufeff").strip().casefold())


class FieldNames:
    """Maps names to fields, by the fields' names, their synonyms, and the user's `--column NAME=FIELD`."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        for name, field in columns.items():
            if fold(field) not in FIELDS:
                raise InputError(
                    f"--column {name}={field}: the record has no field `{field}`{_did_you_mean(field)}. "
                    f"Give NAME=FIELD with one of: {', '.join(FIELDS)}."
                )
        self._columns = {fold(name): FIELDS[fold(field)] for name, field in columns.items()}
        self._forgotten: set[str] = set()

    def field(self, name: str) -> str | None:
        """Return the field that this name stands for, if any."""
        folded = fold(name)
        known = None if folded in self._forgotten else FIELDS.get(folded) or SYNONYMS.get(folded)
        return self._columns.get(folded) or known

    def forget(self, field: str) -> None:
        """Treat this field's name as unknown, since the file means something else by it. `--column` still applies."""
        self._forgotten.add(field)

    def is_synonym(self, name: str) -> bool:
        """Whether the name's field is a guess, because it is not the field's exact name or given by `--column`."""
        return fold(name) not in self._columns and fold(name) != self.field(name)

    def assign(self, names: Collection[str]) -> dict[str, str]:
        """Map the known names to their fields. Raises ValueError if two names stand for the same field."""
        if {"thumbs_up", "thumbs_down"} <= set(map(fold, names)) - self._columns.keys():
            raise ValueError(
                "has thumbs up and thumbs down apart; give each vote a row, with up or down under `thumbs`"
            )
        displaced = self._displaced(names)
        owners: dict[str, str] = {}
        for name in names:
            field = self.field(name)
            if field is None or name in displaced or (field == "extra" and fold(name) != "extra"):
                continue
            if field in owners:
                raise ValueError(
                    f"has both `{owners[field]}` and `{name}` for the field `{field}`; "
                    f"remove one, or set it aside with {column_flag(name, 'extra')}"
                )
            owners[field] = name
        return {name: field for field, name in owners.items()}

    def _displaced(self, names: Collection[str]) -> dict[str, str]:
        """Map each name that loses its field to the name that takes the field.

        A name given by `--column` takes precedence over the field's exact name, and the exact name over a synonym.
        """
        claimed = {self.field(name): name for name in names if self._columns.get(fold(name), "extra") != "extra"}
        free = [name for name in names if fold(name) not in self._columns]
        exact = {self.field(name): name for name in free if fold(name) in FIELDS}
        rivals = ((name, (claimed if fold(name) in FIELDS else exact | claimed).get(self.field(name))) for name in free)
        return {name: rival for name, rival in rivals if rival}

    def describe_missing(self, names: Collection[str], needs: Need = "feedback") -> str | None:
        """If a row with these names cannot have what is needed, say what is missing and how to fix it."""
        fields = {self.field(name) for name in names}
        wanted: tuple[str, ...]
        if "source" not in fields:
            wanted, cause = ("source",), "no `source`"
        elif needs == "translation" and fields.isdisjoint(("translation", "marked", "chosen")):
            wanted, cause = ("translation",), "no `translation`"
        elif needs == "feedback" and fields.isdisjoint(FEEDBACK_FIELDS):
            wanted, cause = FEEDBACK_FIELDS, f"no feedback ({_listed(FEEDBACK_FIELDS[:6])})"
        else:
            return None
        if needs == "source":
            return f"has {cause} among {_listed(names)}. Give that name to the sentences"
        unknown = [name for name in names if self.field(name) is None]
        likely = [column_flag(name, field) for field in wanted for name in unknown if _likely_field(name) == field]
        fix = likely[0] if likely else f"--column NAME={wanted[0]}"
        return f"has {cause} among {_listed(names)}. If it goes by another name, add {fix}"

    def notes(self, file_name: str, names: Collection[str]) -> list[str]:
        """Return notes about the names that are unused, and about any `--column` that matches no name."""
        notes = []
        if unknown := [name for name in names if self.field(name) is None]:
            taken = {self.field(name) for name in names} - {None}
            likely = [(name, field) for name in unknown if (field := _likely_field(name))]
            if "translation" not in taken and not taken.isdisjoint(_ABOUT_A_TRANSLATION):
                likely = [(name, "translation" if fold(name) in _TARGETS else field) for name, field in likely]
            flags = " ".join(column_flag(name, field) for name, field in likely if field not in taken)
            hint = f" Did you mean {flags}?" if flags else ""
            notes.append(f"{file_name}: kept {_listed(unknown)} under `extra`, unused in learning.{hint}")
        notes += [
            f"{file_name}: took `{rival}` as the {field}, and kept `{name}` beside it under `extra`, unused in "
            f"learning. To use that instead, add {column_flag(name, field)}."
            for name, rival in self._displaced(names).items()
            if fold(rival) not in self._columns and (field := self.field(name))
        ]
        if unused := sorted(self._columns.keys() - {fold(name) for name in names}):
            notes.append(f"{file_name} has no {_listed(unused)}, which --column names.")
        return notes


def _likely_field(name: str) -> str | None:
    close = get_close_matches(fold(name)[:100], _SUGGESTED, n=1, cutoff=0.8)
    return LIKELY_FIELDS.get(fold(name)) or (FIELDS[close[0]] if close else None)


def _did_you_mean(name: str) -> str:
    return f" (did you mean `{field}`?)" if (field := _likely_field(name)) else ""


def column_flag(name: str, field: str) -> str:
    return f"--column {shlex.quote(f'{name.strip()}={field}')}"


def _listed(names: Iterable[str]) -> str:
    shown = [f"`{name.strip()[:40]}`" for name in names]
    return ", ".join(shown[:20]) + (f" and {len(shown) - 20} more" if len(shown) > 20 else "")
