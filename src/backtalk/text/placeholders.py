"""Finding the parts of a text that must pass through translation unchanged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import regex

from backtalk.text.words import GRAPHEME

# Without a limit, a run of opening braces would be read to its end from each of them.
_MAX_BRACE_DEPTH = 12


def _braces(depth: int) -> str:
    """Return a pattern for balanced braces that are nested up to `depth` deep."""
    inner = f"|{_braces(depth - 1)}" if depth > 1 else ""
    return r"\{(?:[^{}]{1,200}+" + inner + r"){0,20}+\}"


_TAG = r"</?(?:[A-Za-z][\w:.-]*(?:\s[^<>]*)?|\d+)/?>|<!--[^<>]*-->"
_EMOJI = r"(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[0-9#*]\uFE0F?\u20E3)" + GRAPHEME
_VALUE = "|".join(
    [
        r"""(?:\b[a-z]{2,8}://|\bwww\.)(?:\([^\s<>()]*\)|[^\s<>"“”()])+(?<![.,;:!?'’\]»。，])""",
        r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+",
        "[$%#]?" + _braces(_MAX_BRACE_DEPTH),
        r"(?<!\d)%(?:\d+\$|\(\w+\))?[-+0#]?\d*(?:\.\d+)?l{0,2}[sdifuxXeEgGc@]",
        r"(?<!\d)%\d\b",
        r"&(?:[A-Za-z]\w{1,9}|#\d+|#x[0-9A-Fa-f]+);",
    ]
)
# A word with a character that the model cannot encode is protected whole. In scripts without spaces, only that
# character is protected.
_WORD_OR_SYMBOL = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}]+|(?![\s\p{Pi}\p{Pf}\p{Pd}\p{C}])" + GRAPHEME)


@dataclass(frozen=True)
class Placeholder:
    """A part of a text that must not be translated. A value stands for a word; tags and emoji are not words."""

    start: int
    end: int
    text: str
    kind: Literal["tag", "emoji", "value"]


class PlaceholderFinder:
    """Finds tags, emoji, variables, URLs and e-mail addresses, and any text that a given model would corrupt.

    Args:
        control_tokens: the model's special tokens, which must not reach it as text.
        can_read: says whether the model's tokenizer can encode a text.
    """

    def __init__(self, control_tokens: Iterable[str] = (), can_read: Callable[[str], bool] | None = None):
        self._can_read = can_read
        self._pattern = regex.compile(
            rf"(?P<tag>{_TAG})|(?P<emoji>{_EMOJI})|{_VALUE}|\L<control>",
            control=[token for token in control_tokens if token.strip()] or ["</s>"],
        )

    def __call__(self, text: str) -> list[Placeholder]:
        """Return the placeholders of `text`, in order."""
        found: list[Placeholder] = []
        for match in self._pattern.finditer(text):
            found += self._unreadable(text, found[-1].end if found else 0, match.start())
            found.append(
                Placeholder(*match.span(), match[0], "tag" if match["tag"] else "emoji" if match["emoji"] else "value")
            )
        return found + self._unreadable(text, found[-1].end if found else 0, len(text))

    def _unreadable(self, text: str, start: int, end: int) -> list[Placeholder]:
        if self._can_read is None or self._can_read(text[start:end]):
            return []
        pieces = _WORD_OR_SYMBOL.finditer(text, start, end)
        return [Placeholder(*piece.span(), piece[0], "value") for piece in pieces if not self._can_read(piece[0])]
