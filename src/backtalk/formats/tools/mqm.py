"""MQM annotations as WMT publishes them: a row per error, with its span between `<v>` and `</v>`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from backtalk.errors import InputError
from backtalk.formats.fields.names import fold
from backtalk.formats.fields.parsing import TAG, unmark
from backtalk.formats.files.textfile import TextFile
from backtalk.formats.rows import BadRow, ReadOptions, Row, make_row
from backtalk.formats.tables.sheet import is_first_header
from backtalk.formats.tables.table import Header, Table, find_header

REQUIRED = ("source", "target", "category", "severity")
LABELS: tuple[str, ...] = ("severity", "category")
CONTEXT = {"system": "system", "doc": "document", "rater": "rater"}
SEGMENT_IDS = ("doc_id", "seg_id", "docsegid", "globalsegid")
# The annotation tool plants errors to test the rater's attention; they are not in the row's text.
ATTENTION_CHECK = "hotw_test"
SOURCE_ERRORS = ("source_issue", "source_error")


@dataclass(frozen=True)
class Annotation:
    """One row: the texts without their tags, the spans in each text, and all cells by their normalised names."""

    place: str
    cells: dict[str, str]
    source: str
    source_spans: list[tuple[int, int]]
    translation: str
    spans: list[tuple[int, int]]


def header_of(file: TextFile) -> Header | None:
    """Return the file's MQM header, if it has one."""
    return find_header(file, lambda cells: {fold(cell) for cell in cells}.issuperset(REQUIRED))


def detect(file: TextFile, options: ReadOptions) -> bool:
    """With `--column`, the user wants the file read as an ordinary table."""
    return not options.columns and is_first_header(file, header_of(file))


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield one record for each translation and rater. The rows of one record may be anywhere in the file."""
    header = header_of(file)
    if header is None:
        raise InputError(f"{file.name} has no MQM header, with the columns {', '.join(REQUIRED)}.")
    table = Table(file, header)
    folded = {name: fold(name) for name in table.names}
    groups: dict[tuple[str, ...], list[tuple[str, dict[str, str]]]] = {}
    checks = 0
    for row in table.rows():
        if isinstance(row, BadRow):
            yield row
            continue
        cells = {folded[name]: cell for name, cell in row[1].items()}
        if fold(cells.get("severity", "")) == ATTENTION_CHECK:
            checks += 1
        else:
            groups.setdefault(_record_key(cells), []).append((row[0], cells))
    if checks:
        file.notes.append(f"{file.name}: left out {checks:,} HOTW-test rows, which check the raters.")
    for rows in groups.values():
        annotations = [_annotation(place, cells) for place, cells in rows]
        # If one row is bad, drop the record: it would look better than the rater found it.
        bad = [annotation for annotation in annotations if isinstance(annotation, BadRow)]
        yield from bad
        if not bad:
            yield _record([annotation for annotation in annotations if isinstance(annotation, Annotation)])


def _record_key(cells: dict[str, str]) -> tuple[str, ...]:
    texts = ["source"] if any(name in cells for name in SEGMENT_IDS) else ["source", "target"]
    return tuple(TAG.sub("", cells.get(name, "")).strip() for name in (*CONTEXT, *SEGMENT_IDS, *texts))


def _annotation(place: str, cells: dict[str, str]) -> Annotation | BadRow:
    if "severity" not in cells and "category" not in cells:
        return BadRow(place, "has no `severity`; a correct translation has No-error there")
    try:
        source = unmark(cells.get("source", ""), close_at_end=True)
        translation = unmark(cells.get("target", ""), close_at_end=True)
    except ValueError as error:
        return BadRow(place, str(error))
    return Annotation(place, cells, *source, *translation)


def _record(annotations: list[Annotation]) -> Row | BadRow:
    first = annotations[0]
    # If the very end of a text was marked, the annotation tool adds a space to the text in that row only.
    source = min((annotation.source for annotation in annotations), key=len)
    translation = min((annotation.translation for annotation in annotations), key=len)
    trimmed, errors = first.translation.rstrip(), []
    source_errors = []
    for annotation in annotations:
        if annotation.translation.rstrip() != trimmed:
            return BadRow(annotation.place, "has another `target` than this rater's other rows for the segment")
        labels = {name: annotation.cells[name] for name in LABELS if name in annotation.cells}
        if "no_error" not in map(fold, labels.values()):
            errors += _spans(_translation_spans(annotation), translation, labels)
            source_errors += _spans(annotation.source_spans, source, labels)
    extra = _other_columns(annotations) | ({"source_errors": source_errors} if source_errors else {})
    return make_row(
        first.place,
        {field: first.cells.get(name) for name, field in CONTEXT.items()}
        | {"source": source, "translation": translation, "errors": errors, "extra": extra or None},
    )


def _translation_spans(annotation: Annotation) -> list[tuple[int, int]]:
    category = fold(annotation.cells.get("category", ""))
    end = len(annotation.translation)
    if annotation.spans or category.startswith(SOURCE_ERRORS):
        return annotation.spans
    # The file says what was left out, but not where it belongs.
    if annotation.source_spans or "omission" in category:
        return [(end, end)]
    return [(0, end)]


def _spans(spans: list[tuple[int, int]], text: str, labels: dict[str, str]) -> list[dict[str, Any]]:
    return [{"start": min(start, len(text)), "end": min(end, len(text)), **labels} for start, end in spans]


def _other_columns(annotations: list[Annotation]) -> dict[str, Any]:
    """Return each remaining column's value, or its list of values where the rows differ."""
    columns: dict[str, dict[str, None]] = {}
    for annotation in annotations:
        for name, cell in annotation.cells.items():
            if name not in REQUIRED and name not in CONTEXT:
                columns.setdefault(name, {})[cell] = None
    return {name: list(cells) if len(cells) > 1 else next(iter(cells)) for name, cells in columns.items()}
