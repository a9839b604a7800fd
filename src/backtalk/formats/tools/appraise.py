"""Appraise's export of scores and error spans (DA, MQM, ESA). The texts are in the campaign's batches, a JSON file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import LanguagePairFilter
from backtalk.formats.fields.values import parse_json, parse_number
from backtalk.formats.files.file import unzipped_name
from backtalk.formats.files.textfile import TextFile, load
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row, make_row
from backtalk.formats.tables.table import Header, Table
from backtalk.formats.tools.questionnaires import from_utf16

_FIRST, _LAST = ["login", "system", "item", "type", "from", "to", "score"], ["start", "end"]
_COLUMNS = {9: [], 11: ["document", "whole"], 12: ["document", "whole", "spans"]}
_ROW = re.compile(r"""\s*+[^\r\n]*?([,;\t])"?\d+"?\1"?(?:TGT|BAD|CHK|REF)"?\1"?[\w-]+"?\1"?[\w-]+"?\1"?\d""")

Cells = dict[str, str]
_Key = tuple[str, str, str]
"""The system, the document and the item's number."""


class _BatchItem(NamedTuple):
    source: str
    translation: str
    tutorial: bool


def detect_group(paths: Sequence[Path], options: ReadOptions) -> Iterator[Path]:
    """Yield the paths of scores and batches. Pipes are skipped, because they can be read only once."""
    for path in paths:
        if unzipped_name(path).suffix.lower() in (".csv", ".json"):
            file = _load_if_text(path, options.encoding)
            if file and (_ROW.match(file.head[:2000]) or _is_batches(file)):
                yield path


def read_group(paths: Sequence[Path], options: ReadOptions) -> Iterator[Input]:
    """Yield an input for each file of scores. If no batches are given, look for them in the scores' folder."""
    files = [load(path, options.encoding) for path in paths]
    scores, batches = [each for each in files if not _is_batches(each)], list(filter(_is_batches, files))
    if not scores:
        raise InputError(f"{paths[0]} has Appraise's texts, but no judgements. Name the exported CSV file too.")
    if not batches:
        beside = (path for path in sorted(paths[0].parent.iterdir()) if unzipped_name(path).suffix.lower() == ".json")
        batches = list(filter(_is_batches, filter(None, map(_load_if_text, beside))))
    if not batches:
        raise InputError(f"{paths[0]} is from Appraise, and has no texts. Name the campaign's batches (JSON) too.")
    items = _items(batches)
    for file in scores:
        pair_filter = LanguagePairFilter(file.name, file.notes, options)
        yield Input(file.name, pair_filter.finish(_rows(file, items, pair_filter)), file.notes)


def _load_if_text(path: Path, encoding: str | None = None) -> TextFile | None:
    """Open a file that may have nothing to do with Appraise. Return None if it cannot be read as text."""
    try:
        return load(path, encoding) if path.is_file() else None
    except InputError:
        return None


def _is_batches(file: TextFile) -> bool:
    return bool(re.match(r'\s*\[\s*\{\s*"(items|task)"', file.head)) and '"targetText"' in file.head


def _items(files: Sequence[TextFile]) -> dict[_Key, dict[int, _BatchItem]]:
    """Return, for each key, the item in each batch that has the key. Item numbers restart in each batch."""
    items: dict[_Key, dict[int, _BatchItem]] = {}
    number = 0
    for file in files:
        try:
            for number, batch in enumerate(parse_json(file.whole()), number + 1):  # noqa: B020
                for each in batch["items"]:
                    tutorial = isinstance(each.get("mqm"), dict) or "tutorial" in each["targetID"]
                    item = _BatchItem(str(each["sourceText"]), str(each["targetText"]), tutorial)
                    for document in (each.get("documentID", ""), ""):
                        items.setdefault((each["targetID"], document, str(each["itemID"])), {})[number] = item
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file.name} does not have the layout of Appraise's batches: {error}.") from None
    return items


def _rows(
    file: TextFile, items: dict[_Key, dict[int, _BatchItem]], pair_filter: LanguagePairFilter
) -> Iterator[Row | BadRow]:
    delimiter = match[1] if (match := _ROW.match(file.head[:2000])) else ","
    latest: dict[tuple[str, _Key], tuple[str, Cells]] = {}
    table = Table(file, Header(list(map(str, range(max(_COLUMNS)))), delimiter, 0, 0, ""), always_quoted=True)
    for row in table.rows():
        if isinstance(row, BadRow):
            yield row
            continue
        place, width = row[0], 1 + max(map(int, row[1]))
        if width not in _COLUMNS:
            yield BadRow(place, f"has {width} cells, where Appraise writes {' or '.join(map(str, _COLUMNS))}")
            continue
        cells = {name: row[1].get(str(at), "").strip() for at, name in enumerate(_FIRST + _COLUMNS[width] + _LAST)}
        if cells["type"] != "TGT":
            pair_filter.leave_out("checks on the raters")
        elif cells.get("whole", "").lower() == "true":
            pair_filter.leave_out("scores of whole documents")
        elif pair_filter.fits(cells["from"], cells["to"]):
            answer = cells["login"], (cells["system"], cells.get("document", ""), cells["item"])
            pair_filter.leave_out("that were answered again", answer in latest)
            latest[answer] = max((place, cells), latest.get(answer, (place, cells)), key=lambda each: each[1]["end"])
    worked_on = Counter((login, batch) for login, key in latest for batch in items.get(key, ()))
    for (login, key), (place, cells) in latest.items():
        most = max((worked_on[login, batch] for batch in items.get(key, ())), default=0)
        found = {item for batch, item in items.get(key, {}).items() if worked_on[login, batch] == most}
        if len(found) != 1:
            yield BadRow(place, f"its item is in {'several' if found else 'none'} of the batches; name the right ones")
        elif (item := found.pop()).tutorial:
            pair_filter.leave_out("from the tutorial")
        else:
            yield _record(place, cells, item)


def _record(place: str, cells: Cells, item: _BatchItem) -> Row | BadRow:
    try:
        score, start, end = (parse_number(cells[name]) for name in ("score", "start", "end"))
        errors = [_span(each, item.translation) for each in parse_json(cells["spans"])] if cells.get("spans") else None
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        return BadRow(place, f"has a score, time or span that cannot be read: {error}")
    texts = {"source": item.source, "translation": item.translation, "errors": errors, "rating": score}
    # In the export, a document's name is followed by the system's name and by marks such as #duplicate1.
    context = {
        "rater": cells["login"],
        "system": cells["system"],
        "document": cells.get("document", "").partition("#")[0] or None,
    }
    return make_row(place, texts | context | {"scale": (0, 100), "time": end, "seconds": round(max(0, end - start), 3)})


def _span(span: dict[str, Any], text: str) -> dict[str, Any]:
    """Convert a span from Appraise, which counts UTF-16 units and includes the end.

    An omission has no position, so it is placed at the end of the text.
    """
    if "missing" in (span["start_i"], span["end_i"]):
        start = end = len(text)
    else:
        start, end = from_utf16(text, int(span["start_i"]), int(span["end_i"]) + 1)
    kind = span.get("error_type")
    category = "/".join(kind) if isinstance(kind, list) else kind
    return {"start": start, "end": end, "severity": span.get("severity"), "category": category}
