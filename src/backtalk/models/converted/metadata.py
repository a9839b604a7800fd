"""The files that Backtalk adds to a converted model's folder, and the tokenizers that are loaded from them."""

import json
from pathlib import Path

from pydantic import BaseModel

from backtalk.models.tokenizer import Tokenizer
from backtalk.models.translator import PromptTemplate

METADATA_FILE, TOKENIZER_FILE = "form.json", "tokenizer.json"
PIECES_FILE, PIECE_IDS_FILE = "source.spm", "pieces.json"


class ExportMetadata(BaseModel):
    """What the decoder needs to know about the model. CTranslate2's tokens are the ids, written as digits."""

    source_language: str
    target_language: str
    frame: PromptTemplate
    end_ids: list[int]
    max_source_tokens: int
    max_target_tokens: int
    control_tokens: list[str]
    control_ids: list[int]
    unknown_id: int | None


class _FastTokenizer(Tokenizer):
    def __init__(self, folder: Path, metadata: ExportMetadata):
        import tokenizers

        super().__init__(metadata.control_tokens, metadata.control_ids, metadata.unknown_id)
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def _encode(self, text: str, *, target: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids))


class _SentencePieceTokenizer(Tokenizer):
    """SentencePiece with a separate table of ids, as Marian and M2M100 use it."""

    def __init__(self, folder: Path, metadata: ExportMetadata):
        from sentencepiece import SentencePieceProcessor

        super().__init__(metadata.control_tokens, metadata.control_ids, metadata.unknown_id)
        self._model = SentencePieceProcessor(model_proto=(folder / PIECES_FILE).read_bytes())
        self._ids: dict[str, int] = json.loads((folder / PIECE_IDS_FILE).read_bytes())
        self._pieces = {index: piece for piece, index in self._ids.items()}

    def _encode(self, text: str, *, target: bool) -> list[int]:
        return [self._ids.get(piece, self.unknown_id or 0) for piece in self._model.encode(text, out_type=str)]

    def _decode(self, ids: list[int]) -> str:
        return str(self._model.decode([self._pieces[each] for each in ids if each in self._pieces])).replace("▁", " ")


def load_tokenizer(folder: Path, metadata: ExportMetadata) -> Tokenizer:
    return (_SentencePieceTokenizer if (folder / PIECES_FILE).exists() else _FastTokenizer)(folder, metadata)
