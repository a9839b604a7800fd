"""What a converted model's folder holds beside CTranslate2's own files, and the tokenizers that read it."""

import json
from pathlib import Path

from pydantic import BaseModel

from backtalk.models.tokenizer import Tokenizer
from backtalk.models.translator import PromptTemplate

METADATA_FILE, TOKENIZER, PIECES, PIECE_IDS = "form.json", "tokenizer.json", "source.spm", "pieces.json"


class ExportMetadata(BaseModel):
    """What the policy had worked out about its model. CTranslate2's tokens are the ids, written as digits."""

    source_language: str
    target_language: str
    frame: PromptTemplate
    end_ids: list[int]
    max_source_tokens: int
    max_target_tokens: int
    control_tokens: list[str]
    control_ids: list[int]
    unknown_id: int | None


class _Fast(Tokenizer):
    def __init__(self, folder: Path, form: ExportMetadata):
        import tokenizers

        super().__init__(form.control_tokens, form.control_ids, form.unknown_id)
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def _encode(self, text: str, *, target: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids))


class _Pieces(Tokenizer):
    """SentencePiece, with ids from a table of their own, as Marian and M2M100 have it."""

    def __init__(self, folder: Path, form: ExportMetadata):
        from sentencepiece import SentencePieceProcessor

        super().__init__(form.control_tokens, form.control_ids, form.unknown_id)
        self._model = SentencePieceProcessor(model_proto=(folder / PIECES).read_bytes())
        self._ids: dict[str, int] = json.loads((folder / PIECE_IDS).read_bytes())
        self._pieces = {index: piece for piece, index in self._ids.items()}

    def _encode(self, text: str, *, target: bool) -> list[int]:
        return [self._ids.get(piece, self.unknown_id or 0) for piece in self._model.encode(text, out_type=str)]

    def _decode(self, ids: list[int]) -> str:
        return str(self._model.decode([self._pieces[each] for each in ids if each in self._pieces])).replace("▁", " ")


def load_tokenizer(folder: Path, form: ExportMetadata) -> Tokenizer:
    return (_Pieces if (folder / PIECES).exists() else _Fast)(folder, form)
