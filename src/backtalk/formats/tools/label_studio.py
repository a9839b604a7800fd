"""Label Studio's JSON export: tasks with their `data`, and the `result` of each person's annotation."""

import re
from collections.abc import Iterator
from typing import Any

from backtalk.feedback.record import MAX_TEXT_LENGTH
from backtalk.formats import jsonl
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row
from backtalk.formats.tools.questionnaires import Questionnaire, ToolAnswers, from_utf16

_SEVERITIES = ("neutral", "minor", "major", "critical")


def detect(file: TextFile, options: ReadOptions) -> bool:
    return jsonl.detect(file, options) and _is_task(jsonl.first_object(file))


def _is_task(entry: dict[str, Any]) -> bool:
    return isinstance(entry.get("annotations"), list) and isinstance(entry.get("data"), dict)


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    pair_filter = LanguagePairFilter(file.name, file.notes, options)
    return pair_filter.finish(_rows(file, options, pair_filter))


def _rows(file: TextFile, options: ReadOptions, pair_filter: LanguagePairFilter) -> Iterator[Row | BadRow]:
    tasks = []
    for entry in jsonl.entries_of(file):
        if isinstance(entry, BadRow) or not _is_task(entry[1]):
            yield (
                entry if isinstance(entry, BadRow) else BadRow(entry[0], "is not a task with `data` and `annotations`")
            )
        else:
            tasks.append(entry)
    questionnaire = Questionnaire(file.name, lambda: (task["data"] for _, task in tasks), options)
    answered = []
    for place, task in tasks:
        try:
            task_answers = [
                _answers(place, task["data"], each, questionnaire)
                for each in task["annotations"]
                if not each.get("was_cancelled")
            ]
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
            yield BadRow(
                place, str(error) if isinstance(error, ValueError) else "has an annotation that cannot be read"
            )
            continue
        pair_filter.leave_out("that nobody has annotated", not task_answers)
        answered += task_answers
    # The export does not list the questions. If any annotator marked errors, then an annotation without marks means
    # that the translation was checked and found correct.
    marking = next((name for each in answered for name, (kind, _) in each.given.items() if kind == "errors"), None)
    for answers in answered:
        if marking and questionnaire.text(answers.task, "translation") is not None:
            answers.given.setdefault(marking, ("errors", []))
        yield questionnaire.row(answers)


def _answers(place: str, task: dict[str, Any], annotation: dict[str, Any], questionnaire: Questionnaire) -> ToolAnswers:
    rater = annotation.get("completed_by")
    context = {
        "rater": rater.get("email") or rater.get("id") if isinstance(rater, dict) else rater,
        "time": annotation.get("updated_at") or annotation.get("created_at"),
        "seconds": annotation.get("lead_time"),
    }
    answers, spans = ToolAnswers(place, task, context), dict[object, dict[str, Any]]()
    for at, result in enumerate(annotation["result"]):
        if "value" not in result:
            continue
        name, kind, value = str(result["from_name"]), result["type"], result["value"]
        if "start" in value and (span := _span(value, questionnaire.text(task, "translation"))):
            # Answers about a marked region come as further results with the region's id.
            spans[result.get("id", at)] = span = spans.get(result.get("id", at), span)
            for label in value.get(kind, ()) if kind in ("labels", "choices") else ():
                span.setdefault("severity" if label.lower() in _SEVERITIES else "category", label)
        elif "start" in value:
            answers.given.setdefault("other_spans", (None, []))[1].append(value)
        elif kind in ("rating", "number"):
            answers.given[name] = "rating", value[kind]
        elif kind == "textarea" and value["text"]:
            answers.given[name] = "correction", value["text"][-1]
        elif kind == "pairwise":
            answers.given[name] = "preferred", value["selected"]
        elif kind == "choices" and len(value[kind]) == 1:
            answers.given[name] = questionnaire.kind_of_label(value[kind][0])
        else:
            answers.given[name] = None, value
    if spans:
        answers.given["errors"] = "errors", sorted(spans.values(), key=lambda span: span["start"])
    return answers


def _span(value: dict[str, Any], translation: str | None) -> dict[str, Any] | None:
    """Return a span in code points, or None if it is not in the translation.

    Releases of Label Studio count in different units, so the offsets are checked against the quoted text.
    """
    start, end, text = value["start"], value["end"], translation or ""
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"has a translation of {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}")
    if "text" in value and all(re.fullmatch(r"\d+(\.0*)?", str(each)) for each in (start, end)):
        start, end = int(float(start)), int(float(end))
    if not isinstance(start, int):
        return None
    quoted = value.get("text", text[start:end])
    if text[start:end] != quoted and end <= len(text.encode("utf-16-le", "surrogatepass")) // 2:
        start, end = from_utf16(text, start, end)
    return {"start": start, "end": end} if text and re.sub(r"\\n", "\n", quoted) == text[start:end] else None
