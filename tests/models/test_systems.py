"""Other releases of torch, and other operating systems."""

import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from backtalk.models.network import linear


def missing(*_):
    raise AttributeError("'_OpNamespace' 'mkldnn' object has no attribute '_linear_pointwise'")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("operator", "replacement"),
    [
        ("_linear_pointwise", missing),
        ("_reorder_linear_weight", missing),
        ("_linear_pointwise", lambda x, weight: x),
        ("_linear_pointwise", lambda x, weight, *_: x.new_zeros(*x.shape[:-1], len(weight))),
    ],
    ids=["no product", "no packing", "other arguments", "other result"],
)
def test_a_change_to_torchs_private_operators_only_turns_them_off(operator, replacement, dtype, monkeypatch, request):
    monkeypatch.setattr(torch.ops.mkldnn, operator, replacement, raising=False)
    linear._can_pack.cache_clear()
    request.addfinalizer(linear._can_pack.cache_clear)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 8), torch.randn(4, 256)
    expected = layer(x)
    linear.speed_up(layer, dtype)
    with torch.no_grad():
        torch.testing.assert_close(layer(x), expected, atol=0.03, rtol=0)


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="weights are packed only with AVX2")
def test_the_installed_torch_packs_weights():
    assert linear._can_pack(torch.float32)


@pytest.mark.parametrize("shape", [(1, 256), (7, 256), (2, 5, 256)])
@pytest.mark.parametrize("mkl_is_slow", [False, True])
def test_either_library_gives_the_gradients_of_a_plain_layer(shape, mkl_is_slow, monkeypatch):
    monkeypatch.setattr(linear, "_MKL_IS_SLOW", mkl_is_slow)
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(256, 300), torch.randn(shape, requires_grad=True)

    def gradients():
        return torch.autograd.grad(layer(x).square().sum(), [x, layer.weight, layer.bias])

    expected = gradients()
    linear.speed_up(layer, torch.float32)
    torch.testing.assert_close(gradients(), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(("system", "folder"), [("Windows_NT", ".venv/Scripts"), ("", ".venv/bin")])
def test_make_finds_the_environments_programs(system, folder):
    command = ["make", "--dry-run", "demo", f"OS={system}"]
    planned = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert f"{folder}/backtalk demo" in planned.stdout
