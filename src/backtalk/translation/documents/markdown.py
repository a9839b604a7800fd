"""Markdown. The source of each paragraph, heading and cell is replaced where it stands, and all else is copied."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice

from markdown_it.token import Token
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from backtalk.errors import InputError
from backtalk.feedback.record import MAX_TEXT_LENGTH
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import LINE, TextFile
from backtalk.text.replacing import replace_ranges
from backtalk.translation.documents.document import Document, DocumentOptions, Segment, language_tag
from backtalk.translation.documents.inline import has_letters
from backtalk.translation.documents.markdown_inline import InlineText
from backtalk.translation.documents.markdown_parser import MAX_NESTING, parse_blocks
from backtalk.translation.documents.text_files import encode
from backtalk.translation.markup import split_html

_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*(?:\r\n?|\n)(.*?[\r\n])(?:\1|\.\.\.)[ \t]*(?![^\r\n])")
_TRANSLATED_KEYS = frozenset(["title", "subtitle", "description", "summary", "excerpt", "linktitle", "sidebar_label"])


@dataclass(frozen=True)
class _Block:
    """A range of the file. `write` takes the segments' translations, and returns None if the range stays."""

    start: int
    end: int
    segments: Sequence[Segment]
    write: Callable[[Sequence[str]], str | None]


def read(file: File, options: DocumentOptions) -> Document:
    source, notes, warnings = TextFile(file, options.encoding), list[str](), list[str]()
    text, blocks, body_start = source.whole(), list[_Block](), 0
    # A page may also start with a horizontal rule.
    if (front := _FRONT_MATTER.match(text)) and re.search(r"(?<![^\r\n])[\w\"'-]+ *[:=]", front[2]):
        body_start = front.end()
        if front[1] == "---":
            blocks += _front_matter(file.name, front, options)
        else:
            notes.append(f"{file.name}: front matter in TOML is not translated.")
    blocks += _Body(file.name, text, body_start, warnings).blocks()
    if re.search(r"\]\(#\w", text):
        notes.append(
            f"{file.name} has links to its own headings. Check them, since a heading's anchor follows its text."
        )

    def write(translations: Sequence[str]) -> bytes:
        rest = iter(translations)
        written = ((block, block.write(list(islice(rest, len(block.segments))))) for block in blocks)
        edits = [(block.start, block.end, new) for block, new in written if new is not None]
        return encode(replace_ranges(text, edits), source)

    return Document([segment for block in blocks for segment in block.segments], write, notes, warnings)


def _front_matter(name: str, front: re.Match[str], options: DocumentOptions) -> Iterator[_Block]:
    """Yield the values that readers see, and the language. Other values, such as a layout or tags, are names."""
    try:
        root = YAML(typ="safe", pure=True).compose(front[2])
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it cannot be read"
        raise InputError(
            f"{name}, line {mark.line + 2 if mark else 1}: the front matter is not valid YAML: {cause}. "
            "Put quotes around a value that has a colon."
        ) from None
    for key, value in root.value if isinstance(root, MappingNode) else ():
        # An alias has the place of its anchor, and other values may refer to an anchor.
        if not (isinstance(key, ScalarNode) and isinstance(value, ScalarNode)) or value.anchor:
            continue
        start = front.start(2) + value.start_mark.index
        end = start + len(front[2][value.start_mark.index : value.end_mark.index].rstrip())
        if key.value in ("lang", "language") and re.fullmatch(r"[a-z]{2,3}(?:[-_]\w+)*", value.value):
            tag = language_tag(options.target_language)
            # YAML 1.1 reads a bare `no` as false.
            yield _Block(start, end, [], partial(_constant, json.dumps(tag) if value.style or tag == "no" else tag))
        elif key.value.lower() in _TRANSLATED_KEYS and str(value.tag).endswith(":str") and has_letters(value.value):
            segment = Segment(value.value.strip(), f"line {value.start_mark.line + 2}")
            yield _Block(start, end, [segment], partial(_yaml_string, segment.text))


def _constant(text: str, translations: Sequence[str]) -> str:
    return text


def _yaml_string(old: str, translations: Sequence[str]) -> str | None:
    """A JSON string is a YAML string too, once the characters that YAML does not print are escaped."""
    written = json.dumps(translations[0], ensure_ascii=False)
    written = re.sub("[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", written)
    return None if translations[0] == old else written


class _Body:
    def __init__(self, name: str, text: str, start: int, warnings: list[str]):
        self._name, self._lines, self._warnings = name, LINE.findall(text, start), warnings
        self._starts = list(accumulate(map(len, self._lines), initial=start))
        self._first_number = max(1, len(LINE.findall(text, 0, start)))
        self._tokens, self._references = parse_blocks(text[start:])
        self._cell_end = 0

    def blocks(self) -> Iterator[_Block]:
        for parent, token in zip([Token("", "", 0), *self._tokens], self._tokens, strict=False):
            if token.map and token.level >= MAX_NESTING - 1:
                raise self._refusal(token.map[0], "lists and quotations are nested too deeply. Flatten them")
            if token.map and has_letters(token.content) and parent.type != "admonition_title_open":
                if token.type == "inline":
                    yield from self._inline(token, token.map[0], parent)
                elif token.type == "html_block":
                    yield from self._html(token.content.strip(), token.map[0])

    def _refusal(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._name}, line {self._first_number + line}: {cause}.")

    def _inline(self, token: Token, line: int, parent: Token) -> Iterator[_Block]:
        is_cell, place = parent.tag in ("td", "th"), f"line {self._first_number + line}"
        if len(re.sub(r";base64,[\w+/=]+", "", token.content)) > MAX_TEXT_LENGTH:
            raise self._refusal(line, f"the paragraph is over the limit of {MAX_TEXT_LENGTH:,} characters. Break it up")
        text = InlineText(token.content, place, self._references)

        def write(translations: Sequence[str]) -> str | None:
            new = text.write(translations, self._warnings)
            if new is not None and parent.markup.startswith("#"):
                new = re.sub(r"(?<!\S)(?=#+\Z)", r"\\", new)
            return new.replace("|", "\\|") if new and is_cell else new

        yield from self._located(token.content, line, text.segments, write, is_cell)

    def _html(self, content: str, line: int) -> Iterator[_Block]:
        split = split_html(content)

        def write(translations: Sequence[str]) -> str | None:
            if list(translations) == list(split.pieces):
                return None
            # An empty line would end the block of HTML.
            return split.join([re.sub(r"\n\s*\n", "\n", each) for each in translations])

        segments = [Segment(piece, f"line {self._first_number + line}") for piece in split.pieces]
        yield from self._located(content, line, segments, write, False)

    def _located(
        self,
        content: str,
        line: int,
        segments: Sequence[Segment],
        write: Callable[[Sequence[str]], str | None],
        is_cell: bool,
    ) -> Iterator[_Block]:
        """Find a token's content in the file. The parser gives its first line, and removes its containers' signs."""
        parts, lines = content.split("\n"), self._lines
        first, last = parts[0].strip(), line + len(parts) - 1
        if is_cell:
            first = first.replace("|", "\\|")
            start = lines[line].find(first, max(0, self._cell_end - self._starts[line]))
            end = start + len(first)
            self._cell_end = self._starts[line] + end
        else:
            start, end = lines[line].rfind(first), lines[last].rfind(parts[-1].strip())
            end += len(parts[-1].strip()) * (end >= 0)
        if min(start, end) < 0:
            self._warnings.append(
                f"line {self._first_number + line}: The text has unusual spacing, and is not translated."
            )
        elif segments:
            # A new line inside a list or a quotation needs the signs that the second line has.
            second = lines[line + 1].rstrip() if len(parts) > 1 else ""
            own = parts[1].rstrip() if len(parts) > 1 else ""
            signs = second.removesuffix(own) if second.endswith(own) else second.removesuffix(own.lstrip())
            newline = lines[line][len(lines[line].rstrip("\r\n")) :] + signs if len(parts) > 1 else " "

            def with_signs(translations: Sequence[str]) -> str | None:
                return None if (new := write(translations)) is None else new.replace("\n", newline)

            yield _Block(self._starts[line] + start, self._starts[last] + end, segments, with_signs)
