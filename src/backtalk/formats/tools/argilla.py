"""Argilla's export of records, in the nested layout of `to_json` or the flat layout of its datasets."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from backtalk.formats import jsonl
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row
from backtalk.formats.tools.questionnaires import Questionnaire, ToolAnswers

_MALFORMED = (KeyError, TypeError, AttributeError, ValueError)
_FLAT = ".responses"
_ARGILLA_KEYS = ("id", "status", "_server_id", "inserted_at", "updated_at")


def detect(file: TextFile, options: ReadOptions) -> bool:
    first = jsonl.first_object(file) if jsonl.detect(file, options) else {}
    return (isinstance(first.get("fields"), dict) and "responses" in first) or any(key.endswith(_FLAT) for key in first)


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    return pair_filter.finish(_rows(file, options, pair_filter))


def _rows(file: TextFile, options: ReadOptions, pair_filter: LanguagePairFilter) -> Iterator[Row | BadRow]:
    entries = jsonl.rereadable_entries(file)
    questionnaire = Questionnaire(
        file.name, lambda: (each["fields"] for each in _records(jsonl.objects_of(entries()))), options
    )
    # `to_json` writes no status for a response. But a record is completed once enough responses are submitted. So if a
    # single response completed any record, then a pending record cannot have a submitted response.
    one_completes = any(map(_is_completed_by_one, _records(jsonl.objects_of(entries()))))
    doubtful = 0
    for entry in entries():
        if isinstance(entry, BadRow):
            yield entry
            continue
        try:
            record = _nested(entry[1])
            unknown = _users_without_status(record)
            unsubmitted = unknown if one_completes and record.get("status") == "pending" else set()
            answered = _answers(entry[0], record, questionnaire, unsubmitted)
        except _MALFORMED:
            yield BadRow(entry[0], "is not an Argilla record, with `fields` and `responses`")
            continue
        pair_filter.leave_out("that nobody has submitted", not answered)
        doubtful += 0 if _is_completed_by_one(record) else len(unknown - unsubmitted)
        yield from map(questionnaire.row, answered)
    if doubtful:
        file.notes.append(
            f"{file.name}: {doubtful:,} of the responses that were read may be drafts or discarded, since the file "
            "does not give their status. To leave those out, export with `records.to_list(flatten=True)` and save "
            "that as JSON."
        )


def _records(objects: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield the well-formed records, in the nested layout."""
    for each in objects:
        with suppress(*_MALFORMED):
            record = _nested(each)
            _users_without_status(record)
            yield record


def _responses(record: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, response) for name, given in (record["responses"] or {}).items() for response in given)


def _users_without_status(record: dict[str, Any]) -> set[str]:
    return {str(response.get("user_id")) for _, response in _responses(record) if not response.get("status")}


def _is_completed_by_one(record: dict[str, Any]) -> bool:
    users = {str(response.get("user_id")) for _, response in _responses(record)}
    return record.get("status") == "completed" and len(users) == 1


def _nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Convert a record to the nested layout, unless it has that layout already."""
    if "fields" in flat:
        return flat | {"fields": flat["fields"] | {}}
    responses = {}
    for key, values in flat.items():
        if key.endswith(_FLAT) and values:
            more = (flat.get(f"{key}.{name}") or [None] * len(values) for name in ("users", "status"))
            rows = zip(values, *more, strict=True)
            responses[key.removesuffix(_FLAT)] = [{"value": v, "user_id": u, "status": s} for v, u, s in rows]
    return {
        "fields": {key: value for key, value in flat.items() if "." not in key and key not in _ARGILLA_KEYS},
        "responses": responses,
        "status": flat.get("status"),
        "suggestions": {
            k.removesuffix(".suggestion"): {"value": v} for k, v in flat.items() if k.endswith(".suggestion")
        },
    }


def _answers(
    place: str, record: dict[str, Any], questionnaire: Questionnaire, unsubmitted: set[str]
) -> list[ToolAnswers]:
    by_user: dict[str | None, ToolAnswers] = {}
    for name, response in _responses(record):
        user = response.get("user_id")
        if response.get("status") in ("draft", "discarded") or str(user) in unsubmitted or response["value"] is None:
            continue
        answers = by_user.setdefault(user, ToolAnswers(place, record["fields"], {"rater": user}))
        answers.given[name] = kind, _ = _infer_field(response["value"], questionnaire)
        # A model's suggestion is the text that the person was given to edit.
        suggestion = (record.get("suggestions") or {}).get(name) or {}
        if kind == "correction" and isinstance(suggestion.get("value"), str):
            answers.context |= {"translation": suggestion["value"], "system": suggestion.get("agent")}
    return list(by_user.values())


def _infer_field(value: Any, questionnaire: Questionnaire) -> tuple[str | None, Any]:
    """Return the field that an answer's value suggests, and the value for that field.

    The export does not give a question's type, so a single word is taken to be a label and a longer text a correction.
    """
    if isinstance(value, list) and all(isinstance(each, dict) and "start" in each for each in value):
        return "errors", [{"start": each["start"], "end": each["end"], "category": each.get("label")} for each in value]
    if isinstance(value, list) and len(value) == 2:
        ranks = [
            (each.get("rank"), each["value"]) if isinstance(each, dict) else (at, each) for at, each in enumerate(value)
        ]
        kind, side = questionnaire.kind_of_label(min(ranks)[1])
        return (kind, "tie" if ranks[0][0] == ranks[1][0] else side) if kind == "preferred" else (None, value)
    kind, label = questionnaire.kind_of_label(value)
    return kind or ("correction" if isinstance(value, str) and len(value.split()) > 1 else None), label
