"""Text to token ids and back, with the position of each token in the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import regex
from rapidfuzz.distance import Levenshtein

from backtalk.models.tokenizer import Tokenizer
from backtalk.text.words import GRAPHEME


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

    def __init__(self, tokenizer: Any):
        self.tokenizer = tokenizer
        added = {index: token.content for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        control = added | dict(zip(tokenizer.all_special_ids, tokenizer.all_special_tokens, strict=True))
        # M2M100 keeps its language tags apart from its vocabulary.
        control |= getattr(tokenizer, "id_to_lang_token", {})
        tokens = {*control.values(), *getattr(tokenizer, "supported_language_codes", ())}
        super().__init__(tokens, control, tokenizer.unk_token_id)

    def encode_target(self, text: str) -> Tokens:
        ids, offsets = self._encode_with_offsets(text)
        lost = [match for match in regex.finditer(GRAPHEME, text) if not self._survives(match[0], True)]
        starts, ends = [match.start() for match in lost], [match.end() for match in lost]
        learnable = [
            token not in self.control_ids and bisect_right(ends, left) >= bisect_left(starts, right)
            for token, (left, right) in zip(ids, offsets, strict=True)
        ]
        unknown = self.unknown_id
        ids = [unknown if token in self.control_ids and unknown is not None else token for token in ids]
        return Tokens(ids, offsets, learnable, [match[0] for match in lost])

    def locate(self, ids: Sequence[int]) -> list[tuple[int, int]]:
        """Return the start and end of each token of an output in its decoded text."""
        ends = [len(self.decode(ids[: count + 1])) for count in range(len(ids))]
        return list(zip([0, *ends], ends, strict=False))

    def _decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def _encode(self, text: str, *, target: bool) -> list[int]:
        side = {"text_target" if target else "text": text}
        return list(self.tokenizer(**side, add_special_tokens=False, split_special_tokens=True)["input_ids"])

    def _encode_with_offsets(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        if self.tokenizer.is_fast:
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
