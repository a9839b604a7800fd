"""The default estimator: small heads on the features of a frozen multilingual encoder and the frozen translator."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from backtalk.estimators.features import MEASURES, FeatureReader
from backtalk.estimators.network import Network, Pair
from backtalk.progress import Advance

_HIDDEN = 32
# Embeddings have many entries and little to say, so they start quiet and learn slowly.
_EMBEDDING_SCALE = 0.05
# Damage costs this many standard deviations of the estimates, and at least this share of the reward. That puts it
# below real translations, while the few of those that look damaged do not swamp all other differences.
_DAMAGE_DEVIATIONS, _LEAST_DAMAGE = 5.0, 0.15


def _head() -> nn.Module:
    return nn.Sequential(nn.Linear(MEASURES, _HIDDEN), nn.GELU(), nn.Dropout(0.2), nn.Linear(_HIDDEN, 1))


class EncoderHeads(Network):
    learning_rate = 2e-3
    weight_decay = 0.1
    checks_soundness = True
    centre: Tensor
    spread: Tensor
    damage: Tensor

    def __init__(self, reader: FeatureReader):
        super().__init__()
        self._reader = reader
        self.register_buffer("centre", torch.zeros(reader.size))
        self.register_buffer("spread", torch.ones(reader.size))
        self.register_buffer("damage", torch.ones(()))
        self.quality, self.sound = _head(), _head()
        self.topic = nn.Sequential(nn.Dropout(0.5), nn.Linear(reader.size - MEASURES, 1))

    def read(self, pairs: Sequence[Pair], advance: Advance = lambda share: None) -> list[Tensor]:
        return self._reader(pairs, advance)

    def calibrate(self, inputs: Sequence[Tensor]) -> None:
        features = torch.stack(list(inputs))
        self.centre.copy_(features.mean(dim=0))
        self.spread.copy_(features.std(dim=0).clamp(min=0.02))

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        features = self._standard(inputs)
        logits: Tensor = self.quality(features[:, :MEASURES]) + _EMBEDDING_SCALE * self.topic(features[:, MEASURES:])
        return logits.squeeze(1)

    def soundness(self, inputs: Sequence[Tensor]) -> Tensor:
        logits: Tensor = self.sound(self._standard(inputs)[:, :MEASURES])
        return logits.squeeze(1)

    @torch.no_grad()
    def weigh_damage(self, inputs: Sequence[Tensor]) -> None:
        rewards = super().reward(inputs)
        self.damage.copy_((_DAMAGE_DEVIATIONS * rewards.std() / rewards.mean()).clamp(_LEAST_DAMAGE, 1.0))

    def reward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Soundness only lowers the reward of a text which is more likely damaged than not."""
        return super().reward(inputs) * (1 - self.damage * (1 - 2 * self.soundness(inputs).sigmoid()).clamp(min=0))

    def _standard(self, inputs: Sequence[Tensor]) -> Tensor:
        return ((torch.stack(list(inputs)).to(self.centre.device) - self.centre) / self.spread).clamp(-6, 6)
