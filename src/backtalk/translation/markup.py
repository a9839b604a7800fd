"""Splitting HTML into the texts that need translating. All else is copied, and no output of a model becomes markup."""

import html
import re
from collections import Counter
from collections.abc import Callable, Sequence
from html.parser import HTMLParser
from itertools import accumulate

from backtalk.text import markup_patterns as patterns
from backtalk.text.placeholders import PlaceholderFinder
from backtalk.text.split_text import SplitText

_VOID = frozenset(
    ["area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"]
)
# The start tag of one of these elements ends an open element of the same name.
_SELF_ENDING = frozenset(["p", "li", "dt", "dd", "tr", "td", "th", "option"])
_TRANSLATED_ATTRIBUTES = frozenset(["alt", "title", "placeholder", "aria-label", "aria-description"])
_TRANSLATED_META = re.compile(r"(?i)(?:(?:og|twitter):)?(?:description|title)|keywords")
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/>=]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]++)""")
_TAG = re.compile(r"""</?[A-Za-z](?:[^<>"'=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|["'=]){0,150}+>""")
_MARKUP = re.compile(rf"({_TAG.pattern}|<!--[^<>]*-->|{patterns.ENTITY})")
_MAX_PIECE_LENGTH = 10_000
_BETWEEN_CONTROLS = re.compile(r"(?i)</(?:a|button|label)>\s*+<(?:a|button|label)\b")
_find_placeholders = PlaceholderFinder()
_SPACE = " \t\n\r\f"


class _Splitter(HTMLParser):
    """Finds the runs of text and inline elements, and the start tags that have attributes to translate."""

    def __init__(self, text: str):
        super().__init__(convert_charrefs=True)
        self._text, self._line_starts = text, [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.runs: list[tuple[int, int]] = []
        self.tags: dict[str, list[tuple[int, int, str]]] = {}
        self._open: list[tuple[str, bool, bool]] = []
        self._open_names = Counter[str]()
        self._run_start: int | None = None
        # `close` would take quadratic time on unfinished tags. What `feed` leaves unread stays in `rawdata`.
        self.feed(text)
        unread = len(text) - len(self.rawdata)
        is_markup = self.cdata_elem or re.match(r"<[A-Za-z!/?]", self.rawdata)
        if not is_markup:
            self.handle_data(self.rawdata)
        self._end_run(unread if is_markup else len(text))

    @property
    def _position(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    @property
    def _state(self) -> tuple[bool, bool]:
        """Whether the text here is kept, and whether it is inside an inline element that is kept whole."""
        return self._open[-1][1:] if self._open else (False, False)

    def _end_run(self, end: int) -> None:
        if self._run_start is not None:
            self.runs.append((self._run_start, end))
        self._run_start = None

    def handle_data(self, data: str) -> None:
        if self._run_start is None and not self._state[0]:
            self._run_start = self._position

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._close_implied(tag)
        raw, (kept, in_kept_inline) = self.get_starttag_text() or "", self._state
        values = {name: (value or "").lower() for name, value in attrs}
        forbidden = patterns.NOT_TO_TRANSLATE.search(raw) is not None
        kept = kept and (in_kept_inline or values.get("translate") != "yes")
        is_inline = tag not in patterns.BLOCK_ELEMENTS and _TAG.fullmatch(raw) is not None and kept == self._state[0]
        if is_inline:
            self.handle_data("")
        elif not in_kept_inline:
            self._end_run(self._position)
        if not (kept or forbidden) and (attributes := _attributes_to_translate(tag, raw, values)):
            self.tags[raw] = attributes
        if tag not in _VOID and not raw.endswith("/>"):
            starts_kept = forbidden or tag in patterns.KEPT_ELEMENTS
            self._open.append((tag, kept or starts_kept, in_kept_inline or (starts_kept and is_inline and not kept)))
            self._open_names[tag] += 1

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)

    def _close_implied(self, tag: str) -> None:
        last = self._open[-1][0] if self._open else ""
        if (last == tag and tag in _SELF_ENDING) or (last == "p" and tag in patterns.BLOCK_ELEMENTS and tag != "br"):
            self._open_names[self._open.pop()[0]] -= 1

    def handle_endtag(self, tag: str) -> None:
        while self._open_names[tag]:
            self._open_names[name := self._open.pop()[0]] -= 1
            if name == tag:
                break
        kept, in_kept_inline = self._state
        if (tag in patterns.BLOCK_ELEMENTS or kept) and not in_kept_inline:
            self._end_run(self._position)

    def handle_comment(self, data: str) -> None:
        """A plain comment stays in its sentence, as a tag does."""
        if not self._state[1] and not (
            self._text.startswith(f"<!--{data}-->", self._position) and not re.search("[<>]", data)
        ):
            self._end_run(self._position)

    def handle_decl(self, decl: str) -> None:
        self._end_run(self._position)

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Read `<![...>` as a comment, as browsers do. The parser would raise an error for an unknown keyword."""
        return self.parse_bogus_comment(i, report)


def _attributes_to_translate(tag: str, raw: str, values: dict[str, str]) -> list[tuple[int, int, str]]:
    """Return the start and end in the tag, and the text, of each attribute value that people read."""
    names = set(_TRANSLATED_ATTRIBUTES) if tag not in ("link", "style") else set()
    if tag == "meta" and _TRANSLATED_META.fullmatch(values.get("name") or values.get("property") or ""):
        names.add("content")
    if tag == "input" and values.get("type") in ("button", "submit", "reset"):
        names.add("value")
    names |= {"label"} if tag in ("option", "optgroup") else set()
    found = (each for each in _ATTRIBUTE.finditer(raw) if each[1].lower() in names) if names & values.keys() else ()
    texts = ((each, html.unescape(each[2][1:-1] if each[2][0] in "\"'" else each[2])) for each in found)
    return [(*each.span(2), " ".join(text.split())) for each, text in texts if any(map(str.isalpha, text))]


def _without_translated_values(markup: str) -> str:
    return _ATTRIBUTE.sub(lambda each: each[1] if each[1].lower() in _TRANSLATED_ATTRIBUTES else each[0], markup)


def _change_text(text: str, change: Callable[[str], str], kept: Callable[[str], bool]) -> str:
    """Apply `change` to all of the text but its `kept` code, such as a `code` element or a template's condition."""
    parts, done = [], 0
    for each in _find_placeholders(text):
        is_code = each.kind == "value" or (each.kind == "tag" and not _MARKUP.fullmatch(each.text) and each.element)
        if is_code and kept(each.text):
            parts += [change(text[done : each.start]), each.text]
            done = each.end
    return "".join(parts) + change(text[done:])


def _escape_unknown(translation: str, source: str) -> str:
    """Escape a translation, except for the markup and code that its source has too, and for characters' entities."""
    known = set(map(_without_translated_values, _MARKUP.findall(source)))

    def escape(text: str) -> str:
        parts = _MARKUP.split(text)
        for at, part in enumerate(parts):
            if not (at % 2 and (_without_translated_values(part) in known or _is_character(part))):
                parts[at] = html.escape(part, quote=False)
        return "".join(parts)

    return _change_text(translation, escape, {each.text for each in _find_placeholders(source)}.__contains__)


def _is_character(markup: str) -> bool:
    return markup.startswith("&") and html.unescape(markup) != markup


def _on_one_line(run: str) -> str:
    """Collapse the white space in a run, as a browser does. That between the links of a menu is kept."""

    def collapse(text: str) -> str:
        parts = _MARKUP.split(text)
        for at in range(0, len(parts), 2):
            if parts[at].strip(_SPACE) or not _BETWEEN_CONTROLS.match("".join(parts[max(0, at - 1) : at + 2])):
                parts[at] = re.sub(f"[{_SPACE}]+", " ", parts[at])
        return "".join(parts)

    body = run.strip(_SPACE)
    return run.replace(body, _change_text(body, collapse, lambda code: True), 1)


def _is_plain_gap(gap: str) -> bool:
    """Whether the markup between two runs can stay in one piece with them, since the pipeline will not touch it."""
    names = {name.lower() for name in re.findall(r"</?(\w+)", gap)}
    is_kept = not names.isdisjoint(patterns.KEPT_ELEMENTS) or patterns.NOT_TO_TRANSLATE.search(gap)
    return not is_kept and not _TAG.sub("", gap).strip(_SPACE)


def _pieces(text: str, runs: Sequence[tuple[int, int]]) -> list[tuple[int, int, str]]:
    """Return the start, end and source of each piece.

    Neighbouring runs form one piece, so that a correction of a whole fragment of HTML is found in the memory.
    """
    pieces: list[tuple[int, int, str]] = []
    for start, end in [(0, 0), *runs, (len(text), len(text))]:
        run = _on_one_line(text[start:end])
        if pieces and end - pieces[-1][0] <= _MAX_PIECE_LENGTH and _is_plain_gap(gap := text[pieces[-1][1] : start]):
            pieces[-1] = pieces[-1][0], end, pieces[-1][2] + gap + run
        else:
            pieces.append((start, end, run))
    return [piece for piece in pieces if any(map(str.isalpha, _MARKUP.sub("", piece[2])))]


def split_html(text: str) -> SplitText:
    """Return the pieces of text with their tags, and then the values of the attributes that people read."""
    splitter = _Splitter(text)
    pieces, values = _pieces(text, splitter.runs), [value for each in splitter.tags.values() for *_, value in each]

    def join(translations: Sequence[str]) -> str:
        parts, done = [], 0
        for (start, end, source), translation in zip(pieces, translations, strict=False):
            parts += [text[done:start], _escape_unknown(translation, source)]
            done = end
        translated, new_tags = iter(translations[len(pieces) :]), {}
        for raw, attributes in splitter.tags.items():
            new_tags[raw] = raw
            for (start, end, value), new in reversed([(each, next(translated)) for each in attributes]):
                if new != value:
                    new_tags[raw] = f'{new_tags[raw][:start]}"{html.escape(new)}"{new_tags[raw][end:]}'
        joined = "".join(parts) + text[done:]
        return _TAG.sub(lambda tag: new_tags.get(tag[0], tag[0]), joined) if new_tags else joined

    return SplitText([*(source for *_, source in pieces), *values], join)
