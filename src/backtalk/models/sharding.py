"""Sharding a model's frozen layers over several processes, with torch's FSDP.

Each frozen linear layer is an FSDP unit of its own, and is gathered only while it multiplies. Any forward pass that
calls the layers can therefore run on them, and frozen copies of the model can share them. `Accelerator.prepare` would
shard the trained weights too, and only on a GPU, so `fully_shard` is called here.
"""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import distributed
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

from backtalk.models.network.linear import Linear


@contextmanager
def sharded(model: Any, dtype: torch.dtype, device: torch.device) -> Iterator[None]:
    """Within the block, the model is on `device`, and each layer that has an adapter is sharded.

    The values are those of the first process, whose float32 layers stay in main memory and are put back afterwards.
    """
    originals = {adapter: adapter.base_layer for adapter in model.modules() if hasattr(adapter, "base_layer")}
    try:
        for adapter, layer in originals.items():
            adapter.base_layer = _sharded_copy(layer, dtype, device)
        model.to(device)
        with warnings.catch_warnings():
            # The warning is about changing a layer's output in place, which its adapter never does.
            warnings.filterwarnings("ignore", "FSDP2-wrapped module .* returned a view tensor")
            yield
    finally:
        for adapter, layer in originals.items():
            adapter.base_layer = layer
        model.cpu()


def _sharded_copy(original: torch.nn.Module, dtype: torch.dtype, device: torch.device) -> Any:
    layer: Any = copy.deepcopy(original).to(device, dtype)
    if isinstance(layer, Linear):
        # Our `Linear` would cache a copy of the whole weight.
        layer.__class__ = torch.nn.Linear  # type: ignore[assignment]
    for weight in layer.parameters():
        distributed.broadcast(weight, 0)
    precision = MixedPrecisionPolicy(param_dtype=dtype, output_dtype=torch.float32)
    unit = fully_shard(layer, reshard_after_forward=True, mp_policy=precision)
    # This turns prefetching off. By default, a layer that ran twice would stay gathered until the backward pass ends.
    unit.set_modules_to_backward_prefetch([unit])
    # FSDP also leaves a layer gathered when it is recomputed, and recomputing a whole piece would gather the model.
    unit.register_forward_hook(lambda *_: unit.reshard())
    return unit
