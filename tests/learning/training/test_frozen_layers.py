"""Training with the decoder's lowest layers frozen."""

import json

import pytest
import torch
import toy
import transformers as hf
from safetensors.torch import load_file

from backtalk.learning.training.optimizer import Optimizer
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.settings import LearnSettings


@pytest.fixture
def deep_model(tiny_folder, tmp_path):
    def save(family):
        torch.manual_seed(0)
        config, folder = hf.AutoConfig.from_pretrained(tiny_folder(family)), tmp_path / family
        setattr(config, "num_decoder_layers" if family == "t5" else "decoder_layers", 6)
        hf.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
        hf.AutoTokenizer.from_pretrained(tiny_folder(family)).save_pretrained(folder)
        return folder

    return save


def changed_layers(start, result):
    before, after = (load_file(folder / "model.safetensors") for folder in (start, result.report.parent))
    names = [name for name in after if name.startswith("decoder.block.")]
    return {int(name.split(".")[2]) for name in names if not torch.equal(before[name], after[name])}


def frozen_in_manifest(result):
    return json.loads((result.report.parent / "manifest.json").read_bytes())["settings"]["frozen_layers"]


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("family", ["t5", "marian", "nllb"])
def test_the_scores_and_the_upper_layers_gradients_stay_the_same(deep_model, family, recompute):
    folder, found = deep_model(family), []
    for count in 0, 2:
        policy = load_policy(str(folder), LoadOptions("en", "de"))
        optimizer = Optimizer(policy, LearnSettings(frozen_layers=count, recompute=recompute))
        logp, _ = policy.score([policy.prompt("You see the bike."), policy.prompt("Hello")], [[5, 6, 7], [8]])
        optimizer.backward(logp.sum())
        assert all(weight.grad is not None for weight in optimizer.weights.values())
        layers = policy.freezable_layers()
        assert [any(each.requires_grad for each in layer.parameters()) for layer in layers].index(True) == count
        found.append((logp, [each.grad for layer in layers[2:] for each in layer.parameters()]))
        optimizer.close()
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "frozen"), [({}, 3), ({"frozen_layers": 0}, 0), ({"frozen_layers": 99}, 5), ({"lora_rank": 2}, 0)]
)
def test_learn_leaves_the_frozen_layers_as_they_were(new_project, deep_model, settings, frozen):
    model = deep_model("t5")
    result = new_project(model, *toy.corrections("du", 0, 8)).learn(settings={"epochs": 1} | settings)
    assert (changed_layers(model, result), frozen_in_manifest(result)) == (set(range(frozen, 6)), frozen)


def test_an_unfinished_run_of_the_first_release_resumes_with_all_layers(new_project, deep_model, notes):
    model = deep_model("t5")
    project = new_project(model, *toy.corrections("du", 0, 8))

    def interrupt(share):
        if share < 1:
            raise KeyboardInterrupt

    notes.on_step = interrupt
    with pytest.raises(KeyboardInterrupt):
        project.learn(settings={"frozen_layers": 0, "checkpoint_seconds": 0, "batch_tokens": 64})
    plan = json.loads((path := project.path / "run/plan.json").read_bytes())
    del plan["settings"]["frozen_layers"], plan["request"]["overrides"]["frozen_layers"]
    path.write_text(json.dumps(plan))
    notes.on_step = lambda share: None
    assert changed_layers(model, project.learn(resume=True)) == set(range(6))
