"""A frozen multilingual encoder, which gives features to the estimators and the marker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from backtalk.models.batching import by_tokens
from backtalk.models.decoding import mask_of, pad
from backtalk.models.network.linear import speed_up

_MAX_TOKENS = 256
_BATCH_TOKENS = 1024


@dataclass(frozen=True)
class Encoded:
    """`states` [2, T, H] are from a middle layer and the last layer. `offsets` are the tokens' spans in the text."""

    states: Tensor
    offsets: list[tuple[int, int]]


class TextEncoder:
    def __init__(self, model: Any, tokenizer: Any, dtype: torch.dtype):
        speed_up(model, dtype)
        self._model, self._tokenizer = model, tokenizer
        self.width: int = model.config.hidden_size

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> dict[str, Encoded]:
        """Return the encoding of each distinct text, truncated to 256 tokens."""
        distinct, device = list(dict.fromkeys(texts)), self._model.device
        limit = min(_MAX_TOKENS, self._model.config.max_position_embeddings - 2)
        tokens = self._tokenizer(
            distinct, truncation=True, max_length=limit, split_special_tokens=True, return_offsets_mapping=True
        )
        lengths, encoded = [len(row) for row in tokens["input_ids"]], {}
        for batch in by_tokens(sorted(range(len(distinct)), key=lengths.__getitem__), lengths, _BATCH_TOKENS):
            rows = [tokens["input_ids"][index] for index in batch]
            layers = self._model(
                input_ids=pad(rows, self._tokenizer.pad_token_id, device),
                attention_mask=mask_of(rows, device),
                output_hidden_states=True,
            ).hidden_states
            both = torch.stack([layers[2 * len(layers) // 3], layers[-1]], dim=1).cpu()
            for index, states in zip(batch, both, strict=True):
                encoded[distinct[index]] = Encoded(states[:, : lengths[index]], tokens["offset_mapping"][index])
        return encoded


def similarities(source: Tensor, translation: Tensor) -> Tensor:
    """Return the [S, T] cosines between the [S, H] and the [T, H] states."""
    unit = torch.nn.functional.normalize
    return unit(source, dim=1) @ unit(translation, dim=1).T
