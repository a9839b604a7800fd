"""Plain text. Each line is translated alone, unless it is part of a paragraph that was wrapped to a width."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import LINE, TextFile
from backtalk.translation.documents.document import Document, DocumentOptions, Segment
from backtalk.translation.documents.inline import has_letters
from backtalk.translation.documents.text_files import encode

_WRAPPED_WIDTHS = range(50, 121)
_INDENT = re.compile(r"\s*(?:(?:[-*•>]|\d{1,3}[.)])\s+)?")
_SENTENCE_END = re.compile(r"""[.!?:][)"'”’»]*\s*\Z""")


def read(file: File, options: DocumentOptions) -> Document:
    source = TextFile(file, options.encoding)
    groups = [
        group for _, block in groupby(LINE.findall(source.whole()), key=str.isspace) for group in _groups(list(block))
    ]
    segments, number = {}, 1
    for at, lines in enumerate(groups):
        if has_letters(text := " ".join(line[len(_indent(line)) :].rstrip() for line in lines)):
            segments[at] = Segment(text, f"line {number}")
        number += len(lines)

    def write(translations: Sequence[str]) -> bytes:
        for (at, segment), translation in zip(segments.items(), translations, strict=True):
            if translation != segment.text:
                groups[at] = [_laid_out(" ".join(translation.splitlines()), groups[at])]
        return encode("".join(line for lines in groups for line in lines), source)

    joined = sum(len(lines) > 1 for lines in groups)
    note = f"{file.name}: wrapped lines were joined for translation, and wrapped again (paragraphs: {joined:,})."
    return Document(list(segments.values()), write, [note] if joined else [])


def _indent(line: str) -> str:
    """Return a line's indentation, with its bullet or number."""
    return found[0] if (found := _INDENT.match(line)) else ""


def _groups(block: Sequence[str]) -> Iterator[list[str]]:
    """Yield the lines of a block in groups that are translated together.

    Lines form a paragraph if each is too full for the next word, a sentence goes on in lower case in a following line,
    and the last line ends a sentence.
    """
    width, chains = max(len(line.rstrip()) for line in block), [[block[0]]]
    for line, following in pairwise(block):
        is_full = width in _WRAPPED_WIDTHS and len(line.rstrip()) + 1 + len([*following.split(), ""][0]) > 0.9 * width
        if is_full and not _indent(following).strip() and "\t" not in line.strip():
            chains[-1].append(following)
        else:
            chains.append([following])
    for chain in chains:
        goes_on = any(
            not _SENTENCE_END.search(line) and after.lstrip()[:1].islower() for line, after in pairwise(chain)
        )
        yield from [chain] if goes_on and _SENTENCE_END.search(chain[-1]) else ([line] for line in chain)


def _laid_out(translation: str, lines: Sequence[str]) -> str:
    first, end = _indent(lines[0]), lines[-1][len(lines[-1].rstrip()) :]
    if len(lines) == 1:
        return first + translation + end
    wrapped = textwrap.wrap(
        translation,
        max(len(line.rstrip()) for line in lines),
        initial_indent=first,
        subsequent_indent=_indent(lines[1]),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines[0][len(lines[0].rstrip("\r\n")) :].join(wrapped) + end
