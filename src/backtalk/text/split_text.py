"""A structured text, such as HTML, as the pieces that need translating."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class SplitText(NamedTuple):
    """`join` takes a translation of each piece, and returns the translation of the whole text."""

    pieces: list[str]
    join: Callable[[Sequence[str]], str]


def unsplit(text: str) -> SplitText:
    return SplitText([text], lambda translations: translations[0])
