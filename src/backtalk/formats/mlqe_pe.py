"""MLQE-PE: a table of 0-100 scores, and tokenised post-edits with OK/BAD tags in four aligned files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats.detokenise import Detokeniser
from backtalk.formats.names import fold
from backtalk.formats.parallel import aligned_lines, group_name
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row, make_row
from backtalk.formats.table import Header, Table, find_header
from backtalk.formats.textfile import TextFile, load
from backtalk.formats.values import parse_json

SUFFIXES = (".src", ".mt", ".pe", ".tags")
COLUMNS = ("original", "translation", "scores")
SCALE = (0, 100)


def header_of(file: TextFile) -> Header | None:
    """Return the header of the scores table, if this file is one."""
    return find_header(file, lambda cells: {fold(cell) for cell in cells}.issuperset(COLUMNS))


def read_scores(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield a rating for each person's score."""
    header = header_of(file)
    if header is None:
        raise InputError(
            f"{file.name} is neither MLQE-PE's table, with the columns {', '.join(COLUMNS)}, "
            f"nor one of its {', '.join(SUFFIXES)} files."
        )
    for row in Table(file, header).rows():
        if isinstance(row, BadRow):
            yield row
        else:
            yield from _ratings(row[0], {fold(name): cell for name, cell in row[1].items()})


def read_post_edits(paths: Sequence[Path], options: ReadOptions) -> Iterator[Input]:
    """Yield an input for each set of four files of which a path was given."""
    source, target = Detokeniser(options.source_language), Detokeniser(options.target_language)
    for first in dict.fromkeys(path.with_suffix(".src") for path in paths):
        members = [first.with_suffix(suffix) for suffix in SUFFIXES]
        if missing := [str(member) for member in members if not member.exists()]:
            raise InputError(
                f"An MLQE-PE set has four files; missing: {', '.join(missing)}. "
                "For plain line-aligned text, name each file and give --format parallel."
            )
        files = [load(member, options.encoding) for member in members]
        rows = (_post_edit(place, lines, source, target) for place, lines in aligned_lines(files))
        yield Input(group_name(files), rows, [note for file in files for note in file.notes])


def _ratings(place: str, cells: dict[str, str]) -> Sequence[Row | BadRow]:
    source, translation, listed = (cells.pop(name, "") for name in COLUMNS)
    try:
        scores = parse_json(listed)
    except ValueError:
        scores = None
    if not (isinstance(scores, list) and scores and all(_is_score(score) for score in scores)):
        return [BadRow(place, f"`scores` must list numbers from 0 to 100, as [70, 85], not {listed[:60]!r}")]
    fields = {"source": source, "translation": translation, "scale": SCALE, "extra": cells or None}
    rows = [make_row(place, fields | {"rating": score}) for score in scores]
    return rows[:1] if isinstance(rows[0], BadRow) else rows


def _is_score(value: object) -> bool:
    return isinstance(value, int | float) and SCALE[0] <= value <= SCALE[1]


def _post_edit(place: str, lines: tuple[str, ...], source: Detokeniser, target: Detokeniser) -> Row | BadRow:
    source_line, translation_line, correction_line, tag_line = lines
    translation, words = target(translation_line)
    try:
        spans = _bad_spans(tag_line.upper().split(), words)
    except ValueError as error:
        return BadRow(place, str(error))
    return make_row(
        place,
        {
            "source": source(source_line)[0],
            "translation": translation,
            "correction": target(correction_line)[0] or None,
            "errors": [{"start": start, "end": end} for start, end in spans],
        },
    )


def _bad_spans(tags: list[str], words: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return a span for each run of BAD words, and an empty one for each BAD gap."""
    if unknown := set(tags) - {"OK", "BAD"}:
        raise ValueError(f"has the tag {min(unknown)[:60]!r}; a tag is OK or BAD")
    if len(tags) == 2 * len(words) + 1:
        gap_tags, word_tags = tags[::2], tags[1::2]
    elif len(tags) == len(words):
        gap_tags, word_tags = [], tags
    else:
        raise ValueError(
            f"has {len(tags)} tags for {len(words)} words; it needs {2 * len(words) + 1} with gaps, "
            f"or {len(words)} without"
        )
    spans: list[tuple[int, int]] = []
    for (start, end), tag, before in zip(words, word_tags, ["OK", *word_tags], strict=False):
        if tag == "BAD":
            spans.append((spans.pop()[0] if before == "BAD" else start, end))
    gaps = [0, *(end for _, end in words)]
    return sorted(spans + [(gap, gap) for gap, tag in zip(gaps, gap_tags, strict=False) if tag == "BAD"])
