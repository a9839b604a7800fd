"""Encoding text as token ids and decoding ids as text, with the position of each token in the text."""

import threading
import unicodedata
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import regex
from rapidfuzz.distance import Levenshtein

from backtalk.text.missing_letters import MISSING
from backtalk.text.words import GRAPHEME

_SPACES = regex.compile(r"[\t-\r\x1c-\x20\x85\u2028\u2029]+")
_GRAPHEME = regex.compile(GRAPHEME)
# Tokenizers refuse half of a surrogate pair, which a Python string can hold.
_SURROGATE = regex.compile(r"[\ud800-\udfff]")
# One character can carry any number of combining marks.
_MAX_CACHED_LENGTH = 32
# A call switches a Hugging Face tokenizer to the source or the target language, and a server calls from many threads.
_using_tokenizer = threading.Lock()


class Tokenizer(ABC):
    """The part of a tokenizer that translating needs. Users' text is never encoded as a control token."""

    target_gap: str | None = None
    """The white space between a prompt and a translation that continues it. If None, a translation is encoded alone."""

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

    def escape_control_tokens(self, text: str) -> str:
        """Break up control tokens. `split_special_tokens` is not enough: unigram models match them anyway."""
        return self._control.sub(lambda token: f"{token[0][0]} {token[0][1:]}", _SURROGATE.sub("\ufffd", text))

    def encode_source(self, text: str, before: str = "", after: str = "") -> list[int]:
        """Return the ids of source text, with no start or end token. `before` and `after` are not escaped."""
        return self._encode(before + self.escape_control_tokens(text) + after, target=False)

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output on one line, without control tokens."""
        return _SPACES.sub(" ", self._decode([token for token in ids if token not in self.control_ids])).strip()

    def decode_with_gaps(self, ids: Sequence[int]) -> str:
        """Do what `decode` does, but write `MISSING` for each unknown token."""
        if self.unknown_id not in ids:
            return self.decode(ids)
        # A sign that the vocabulary has takes the unknown token's place, so that the spaces around it are kept.
        sign = next((each for each in "*+=#@/;" if self.can_read(each) and each not in self.decode(ids)), None)
        stand_in = self._encode(f"a{sign}", target=True)[-1] if sign else None
        if sign is None or stand_in is None or self.decode([stand_in]) != sign:
            return self.decode(ids) + MISSING
        return self.decode([stand_in if token == self.unknown_id else token for token in ids]).replace(sign, MISSING)

    def encode_translation(self, text: str) -> list[int]:
        """Return the ids of target text, with no start or end token."""
        text = self.escape_control_tokens(text)
        context, skipped = self._target_context(text)
        return self._encode(context + text, target=True)[skipped:]

    def _target_context(self, text: str) -> tuple[str, int]:
        """Return what to encode before a translation in place of the prompt, and how many of the ids to drop then.

        SentencePiece puts a space before a text that it encodes alone, which a chat template may not have.
        """
        if self.target_gap is None or not text:
            return "", 0
        spaced = text[0].isspace()
        # Neither stand-in joins what follows it into one token.
        stand_in = "a" if spaced or self.target_gap else "\n"
        return stand_in + ("" if spaced else self.target_gap), len(self._encode(stand_in, target=True))

    def locate(self, ids: Sequence[int]) -> list[tuple[int, int]]:
        """Return the start and end of each token of an output in its decoded text."""
        ends = [len(self.decode(ids[: count + 1])) for count in range(len(ids))]
        return list(zip([0, *ends], ends, strict=False))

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


@dataclass(frozen=True)
class Tokens:
    """A tokenised translation, without its end token.

    Attributes:
        offsets: the start and end of each token in the text, in code points.
        learnable: False where the model cannot write the text's character, and must not learn a substitute.
        unwritable: the characters that the model cannot write.
    """

    ids: list[int]
    offsets: list[tuple[int, int]]
    learnable: list[bool]
    unwritable: list[str]

    def covering(self, start: int, end: int) -> list[int]:
        """Return the tokens of a span of characters.

        An empty span marks an omission, and gives the next token. At the end of the text that is the end token,
        whose index is `len(ids)`.
        """
        inside = [index for index, (left, right) in enumerate(self.offsets) if left < end and right > start]
        following = (index for index, (_, right) in enumerate(self.offsets) if right > start)
        return inside or [next(following, len(self.ids))]


class Vocabulary(Tokenizer):
    """Wraps a Hugging Face tokenizer, and also encodes translations for training."""

    def __init__(self, tokenizer: Any, tags: Iterable[str] = ()):
        self.tokenizer = tokenizer
        added = {index: token.content for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        control = added | dict(zip(tokenizer.all_special_ids, tokenizer.all_special_tokens, strict=True))
        # M2M100 keeps its language tags apart from its vocabulary.
        control |= getattr(tokenizer, "id_to_lang_token", {})
        control |= {tokenizer.convert_tokens_to_ids(tag): tag for tag in tags}
        tokens = {*control.values(), *getattr(tokenizer, "supported_language_codes", ())}
        super().__init__(tokens, control, tokenizer.unk_token_id)

    def encode_target(self, text: str) -> Tokens:
        context, skipped = self._target_context(text)
        ids, offsets = self._encode_with_offsets(context + text)
        if context:
            ids, offsets = ids[skipped:], offsets[skipped:]
            offsets = [(max(0, start - len(context)), max(1, end - len(context))) for start, end in offsets]
        lost = [match for match in regex.finditer(GRAPHEME, text) if not self._survives(match[0], True)]
        starts, ends = [match.start() for match in lost], [match.end() for match in lost]
        learnable = [
            token not in self.control_ids and bisect_right(ends, left) >= bisect_left(starts, right)
            for token, (left, right) in zip(ids, offsets, strict=True)
        ]
        unknown = self.unknown_id
        ids = [unknown if token in self.control_ids and unknown is not None else token for token in ids]
        return Tokens(ids, offsets, learnable, [match[0] for match in lost])

    def encode_with_control_tokens(self, text: str) -> list[int]:
        """Return the ids of a prompt, in which users' text must already be escaped."""
        with _using_tokenizer:
            return list(self.tokenizer(text, add_special_tokens=False)["input_ids"])

    def _decode(self, ids: list[int]) -> str:
        with _using_tokenizer:
            return str(self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def _encode(self, text: str, *, target: bool) -> list[int]:
        side = {"text_target" if target else "text": text}
        with _using_tokenizer:
            return list(self.tokenizer(**side, add_special_tokens=False, split_special_tokens=True)["input_ids"])

    def _encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        if self.tokenizer.is_fast:
            with _using_tokenizer:
                encoding = self.tokenizer(
                    text_target=text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
                )
            return list(encoding["input_ids"]), [tuple(offset) for offset in encoding["offset_mapping"]]
        ids = self._encode(text, target=True)
        pieces = [
            "\ufffd" if piece == self.tokenizer.unk_token else piece.replace("▁", " ")
            for piece in self.tokenizer.convert_ids_to_tokens(ids)
        ]
        return ids, _align_pieces(pieces, text)


def _align_pieces(pieces: Sequence[str], text: str) -> list[tuple[int, int]]:
    """Find each SentencePiece token in the text, which it may have normalised, by edit distance."""
    joined = "".join(pieces)
    # SentencePiece puts a space before the text.
    positions = [0] * len(joined) + [len(text)]
    for edit in Levenshtein.opcodes(joined, f" {text}"):
        for step in range(edit.src_end - edit.src_start):
            positions[edit.src_start + step] = max(0, min(edit.dest_start + step, edit.dest_end) - 1)
    offsets = []
    for piece, end in zip(pieces, accumulate(map(len, pieces)), strict=True):
        # A token's leading space is not part of its word, and a bare space belongs to the word that follows.
        start = end - len(piece.lstrip(" "))
        offsets.append((positions[start], min(len(text), max(positions[end], positions[start] + 1))))
    return offsets
