"""Equivalent ways to spend memory must train alike."""

import json

import pytest
import torch
import toy
from safetensors.torch import load_file

from backtalk import BacktalkError
from backtalk.learning.training.optimizer import Optimizer, plan_memory
from backtalk.learning.training.step import Step
from backtalk.models.network import head
from backtalk.settings import LearnSettings
from backtalk.storage.manifest import from_ranges

PAIRS = toy.pairs("du", 0, 9)


def gradient(policy, **settings):
    optimizer = Optimizer(policy, LearnSettings(**settings))
    step = Step(policy, policy.frozen_copy(), kl=0.5 * bool(settings.get("kl")))
    with torch.no_grad():
        for weight in optimizer.weights.values():
            weight.add_(torch.arange(weight.numel()).sin().view_as(weight), alpha=0.01)
    outputs = [policy.vocabulary.encode_target(text).ids for _, text in PAIRS]
    logp = step.sentences([policy.prompt(source) for source, _ in PAIRS], outputs, 0.7)
    # Not a sum over rows, so each piece's gradient depends on the others.
    optimizer.backward(logp.mean(dim=1).logsumexp(dim=0) + step.kl_penalty())
    return {name: weight.grad for name, weight in optimizer.weights.items() if weight.grad is not None}


@pytest.mark.parametrize("more", [{}, {"kl": 1, "lora_rank": 2}], ids=["plain", "anchored adapters"])
@pytest.mark.parametrize("family", ["t5", "marian", "bart", "llama", "gpt2"])
def test_pieces_and_recomputing_leave_the_gradient_as_it_is(family, more, load_tiny):
    whole = gradient(load_tiny(family), **more)
    assert any(each.any() for each in whole.values())
    torch.testing.assert_close(
        gradient(load_tiny(family), piece_tokens=40, recompute=True, **more), whole, atol=1e-4, rtol=1e-3
    )


@pytest.mark.parametrize("family", ["t5", "nllb", "bart", "gpt2"])
def test_adapters_merge_into_a_plain_model_that_scores_as_they_did(family, load_tiny):
    policy = load_tiny(family)
    names, rows = list(policy.model.state_dict()), ([policy.prompt("You see.")], [[5, 6, 7]])
    before, optimizer = policy.score(*rows)[0], Optimizer(policy, LearnSettings(lora_rank=4))
    assert all("lora_" in name for name in optimizer.weights)
    optimizer.backward(loss := -policy.score(*rows)[0].sum())
    optimizer.step(loss, 1e-3)
    adapted = policy.score(*rows)[0]
    optimizer.close()
    assert list(policy.model.state_dict()) == names
    torch.testing.assert_close(policy.score(*rows)[0], adapted, atol=1e-4, rtol=1e-4)
    assert adapted.sum() > before.sum() + 0.01


def test_less_memory_means_adapters_and_smaller_pieces(load_tiny):
    policy = load_tiny("t5")
    roomy, tight = (plan_memory(policy, LearnSettings(memory_gb=size)) for size in (8, 0.7))
    assert (roomy.lora_rank, roomy.recompute) == (0, False)
    assert (tight.lora_rank, tight.recompute) == (16, True)
    assert tight.piece_tokens < roomy.piece_tokens


def weights(project, version=1):
    return load_file(project.path / "versions" / str(version) / "model.safetensors")


def test_a_step_that_runs_out_of_memory_is_taken_again_in_pieces(shop, monkeypatch):
    shop.learn(settings={"epochs": 1})
    real, room = head.Head.log_probs, [60]

    def cramped(self, states, *rest):
        if len(states) > room[0]:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return real(self, states, *rest)

    monkeypatch.setattr(head.Head, "log_probs", cramped)
    shop.learn(settings={"epochs": 1})
    assert json.loads((shop.path / "versions/2/manifest.json").read_text())["settings"]["piece_tokens"] < 256
    torch.testing.assert_close(weights(shop, 2), weights(shop, 1), atol=2e-3, rtol=0)
    room[0] = 1
    with pytest.raises(BacktalkError, match=r"memory ran out.*memory_gb"):
        shop.learn(from_version=0)


def test_a_log_in_pages_is_learned_whole_and_resumes_to_the_same_weights(shop, notes):
    settings = {"page_records": 35, "epochs": 4}
    result = shop.learn(settings=settings)
    use = json.loads((shop.path / "versions/1/manifest.json").read_text())["feedback"]
    assert "in 4 pages" in notes
    assert result.verdict == "better"
    assert sorted(from_ranges(use["learned"]) + from_ranges(use["held_out"])) == list(range(1, 151))
    assert [(each.records, each.learned) for each in result.lessons] == [(120, 120)]

    def interrupt(share):
        if share > 0.6:
            raise KeyboardInterrupt

    notes.on_step = interrupt
    with pytest.raises(KeyboardInterrupt):
        shop.learn(settings=settings | {"checkpoint_seconds": 0})
    notes.on_step = lambda share: None
    assert shop.learn(resume=True).lessons == result.lessons
    torch.testing.assert_close(weights(shop, 2), weights(shop, 1), atol=0, rtol=0)
