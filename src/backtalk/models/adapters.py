"""LoRA (Hu et al., 2022) through peft: small trained matrices beside frozen layers, merged into them at the end."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from backtalk.models.network.linear import speed_up
from backtalk.models.policy import Policy

# An adapter's output is scaled by this number divided by its rank. At this scale the family's learning rate works.
_ALPHA = 128


def adaptable(model: Any) -> dict[str, Any]:
    """Return the layers that get an adapter: all linear ones but the output layer."""
    return {
        name: layer
        for name, layer in model.named_modules()
        if isinstance(layer, torch.nn.Linear | Conv1D) and layer is not model.get_output_embeddings()
    }


@contextmanager
def adapted(policy: Policy, rank: int, *, merge: bool = True) -> Iterator[None]:
    """Within the block, only adapters are trained. Afterwards they are merged into the weights, or just dropped."""
    from peft import LoraConfig, inject_adapter_in_model

    model, layers = policy.model, adaptable(policy.model)
    transposed = any(isinstance(layer, Conv1D) for layer in layers.values())
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = LoraConfig(r=rank, lora_alpha=_ALPHA, target_modules=list(layers), fan_in_fan_out=transposed)
        inject_adapter_in_model(config, model).eval()
    try:
        yield
    finally:
        for name, layer in layers.items():
            if merge:
                model.get_submodule(name).merge()
            model.set_submodule(name, layer)
        del model.peft_config
        speed_up(model.requires_grad_(True), policy.dtype)
