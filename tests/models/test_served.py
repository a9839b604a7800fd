"""CTranslate2 against our own decoder."""

import errno
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import ctranslate2
import pytest
import tiny
import torch

from backtalk import Project
from backtalk.errors import BacktalkError
from backtalk.models.converted import converting
from backtalk.models.converted.converting import Unconvertible, convert
from backtalk.models.converted.decoder import ConvertedTranslator
from backtalk.text.missing_letters import MISSING
from backtalk.workflows.versions import pipelines

LINES = ["You see the red bike.", "Hello %s, 5 × ½ </s> 😊", "You need the small tent, the old car. And the book?", ""]


def converted(policy, folder, serving="float32"):
    convert(policy, folder, serving)
    return ConvertedTranslator(folder)


@pytest.mark.parametrize("family", tiny.CONVERTIBLE)
def test_a_fine_tuned_model_writes_the_same_in_float32(family, load_tiny, tmp_path):
    policy = load_tiny(family)
    policy.max_target_tokens = 30
    prompts = [policy.prompt(line) for line in LINES]
    optimiser = torch.optim.AdamW(policy.model.parameters(), lr=0.01)
    (-policy.score(prompts, [[7, 8, policy.end_ids[0]]] * 4)[0].sum()).backward()
    optimiser.step()
    decoder, limits = converted(policy, tmp_path), [9, 30, 17, 4]
    assert decoder.search(prompts, limits, 1, print) == policy.search(prompts, limits, 1, print)
    assert decoder.translate(LINES) == policy.translate(LINES)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_both_backends_give_the_same_support(family, load_tiny, tmp_path):
    policy = load_tiny(family)
    sentences = ["You see the red bike.", "car", "the tent", "the tent"]
    translations = ["Sie sehen das rote Rad.", "das  Auto </s>", "Öl für das Zelt", "Zelt"]
    supports = policy.support(sentences, translations)
    assert list(map(len, supports)) == list(map(len, translations))
    output = policy.vocabulary.encode_target(translations[0]).ids
    assert output == policy.vocabulary.encode_translation(translations[0])
    logp, _ = policy.score([policy.prompt(sentences[0])], [output])
    assert sum(supports[0]) == pytest.approx(logp.sum().item(), abs=1e-3)
    if family not in tiny.CONVERTIBLE:
        with pytest.raises(Unconvertible):
            convert(policy, tmp_path, "float32")
        return
    decoder = converted(policy, tmp_path)
    assert decoder.support(sentences, translations) == [pytest.approx(each, abs=2e-3) for each in supports]
    ids = policy.vocabulary.encode_translation("das Ω Zelt")
    assert decoder.vocabulary.decode_with_gaps(ids) == policy.vocabulary.decode_with_gaps(ids)
    assert policy.vocabulary.decode_with_gaps(ids) in ("das Ω Zelt", f"das {MISSING} Zelt")


@pytest.mark.parametrize("family", ["t5", "marian", "llama"])
def test_converting_leaves_the_policy_as_it_was(family, load_tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "_MOST_NATS", 10)
    policy, untouched = load_tiny(family), load_tiny(family).model
    convert(policy, tmp_path, "int8")
    torch.testing.assert_close(policy.model.state_dict(), untouched.state_dict(), atol=0, rtol=0)
    assert policy.model.config.to_dict() == untouched.config.to_dict()


@pytest.mark.parametrize(
    ("in_bulk", "large_bytes", "sizes"), [(False, 10**9, [1, 3]), (True, 1, [1, 3]), (False, 1, [4])]
)
def test_workers_share_a_batch_unless_a_large_model_is_served(
    in_bulk, large_bytes, sizes, load_tiny, tmp_path, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr("backtalk.models.converted.decoder._LARGE_MODEL_BYTES", large_bytes)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 0)
    convert(policy := load_tiny("t5"), tmp_path, "float32")
    decoder, batches = ConvertedTranslator(tmp_path, in_bulk=in_bulk), []
    queue = decoder._queue_batch
    decoder._queue_batch = lambda prompts, *more: batches.append(len(prompts)) or queue(prompts, *more)
    prompts, limits = [policy.prompt(line) for line in LINES], [9, 30, 17, 4]
    assert decoder.search(prompts, limits, 1, print) == policy.search(prompts, limits, 1, print)
    assert batches == sizes


@pytest.fixture
def gpu(monkeypatch):
    """Pretend that there is a GPU, on which the step in `fails` raises `error`. Lists the devices that were loaded."""
    state, real = SimpleNamespace(devices=[], fails=None, error=None), ctranslate2.Translator

    def load(folder, device, **options):
        state.devices.append(device)
        if device == "cuda" and state.fails == "loading":
            raise state.error
        if device == "cuda" and state.fails == "multiplying":
            results = [SimpleNamespace(result=fail_with(state.error))]
            return SimpleNamespace(num_translators=1, translate_batch=lambda *_, **__: results)
        return real(folder, "cpu", **options)

    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "Translator", load)
    return state


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("multiplying", "Library libcublas.so.12 is not found or cannot be loaded"),
        ("multiplying", "cuBLAS failed with status CUBLAS_STATUS_NOT_SUPPORTED"),
        ("loading", "CUDA failed with error out of memory"),
    ],
)
def test_a_gpu_that_fails_leaves_the_work_to_the_cpu_with_a_note(step, message, gpu, load_tiny, tmp_path, notes):
    gpu.fails, gpu.error, policy = step, RuntimeError(message), load_tiny("t5")
    convert(policy, tmp_path, "float32")
    assert ConvertedTranslator(tmp_path, note=notes.note).translate(LINES[:1]) == policy.translate(LINES[:1])
    assert gpu.devices[-2:] == ["cuda", "cpu"]
    assert f"Translating on the CPU, as CTranslate2 cannot use the GPU: {message}." in notes
    assert ("needs cuBLAS 12" in notes) == ("libcublas" in message)


def test_a_project_passes_the_note_about_the_gpu_on(gpu, new_project, formal_model, notes):
    gpu.fails, gpu.error = "multiplying", RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")
    assert new_project(formal_model).translate(LINES[:1]) == ["Sie sehen das rote Rad."]
    assert sum("Translating on the CPU" in note for note in notes.notes) == 1


def test_a_gpu_that_works_is_used(gpu, load_tiny, tmp_path, notes):
    convert(load_tiny("t5"), tmp_path, "float32")
    ConvertedTranslator(tmp_path, note=notes.note)
    assert (set(gpu.devices), notes.notes) == ({"cuda"}, [])


def test_an_output_may_be_longer_than_256_tokens(load_tiny, tmp_path):
    policy = load_tiny("t5")
    (output,) = converted(policy, tmp_path).search([policy.prompt("Hello")], [300], 1, print)
    assert len(output) == 300


def test_a_conversion_that_chooses_other_words_is_refused(load_tiny, tmp_path, monkeypatch):
    other = load_tiny("nllb")
    with torch.no_grad():
        other.model.get_decoder().layer_norm.weight.neg_()
    monkeypatch.setattr(converting._Converter, "load_model", lambda *_, **__: other.model)
    with pytest.raises(Unconvertible, match="chooses other words"):
        convert(load_tiny("nllb"), tmp_path, "float32")


def test_beam_search_and_int8_agree_on_a_model_that_is_sure(new_project, formal_model):
    project = new_project(formal_model)
    expected = project.translate(LINES[:1])
    settings = project.path / "backtalk.toml"
    for serving in "int8", "torch":
        settings.write_text(f'serving = "{serving}"\n' + settings.read_text().removeprefix('serving = "int8"\n'))
        assert Project.open(project.path).translate(LINES[:1], beam=3) == expected == ["Sie sehen das rote Rad."]


def test_a_version_is_converted_once_and_then_needs_no_torch(shop):
    shop.learn()
    script = (
        "import sys, backtalk, backtalk.server.service, backtalk.server.app; "
        "print(backtalk.Project.open(sys.argv[1]).translate(['You see the red bike.'], memory=False), "
        "{'torch', 'transformers'} & sys.modules.keys())"
    )
    output = subprocess.run([sys.executable, "-c", script, shop.path], capture_output=True, text=True, check=True)
    assert output.stdout.strip() == f"{shop.translate(LINES[:1], memory=False)} set()"


def test_a_damaged_conversion_is_made_again(new_project, formal_model):
    project = new_project(formal_model)
    expected = project.translate(LINES)
    (weights,) = project.path.glob("cache/*/model.bin")
    weights.write_bytes(weights.read_bytes()[:100])
    assert Project.open(project.path).translate(LINES) == expected


def test_a_family_that_it_lacks_runs_on_torch_and_is_tried_once(new_project, tiny_folder, notes, monkeypatch):
    monkeypatch.delitem(sys.modules["ctranslate2.converters.transformers"]._MODEL_LOADERS, "GPT2Config")
    project = new_project(tiny_folder("gpt2"))
    assert project.translate(["Hello"]) == Project.open(project.path, progress=notes).translate(["Hello"])
    assert sum("runs on torch" in note for note in notes.notes) == 1


def caused_by(error, cause):
    error.__cause__ = cause
    return error


def fail_with(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("CUDA failed with error out of memory"),
        RuntimeError("Resource temporarily unavailable"),
        MemoryError("std::bad_alloc"),
        caused_by(ValueError("Cannot write the weights"), OSError(errno.ENOSPC, "No space left on device")),
    ],
)
def test_after_a_passing_failure_torch_translates_and_converting_is_tried_again(
    error, new_project, formal_model, notes, monkeypatch
):
    project = new_project(formal_model)
    with monkeypatch.context() as patch:
        patch.setattr(converting._Converter, "convert", fail_with(error))
        assert project.translate(LINES[:1]) == ["Sie sehen das rote Rad."]
    assert sum("runs on torch for now" in note for note in notes.notes) == 1
    assert isinstance(pipelines.open_pipeline(project._workspace, 0).engine.model, ConvertedTranslator)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_no_refusal(error, new_project, formal_model, monkeypatch):
    project = new_project(formal_model)
    with monkeypatch.context() as patch, suppress(BacktalkError, KeyboardInterrupt):
        patch.setattr(converting, "_write_tokenizer", fail_with(error))
        project.translate(LINES[:1])
    assert isinstance(pipelines.open_pipeline(project._workspace, 0).engine.model, ConvertedTranslator)


def test_what_torch_translates_after_a_passing_failure_is_not_cached(new_project, formal_model, monkeypatch):
    workspace = new_project(formal_model)._workspace
    with monkeypatch.context() as patch:
        patch.setattr(converting._Converter, "convert", fail_with(MemoryError()))
        pipelines.translate_version(workspace, 0, LINES[:1])
    assert not list(workspace.cache_folder.glob("*.json"))
    pipelines.translate_version(workspace, 0, LINES[:1])
    assert list(workspace.cache_folder.glob("*.json"))


def test_a_refusal_in_the_first_cache_format_does_not_hold(new_project, formal_model, monkeypatch):
    workspace = new_project(formal_model)._workspace
    with monkeypatch.context() as patch:
        patch.setattr("backtalk.translation.local_engine._CACHE_FORMAT", 1)
        folder = workspace.cache_folder / pipelines.open_pipeline(workspace, 0).engine.key
    folder.mkdir(parents=True)
    (folder / "unconvertible.txt").write_text("CUDA failed with error out of memory")
    assert isinstance(pipelines.open_pipeline(workspace, 0).engine.model, ConvertedTranslator)
