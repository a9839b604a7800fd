"""Linear layers that keep their weights in float32, and multiply in the fastest form that the device has."""

from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

from backtalk.models.network import int8
from backtalk.settings import Precision

# Below this width, converting costs more than it saves.
_WIDE = 256
_TILE_ROWS = 16
_PROBE_SHAPES = (2, 3, _WIDE), (8, _WIDE), (8,)
_HAS_TILES = bool(torch.cpu.get_capabilities().get("amx_bf16"))
# torch multiplies float32 matrices with MKL, which on AMD's processors with AVX-512 is half as fast as oneDNN.
_MKL_IS_SLOW = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "") and torch.cpu.get_capabilities().get(
    "avx512_f"
)


def choose_dtype(precision: Precision, model: Any) -> torch.dtype:
    """Return bfloat16 for `auto` only where the device has instructions for it: emulated, it is far slower."""
    if precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native and model.get_input_embeddings().embedding_dim >= _WIDE else torch.float32


def speed_up(model: nn.Module, dtype: torch.dtype) -> None:
    """Change the class of the model's linear layers to `Linear`. Their parameters and names stay the same."""
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
        if isinstance(layer, Linear):
            layer.dtype, layer.copies = dtype, _WeightCopies()


def in_few_shapes(product: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Return `product(x)`, with the rows padded to one of four sizes per doubling where that pays.

    oneDNN compiles and keeps a kernel for each new shape. With AMX, compiling takes longer than several products.
    Without it, the kernels for many large shapes take hundreds of megabytes, which matters in a server.
    """
    rows = x.numel() // x.shape[-1]
    on_tiles = _HAS_TILES and x.dtype == torch.bfloat16
    extra = -rows % max(_TILE_ROWS if on_tiles else 4, 2 ** rows.bit_length() // 8)
    serving = torch.is_inference_mode_enabled() and x.shape[-1] >= _WIDE
    if not ((on_tiles or serving) and x.is_cpu and extra and rows > 1):
        return product(x)
    y = product(nn.functional.pad(x.reshape(rows, -1), (0, 0, 0, extra)))
    return y[:rows].view(*x.shape[:-1], -1)


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right` from the faster library, without a gradient. `right` is a matrix."""
    return _packed_linear(left, right.T, None) if _prefers_onednn(right) else left @ right


def _prefers_onednn(matrix: Tensor) -> bool:
    suits = matrix.is_cpu and matrix.dtype == torch.float32 and matrix.shape[1] >= _WIDE
    return bool(_MKL_IS_SLOW and suits and _can_pack(torch.float32))


@cache
def _can_pack(dtype: torch.dtype) -> bool:
    """Return whether torch's private operators for packed weights exist, and give the right result for this type.

    Any release of torch may change them. oneDNN also refuses bfloat16 on processors that have only AVX2.
    """
    if not torch.cpu.get_capabilities().get("avx2"):
        return False
    # Small whole numbers have exact products and sums in both types.
    x, weight, bias = ((torch.arange(prod(shape)) % 3 - 1).view(shape).to(dtype) for shape in _PROBE_SHAPES)
    try:
        packed = _pack(weight)
        return all(torch.equal(_packed_linear(x, packed, b), nn.functional.linear(x, weight, b)) for b in (bias, None))
    except Exception:
        return False


def _pack(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
    return packed


def _packed_linear(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    y: Tensor = torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
    return y


class _WeightCopies(dict[str, Tensor]):
    """Copies of a weight in other forms, valid for the version `stamp`. A copied layer starts without any."""

    stamp: tuple[int, int] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _WeightCopies, ()


class Linear(nn.Linear):
    """A linear layer that multiplies in `dtype`. The output has the input's type.

    It notices a changed weight by its version counter. Fused optimisers do not raise the counter, so callers must.
    """

    dtype: torch.dtype
    copies: _WeightCopies

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return in_few_shapes(self.multiply, x.to(self.dtype)).to(x.dtype)
        if self.dtype == self.weight.dtype and not _prefers_onednn(self.weight):
            return super().forward(x)
        y = in_few_shapes(lambda rows: _Product.apply(rows, self.weight, self.rounded()), x.to(self.dtype))  # type: ignore[no-untyped-call]
        return (y if self.bias is None else y + self.bias).to(x.dtype)

    def multiply(self, x: Tensor) -> Tensor:
        """Apply the layer without a gradient. For the few rows of a decoding step, oneDNN's own layout is faster."""
        bias = None if self.bias is None else self.bias.to(self.dtype)
        # bfloat16 is about as fast as int8.
        if self.dtype == torch.float32 and int8.IS_ON.get():
            y = int8.product(x, *self._quantised())
            return y if bias is None else y.add_(bias)
        if not (x.is_cpu and self.in_features >= _WIDE and _can_pack(self.dtype)):
            return nn.functional.linear(x, self.rounded(), bias)
        copies = self._current()
        if "packed" not in copies:
            weight = copies["rounded"] if "rounded" in copies else self.weight.detach().to(self.dtype)
            copies["packed"] = _pack(weight)
        return _packed_linear(x, copies["packed"], bias)

    def rounded(self) -> Tensor:
        """Return the weight in the type that the layer multiplies in."""
        copies = self._current()
        if "rounded" not in copies:
            copies["rounded"] = self.weight.detach().to(self.dtype)
        return copies["rounded"]

    def _quantised(self) -> tuple[Tensor, Tensor]:
        copies = self._current()
        if "int8" not in copies:
            copies["int8"], copies["scales"] = int8.quantise(self.weight.detach())
        return copies["int8"], copies["scales"]

    def _current(self) -> _WeightCopies:
        stamp = self.weight.data_ptr(), self.weight._version
        if self.copies.stamp != stamp:
            self.copies.clear()
            self.copies.stamp = stamp
        return self.copies


class _Product(torch.autograd.Function):
    """Multiplies x by the rounded weight, and passes the gradient to the float32 weight."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, rounded: Tensor) -> Tensor:
        ctx.save_for_backward(x if weight.requires_grad else None)
        ctx.rounded = rounded
        return matmul(x, rounded.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (x,) = ctx.saved_tensors
        to_x = matmul(gradient, ctx.rounded) if ctx.needs_input_grad[0] else None
        return to_x, None if x is None else matmul(gradient.flatten(0, -2).T, x.flatten(0, -2)), None
