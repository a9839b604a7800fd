"""Encoding source text as token ids, and decoding output ids as text."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex

from backtalk.text.words import GRAPHEME

_SPACES = regex.compile(r"[\t-\r\x1c-\x20\x85\u2028\u2029]+")
_GRAPHEME = regex.compile(GRAPHEME)
# Tokenizers refuse half of a surrogate pair, which a Python string can hold.
_SURROGATE = regex.compile(r"[\ud800-\udfff]")
# One character can carry any number of combining marks.
_MAX_CACHED_LENGTH = 32


class Tokenizer(ABC):
    """The part of a tokenizer that translating needs. Users' text is never encoded as a control token."""

    def __init__(self, control_tokens: Iterable[str], control_ids: Iterable[int], unknown_id: int | None):
        self.control_tokens, self.control_ids = sorted(control_tokens), frozenset(control_ids)
        self.unknown_id = unknown_id
        self._control = regex.compile(r"\L<tokens>", tokens=self.control_tokens)
        self._cached_survival = lru_cache(maxsize=20_000)(self._check_survival)

    @abstractmethod
    def _encode(self, text: str, *, target: bool) -> list[int]:
        """Return the ids of a text of either language, with no start or end token."""

    @abstractmethod
    def _decode(self, ids: list[int]) -> str:
        """Return the text of ids that hold no control token."""

    def defuse(self, text: str) -> str:
        """Break up control tokens. `split_special_tokens` is not enough: unigram models match them anyway."""
        return self._control.sub(lambda token: f"{token[0][0]} {token[0][1:]}", _SURROGATE.sub("\ufffd", text))

    def encode_source(self, text: str, before: str = "", after: str = "") -> list[int]:
        """Return the ids of source text, with no start or end token. `before` and `after` are not escaped."""
        return self._encode(before + self.defuse(text) + after, target=False)

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output on one line, without control tokens."""
        return _SPACES.sub(" ", self._decode([token for token in ids if token not in self.control_ids])).strip()

    def can_read(self, text: str) -> bool:
        return all(self._survives(character, False) for character in set(_GRAPHEME.findall(text)))

    def _survives(self, character: str, target: bool) -> bool:
        """Return whether the character can be encoded without being lost or changed."""
        check = self._cached_survival if len(character) <= _MAX_CACHED_LENGTH else self._check_survival
        return check(character, target)

    def _check_survival(self, character: str, target: bool) -> bool:
        if character.isspace():
            return True
        if _SURROGATE.search(character):
            return False
        ids = self._encode(character, target=target)
        if self.unknown_id in ids:
            return False
        # Normalisation would turn "10²" into "102".
        return unicodedata.category(character[0]) != "No" or self.decode(ids) == character
