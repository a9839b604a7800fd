"""MLQE-PE: a table of scores from 0 to 100, and tokenised post-edits with OK/BAD tags in four aligned files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats.bilingual.parallel import aligned_lines, group_name
from backtalk.formats.fields.names import fold
from backtalk.formats.fields.values import parse_json
from backtalk.formats.files.textfile import TextFile, load
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row, make_row
from backtalk.formats.tables.sheet import is_first_header
from backtalk.formats.tables.table import Header, Table, find_header
from backtalk.formats.tools import mqm
from backtalk.text.languages import base_language

# Moses pairs up straight quotes well, and curly ones wrongly.
STRAIGHTEN = str.maketrans("“”„‘’‚", "\"\"\"'''")
SPLIT_HYPHEN = "@-@"


class Detokeniser:
    """Joins the tokens of one language, so that a model does not learn the spacing of `Harrington , die`."""

    def __init__(self, language: str) -> None:
        from sacremoses import MosesDetokenizer

        self._moses = MosesDetokenizer(base_language(language))

    def __call__(self, line: str) -> tuple[str, list[tuple[int, int]]]:
        """Return the detokenised text, and the start and end of each token in that text."""
        tokens = [self._moses.unescape_xml(token) for token in line.split()]
        text = ""
        places = []
        for token, spaced in zip(tokens, self._spaces(tokens), strict=True):
            word = "-" if token == SPLIT_HYPHEN else token
            text += " " * spaced + word
            places.append((len(text) - len(word), len(text)))
        return text, places

    def _spaces(self, tokens: list[str]) -> list[bool]:
        """Return for each token whether a space precedes it."""
        plain = ["/" if token == SPLIT_HYPHEN else token.translate(STRAIGHTEN) for token in tokens]
        joined = self._moses.detokenize(plain, unescape=False)
        spaces = []
        position = 0
        for token in plain:
            spaces.append(joined.startswith(" ", position))
            position += spaces[-1] + len(token)
        # Moses splits `km/h` and `Gödel's`, and does not join them again.
        for index in range(1, len(plain) - 1):
            if plain[index] == "/" or plain[index : index + 2] == ["'", "s"]:
                spaces[index] = spaces[index + 1] = False
        return spaces


SUFFIXES = (".src", ".mt", ".pe", ".tags")
COLUMNS = ("original", "translation", "scores")
SCALE = (0, 100)


def header_of(file: TextFile) -> Header | None:
    """Return the header of the scores table, if this file is one."""
    return find_header(file, lambda cells: {fold(cell) for cell in cells}.issuperset(COLUMNS))


def detect(file: TextFile, options: ReadOptions) -> bool:
    """With `--column`, the user wants the file read as an ordinary table."""
    return not options.columns and is_first_header(file, header_of(file)) and not mqm.header_of(file)


def detect_group(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    return [path for path in paths if path.suffix in SUFFIXES]


def read(file: TextFile, options: ReadOptions) -> Iterator[Row | BadRow]:
    """Yield a rating for each annotator's score in the table of scores."""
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


def read_group(paths: Sequence[Path], options: ReadOptions) -> Iterator[Input]:
    """Yield the post-edits of each set of four files. Any one path of a set is enough to find the others."""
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
