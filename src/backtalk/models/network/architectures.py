"""Building a `Stack` from the layers of each supported transformers architecture."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from backtalk.models.network.stack import Attention, Layer, Stack, rms_norm

Blocks = Iterator[tuple[Layer, Attention | Layer]]


def t5_stack(stack: Any, dtype: torch.dtype, scale: float = 1.0) -> Stack:
    """T5 and mT5. `scale` multiplies the final states."""

    def norm(layer: Any, scale: float = 1.0) -> Layer:
        return partial(
            rms_norm, weight=layer.weight if scale == 1 else layer.weight * scale, eps=layer.variance_epsilon
        )

    def feed_forward(dense: Any) -> Layer:
        if hasattr(dense, "wi"):
            return lambda x: dense.wo(dense.act(dense.wi(x)))
        return lambda x: dense.wo(dense.act(dense.wi_0(x)) * dense.wi_1(x))

    def blocks() -> Blocks:
        for *attending, last in (block.layer for block in stack.block):
            for cross, layer in zip((False, True), attending, strict=False):
                module = layer.EncDecAttention if cross else layer.SelfAttention
                yield (
                    norm(layer.layer_norm),
                    Attention(module.q, module.k, module.v, module.o, module.key_value_proj_dim, 1.0, cross),
                )
            yield norm(last.layer_norm), feed_forward(last.DenseReluDense)

    def bias(first: int, count: int, keys: int) -> Tensor:
        scores: Tensor = stack.block[0].layer[0].SelfAttention.compute_bias(count, keys, past_seen_tokens=first)
        return scores.contiguous()

    last = norm(stack.final_layer_norm, scale)
    return Stack(lambda tokens, _: stack.embed_tokens(tokens), list(blocks()), last, dtype, bias=bias)


def llama_stack(stack: Any, dtype: torch.dtype) -> Stack:
    """Llama, Mistral and Qwen. Qwen 3 normalises each head's queries and keys."""

    def norm(layer: Any) -> Layer:
        return partial(rms_norm, weight=layer.weight, eps=layer.variance_epsilon)

    def by_head(project: Layer, layer: Any) -> Layer:
        return project if layer is None else lambda x: norm(layer)(project(x).float().view(-1, len(layer.weight)))

    def feed_forward(mlp: Any) -> Layer:
        return lambda x: mlp.down_proj(mlp.act_fn(mlp.gate_proj(x)) * mlp.up_proj(x))

    def blocks() -> Blocks:
        for layer in stack.layers:
            module = layer.self_attn
            query, key = (
                by_head(getattr(module, f"{name}_proj"), getattr(module, f"{name}_norm", None)) for name in "qk"
            )
            yield (
                norm(layer.input_layernorm),
                Attention(query, key, module.v_proj, module.o_proj, module.head_dim, module.scaling),
            )
            yield norm(layer.post_attention_layernorm), feed_forward(layer.mlp)

    def rotary(positions: Tensor) -> tuple[Tensor, Tensor]:
        cos, sin = (each[0, :, None] for each in stack.rotary_emb(stack.norm.weight, positions[None]))
        sin[..., : sin.shape[-1] // 2].neg_()
        return cos, sin

    return Stack(lambda tokens, _: stack.embed_tokens(tokens), list(blocks()), norm(stack.norm), dtype, rotary=rotary)


def bart_stack(stack: Any, dtype: torch.dtype) -> Stack:
    """Marian, M2M100 and mBART. Marian alone normalises after each block, and so has no last normalisation."""

    def attention(module: Any, cross: bool) -> Attention:
        return Attention(
            module.q_proj, module.k_proj, module.v_proj, module.out_proj, module.head_dim, module.scaling, cross
        )

    def feed_forward(layer: Any) -> Layer:
        return lambda x: layer.fc2(layer.activation_fn(layer.fc1(x)))

    def blocks() -> Blocks:
        for layer in stack.layers:
            yield layer.self_attn_layer_norm, attention(layer.self_attn, False)
            if hasattr(layer, "encoder_attn"):
                yield layer.encoder_attn_layer_norm, attention(layer.encoder_attn, True)
            yield layer.final_layer_norm, feed_forward(layer)

    def embed(tokens: Tensor, positions: Tensor) -> Tensor:
        table = stack.embed_positions
        # M2M100's table is a buffer, and counts from the padding token's id.
        rows = table.weights[table.padding_idx + 1 :] if hasattr(table, "weights") else table.weight[offset:]
        x: Tensor = stack.embed_tokens(tokens) * getattr(stack, "embed_scale", 1.0) + rows[positions]
        return stack.layernorm_embedding(x) if hasattr(stack, "layernorm_embedding") else x

    offset = getattr(stack.embed_positions, "offset", 0)
    last = getattr(stack, "layer_norm", None)
    return Stack(embed, list(blocks()), last or nn.Identity(), dtype, norm_first=last is not None)
