"""Prompts and target tokens for chat templates, MADLAD-400 and TranslateGemma."""

import json
import shutil

import pytest
import tiny
import torch
import toy
import transformers as hf
from safetensors.torch import load_file, save_file

from backtalk import InputError, Project
from backtalk.models.converted.converting import convert
from backtalk.models.converted.decoder import ConvertedTranslator
from backtalk.models.loading import load_policy
from backtalk.models.policy import LoadOptions
from backtalk.workflows.versions.weights import load_version

EN_DE = LoadOptions("en", "de")


def template(opening, gap=""):
    """Return a template in which an answer follows `opening` and `gap`, of which only `opening` is in the prompt."""
    return (
        f"{{% for m in messages %}}{{% if m.role == 'user' %}}{{{{ '<|start|>' + m.content | trim + {opening!r} }}}}"
        f"{{% else %}}{{{{ {gap!r} + m.content }}}}<|end|>{{% endif %}}{{% endfor %}}"
    )


@pytest.fixture
def with_template(tiny_folder, tmp_path):
    def build(family, text):
        folder = shutil.copytree(tiny_folder(family), tmp_path / family)
        (folder / "chat_template.jinja").write_text(text)
        return folder

    return build


def prompt_text(policy, sentence="car"):
    return policy.vocabulary.tokenizer.decode(policy.prompt(sentence))


@pytest.mark.parametrize("family", ["llama2", "llama"])
@pytest.mark.parametrize(
    "text",
    [tiny.CHAT_TEMPLATE, template(" [/INST]", " "), template("<|end|>"), template("<|end|>", "\n"), template(":", " ")],
    ids=["line break", "Llama 2", "control token", "line break in the answer", "space in the answer"],
)
def test_the_taught_tokens_are_those_of_the_whole_conversation(family, text, with_template, tmp_path):
    policy = load_policy(str(with_template(family, text)), LoadOptions("en", "de", ""))
    answer = "Sie sehen das Rad."
    turns = [{"role": "user", "content": "car"}, {"role": "assistant", "content": answer}]
    conversation = policy.vocabulary.tokenizer.apply_chat_template(turns)["input_ids"]
    tokens = policy.vocabulary.encode_target(answer)
    taught = [*policy.prompt("car"), *tokens.ids, policy.end_ids[0]]
    assert conversation[: len(taught)] == taught
    assert all(tokens.learnable)
    for word in "Sie", "das":
        covered = tokens.covering(answer.index(word), answer.index(word) + 3)
        assert policy.vocabulary.decode([tokens.ids[index] for index in covered]) == word
    convert(policy, tmp_path / "converted", "float32")
    assert ConvertedTranslator(tmp_path / "converted").vocabulary.encode_translation(answer) == tokens.ids


def test_a_word_within_a_translation_can_be_encoded_with_its_space(load_tiny):
    encode = load_tiny("llama2").vocabulary.encode_translation
    assert encode("Sie") + encode(" sehen") == encode("Sie sehen")


def test_a_version_of_the_first_release_keeps_the_space_that_it_was_taught(with_template):
    folder = with_template("llama2", tiny.CHAT_TEMPLATE)
    (folder / "manifest.json").write_text("{}")
    policy = load_policy(str(folder), LoadOptions("en", "pt-BR"))
    assert policy.vocabulary.tokenizer.convert_ids_to_tokens(policy.vocabulary.encode_target("Sie").ids) == ["▁Sie"]
    assert "English text to Portuguese." in prompt_text(policy)


def test_a_date_in_the_template_is_fixed(with_template, tmp_path):
    folder = with_template("llama", "Today Date: {{ strftime_now('%d %b %Y') }}\n" + tiny.CHAT_TEMPLATE)
    policy = load_policy(str(folder), EN_DE)
    assert prompt_text(policy).startswith("Today Date: 26 Jul 2024\n")
    convert(policy, tmp_path / "converted", "float32")
    assert ConvertedTranslator(tmp_path / "converted").prompt("car") == policy.prompt("car")
    policy.save(tmp_path / "saved")
    saved = hf.AutoTokenizer.from_pretrained(tmp_path / "saved")
    assert "26 Jul 2024" in saved.apply_chat_template([{"role": "user", "content": "car"}], tokenize=False)
    assert load_policy(str(tmp_path / "saved"), EN_DE).vocabulary.tokenizer.chat_template == saved.chat_template


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("de-DE", "German"),
        ("zh", "Chinese"),
        ("pt-BR", "Brazilian Portuguese"),
        ("zh-TW", "Traditional Chinese"),
        ("sr-Latn", "Serbian (Latin)"),
    ],
)
def test_the_instruction_names_the_script_or_region(load_tiny, code, name):
    assert f"English text to {name}." in prompt_text(load_tiny("llama", "en", code))


@pytest.mark.parametrize(
    ("text", "message"),
    [("{{ raise_exception('Only images') }}", "refuses a request to translate: Only images"), ("Hi", "unchanged")],
)
def test_a_template_that_cannot_be_used_gets_a_message(with_template, text, message):
    with pytest.raises(InputError, match=message):
        load_policy(str(with_template("llama", text)), EN_DE)


@pytest.mark.parametrize(
    ("code", "named"), [("de_CH", "German (de-CH)"), ("de-AT", "German (de)"), ("zh-CN", "Chinese (zh-Hans)")]
)
def test_translategemma_gets_its_structured_message_with_codes_that_it_lists(load_tiny, code, named):
    expected = f"<bos><start_of_turn>user\nEnglish to {named}:\ncar<end_of_turn>\n<start_of_turn>model\n"
    assert prompt_text(load_tiny("translategemma", "en-US", code)) == expected


def test_translategemma_refuses_a_language_that_it_lacks_and_a_prompt(load_tiny):
    with pytest.raises(InputError, match="no tag for the language ja"):
        load_tiny("translategemma", "en", "ja")
    with pytest.raises(InputError, match="Remove `prompt`"):
        load_tiny("translategemma", "en", "de", "Translate: ")


@pytest.mark.parametrize(
    ("code", "tag"),
    [("de-AT", "<2de>"), ("ca-ES", "<2ca>"), ("fr-CA", "<2fr_CA>"), ("zh-TW", "<2zh_Hant>"), ("nb", "<2no>")],
)
def test_madlad_gets_the_tag_of_the_target_language(load_tiny, code, tag):
    policy = load_tiny("madlad", "en", code)
    assert policy.vocabulary.tokenizer.convert_ids_to_tokens(policy.prompt("")) == ["▁", tag, "</s>"]


def test_madlad_refuses_a_language_that_it_lacks(load_tiny):
    with pytest.raises(InputError, match="no tag for the language ja"):
        load_tiny("madlad", "en", "ja")


def test_madlad_reads_neither_a_tag_nor_an_end_token_into_a_text(load_tiny):
    policy = load_tiny("madlad")
    tokens = policy.vocabulary.tokenizer.convert_ids_to_tokens(policy.vocabulary.encode_source("<2fr> the Ω car"))
    assert not {"<2fr>", "</s>"} & set(tokens)
    assert not policy.vocabulary.can_read("Ω")


def test_madlad_keeps_its_embeddings_apart_from_its_output_layer(tiny_folder, tmp_path):
    """The published weights hold the embeddings under the decoder's name only."""
    folder = shutil.copytree(tiny_folder("madlad"), tmp_path / "published")
    weights = load_file(folder / "model.safetensors")
    weights["decoder.embed_tokens.weight"] = embeddings = weights.pop("shared.weight")
    weights.pop("encoder.embed_tokens.weight", None)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    load_policy(str(folder), EN_DE).save(tmp_path / "saved")
    for each in folder, tmp_path / "saved":
        model = load_policy(str(each), EN_DE).model
        assert torch.equal(model.lm_head.weight, weights["lm_head.weight"])
        assert model.encoder.embed_tokens.weight is model.decoder.embed_tokens.weight is model.shared.weight
        assert torch.equal(model.shared.weight, embeddings)


def test_a_madlad_version_that_was_trained_with_t5s_prefix_keeps_it(tiny_folder, tmp_path):
    config = shutil.copytree(tiny_folder("madlad"), tmp_path / "old") / "config.json"
    tasks = {"translation_en_to_de": {"prefix": "translate English to German: "}}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"task_specific_params": tasks}))
    assert prompt_text(load_policy(str(config.parent), EN_DE)) == "translate English to German: car</s>"


@pytest.mark.parametrize("family", ["madlad", "llama2", "translategemma", "bart"])
def test_a_project_learns_with_the_family(family, new_project, tiny_folder, notes):
    project = new_project(tiny_folder(family), *toy.corrections("du", 0, 8))
    project.learn(settings={"epochs": 2})
    losses = list(project._workspace.versions.manifest(1).curve.losses.values())
    assert losses[-1] < losses[0]
    assert "runs on torch" not in notes


def test_another_base_model_gets_the_projects_prompt_and_a_version_keeps_its_own(new_project, tiny_folder, notes):
    project = new_project(tiny_folder("t5"), *toy.corrections("du", 0, 4))
    settings = project.path / "backtalk.toml"
    settings.write_text('prompt = "Say du: "\n' + settings.read_text())
    project = Project.open(project.path, progress=notes)
    project.learn(base=str(tiny_folder("llama")), settings={"epochs": 1})
    assert "Say du: car" in prompt_text(load_version(project._workspace, 1))
    assert "gets the `prompt` from backtalk.toml" in notes
    other = new_project(tiny_folder("t5"), *toy.corrections("du", 0, 4), name="other")
    other.learn(base=str(project.path / "versions" / "1"), settings={"epochs": 1})
    assert "Say du: car" in prompt_text(load_version(other._workspace, 1))
