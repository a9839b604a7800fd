"""The output layer: from states to logits, or straight to the log-probabilities of chosen tokens."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from backtalk.models.network.linear import Linear, in_few_shapes, matmul

_CHUNK_LOGITS = 2_000_000
_FEWEST_ROWS = 64


@dataclass(frozen=True)
class Head:
    """The output layer. `bias` [V] is -inf for a token that is no part of the model's distribution."""

    layer: Linear
    bias: Tensor | None = None

    def __call__(self, states: Tensor) -> Tensor:
        """Return the [N, V] logits in float32."""
        logits: Tensor = self.layer(states)
        return logits.float() if self.bias is None else logits + self.bias

    @property
    def frozen(self) -> bool:
        return not self.layer.weight.requires_grad

    def log_probs(self, states: Tensor, nodes: Tensor, tokens: Tensor, temperature: float) -> Tensor:
        """Return the [M] log-probabilities of `tokens`, each predicted from the state that `nodes` gives for it.

        The logits are computed in chunks, and not kept. The output layer's weights get no gradient.
        """
        with_gradient = torch.is_grad_enabled() and states.requires_grad
        chosen: Tensor = _TokenLogProbs.apply(states, self, nodes, tokens, temperature, with_gradient)  # type: ignore[no-untyped-call]
        return chosen


class _TokenLogProbs(torch.autograd.Function):
    """The gradient of log p(token) by the state is W[token] - p W. Saving that takes less memory than the logits."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, head: Head, nodes: Tensor, tokens: Tensor, temperature: float, with_gradient: bool
    ) -> Tensor:
        chosen = states.new_empty(len(tokens), dtype=torch.float32)
        gradients = chosen.new_empty(len(tokens), states.shape[1])
        size = max(_FEWEST_ROWS, _CHUNK_LOGITS // head.layer.out_features)
        for first in range(0, len(states), size):
            logits = head(states[first : first + size])
            if temperature != 1:
                logits /= temperature
            (in_chunk,) = ((nodes >= first) & (nodes < first + size)).nonzero(as_tuple=True)
            rows, ids = nodes[in_chunk] - first, tokens[in_chunk]
            probs = logits.softmax(dim=1)
            log_total = logits.amax(dim=1) - probs.amax(dim=1).log()
            chosen[in_chunk] = logits[rows, ids] - log_total[rows]
            if with_gradient:
                gradients[in_chunk] = _state_gradients(probs, head.layer.rounded(), rows, ids) / temperature
        ctx.save_for_backward(gradients, nodes)
        ctx.shape = states.shape
        return chosen

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients, nodes = ctx.saved_tensors
        return gradients.new_zeros(ctx.shape).index_add_(0, nodes, gradient[:, None] * gradients), *[None] * 5


def _state_gradients(probs: Tensor, weight: Tensor, rows: Tensor, ids: Tensor) -> Tensor:
    # The chosen tokens' terms are added in float32: where one is nearly certain, two rounded sums would cancel.
    pairs = torch.stack([rows, ids]).unique(dim=1)
    exact = probs[*pairs][:, None] * weight[pairs[1]]
    probs[rows, ids] = 0
    # Denormal numbers make a processor many times slower, so tiny probabilities become 0.
    rest = in_few_shapes(lambda rows: matmul(rows, weight), torch.threshold_(probs, 1e-30, 0.0).to(weight.dtype))
    return weight[ids] - rest.float().index_add_(0, pairs[0], exact)[rows]
