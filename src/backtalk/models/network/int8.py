"""Multiplying in int8 on torch, with a scale for each row of the weights and of the input, as CTranslate2 does."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor

from backtalk.settings import Serving

# Below this width, int8 is no faster and rounds too coarsely.
_MIN_WIDTH = 256
_LARGEST = 127

IS_ON = ContextVar("int8", default=False)
"""Whether float32 layers multiply in int8 when they need no gradient."""


def is_served_in_int8(model: Any, serving: Serving) -> bool:
    if serving != "auto":
        return serving == "int8"
    return bool(model.get_input_embeddings().embedding_dim >= _MIN_WIDTH and model.config.is_encoder_decoder)


@contextmanager
def as_served(model: Any, serving: Serving) -> Iterator[None]:
    """Turn `IS_ON` on for this thread, if the model is served in int8 and the processor has instructions for it."""
    token = IS_ON.set(is_served_in_int8(model, serving) and model.device.type == "cpu" and is_fast())
    try:
        yield
    finally:
        IS_ON.reset(token)


@cache
def is_fast() -> bool:
    """torch's int8 product is private, so any release may change it. Without AVX-512 VNNI, it is a slow loop."""
    if not torch.cpu.get_capabilities().get("avx512_vnni"):
        return False
    # Each row has the largest value, so nothing is rounded.
    x, weight = (torch.arange(rows * 64.0).view(rows, 64).remainder(3).sub(1) * _LARGEST for rows in (5, 8))
    try:
        return torch.equal(product(x, *quantise(weight)), x @ weight.T)
    except Exception:
        return False


def quantise(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return the [N, D] matrix in int8, and the [N, 1] scales that turn its rows back."""
    scales = matrix.abs().amax(dim=1, keepdim=True).div_(_LARGEST).clamp_(min=torch.finfo(torch.float32).tiny)
    return (matrix / scales).round_().to(torch.int8), scales


def product(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    """Return `x @ weight.T` in float32, for a quantised weight. A row's result does not depend on the other rows."""
    rows, row_scales = quantise(x.reshape(-1, x.shape[-1]))
    y: Tensor = torch._int_mm(rows, weight.T).float().mul_(scales.T).mul_(row_scales)
    return y.view(*x.shape[:-1], -1)
