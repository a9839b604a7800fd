"""The estimators of Kreutzer (2020): a bilingual CNN (§4.3.1), and the same CNN over biLSTM states (§5.3.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from backtalk.learning.estimators.network import EstimatorNetwork, TranslationPair
from backtalk.models.policy import Policy
from backtalk.progress import ProgressCallback

_WIDTHS = range(2, 16)
_MAX_TOKENS = 100
# The translator's embeddings are projected to this size, which keeps an epoch within a minute on a CPU.
_SIZE = 64
_PADDING = -1


class Convolutional(EstimatorNetwork):
    learning_rate = 1e-3

    def __init__(self, policy: Policy, *, recurrent: bool):
        super().__init__()
        self._vocabulary = policy.vocabulary
        self._embeddings = nn.functional.normalize(policy.model.get_input_embeddings().weight.detach(), dim=1)
        self.projections = nn.ModuleList(nn.Linear(self._embeddings.shape[1], _SIZE, bias=False) for _ in range(2))
        self.lstms = nn.ModuleList(
            nn.LSTM(_SIZE, _SIZE // 2, bidirectional=True, batch_first=True) for _ in range(2 * recurrent)
        )
        filters = 50 if recurrent else 20
        self.filters = nn.ModuleList(nn.Conv1d(2 * _SIZE, filters, width) for width in _WIDTHS)
        self.output = nn.Sequential(nn.Dropout(0.5), nn.Linear(filters * len(_WIDTHS), 1))

    def read(self, pairs: Sequence[TranslationPair], advance: ProgressCallback = lambda share: None) -> list[Tensor]:
        """Return [T, 2] ids for each pair: the source beside the translation."""
        sides = ((self._vocabulary.encode_source(s), self._vocabulary.encode_target(t).ids) for s, t in pairs)
        return [
            pad_sequence([torch.tensor([*ids[:_MAX_TOKENS], _PADDING]) for ids in both], padding_value=_PADDING)
            for both in sides
        ]

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        ids = pad_sequence(list(inputs), batch_first=True, padding_value=_PADDING).to(self._embeddings.device)
        states = torch.cat([self._side(side, ids[..., side]) for side in range(2)], dim=2).transpose(1, 2)
        # Only windows that start within a pair are pooled, so that its estimate does not depend on its batch.
        outside = (ids == _PADDING).all(dim=2)[:, None, :]
        pooled = [
            filters(nn.functional.pad(states, (0, width - 1))).relu().masked_fill(outside, 0.0).amax(dim=2)
            for width, filters in zip(_WIDTHS, self.filters, strict=True)
        ]
        logits: Tensor = self.output(torch.cat(pooled, dim=1))
        return logits.squeeze(1)

    def _side(self, side: int, ids: Tensor) -> Tensor:
        present = ids != _PADDING
        # Unit vectors have small entries, but a layer's initial weights expect entries of about 1.
        states: Tensor = self.projections[side](self._embeddings[ids] * self._embeddings.shape[1] ** 0.5)
        if self.lstms:
            lengths = present.sum(dim=1).clamp(min=1).cpu()
            packed, _ = self.lstms[side](pack_padded_sequence(states, lengths, batch_first=True, enforce_sorted=False))
            states, _ = pad_packed_sequence(packed, batch_first=True, total_length=ids.shape[1])
        return states * present[..., None]
