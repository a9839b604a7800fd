"""Features that say how unexpected each token of a translation is under a model."""

from collections.abc import Sequence

import torch
from torch import Tensor

from backtalk.models.batching import by_tokens
from backtalk.models.policy import Policy
from backtalk.models.translator import Ids

_BATCH_TOKENS = 1024


@torch.no_grad()
def surprises(policy: Policy, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> list[Tensor]:
    """Return [T, 3] for each output: a token's log-probability, its gap to the best token's, and the best one's."""
    lengths = [len(prompt) + len(output) for prompt, output in zip(prompts, outputs, strict=True)]
    features: dict[int, Tensor] = {}
    for batch in by_tokens(sorted(range(len(lengths)), key=lengths.__getitem__), lengths, _BATCH_TOKENS):
        batch_outputs = [outputs[index] for index in batch]
        logits = policy.forced_logits([prompts[index] for index in batch], batch_outputs).log_softmax(dim=1)
        ids = torch.tensor([token for output in batch_outputs for token in output], device=logits.device)
        chosen, best = logits.gather(1, ids[:, None])[:, 0].clamp(min=-30), logits.amax(dim=1)
        rows = torch.stack([chosen, chosen - best, best], dim=1).cpu().split([len(output) for output in batch_outputs])
        features.update(zip(batch, rows, strict=True))
    return [features[index] for index in range(len(lengths))]
