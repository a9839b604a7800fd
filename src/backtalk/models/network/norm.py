"""Root-mean-square normalisation. On a CPU, torch's own is a chain of small operations, several times slower."""

from typing import Any

import torch
from torch import Tensor


def rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    """Return [N, D] for x [N, D]."""
    if not x.is_cpu:
        return torch.nn.functional.rms_norm(x, weight.shape, weight, eps)
    if not torch.is_grad_enabled():
        return (x * _scale(x, eps)).mul_(weight)
    y: Tensor = _Norm.apply(x, weight, eps)  # type: ignore[no-untyped-call]
    return y


def _scale(x: Tensor, eps: float) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(x, dim=1, keepdim=True)
    return torch.addcmul(x.new_tensor(eps), length, length, value=1 / x.shape[1]).rsqrt_()


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, eps: float) -> Tensor:
        scale = _scale(x, eps)
        ctx.save_for_backward(x, weight, scale)
        return (x * scale).mul_(weight)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        # Layer normalisation's fused gradient at a mean of 0, less the term that comes from subtracting the mean.
        x, weight, scale = ctx.saved_tensors
        to_x, to_weight, _ = torch.ops.aten.native_layer_norm_backward(
            gradient, x, weight.shape, torch.zeros_like(scale), scale, weight, None, [True, True, False]
        )
        return to_x.add_(scale * (gradient @ weight)[:, None] / len(weight)), to_weight, None
