"""Multiplying in int8 on torch."""

import pytest
import torch
import toy

from backtalk import Project
from backtalk.models.network import int8
from backtalk.models.network.linear import speed_up

needs_vnni = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx512_vnni"), reason="needs AVX-512 VNNI")


@pytest.fixture
def fast(monkeypatch):
    monkeypatch.setattr(int8, "is_fast", lambda: True)


@pytest.fixture
def layer():
    torch.manual_seed(0)
    speed_up(layer := torch.nn.Linear(256, 24), torch.float32)
    return layer


@torch.no_grad()
def test_each_row_is_close_to_float32_whatever_the_other_rows(layer, load_tiny, fast):
    x = torch.randn(2, 3, 256)
    x[0, 0], x[0, 1] = 0, 1e4 * x[0, 1]
    exact = layer(x)
    with int8.as_served(load_tiny("t5").model, "int8"):
        rounded, alone = layer(x), layer(x[1, 2:])
        layer.weight.neg_()
        negated = layer(-x)
    errors = (rounded - exact).norm(dim=2) / exact.norm(dim=2)
    assert errors[0, 0] == 0 < errors.flatten()[1:].min() <= errors.max() < 0.03
    assert torch.equal(alone[0], rounded[1, 2])
    assert torch.equal(negated, rounded)


@pytest.mark.parametrize(
    ("serving", "width", "expected"),
    [("auto", 512, True), ("auto", 48, False), ("int8", 48, True), ("float32", 512, False), ("torch", 512, False)],
)
def test_only_a_model_that_is_served_in_int8_is_rounded(load_tiny, fast, serving, width, expected):
    model = load_tiny("t5").model.cpu()
    model.get_input_embeddings().embedding_dim = width
    with int8.as_served(model, serving):
        assert int8.IS_ON.get() == expected
    assert not int8.IS_ON.get()


def test_training_is_never_rounded(layer, load_tiny, fast):
    x = torch.randn(3, 256)
    exact = layer(x)
    with int8.as_served(load_tiny("t5").model, "int8"):
        assert torch.equal(layer(x), exact)


@needs_vnni
@pytest.mark.parametrize("replacement", [None, lambda x, weight: x.new_zeros(len(x), weight.shape[1])])
def test_a_change_to_torchs_private_product_only_turns_it_off(replacement, monkeypatch):
    assert int8.is_fast.__wrapped__()
    monkeypatch.setattr(torch, "_int_mm", replacement)
    assert not int8.is_fast.__wrapped__()


def test_near_matches_steer_a_model_in_int8(new_project, wavering_model, fast, monkeypatch):
    project, products = new_project(wavering_model, *toy.corrections("du", 0, 150)), []
    settings = project.path / "backtalk.toml"
    settings.write_text('serving = "int8"\n' + settings.read_text(encoding="utf-8"), encoding="utf-8")
    product = int8.product
    monkeypatch.setattr(int8, "product", lambda *arguments: products.append(1) or product(*arguments))
    texts = Project.open(project.path).translate([source for source, _ in toy.pairs("Sie")[200:230]])
    assert products
    assert sum(text.startswith("du ") for text in texts) >= 27
