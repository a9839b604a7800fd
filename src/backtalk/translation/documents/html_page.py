"""HTML pages. The pipeline's own parser finds the text; this adds the page's language, direction and encoding."""

import codecs
import hashlib
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from itertools import accumulate

from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.text.languages import base_language, is_right_to_left
from backtalk.text.markup_patterns import NOT_TO_TRANSLATE
from backtalk.text.replacing import replace_ranges
from backtalk.translation.documents.document import Document, DocumentOptions, Segment, language_tag
from backtalk.translation.documents.text_files import encode
from backtalk.translation.markup import split_html

_CHARSET = re.compile(r"""(?i)(<meta\s[^<>]{0,200}?charset\s*=\s*["']?|\A\s*<\?xml[^<>]*encoding=["'])([\w-]+)""")
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]++))?""")
# An embedded picture may be longer than the limit on a paragraph.
_EMBEDDED = re.compile(r"""(?<=;base64,)[A-Za-z0-9+/=]{200}[A-Za-z0-9+/=\s]*+(?=["')])""")
_HASHED = re.compile(r"(?<=;base64,)[0-9a-f]{64}")


def read(file: File, options: DocumentOptions) -> Document:
    source = TextFile(file, options.encoding, _declared_encoding(file))
    original, embedded = source.whole(), dict[str, str]()

    def set_aside(found: re.Match[str]) -> str:
        embedded[key := hashlib.sha256(found[0].encode()).hexdigest()] = found[0]
        return key

    split = split_html(text := _EMBEDDED.sub(set_aside, original))
    # The pieces are sent as the pipeline itself would send them, so that a long page shows progress.
    segments = list(map(Segment, split.pieces, _places(text, split.pieces)))

    def write(translations: Sequence[str]) -> bytes:
        page = split.join(translations)
        if not source.encoding.startswith("utf-16"):
            page = _declare_utf8(page, is_new=not page.isascii() and (text.isascii() or source.encoding != "utf-8"))
        page = replace_ranges(page, _LanguageEdits(page, options).edits)
        return encode(_HASHED.sub(lambda key: embedded.get(key[0], key[0]), page), source)

    return Document(segments, write)


def _declared_encoding(file: File) -> str | None:
    if not (found := _CHARSET.search(file.start(20_000).decode("latin-1"))):
        return None
    try:
        name = codecs.lookup(found[2]).name
    except LookupError:
        return None
    # Browsers read these two as Windows-1252.
    return "cp1252" if name in ("ascii", "iso8859-1") else name


def _declare_utf8(page: str, is_new: bool) -> str:
    """Correct the declared encoding. If there is none, add it where a browser would now guess wrongly."""
    if _CHARSET.search(page, 0, 20_000):
        head = _CHARSET.sub(lambda old: old[0] if old[2].lower() == "utf-8" else f"{old[1]}utf-8", page[:20_000])
        return head + page[20_000:]
    first = (re.search(rf"(?i)<{name}(?:\s[^<>]*+)?>", page) for name in ("head", "html", "!doctype"))
    after = next(filter(None, first), None) if is_new else None
    return f'{page[: after.end()]}<meta charset="utf-8"/>{page[after.end() :]}' if after else page


def _places(text: str, pieces: Sequence[str]) -> Iterator[str]:
    """Yield the lines of each piece. Pieces differ from the page in white space, and attributes follow all text."""
    lines = ["".join(line.split()) for line in text.split("\n")]
    compact, ends, position = "".join(lines), list(accumulate(map(len, lines))), 0
    for piece in ("".join(each.split()) for each in pieces):
        start = compact.find(piece, position, position + 100_000 + len(piece))
        start = compact.find(piece) if start < 0 else start
        if start < 0:
            yield "an attribute"
            continue
        position = start + len(piece)
        first, last = bisect(ends, start) + 1, bisect(ends, position - 1) + 1
        yield f"line {first}" if first == last else f"lines {first}-{last}"


class _LanguageEdits(HTMLParser):
    """Sets `lang` and `dir` on the page, and on the elements that were marked as being in the source language."""

    def __init__(self, text: str, options: DocumentOptions):
        super().__init__()
        self._options, self._line_starts = options, [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.edits: list[tuple[int, int, str]] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        raw, old = self.get_starttag_text() or "", {name: (value or "").lower() for name, value in attrs}
        source, target = self._options.source_language, self._options.target_language
        names = ["content"] if tag == "meta" and old.get("http-equiv") == "content-language" else ["lang", "xml:lang"]
        is_kept = NOT_TO_TRANSLATE.search(raw) is not None
        new = {
            name: language_tag(target)
            for name in names
            if name in old and not is_kept and (tag == "html" or base_language(old[name]) == base_language(source))
        }
        new |= {"lang": language_tag(target)} if tag == "html" and not is_kept else {}
        turns = is_right_to_left(source) != is_right_to_left(target) and old.get("dir") != "auto"
        if turns and not is_kept and (tag == "html" or ((new or tag == "body") and "dir" in old)):
            new["dir"] = "rtl" if is_right_to_left(target) else "ltr"
        if new:
            line, column = self.getpos()
            start = self._line_starts[line - 1] + column
            self.edits.append((start, start + len(raw), _with_attributes(raw, tag, new)))

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Read `<![...>` as a comment, as browsers do. The parser would raise an error for an unknown keyword."""
        return self.parse_bogus_comment(i, report)


def _with_attributes(raw: str, tag: str, values: dict[str, str]) -> str:
    missing = dict(values)

    def changed(found: re.Match[str]) -> str:
        return f'{found[1]}="{value}"' if (value := missing.pop(found[1].lower(), None)) else found[0]

    raw, after_name = _ATTRIBUTE.sub(changed, raw), len(tag) + 1
    return raw[:after_name] + "".join(f' {name}="{value}"' for name, value in missing.items()) + raw[after_name:]
